use serde_json::json;

use super::{id_of, program, shop, store_finding};
use crate::support::Project;

pub(super) fn names_in(project: &Project, folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(project.path(folder)).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn minimize_stores_a_shorter_program_for_the_same_bug() {
    let project = shop();
    let mut finding = store_finding(&project, "loud");
    let id = id_of(&finding).to_owned();
    // The last step shows the other bug, and is the shorter way to fail.
    finding["repro"]["program"] = program(&[
        ("knock", json!({})),
        ("order", json!({"item": "a very loud thing", "note": "padding"})),
        ("order", json!({"item": "boom"})),
    ]);
    project.write(&format!(".wallfacer/corpus/order/{id}.json"), finding.to_string());

    let fixed = project.run(&format!("corpus minimize {id} --env FIXED=1"), &[]).exits(2);
    assert!(fixed.stderr.contains("does not reproduce"), "{}", fixed.stderr);
    assert_eq!(project.run(&format!("corpus show {id}"), &[]).json(), finding);

    let arguments = project.run(&format!("corpus minimize {id} --replay"), &[]).exits(0).json();
    assert_eq!(arguments, json!({"item": "loud"}));
    let stored = project.run(&format!("corpus show {id}"), &[]).json();
    assert_eq!(stored["repro"]["program"], program(&[("order", arguments)]));
}

#[test]
fn cmin_drops_padding_and_keeps_what_later_programs_need() {
    let project = shop();
    let write = |name: &str, tool: &str, arguments| {
        project.write(&format!("programs/{name}"), program(&[(tool, arguments)]).to_string());
    };
    // They run in order of size.
    write("knock", "knock", json!({}));
    write("first-sign", "hang_sign", json!({"sign": "ajar"}));
    write("open-sign", "hang_sign", json!({"sign": "open"}));
    write("order-0", "order", json!({"item": "a"}));
    (1..10).for_each(|number| write(&format!("order-{number}"), "order", json!({"item": "b"})));
    project.write("programs/knock-again", format!("{}{:80}", program(&[("knock", json!({}))]), ""));
    write("other-server", "absent", json!({}));
    project.write("programs/README", "Not a program.");
    project.write(&format!("programs/{:040}", 0), r#"{"version":1,"steps":["#);

    project.run("corpus cmin programs --dry-run", &[]).exits(0);
    assert_eq!(names_in(&project, "programs").len(), 17);
    project.run("corpus cmin programs", &[]).exits(0);
    let kept = ["README", "first-sign", "knock", "knock-again", "open-sign", "order-0", "other-server"];
    assert_eq!(names_in(&project, "programs"), kept);
}

#[test]
fn a_run_that_ends_within_its_corpus_says_that_it_tried_nothing_new() {
    let project = shop();
    for number in 0..40 {
        let input = program(&[("order", json!({"item": format!("tea {number}")}))]);
        project.write(&format!(".wallfacer/fuzz_corpus/{number}"), input.to_string());
    }
    let warns = |flags: &str| {
        let report = project.fuzz(&format!("--seed 1 --env FIXED=1 {flags}"), &[]).exits(0).json();
        report["warnings"].to_string().contains("tried nothing new")
    };
    assert!(warns("--max-calls 30"));
    assert!(!warns("--max-calls 100"));
}

#[test]
fn merge_joins_programs_and_findings_once_each() {
    let (shard, project) = (shop(), Project::new());
    let finding = store_finding(&shard, "boom");
    for (name, item) in [("one", "a"), ("same", "a"), ("two", "b")] {
        let input = program(&[("order", json!({"item": item}))]);
        shard.write(&format!(".wallfacer/fuzz_corpus/{name}"), input.to_string());
    }
    shard.write(&format!(".wallfacer/fuzz_corpus/{:040}", 0), "");
    let source = shard.path(".wallfacer").display().to_string();
    project.run(&format!("corpus merge {source} mistyped"), &[]).exits(2);
    assert!(!project.path(".wallfacer").exists());

    let first = project.run(&format!("corpus merge {source}"), &[]).exits(0).stdout;
    assert!(first.contains("programs: 2 added") && first.contains("findings: 1 added"), "{first}");
    let again = project.run(&format!("corpus merge {source}"), &[]).exits(0).stdout;
    assert_eq!(again.matches(": 0 added").count(), 2, "{again}");
    assert_eq!(names_in(&project, ".wallfacer/fuzz_corpus").len(), 2);
    assert_eq!(project.run(&format!("corpus show {}", id_of(&finding)), &[]).json(), finding);
}

#[test]
fn merge_prefers_a_reliable_reproducer_to_a_short_one_and_names_what_it_cannot_read() {
    let project = shop();
    let finding = store_finding(&project, "boom");
    let mut shorter = finding.clone();
    (shorter["stability"], shorter["repro"]["program"]) = (json!("one-shot"), program(&[]));
    project.write("shard/a.json", shorter.to_string());
    project.run("corpus merge shard", &[]).exits(0);
    assert_eq!(project.run(&format!("corpus show {}", id_of(&finding)), &[]).json(), finding);

    project.write("shard/later", r#"{"version":99}"#);
    project.write("shard/00112233aabbccdd.json", "{");
    let error = project.run("corpus merge shard", &[]).exits(2).stderr;
    assert!(error.contains("later: it has format version 99") && error.contains("ccdd.json"), "{error}");
}

#[test]
fn cmin_removes_nothing_that_a_sick_server_could_not_run() {
    let project = shop();
    for number in 0..3 {
        project.write(
            &format!("programs/order-{number}"),
            program(&[("order", json!({"item": "a"}))]).to_string(),
        );
    }
    let error = project.run("corpus cmin programs --env DOWN=1", &[]).exits(2).stderr;
    assert!(error.contains("no call succeeded"), "{error}");
    // Now another tool works.
    for name in ["knock-0", "knock-1"] {
        project.write(&format!("programs/{name}"), program(&[("knock", json!({}))]).to_string());
    }
    project.run("corpus cmin programs --env DOWN=1", &[]).exits(0);
    assert_eq!(names_in(&project, "programs"), ["knock-0", "order-0", "order-1", "order-2"]);
}

#[test]
fn import_keeps_to_the_threshold_and_refuses_what_it_cannot_run() {
    let project = shop();
    let loud = program(&[("order", json!({"item": "loud"}))]).to_string();
    for (artifact, status, words) in [
        (loud.clone(), 0, ""),
        (loud.replace(":1", ":99"), 2, "version 99"),
        (loud[..30].to_owned(), 2, "cannot use artifact"),
        (loud.replace("order", "absent"), 2, "did not run whole"),
    ] {
        project.write("artifact", artifact);
        let run = project.run("corpus import artifact --severity-threshold critical", &[]).exits(status);
        assert!(run.stderr.contains(words), "{}", run.stderr);
    }
}

#[test]
fn a_run_that_cannot_store_its_result_does_not_pass() {
    let project = shop();
    project.write("a-file", "");
    let run =
        project.fuzz("--seed 1 --max-calls 30 --env FIXED=1 --corpus-dir a-file/programs", &[]).exits(2);
    assert!(run.json()["error"].to_string().contains("not saved to the corpus"), "{}", run.stdout);

    project.write(".wallfacer/corpus", "");
    project.write("artifact", program(&[("order", json!({"item": "loud"}))]).to_string());
    let run = project.run("corpus import artifact --severity-threshold critical", &[]).exits(2);
    assert!(run.stderr.contains("is not stored"), "{}", run.stderr);
}
