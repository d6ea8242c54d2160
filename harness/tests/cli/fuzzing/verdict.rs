//! A run passes only if it exercised the server.

use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::lifetime::eventually;
use super::{fixture, run_on, warnings};
use crate::support::Project;

#[test]
fn a_run_in_which_nothing_worked_is_no_pass() {
    let project = Project::new();
    let flags =
        "fuzz --format json --seed 1 --max-calls 60 --jobs 2 --exclude get_time --report junit=out.xml";
    let run = run_on(&project, flags, "locked_out").exits(2);
    assert_eq!(run.json()["stats"]["tools"]["get_mail"]["blocked_by"], "login");
    assert_eq!(warnings(&run).matches("for want of a login").count(), 1);
    assert!(run.stderr.lines().last().unwrap().contains("0 of 1 tools worked"), "{}", run.stderr);
    let junit = std::fs::read_to_string(project.path("out.xml")).unwrap();
    assert!(junit.contains("blocked by: login") && !junit.contains("no findings"), "{junit}");
}

#[test]
fn the_flag_overrides_the_config_s_share_of_tools() {
    let project = Project::new();
    project.write("wallfacer.toml", "gate.min_tools = '51%'");
    let run = |flags| run_on(&project, &format!("fuzz --seed 1 --max-calls 40 {flags}"), "locked_out");
    assert!(run("").exits(2).stderr.contains("asks for 51%"));
    assert!(run("--min-tools 50%").exits(0).stdout.lines().last().unwrap().contains("1 of 2 tools worked"));
}

#[test]
fn a_start_that_uses_up_the_time_is_no_pass() {
    let project = Project::new();
    // At this revision, no second process is started to ask about another.
    project.write("wallfacer.toml", "target.revision = '2025-06-18'");
    let run = run_on(&project, "fuzz --time 400ms", "slow_to_start").exits(2);
    assert!(run.stderr.contains("starting the server took"), "{}", run.stderr);
}

#[test]
fn an_interrupt_does_not_make_a_crash_a_pass() {
    let project = Project::new();
    let mut command = project.command();
    command.args(["fuzz", "--time", "5m", "--sandbox", "none", "--"]).args(fixture("slow_to_restart"));
    let run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert!(eventually(|| project.path("restarting").exists()));
    kill(Pid::from_raw(run.id() as i32), Signal::SIGINT).unwrap();
    let output = run.wait_with_output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{stderr}");
    assert!(stderr.contains("interrupted before a suspected bug was confirmed: crash"), "{stderr}");
}
