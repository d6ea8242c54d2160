//! Servers and configs that are broken, and what the user is told.

use super::{run_on, warnings};
use crate::support::{Project, python};

#[track_caller]
fn assert_refused(project: &Project, flags: &str, server: &[&str], phrases: &[&str]) {
    let stderr = project.run(flags, server).exits(2).stderr;
    phrases.iter().for_each(|phrase| assert!(stderr.contains(phrase), "{phrase:?} is not in:\n{stderr}"));
}

#[test]
fn a_server_that_does_not_start_is_exit_2_with_the_cause() {
    let project = Project::new();
    project.write("wallfacer.toml", "[target]\nstart_timeout_ms = 1500");
    assert_refused(&project, "fuzz", &[], &["no server to test", "Try:"]);
    assert_refused(&project, "fuzz", &["no-such-program-anywhere"], &["no-such-program-anywhere"]);
    assert_refused(
        &project,
        "fuzz",
        &["sh", "-c", "echo missing dependency >&2; exit 4"],
        &["exit status 4", "| missing dependency", "Try:"],
    );
    assert_refused(
        &project,
        "doctor",
        &["sh", "-c", "echo usage: serve; exec sleep 60"],
        &["did not answer", "usage: serve", "Try:"],
    );
    assert!(
        project.fuzz("", &["false"]).exits(2).json()["error"].as_str().unwrap().contains("exit status 1")
    );
}

#[test]
fn a_broken_config_is_exit_2_and_an_unknown_key_is_a_warning() {
    let project = Project::new();
    project.write("wallfacer.toml", "[target]\ntimeout_ms = 'soon'");
    assert_refused(&project, "fuzz", &[python()], &["wallfacer.toml", "line 2"]);
    project.write("wallfacer.toml", "\u{feff}[target]\r\ntimeout_sm = 900\r\n");
    assert!(run_on(&project, "doctor", "constant").exits(0).stderr.contains("`target.timeout_ms`"));
}

#[test]
fn a_url_on_another_host_needs_the_user_s_word() {
    assert_refused(&Project::new(), "fuzz --url http://server.invalid/mcp", &[], &["--authorized"]);
}

#[test]
fn a_server_without_tools_is_no_error() {
    let run = run_on(&Project::new(), "fuzz --format json --seed 1 --max-calls 150", "no_tools").exits(0);
    assert!(run.json()["stats"]["successful_calls"].as_u64() > Some(0));
}

#[test]
fn floods_end_in_a_finding_or_a_stated_limit() {
    let fuzz = |server| run_on(&Project::new(), "fuzz --format json --seed 1 --max-calls 6", server);
    assert_eq!(fuzz("flooding stdout").exits(1).bugs(), ["stdout-noise get_flood"]);
    assert_eq!(fuzz("flooding stderr").exits(0).json()["stats"]["restarts"], 0);
    let impatient = Project::new();
    impatient.write("wallfacer.toml", "[target]\ntimeout_ms = 400\n");
    let endless = run_on(&impatient, "fuzz --format json --seed 1 --max-calls 6", "flooding endless");
    assert_eq!(endless.exits(1).bugs(), ["hang get_flood"]);
    assert!(warnings(&fuzz("nesting").exits(2)).contains("128 levels"));
}

#[test]
fn a_server_that_is_lost_for_good_is_no_pass() {
    let run =
        run_on(&Project::new(), "fuzz --format json --max-calls 50 --sandbox none", "dying_for_good flag");
    assert_ne!(run.status, 0);
    assert!(run.json()["error"].as_str().unwrap().contains("the database is corrupt"));
    assert_eq!(run.bugs(), ["crash get_last"]);
}

#[test]
fn a_damaged_finding_is_a_warning() {
    let project = Project::new();
    project.write(".wallfacer/corpus/tool/00aa.json", "{\"id\":");
    assert!(project.run("corpus list", &[]).exits(0).stderr.contains("00aa.json"));
    assert_refused(&project, "replay 00aa", &[], &["00aa.json"]);
}

#[test]
fn a_mistyped_program_in_the_corpus_is_an_error() {
    let project = Project::new();
    project
        .write(".wallfacer/fuzz_corpus/mine.json", r#"{"version":1,"steps":[{"call":"a","argument":{}}]}"#);
    let error = project.run("fuzz --max-calls 5", &["true"]).exits(2).stderr;
    assert!(error.contains("mine.json: step 0: unknown key `argument`"), "{error}");
}
