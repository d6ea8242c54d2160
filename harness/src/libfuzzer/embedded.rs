//! Runs libFuzzer inside the `wallfacer` binary, in a [worker](super::worker) or for a
//! [launched](super::launched) target.

#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use super::standalone::fail;
use super::worker::{Worker, read_plan};
use super::{DRIVER, Focus, MAX_LEN, launched, libfuzzer_seed};

/// We keep our own limits, and a finding is no crash here.
const FIXED_FLAGS: &str = "-mutate_depth=2 -timeout=0 -rss_limit_mb=0 -malloc_limit_mb=0 -detect_leaks=0 \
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

pub fn work() -> anyhow::Result<u8> {
    let plan = read_plan()?;
    DRIVER.set(Some(Box::new(Worker::start(&plan, Focus::All))));
    let seed = libfuzzer_seed(&plan);
    let reload_seconds = if plan.shares_corpus { 5 } else { 0 };
    let chosen = format!(
        "wallfacer -seed={seed} -max_len={MAX_LEN} -reload={reload_seconds} -verbosity={} {FIXED_FLAGS}",
        u8::from(plan.shows_log)
    );
    let mut flags: Vec<String> = chosen.split_whitespace().map(str::to_owned).collect();
    flags.extend(plan.dictionary.map(|path| format!("-dict={}", path.display())));
    flags.extend(plan.corpus.map(|path| Path::new(".").join(path).display().to_string()));
    anyhow::bail!("libFuzzer ended with status {}", drive(flags)?)
}

/// Does what the `main` of a libFuzzer binary does.
pub fn run_as_target(name: &str) -> ! {
    if launched::focus_of(name).is_none() {
        let known = launched::TARGETS.map(|(known, _)| known).join(", ");
        fail(format!("there is no fuzz target `{name}`. The targets are {known}"));
    }
    let status = drive(std::env::args_os().map(OsStringExt::into_vec));
    std::process::exit(status.unwrap_or_else(|error| fail(format!("{error:#}"))))
}

fn drive(flags: impl IntoIterator<Item: Into<Vec<u8>>>) -> anyhow::Result<c_int> {
    let flags = flags.into_iter().map(CString::new).collect::<Result<Vec<_>, _>>()?;
    let mut pointers: Vec<*const c_char> =
        flags.iter().map(|flag| flag.as_ptr()).chain([std::ptr::null()]).collect();
    let (mut count, mut arguments) = (flags.len() as c_int, pointers.as_mut_ptr());
    // SAFETY: `arguments` is a null-terminated array of `count` C strings that outlive the call, and the callback
    // is the one that `fuzz_target!` defines in this binary.
    Ok(unsafe { LLVMFuzzerRunDriver(&mut count, &mut arguments, LLVMFuzzerTestOneInput) })
}
