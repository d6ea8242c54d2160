//! The demo servers, from the first finding to its replay.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;

use crate::support::{Project, Run, python, repository};

const PLANTED: [&str; 8] = [
    "crash check_record",
    "error-leak get_due_date",
    "hang move_books",
    "output-schema get_shelf_summary",
    "protocol get_late_fee",
    "session-leak get_note",
    "stdout-noise search_books",
    "use-after-delete get_book",
];

fn ids(run: &Run) -> BTreeSet<String> {
    let grave = run.findings().into_iter().filter(|finding| finding["severity"] != "low");
    grave.map(|finding| finding["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn every_planted_bug_is_found_replays_and_keeps_its_id_under_another_seed() {
    let (project, script) = (Project::new(), repository("examples/python_server/server.py"));
    let fuzz = |seed| {
        project
            .fuzz(&format!("--seed {seed} --max-calls 5000 --timeout 1s --no-corpus"), &[python(), &script])
            .exits(1)
    };
    let first = fuzz(1);
    assert_eq!(first.bugs(), PLANTED);
    assert_eq!(ids(&fuzz(2)), ids(&first));
    let listed = project.run("corpus list", &[]).exits(0).stdout;
    let twin = repository("examples/python_server/correct_server.py");
    for id in ids(&first) {
        assert!(listed.contains(&id));
        let replay = format!("replay {} --timeout 1s", &id[..8]);
        assert!(project.run(&replay, &[python(), &script]).exits(0).stdout.starts_with("reproduced: "));
        assert!(project.run(&replay, &[python(), &twin]).exits(1).stdout.starts_with("did not reproduce: "));
    }
    let crash = &first.findings()[0];
    assert_eq!(
        crash["repro"]["tool_call"],
        serde_json::json!({"format": "marc", "record": "=LDR", "version": 1709})
    );
    let file =
        project.path(&format!(".wallfacer/corpus/check_record/{}.json", crash["id"].as_str().unwrap()));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn the_correct_twins_are_clean() {
    for (runtime, script) in
        [(python(), "python_server/correct_server.py"), ("node", "node_server/correct_server.mjs")]
    {
        let run = Project::new()
            .fuzz("--seed 1 --max-calls 2500", &[runtime, &repository(&format!("examples/{script}"))])
            .exits(0);
        let stats = &run.json()["stats"];
        assert!(stats["tools"].as_object().unwrap().values().all(|tool| tool["successes"] != 0), "{stats}");
        assert!(stats["edges"].as_u64() > Some(50), "{stats}");
    }
}

#[test]
fn a_finding_says_what_happened_and_how_to_replay_it_and_a_baseline_accepts_it() {
    let (project, script) = (Project::new(), repository("examples/python_server/server.py"));
    let flags = "fuzz --seed 1 --max-calls 200 --include get_due_date";
    let shown = project.run(flags, &[python(), &script]).exits(1).stdout;
    assert!(
        shown.contains("medium: error-leak in get_due_date")
            && shown.contains(r#"0. get_due_date {"borrowed_on":""}"#),
        "{shown}"
    );
    let replay = shown.lines().find_map(|line| line.trim().strip_prefix("wallfacer ")).unwrap();
    project.run(replay, &[]).exits(0);
    let id = replay.split(' ').nth(1).unwrap();
    assert_eq!(project.run(&format!("corpus show {id}"), &[]).json()["check"], "error-leak");

    project
        .write("wallfacer-baseline.toml", format!("[[accepted]]\nid = '{id}'\nreason = 'debug builds only'"));
    assert!(project.run(flags, &[python(), &script]).exits(0).stderr.contains("debug builds only"));
}

#[test]
fn an_artifact_becomes_a_reduced_finding() {
    let (project, script) = (Project::new(), repository("examples/python_server/server.py"));
    let steps = r#"[{"call":"get_note"},{"call":"check_record","arguments":{"format":"marc","record":"=LDR 01","version":1709}}]"#;
    project.write("artifacts/crash-1", format!(r#"{{"version":1,"steps":{steps}}}"#));
    project.write("artifacts/crash-2", r#"{"version":1,"steps":[{"call":"get_note"}]}"#);
    let run = project.run("corpus import artifacts --format json", &[python(), &script]).exits(1);
    assert_eq!(run.bugs(), ["crash check_record"]);
    assert_eq!(run.findings()[0]["repro"]["program"]["steps"].as_array().unwrap().len(), 1);
    assert!(super::warnings(&run).contains("crash-2 shows no bug"));
}

#[test]
fn runs_are_aggregated() {
    let script = repository("examples/python_server/server.py");
    let run = Project::new()
        .fuzz("--seed 1 --iterations 150 --include get_due_date --runs 2 --aggregate", &[python(), &script])
        .exits(1);
    let bucket = &run.json()["aggregate"][0];
    assert_eq!((&bucket["label"], &bucket["occurrences"]), (&"stable".into(), &2.into()));
    assert_eq!(bucket["bucket"], "get_due_date|property_failure|error-leak");
}
