//! How a run ends when it is told to, and when it is not asked.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::fixture;
use crate::support::Project;

/// Returns once the run has printed its header, and so has a server.
fn start(project: &Project) -> (Child, Pid) {
    let mut command = project.command();
    command
        .args(["fuzz", "--time", "5m", "--format", "json", "--sandbox", "none", "--"])
        .args(fixture("sleeping pid"));
    let mut run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut header = String::new();
    BufReader::new(run.stderr.as_mut().unwrap()).read_line(&mut header).unwrap();
    assert!(header.starts_with("Testing "), "{header}");
    let server = std::fs::read_to_string(project.path("pid")).unwrap().parse().unwrap();
    (run, Pid::from_raw(server))
}

pub fn eventually(condition: impl Fn() -> bool) -> bool {
    (0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        condition()
    })
}

#[test]
fn ctrl_c_ends_with_a_report() {
    let project = Project::new();
    let (run, _) = start(&project);
    assert!(eventually(|| project
        .path(".wallfacer/fuzz_corpus")
        .read_dir()
        .is_ok_and(|mut files| files.next().is_some())));
    kill(Pid::from_raw(run.id() as i32), Signal::SIGINT).unwrap();
    let output = run.wait_with_output().unwrap();
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(0));
    assert!(report["stats"]["successful_calls"].as_u64() > Some(0));
}

#[test]
fn no_server_outlives_a_killed_run() {
    let project = Project::new();
    let (mut run, server) = start(&project);
    run.kill().unwrap();
    run.wait().unwrap();
    assert!(eventually(|| kill(server, None).is_err()));
}

#[test]
fn the_time_limit_ends_a_start_and_a_call_that_would_be_waited_for() {
    let project = Project::new();
    project.write("wallfacer.toml", "target.start_timeout_ms = 600000");
    project.write(
        ".wallfacer/fuzz_corpus/stuck",
        r#"{"version":1,"steps":[{"call":"get_stuck","arguments":{}}]}"#,
    );
    let started = Instant::now();
    std::thread::scope(|threads| {
        threads.spawn(|| {
            let silent = project.fuzz("--time 100ms --no-corpus", &["sleep", "600"]).exits(2);
            assert!(silent.stderr.contains("starting the server took"), "{}", silent.stderr);
        });
        super::run_on(&project, "fuzz --time 2s --timeout 10m", "blocking");
    });
    assert!(started.elapsed() < Duration::from_secs(60));
}

/// Fuzzes under a time limit until a finding in the tool `count` is stored as reduced. Gives the report and the finding.
fn until_reduced(server: &str) -> (serde_json::Value, serde_json::Value) {
    let project = Project::new();
    let mut command = project.command();
    command.args(["fuzz", "--time", "1h", "--format", "json", "--"]).args(fixture(server));
    let run = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let is_reduced = |file: std::fs::DirEntry| {
        std::fs::read_to_string(file.path())
            .is_ok_and(|text| text.ends_with("}\n") && !text.contains("unreduced"))
    };
    let is_stored =
        || project.path(".wallfacer/corpus/count").read_dir().is_ok_and(|it| it.flatten().any(is_reduced));
    let was_stored = (0..10).any(|_| eventually(is_stored));
    kill(Pid::from_raw(run.id() as i32), Signal::SIGINT).unwrap();
    let report: serde_json::Value = serde_json::from_slice(&run.wait_with_output().unwrap().stdout).unwrap();
    assert!(was_stored, "{report}");
    let finding = report["findings"].as_array().unwrap().iter().find(|it| it["tool"] == "count").cloned();
    (report, finding.unwrap())
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn under_a_time_limit_the_other_era_is_tested_too() {
    let (_, finding) = until_reduced("dying_in_the_other_era");
    assert_eq!(finding["repro"]["program"]["steps"][0]["open"]["revision"], "2026-07-28", "{finding}");
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn under_a_time_limit_a_finding_is_confirmed_and_reduced_while_the_search_goes_on() {
    let (report, finding) = until_reduced("wearing_out");
    assert!(finding["repro"]["unreduced"].is_null(), "{finding}");
    assert_eq!(report["stats"]["seconds"]["triage"], 0.0);
}
