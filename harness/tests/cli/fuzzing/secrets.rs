//! The user's secrets reach the server and nothing that we write or print.

use super::run_on;
use crate::support::Project;

#[test]
fn a_secret_is_in_no_output_and_the_finding_still_replays() {
    let project = Project::new();
    project.write("wallfacer.toml", "[examples.get_config]\npassword = 'hunter2-hunter2'");
    let flags = "--env DB_SECRET=hunter2-hunter2";
    let run = run_on(
        &project,
        &format!("fuzz --seed 1 --max-calls 30 --report sarif=out.sarif {flags}"),
        "leaking_crash",
    )
    .exits(1);
    assert!(run.stdout.contains("connecting with <redacted>"), "{}", run.stdout);
    let files = walkdir::WalkDir::new(project.path(""))
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_name() != "wallfacer.toml");
    let written = files.filter_map(|entry| std::fs::read_to_string(entry.path()).ok());
    assert!(written.chain([run.stdout.clone(), run.stderr]).all(|text| !text.contains("hunter2")));
    let id = run.stdout.split("wallfacer replay ").nth(1).unwrap().split(' ').next().unwrap();
    run_on(&project, &format!("replay {id} {flags}"), "leaking_crash").exits(0);
}

#[test]
fn a_redacted_argument_is_restored_from_the_environment() {
    let project = Project::new();
    let finding = r#"{"id":"00ab","kind":{"type":"crash"},"severity":"critical","tool":"get_config","message":"","details":"",
        "repro":{"seed":0,"tool_call":{"password":"<redacted>"},"transport":"stdio"},"timestamp":""}"#;
    project.write(".wallfacer/corpus/get_config/00ab.json", finding);
    let mut command = project.command();
    command
        .args(["replay", "00", "--show-payload", "--env", "DB_SECRET=x", "--"])
        .args(super::fixture("leaking_crash"));
    let run = crate::support::Run::of(command.env("WALLFACER_REPLAY_PASSWORD", "opensesame")).exits(0);
    assert!(run.stderr.contains(r#"{"password":"opensesame"}"#), "{}", run.stderr);
}
