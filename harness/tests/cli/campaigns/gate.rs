use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use super::{id_of, program, read, shop, store_finding};
use crate::support::Run;

/// With a pack that has no rule for the shop, since the default ones take most of a short gate's time.
const BARE_GATE: &str = "ci --pack rate-limit --format json";

#[test]
fn a_stored_finding_fails_the_gate_until_it_is_fixed_or_accepted() {
    let project = shop();
    let finding = store_finding(&project, "boom");
    let gate = |flags: &str| project.run(&format!("{BARE_GATE} --max-calls 0 {flags}"), &[]);

    assert_eq!(gate("--report sarif=out.sarif --report junit=out.xml").exits(1).bugs(), ["crash order"]);
    let sarif: Value = serde_json::from_str(&read(&project, "out.sarif")).unwrap();
    assert_eq!(sarif["runs"][0]["results"][0]["properties"]["id"], finding["id"]);
    assert!(read(&project, "out.xml").contains(r#"failures="1""#));

    assert!(gate("--env FIXED=1").exits(0).bugs().is_empty());
    project
        .write("wallfacer-baseline.toml", format!("[[accepted]]\nid = {}\nreason = 'known'", finding["id"]));
    assert_eq!(gate("").exits(0).json()["accepted"][0]["id"], finding["id"]);
}

#[test]
fn a_finding_that_cannot_be_replayed_does_not_count_as_fixed() {
    let project = shop();
    let finding = store_finding(&project, "boom");
    let path = format!(".wallfacer/corpus/order/{}.json", id_of(&finding));
    let gate = || project.run(&format!("{BARE_GATE} --max-calls 20 --env FIXED=1"), &[]);
    for (old, new, cause) in [
        (r#""format_version":1"#, r#""format_version":99"#, "version 99"),
        ("boom", "<redacted>", "redacted"),
        (r#""call":"order""#, r#""call":"renamed""#, "no tool renamed"),
    ] {
        project.write(&path, finding.to_string().replace(old, new));
        let error = gate().exits(2).json()["error"].to_string();
        assert!(error.contains("could not be replayed") && error.contains(cause), "{error}");
    }
    project.run(&format!("replay {}", id_of(&finding)), &[]).exits(2);
    project
        .write("wallfacer-baseline.toml", format!("[[accepted]]\nid = {}\nreason = 'known'", finding["id"]));
    gate().exits(0);
}

#[test]
fn the_findings_beside_the_config_are_found_from_a_subfolder() {
    let project = shop();
    let finding = store_finding(&project, "boom");
    project.write("src/empty", "");
    for flags in ["corpus list", "corpus list --config ../wallfacer.toml"] {
        let run = Run::of(project.command().current_dir(project.path("src")).args(flags.split(' ')));
        assert!(run.exits(0).stdout.contains(id_of(&finding)), "{flags}");
    }
}

#[test]
fn the_gate_runs_the_whole_corpus_whatever_its_budget() {
    let project = shop();
    for (name, item) in (0..40).map(|number| (number, "plain")).chain([(40, "the last is loud")]) {
        let input = program(&[("order", json!({"item": item, "note": name.to_string()}))]);
        project.write(&format!(".wallfacer/fuzz_corpus/{name}"), input.to_string());
    }
    let run = project.run(&format!("{BARE_GATE} --max-calls 20"), &[]).exits(1);
    assert_eq!(run.bugs(), ["stdout-noise order"]);
}

#[test]
fn the_gate_fuzzes_and_does_not_pass_when_it_runs_out_of_time() {
    let project = shop();
    let stats =
        project.run("ci --max-calls 300 --env FIXED=1 --format json", &[]).exits(0).json()["stats"].take();
    assert!(stats["calls"].as_u64().is_some_and(|calls| calls >= 300), "{stats}");
    assert!(stats["tools"]["order"]["successes"].as_u64() > Some(0), "{stats}");
    let late = project.run("ci --max-duration 1ms --env FIXED=1", &[]).exits(2);
    assert!(late.stderr.contains("did not finish in 1ms"), "{}", late.stderr);
}

#[test]
fn the_gate_runs_a_named_pack_and_its_finding_can_be_minimized() {
    let project = shop();
    let rule = "{name: declined, tool: order, fixed: {item: tea, note: padding},
        assert: [{kind: matches_regex, path: '$.response.content[0].text', pattern: declined}]}";
    project.write("packs/strict.yaml", format!("{{version: 3, invariants: [{rule}]}}"));
    let run = project.run("ci --pack strict --max-calls 0 --env FIXED=1 --format json", &[]).exits(1);
    assert_eq!(run.bugs(), ["invariant order"]);
    std::fs::remove_file(project.path("packs/strict.yaml")).unwrap();
    let minimize = format!("corpus minimize {} --env FIXED=1", id_of(&run.findings()[0]));
    // A rule with fixed arguments speaks of those only.
    assert_eq!(project.run(&minimize, &[]).exits(0).json(), json!({"item": "tea", "note": "padding"}));
    project.run("ci --pack mistyped", &[]).exits(2);
}

#[test]
fn diff_fails_only_on_a_new_bug_that_is_not_accepted() {
    let project = shop();
    let [crash, noise] = ["boom", "loud"].map(|item| store_finding(&project, item));
    project.write("before/a.json", crash.to_string());
    let diff =
        |folders: &str| project.run(&format!("diff {folders} --format json --fail-on-regression"), &[]);

    let worse = diff("before .wallfacer/corpus").exits(1).json();
    assert_eq!([&worse["regressions"][0]["id"], &worse["persisting"][0]["id"]], [&noise["id"], &crash["id"]]);
    assert_eq!(diff(".wallfacer/corpus before").exits(0).json()["fixes"][0]["kind"], "protocol_error");
    assert!(diff("before missing").exits(2).stderr.contains("missing does not exist"));
    project.write("clean/last-run.json", "{}");
    assert_eq!(diff("before clean/corpus").exits(0).json()["fixes"][0]["id"], crash["id"]);
    project.write("damaged/a.json", "{\"id\":");
    assert!(diff("before damaged").exits(2).stderr.contains("a.json"));
    assert!(project.run("diff before .wallfacer/corpus", &[]).exits(0).stdout.contains(id_of(&noise)));
    project.write("wallfacer-baseline.toml", format!("[[accepted]]\nid = {}\nreason = 'known'", noise["id"]));
    assert_eq!(diff("before .wallfacer/corpus").exits(0).json()["accepted"][0]["id"], noise["id"]);
}

#[test]
fn a_report_has_the_findings_and_the_last_run_and_survives_a_damaged_file() {
    let project = shop();
    let finding = store_finding(&project, "boom");
    project.write(".wallfacer/corpus/order/half.json", "{\"id\":");
    let run = project.run("report --html --title Nightly", &[]).exits(0);
    assert!(run.stderr.contains("half.json is passed over"), "{}", run.stderr);
    let page = read(&project, "wallfacer-report.html");
    for expected in ["<h1>Nightly</h1>", id_of(&finding), "<h2>Tools</h2>"] {
        assert!(page.contains(expected), "{expected} is missing from {page}");
    }
    project.run("report --corpus mistyped", &[]).exits(2);
}

#[test]
fn the_gate_names_its_stages_and_does_not_skip_a_rule_that_it_ran() {
    let project = shop();
    project.write("rules.yaml", "{version: 3, sequences: [{name: knocks, steps: [{call: knock}]}]}");
    project.write(
        "wallfacer.toml",
        format!("invariants = ['rules.yaml']\n{}", read(&project, "wallfacer.toml")),
    );
    let run = project.run(&format!("{BARE_GATE} --max-calls 20 --env FIXED=1"), &[]).exits(0);
    assert!(!run.json()["skipped"].to_string().contains("knocks"), "{}", run.stdout);
    assert!(run.stderr.contains("Checking rules") && run.stderr.contains("fuzzing on"), "{}", run.stderr);
}

#[test]
fn a_report_follows_the_umask() {
    let project = shop();
    for (umask, mode) in [("022", 0o644), ("077", 0o600)] {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", "umask $1 && exec \"$0\" report", env!("CARGO_BIN_EXE_wallfacer"), umask]);
        Run::of(shell.current_dir(project.path(""))).exits(0);
        assert_eq!(project.path("wallfacer-report.html").metadata().unwrap().mode() & 0o777, mode);
    }
}
