//! The binary as a cargo-fuzz target, with the flags that `cargo fuzz run`, `cmin` and `tmin` give it.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::corpus::names_in;
use super::{id_of, program, read, shop, store_finding};
use crate::support::{Project, Run, python, repository};

fn target(project: &Project, flags: &str) -> Command {
    let mut command = project.command();
    command.env("WALLFACER_FUZZ_TARGET", "all").args(flags.split_whitespace());
    command
}

fn order(item: &str) -> Value {
    program(&[("order", json!({"item": item}))])
}

fn minimized(project: &Project, input: impl AsRef<[u8]>) -> Value {
    project.write("artifact", input);
    Run::of(&mut target(project, "-minimize_crash=1 -runs=255 artifact -exact_artifact_path=small")).exits(0);
    serde_json::from_str(&read(project, "small")).unwrap()
}

#[test]
fn tmin_makes_a_program_of_raw_bytes_though_that_is_longer() {
    let project = shop();
    let raw = b"\0\x02\0\xf8\0\0\0\xf8\x01\0\0loud!\xf8\x01\x01\0loud!";
    assert_eq!(minimized(&project, raw), order("loud"));
    let fixed = Run::of(target(&project, "-minimize_crash=1 small").env("FIXED", "1")).exits(2);
    assert!(fixed.stderr.contains("small shows no bug"), "{}", fixed.stderr);
    Run::of(target(&project, "small").env("WALLFACER_KEEP_GOING", "1")).exits(1);
}

#[test]
fn an_artifact_shows_a_crash_that_comes_just_after_its_last_reply() {
    let project = shop();
    project.write("artifact", order("tea").to_string());
    Run::of(&mut target(&project, "artifact")).exits(0);
    let late = Run::of(target(&project, "artifact").env("LATE", "1"));
    assert!(late.stderr.contains("wallfacer: crash in order"), "{}", late.stderr);
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn tmin_keeps_the_replies_that_its_bug_needs() {
    let (project, server) = (Project::new(), repository("examples/python_server/api_server.py"));
    project.write("wallfacer.toml", format!("target = {{ command = '{}', args = ['{server}'] }}", python()));
    let cancel = |api| json!({"call": "cancel_parcel", "arguments": {"id": "p7"}, "api": api});
    let (works, fails) = (cancel(json!([{"json": {}}])), cancel(json!([{"status": 500}])));
    let input = json!({"version": 2, "steps": [works, works, fails, works, works, works]});
    let steps = minimized(&project, input.to_string())["steps"].as_array().unwrap().clone();
    assert!(steps.len() <= 2 && steps.iter().any(|step| step["api"][0]["status"] == 500), "{steps:?}");
    let again = Run::of(&mut target(&project, "small"));
    assert!(again.stderr.contains("wallfacer: error-as-success in cancel_parcel"), "{}", again.stderr);
}

#[test]
fn a_merge_keeps_bugs_state_and_what_is_no_input() {
    let project = shop();
    let knock = program(&[("knock", json!({}))]);
    for (name, text) in [
        ("result/held", order("a").to_string()),
        ("corpus/padding", order("tea").to_string()),
        ("corpus/bug", order("loud").to_string()),
        ("corpus/same-bug", order("louder").to_string()),
        // The first call of a tool has edges of its own.
        ("result/sign", program(&[("hang_sign", json!({"sign": "x"}))]).to_string()),
        ("corpus/sign-open", program(&[("hang_sign", json!({"sign": "open"}))]).to_string()),
        ("corpus/then-knock", format!("{knock}{:80}", "")),
        ("corpus/later", r#"{"version":99}"#.into()),
        ("corpus/README", "Not a program.".into()),
    ] {
        project.write(name, text);
    }
    let run = Run::of(&mut target(&project, "-merge=1 result corpus")).exits(0);
    assert!(run.stderr.contains("MERGE-OUTER: 6 new files"), "{}", run.stderr);
    let kept = ["README", "bug", "held", "later", "same-bug", "sign", "sign-open", "then-knock"];
    assert_eq!(names_in(&project, "result"), kept);
    assert!(!project.path(".wallfacer/corpus").exists());
}

#[test]
fn a_night_names_the_programs_that_it_cannot_run() {
    let project = shop();
    project.write("corpus/tea", order("tea").to_string());
    project.write("seeds/later", r#"{"version":99}"#);
    let night =
        |folders: &str| Run::of(target(&project, &format!("-fork=1 -runs=20 {folders}")).env("FIXED", "1"));
    assert!(night("corpus seeds").exits(0).stderr.contains("seeds/later is not run"));
    assert!(night("corpus absent").exits(2).stderr.contains("no folder or file absent"));
    project.write("seeds/mistyped", order("tea").to_string().replace("arguments", "argumets"));
    assert!(night("corpus seeds").exits(2).stderr.contains("cannot use the program seeds/mistyped"));
}

#[test]
fn a_night_keeps_its_result_after_a_ctrl_c_that_also_ends_its_reader() {
    let project = shop();
    project.write("corpus/loud", order("loud").to_string());
    let mut command = target(&project, "-fork=1 -ignore_crashes=1 corpus");
    let mut night = command.stderr(Stdio::piped()).spawn().unwrap();
    let is_found = |line: std::io::Result<String>| line.unwrap().contains("stdout-noise in order");
    assert!(BufReader::new(night.stderr.take().unwrap()).lines().any(is_found));
    kill(Pid::from_raw(night.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(night.wait().unwrap().code(), Some(1));
    assert!(names_in(&project, ".").iter().any(|name| name.starts_with("crash-")));
    assert!(project.run("report --format json --out -", &[]).json()["stats"]["calls"].as_u64() > Some(0));
}

#[test]
fn a_second_run_reports_a_stored_bug_that_it_would_not_find() {
    let project = shop();
    let finding = store_finding(&project, "boom");
    let flags = "--seed 1 --max-calls 12 --feedback none";
    project.fuzz(&format!("{flags} --no-corpus"), &[]).exits(0);
    assert_eq!(id_of(&project.fuzz(flags, &[]).exits(1).findings()[0]), id_of(&finding));
}
