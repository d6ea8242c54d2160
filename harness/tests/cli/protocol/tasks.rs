//! A task is followed to its result, in both revisions that have tasks.

use crate::support::{Project, Run, python, repository};

fn first_calls(arguments: &[&str]) -> Run {
    let script = repository("harness/tests/cli/protocol/jobs.py");
    let server = [&[python(), script.as_str()], arguments].concat();
    Project::new().fuzz(
        "--seed 1 --no-corpus --allow-tool * --mode conform --check output-schema --max-calls 30",
        &server,
    )
}

#[test]
fn a_task_s_result_is_judged_as_its_call_s() {
    for revision in ["2025-11-25", "2026-07-28"] {
        assert_eq!(first_calls(&[revision, "output"]).exits(1).bugs(), ["output-schema count"], "{revision}");
    }
}

#[test]
fn a_sound_task_works_even_on_a_server_that_chokes_on_newer_capabilities() {
    assert_eq!(first_calls(&["2025-11-25", "strict"]).exits(0).bugs(), [] as [&str; 0]);
}
