//! What the first release stored must open, match and replay in this one.

use serde_json::Value;

use super::read;
use crate::support::{Project, python, repository};

const GATE: &str = "ci --pack rate-limit --max-calls 0 --format json";

fn project(language: &str) -> Project {
    let (project, stored) = (Project::new(), repository(&format!("harness/tests/stored-v1/{language}/")));
    for file in walkdir::WalkDir::new(&stored).into_iter().flatten().filter(|it| it.path().is_file()) {
        let name =
            file.path().strip_prefix(&stored).unwrap().to_str().unwrap().replace("state/", ".wallfacer/");
        project.write(&name, std::fs::read(file.path()).unwrap());
    }
    project.write("wallfacer.toml", read(&project, "wallfacer.toml").replace("python3", python()));
    project
}

fn move_every_line(project: &Project, server: &str) {
    project.write(server, format!("\n\n{}", read(project, server)));
}

#[test]
fn every_file_opens_whole() {
    let project = project("python");
    let run = project.run("report --format json -o -", &[]).exits(0);
    let (report, last_run) = (run.json(), read(&project, ".wallfacer/last-run.json"));
    assert_eq!(run.stderr, "");
    assert_eq!(report["stats"]["calls"], serde_json::from_str::<Value>(&last_run).unwrap()["stats"]["calls"]);
    assert_eq!(report["accepted"][0]["id"], "864b4d68e66f657d");
    assert_eq!(run.findings().len(), 3);
    for mut finding in run.findings() {
        // A summary adds these.
        finding.as_object_mut().unwrap().retain(|key, _| key != "why" && key != "fix");
        let [tool, id] = ["tool", "id"].map(|key| finding[key].as_str().unwrap());
        let file = read(&project, &format!(".wallfacer/corpus/{tool}/{id}.json"));
        assert_eq!(finding, serde_json::from_str::<Value>(&file).unwrap());
    }
    assert!(project.run("corpus cmin --dry-run", &[]).exits(0).stdout.contains(" of 4 programs"));

    project.write("server.py", read(&project, "server.py").replace(r#"{"stock": 1}"#, r#"{"stock": "one"}"#));
    let drifted = project.run("differential --iterations 1 --format json", &[]).exits(1);
    assert_eq!(drifted.findings()[0]["tool"], "get_stock");
}

#[test]
fn learning_replaces_no_schema_with_nothing_nor_a_later_release_s() {
    let (project, path) = (project("python"), ".wallfacer/inferred_schemas/get_stock.json");
    let learned = read(&project, path);
    let failing = "def get_stock(q):\n    int('down')";
    project.write("server.py", read(&project, "server.py").replace("def get_stock(q):", failing));
    project.run("differential --learn --iterations 1 --seed 1", &[]).exits(0);
    assert_eq!(read(&project, path), learned);
    project.write(path, r#"{"format_version":99}"#);
    assert!(project.run("differential --learn", &[]).exits(2).stderr.contains("version 99"));
}

#[test]
fn findings_replay_under_their_old_ids_after_their_lines_have_moved() {
    for (language, server, count) in [("python", "server.py", 4), ("node", "server.mjs", 2)] {
        let project = project(language);
        move_every_line(&project, server);
        let table = project.run("corpus replay --all", &[]).exits(0).stdout;
        assert_eq!(table.matches("same ").count(), count, "{table}");
    }
}

#[test]
fn an_old_baseline_holds_without_the_findings() {
    let project = project("python");
    std::fs::remove_dir_all(project.path(".wallfacer")).unwrap();
    project.write("input", r#"{"version":1,"steps":[{"call":"get_initial","arguments":{"q":"nobody"}}]}"#);
    let run = project.run("corpus import input --format json", &[]).exits(0).json();
    assert_eq!(run["accepted"][0]["id"], "864b4d68e66f657d");
    assert!(run["warnings"].to_string().contains("864b4d68e66f657d is now "), "{run}");
}

#[test]
fn the_gate_renames_findings_and_their_old_ids_go_on_working() {
    let (before, project) = (project("node"), project("node"));
    for _ in 0..2 {
        move_every_line(&project, "server.mjs");
        let run = project.run(GATE, &[]).exits(1);
        assert_eq!(run.bugs(), ["crash get_title"]);
        assert_eq!(run.json()["accepted"][0]["id"], "a0711e95a52de13e");
    }
    assert!(!project.path(".wallfacer/corpus/get_author/a0711e95a52de13e.json").exists());
    project.run("replay a0711e95a52de13e", &[]).exits(0);
    let diff = format!("diff {} .wallfacer/corpus --format json", before.path(".wallfacer/corpus").display());
    let groups = project.run(&diff, &[]).exits(0).json();
    let sizes = ["regressions", "fixes", "persisting"].map(|name| groups[name].as_array().unwrap().len());
    assert_eq!(sizes, [0, 0, 2]);
}

#[test]
fn a_reproducer_that_shows_another_bug_fails_the_gate() {
    let project = project("python");
    for tool in ["get_price", "get_stock"] {
        std::fs::remove_dir_all(project.path(&format!(".wallfacer/corpus/{tool}"))).unwrap();
    }
    move_every_line(&project, "server.py");
    project.run(GATE, &[]).exits(0);
    project.write(
        "server.py",
        read(&project, "server.py").replace("words[0][:1]", "words[0] if words else os._exit(9)"),
    );
    assert_eq!(project.run(GATE, &[]).exits(1).bugs(), ["crash get_initial"]);
}
