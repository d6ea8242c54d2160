//! What the search reaches, and what it leaves alone.

use super::{run_on, warnings};
use crate::support::Project;

fn corpus_size(project: &Project) -> usize {
    project.path(".wallfacer/fuzz_corpus").read_dir().unwrap().count()
}

#[test]
fn every_revision_is_spoken_and_cursors_are_followed() {
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"] {
        let report = run_on(
            &Project::new(),
            "fuzz --format json --seed 1 --max-calls 120",
            &format!("one_revision {revision}"),
        )
        .exits(0)
        .json();
        assert_eq!(report["run"]["revision"], revision);
        assert_eq!(
            report["stats"]["tools"]
                .as_object()
                .unwrap()
                .values()
                .filter(|tool| tool["successes"] != 0)
                .count(),
            5
        );
    }
}

#[test]
fn a_constant_server_s_corpus_stops_growing() {
    let project = Project::new();
    let size_after = |seed| {
        assert_ne!(run_on(&project, &format!("fuzz --seed {seed} --max-calls 2000"), "constant").status, 2);
        corpus_size(&project)
    };
    let (settled, later) = (size_after(1), size_after(2));
    assert!((1..30).contains(&settled) && later <= settled + 3, "{settled}, then {later}");
}

#[test]
fn the_guard_holds_on_every_route_until_the_user_allows_a_tool() {
    let project = Project::new();
    let called = |name: &str| std::fs::read_to_string(project.path("log")).unwrap().contains(name);
    let report =
        run_on(&project, "fuzz --format json --seed 1 --max-calls 1000 --sandbox none", "guarded log")
            .exits(0)
            .json();
    assert!(called("get_balance") && !called("send_invoice") && !called("purge_drafts"));
    assert!(report["skipped"][0]["reason"].as_str().unwrap().contains("--allow-tool send_invoice"));

    let raw = r#"{"raw":{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"purge_drafts","arguments":{"text":""}}}}"#;
    project.write("artifact", format!(r#"{{"version":1,"steps":[{raw},{{"request":"ping"}}]}}"#));
    run_on(&project, "corpus import artifact --sandbox none", "guarded log").exits(0);
    run_on(&project, "fuzz --seed 1 --max-calls 400 --sandbox none --allow-tool send_*", "guarded log")
        .exits(0);
    assert!(called("send_invoice") && !called("purge_drafts"));

    let listed = run_on(
        &project,
        "fuzz --dry-run --sandbox none --allow-tool * --exclude get_* --max-tools 1",
        "guarded log",
    );
    assert_eq!(listed.exits(0).stdout, "send_invoice\n");
    let nothing =
        run_on(&project, "fuzz --max-calls 50 --sandbox none --include purge_*", "guarded log").exits(2);
    assert!(nothing.stderr.contains("nothing was tested"));
}

#[test]
fn a_crash_that_needs_earlier_programs_gets_them_in_its_reproducer() {
    let project = Project::new();
    let run = run_on(&project, "fuzz --format json --seed 1 --max-calls 1500", "wearing_out").exits(1);
    let finding = &run.findings()[0];
    assert_eq!(finding["stability"], "stable");
    assert!(finding["repro"]["program"]["steps"].as_array().unwrap().len() >= 14);
    assert!(run.json()["stats"]["calls"].as_u64() <= Some(2250));
    run_on(&project, &format!("replay {}", finding["id"].as_str().unwrap()), "wearing_out").exits(0);
}

#[test]
fn a_shallow_run_says_so_and_an_example_cures_it() {
    let project = Project::new();
    let shallow = run_on(&project, "fuzz --format json --seed 1 --max-calls 200", "picky").exits(2);
    assert!(
        ["shallow run", "get_parcel", "no such parcel"]
            .iter()
            .all(|phrase| warnings(&shallow).contains(phrase)),
        "{}",
        warnings(&shallow)
    );
    assert_eq!(shallow.json()["skipped"][0]["tool"], "get_nothing");

    project.write("wallfacer.toml", "[examples.get_parcel]\ntracking = 'ZX-4471-q'");
    let cured = run_on(
        &project,
        "fuzz --format json --seed 1 --max-calls 200 --coverage-strict --corpus-feedback",
        "picky",
    )
    .exits(2);
    assert!(!warnings(&cured).contains("get_parcel"));
    assert!(cured.stderr.contains("no input can be generated for get_nothing"));
}

#[test]
fn a_tool_that_appears_later_is_tested_if_it_is_selected() {
    let project = Project::new();
    let run = |flags: &str| run_on(&project, flags, "unfolding");
    let found = run("fuzz --format json --seed 1 --max-calls 150 --no-corpus").exits(1);
    assert_eq!(found.bugs(), ["output-schema get_total"]);
    run(&format!("replay {}", found.findings()[0]["id"].as_str().unwrap())).exits(0);
    let spared = run("fuzz --format json --seed 1 --max-calls 150 --no-corpus --exclude get_*").exits(0);
    assert_eq!(spared.json()["stats"]["tools"]["get_total"]["calls"], 0);
}

#[test]
fn what_is_written_is_read_back_and_deleted() {
    let bugs = |flaw| {
        run_on(&Project::new(), "fuzz --format json --seed 1 --max-calls 1200", &format!("notes {flaw}"))
            .bugs()
    };
    assert_eq!(bugs("garbles"), ["round-trip create_note"]);
    assert_eq!(bugs("keeps"), ["use-after-delete get_note"]);
    assert_eq!(bugs("none"), [""; 0]);
}

#[test]
fn a_bug_that_shows_in_a_batch_is_blamed_on_its_own_tool() {
    let flags = "fuzz --format json --seed 1 --max-calls 9000 --no-corpus --tactic mutation";
    assert_eq!(run_on(&Project::new(), flags, "running_out").exits(1).bugs(), ["stdout-noise get_spare"]);
}

#[test]
fn a_bug_that_a_batch_uses_up_is_still_confirmed() {
    let flags = "fuzz --format json --seed 1 --max-calls 9000 --no-corpus --tactic mutation";
    assert_eq!(run_on(&Project::new(), flags, "failing_once").exits(1).bugs(), ["error-leak get_spare"]);
}

#[test]
fn a_crash_that_never_repeats_is_kept_unless_it_may_be_the_end_of_a_known_one() {
    let report = |status: u8| {
        let project = Project::new();
        for tool in ["get_a", "get_spare"] {
            let program = format!(r#"{{"version":1,"steps":[{{"call":"{tool}","arguments":{{}}}}]}}"#);
            project.write(&format!(".wallfacer/fuzz_corpus/{tool}"), program);
        }
        let flags = "fuzz --format json --seed 1 --max-calls 60 --sandbox none";
        run_on(&project, flags, &format!("ending_once {status}")).exits(1)
    };
    let (alike, other) = (report(1), report(3));
    assert_eq!(alike.bugs(), ["crash get_a"]);
    assert!(alike.json()["warnings"].to_string().contains("crash in get_spare"), "{}", alike.stdout);
    assert_eq!(other.bugs(), ["crash get_a", "crash get_spare"]);
    assert!(other.findings().iter().any(|finding| finding["stability"] == "one-shot"));
}

#[test]
fn a_hang_among_overlapping_calls_is_blamed_on_the_call_that_hangs_alone() {
    let project = Project::new();
    let steps = r#"{"call":"get_bolt","arguments":{},"parallel":true},{"call":"get_stuck","arguments":{}}"#;
    project.write(".wallfacer/fuzz_corpus/overlap", format!(r#"{{"version":1,"steps":[{steps}]}}"#));
    let flags = "fuzz --format json --seed 1 --max-calls 40 --timeout 500ms";
    assert_eq!(run_on(&project, flags, "blocking").exits(1).bugs(), ["hang get_stuck"]);
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn a_pause_is_cut_short_in_the_search_alone_and_a_timer_never() {
    let flags = "fuzz --format json --seed 1 --max-calls 25 --check stdout-noise --tactic mutation";
    let run = run_on(&Project::new(), flags, "pausing").exits(0);
    assert!(warnings(&run).contains("cut short"), "{}", run.stdout);
    let online = run_on(&Project::new(), &format!("{flags} --allow-network"), "pausing").exits(0);
    assert!(!warnings(&online).contains("cut short"), "{}", online.stdout);
}

#[test]
fn a_finding_that_holds_only_for_a_server_of_both_eras_replays_until_it_is_fixed() {
    let project = Project::new();
    let flags = "fuzz --format json --seed 1 --max-calls 200 --check protocol --tactic sessions";
    let findings = run_on(&project, flags, "serving_any_version flawed").exits(1).findings();
    let served = findings.iter().find(|it| it["message"] == "an unsupported protocol version is served");
    let replay = format!("replay {}", served.unwrap()["id"].as_str().unwrap());
    assert!(
        run_on(&project, &replay, "serving_any_version flawed").exits(0).stdout.starts_with("reproduced")
    );
    run_on(&project, &replay, "serving_any_version mended").exits(1);
}
