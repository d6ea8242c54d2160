//! Runs libFuzzer inside the `wallfacer` binary. It never returns, so each job is a worker process of its own.
//!
//! A worker reads its [`Plan`] from stdin and writes events to stdout, one JSON value to a line. It stops when
//! its stdin closes, so it cannot outlive the process that started it.

#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int};
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use libfuzzer_sys::Corpus;
use wallfacer_engine::model::summary::Event;
use wallfacer_engine::search::Parents;

use super::{DRIVER, Driver, Focus};
use crate::interrupt::{self, exit_now};
use crate::sources::campaign::{Campaign, Plan};
use crate::store::later_program;

/// How long a worker may take to notice that it should stop, as while a launcher downloads.
const GRACE: Duration = Duration::from_secs(10);
/// We keep our own limits, and a finding is no crash here.
const FIXED_FLAGS: &str = "-max_len=32768 -mutate_depth=2 -timeout=0 -rss_limit_mb=0 -malloc_limit_mb=0 -detect_leaks=0 \
                           -report_slow_units=1000000 -handle_int=0 -handle_term=0 -handle_abrt=0 -handle_segv=0 \
                           -handle_bus=0 -handle_xfsz=0 -print_funcs=0";

type TestOneInput = unsafe extern "C" fn(*const u8, usize) -> c_int;

unsafe extern "C" {
    fn LLVMFuzzerRunDriver(
        count: *mut c_int,
        arguments: *mut *mut *const c_char,
        test: TestOneInput,
    ) -> c_int;
    fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> c_int;
}

struct Worker {
    campaign: Option<Campaign>,
    /// libFuzzer runs every stored program before it asks for a new one.
    is_replaying_corpus: bool,
}

impl Driver for Worker {
    fn campaign(&mut self) -> &mut Campaign {
        self.campaign.as_mut().expect("the process ends with the campaign")
    }

    fn mutate(&mut self, parents: Parents, seed: u64, room: usize) -> Vec<u8> {
        self.is_replaying_corpus = false;
        self.campaign().mutate(parents, seed, room)
    }

    fn run(&mut self, input: &[u8]) -> Corpus {
        // The process that started us has named the file.
        if self.is_replaying_corpus && later_program(input).is_some() {
            return Corpus::Reject;
        }
        let outcome = match self.campaign().run(input) {
            Ok(ran) if !self.campaign().runner.is_done() => {
                return if ran.keep { Corpus::Keep } else { Corpus::Reject };
            }
            ended => ended.map(drop),
        };
        if let Some(mut campaign) = self.campaign.take() {
            if self.is_replaying_corpus && outcome.is_ok() {
                campaign.runner.warn(
                    "shallow run: it ended within the stored corpus, and tried nothing new. Give it more time or \
                     calls, or run `wallfacer corpus cmin`.",
                );
            }
            campaign.finish(outcome);
        }
        exit_now(0)
    }
}

fn emit(event: Event) {
    let line = format!("{}\n", serde_json::json!(event));
    // If the reader has gone, stdin tells us so.
    let _ = std::io::stdout().write_all(line.as_bytes());
}

pub fn work() -> anyhow::Result<u8> {
    let mut line = String::new();
    std::io::stdin().read_line(&mut line)?;
    let plan: Plan =
        serde_json::from_str(&line).context("a worker is started by `wallfacer fuzz`, not by hand")?;
    std::thread::spawn(|| {
        let _ = std::io::stdin().read_to_end(&mut Vec::new());
        interrupt::request();
        std::thread::sleep(GRACE);
        exit_now(2)
    });
    let is_replaying_corpus =
        plan.corpus.as_ref().and_then(|corpus| corpus.read_dir().ok()?.next()).is_some();
    match Campaign::start(&plan, Focus::All, Box::new(emit)) {
        Ok(campaign) => DRIVER.set(Some(Box::new(Worker { campaign: Some(campaign), is_replaying_corpus }))),
        Err(error) => {
            emit(Event::Failed(format!("{error:#}")));
            return Ok(0);
        }
    }
    // libFuzzer takes 0 to mean a random seed.
    let seed = plan.settings.job_seed() % i32::MAX as u64 + 1;
    let reload_seconds = if plan.shares_corpus { 5 } else { 0 };
    let chosen = format!(
        "wallfacer -seed={seed} -reload={reload_seconds} -verbosity={} {FIXED_FLAGS}",
        u8::from(plan.shows_log)
    );
    let mut flags: Vec<String> = chosen.split_whitespace().map(str::to_owned).collect();
    flags.extend(plan.dictionary.map(|path| format!("-dict={}", path.display())));
    flags.extend(plan.corpus.map(|path| Path::new(".").join(path).display().to_string()));
    let flags = flags.into_iter().map(CString::new).collect::<Result<Vec<_>, _>>()?;
    let mut pointers: Vec<*const c_char> =
        flags.iter().map(|flag| flag.as_ptr()).chain([std::ptr::null()]).collect();
    let (mut count, mut arguments) = (flags.len() as c_int, pointers.as_mut_ptr());
    // SAFETY: `arguments` is a null-terminated array of `count` C strings that outlive the call, and the callback
    // is the one that `fuzz_target!` defines in this binary.
    let status = unsafe { LLVMFuzzerRunDriver(&mut count, &mut arguments, LLVMFuzzerTestOneInput) };
    anyhow::bail!("libFuzzer ended with status {status}")
}
