//! How a run ends when it is told to, and when it is not asked.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Duration;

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
