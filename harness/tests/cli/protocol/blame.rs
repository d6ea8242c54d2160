//! The server is blamed for its own faults, and each is laid on the call that caused it.

use serde_json::{Value, json};

use crate::support::{Project, Run, python, repository};

/// The server does not survive a line that is no JSON, so these also show that conforming mode sends none.
fn fuzz(server: &str, flags: &str) -> Run {
    let project = Project::new();
    project.write(
        "wallfacer.toml",
        format!("[target]\ntimeout_ms = {}\n", if server == "stuck" { 300 } else { 5000 }),
    );
    let script = repository("harness/tests/cli/protocol/blame.py");
    project.fuzz(&format!("--seed 1 --no-corpus --mode conform {flags}"), &[python(), &script, server])
}

fn first_step(run: &Run) -> Value {
    run.findings()[0]["repro"]["program"]["steps"][0].clone()
}

#[test]
fn a_crash_from_a_timer_is_laid_on_the_call_that_set_it() {
    let run = fuzz("timer", "--max-calls 300").exits(1);
    assert_eq!(run.bugs(), ["crash get_note"]);
    assert_eq!(first_step(&run)["call"], "get_note");
}

#[test]
fn a_crash_that_no_call_set_off_is_laid_on_no_tool() {
    assert_eq!(
        fuzz("short-lived", "--max-calls 100 --include get_time").exits(1).bugs(),
        ["crash initialize"]
    );
}

#[test]
fn a_call_that_outlasts_its_own_time_limit_hangs() {
    let run = fuzz("stuck", "--max-calls 25 --include get_note").exits(1);
    assert_eq!(run.bugs(), ["hang get_note"]);
    assert!(first_step(&run)["arguments"]["timeout_ms"].is_number());
}

#[test]
fn a_reply_that_is_too_long_but_ends_is_no_hang() {
    let run = fuzz("long", "--max-calls 8");
    assert_eq!(run.bugs(), [""; 0]);
    assert!(run.stdout.contains("32 MiB"));
}

#[test]
fn each_round_of_input_carries_only_the_last_round_s_state() {
    let run = fuzz("rounds", "--max-calls 20 --include get_note").exits(0);
    assert_eq!(run.bugs(), [""; 0]);
}

#[test]
fn a_conforming_run_reduces_to_a_valid_call() {
    let run = fuzz("fragile", "--max-calls 40 --include get_note").exits(1);
    assert_eq!(run.bugs(), ["crash get_note"]);
    assert_eq!(first_step(&run)["arguments"], json!({"title": ""}));
}

#[test]
fn a_trace_from_another_machine_is_no_leak() {
    assert_eq!(fuzz("traces", "--max-calls 20").bugs(), ["error-leak get_time"]);
}
