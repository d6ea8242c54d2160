//! One job of a run, in a process of its own, since libFuzzer's loop never returns.
//!
//! It reads its [`Plan`] from stdin and writes events to stdout, one JSON value to a line. It stops when its stdin
//! closes, so it cannot outlive the process that started it.

use std::io::{Read, Write};
use std::time::Duration;

use anyhow::Context;
use libfuzzer_sys::Corpus;
use wallfacer_engine::model::summary::Event;
use wallfacer_engine::search::Parents;

use super::{Driver, Focus};
use crate::interrupt::{self, exit_now};
use crate::sources::campaign::{Campaign, Plan};
use crate::store::later_program;

/// How long a worker may take to notice that it should stop, as while a launcher downloads.
const GRACE: Duration = Duration::from_secs(10);

pub struct Worker {
    campaign: Option<Campaign>,
    /// libFuzzer runs every stored program before it asks for a new one.
    is_replaying_corpus: bool,
}

pub fn read_plan() -> anyhow::Result<Plan> {
    let mut line = String::new();
    std::io::stdin().read_line(&mut line)?;
    let plan = serde_json::from_str(&line).context("a worker is started by wallfacer, not by hand")?;
    std::thread::spawn(|| {
        let _ = std::io::stdin().read_to_end(&mut Vec::new());
        interrupt::request();
        std::thread::sleep(GRACE);
        exit_now(2)
    });
    Ok(plan)
}

impl Worker {
    /// If the server does not start, says so and ends the process.
    pub fn start(plan: &Plan, focus: Focus) -> Self {
        let mut folders = plan.corpus.iter().chain(&plan.seeds);
        let is_replaying_corpus =
            folders.any(|it| it.read_dir().is_ok_and(|mut files| files.next().is_some()));
        let campaign = Campaign::start(plan, focus, Box::new(emit)).unwrap_or_else(|error| {
            emit(Event::Failed(format!("{error:#}")));
            exit_now(0)
        });
        Self { campaign: Some(campaign), is_replaying_corpus }
    }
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
