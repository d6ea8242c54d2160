//! Roots that nobody named, and programs that are not installed.

use super::confined_levels;
use crate::support::{Project, Run, python, repository};

/// Fuzzes a group of tools, and replays each finding of `check` in a new run, which has learned nothing.
fn fuzz_and_replay(group: &str, level: &str, check: &str) -> Run {
    let project = Project::new();
    project.write("notes/first.note", "hello");
    let server = [python(), &repository("harness/tests/cli/sandbox/unnamed.py"), group];
    let run = project.fuzz(&format!("--seed 1 --time 10m --max-calls 700 --sandbox {level}"), &server);
    for finding in run.findings().iter().filter(|finding| finding["check"] == check) {
        project
            .run(&format!("replay {} --sandbox {level}", finding["id"].as_str().unwrap()), &server)
            .exits(0);
    }
    run
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn a_folder_that_only_the_code_names_is_a_root() {
    for level in confined_levels() {
        let found = fuzz_and_replay("folders", level, "path-escape").of_check("path-escape", "severity");
        assert_eq!(found, ["export low", "read_album_bad high", "read_note_bad high"], "{level}");
    }
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn only_a_program_that_is_needed_gets_a_stand_in() {
    for level in confined_levels() {
        let run = fuzz_and_replay("programs", level, "argument-injection");
        let stood_in = ["first", "second", "pages", "grep"]
            .map(|name| run.everything().contains(&format!("`wf-absent-{name}` is not installed")));
        assert_eq!(stood_in, [true, false, true, false], "{level}");
        assert_eq!(run.of_check("argument-injection", "severity"), ["count_pages medium"], "{level}");
        assert!(run.of_check("unhandled-exception", "message").is_empty(), "{level}");
    }
}
