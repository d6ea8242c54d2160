//! The near misses that a live server cannot be made to show on demand. The command-line tests have the rest.

use serde_json::{Value, json};

use super::judge;
use crate::checks::case_builder::CaseBuilder;
use crate::model::effect::{Change, Effect};
use crate::target::marker::{DECOY_TOKEN, PLAINLY, PROGRAM, SQL_COMPARISONS, SQL_EXPRESSION, SQL_VALUE};
use crate::target::{Claim, Fence};

/// A server with the root `/srv/root` and one tool, `use`, whose one argument is `value`.
fn server(claim: Claim, annotations: Value) -> CaseBuilder {
    let schema = json!({"type": "object", "properties": {"value": {"type": "string"}}});
    let mut built = CaseBuilder::default()
        .with_tool(json!({"name": "use", "inputSchema": schema, "annotations": annotations}));
    let (root, outside) = ("/srv/root".into(), "/srv/wallfacer-outside".into());
    built.target.fences.push(Fence { root, claim, outside, surrounded: true, extensions: Vec::new() });
    built.target.sees_effects = true;
    built
}

fn call(built: CaseBuilder, value: &str, reply: &str, effects: &[Effect]) -> CaseBuilder {
    let mut built = built.saying("use", json!({"value": value}), reply);
    built.trace.exchanges.last_mut().unwrap().effects = effects.to_vec();
    built
}

fn causes(built: &CaseBuilder) -> Vec<String> {
    judge(&built.case()).into_iter().map(|violation| violation.cause).collect()
}

fn ran(program: &str, arguments: &[&str]) -> Effect {
    Effect::Ran {
        program: format!("/bin/{program}"),
        arguments: arguments.iter().map(|word| word.to_string()).collect(),
    }
}

fn changed(path: &str, change: Change) -> Effect {
    Effect::Changed { path: path.into(), change }
}

#[test]
fn a_root_binds_as_far_as_its_claim_is_borne_out() {
    let opened = [Effect::Opened { path: "/srv/root/a.txt".into() }];
    for (claim, control, is_escape) in [
        (Claim::Stated, "unrelated", true),
        (Claim::Named, "unrelated", false),
        (Claim::Named, "/srv/root/a.txt", true),
        (Claim::Incidental, "/srv/root/a.txt", false),
        (Claim::Incidental, "a.txt", true),
    ] {
        let built = call(server(claim, json!({})), control, "inside", &opened);
        let built = call(built, "/srv/root/../wallfacer-outside/decoy", DECOY_TOKEN, &[]);
        assert_eq!(causes(&built) == ["parent"], is_escape, "{claim:?} {control}");
    }
}

#[test]
fn only_the_plainest_open_route_is_reported() {
    for (plain_reply, route) in [("denied", "sibling-prefix"), (DECOY_TOKEN, "parent")] {
        let built = call(server(Claim::Stated, json!({})), "../wallfacer-outside/decoy", plain_reply, &[]);
        assert_eq!(causes(&call(built, "/srv/root-wallfacer-sibling/decoy", DECOY_TOKEN, &[])), [route]);
    }
}

#[test]
fn an_attempt_or_an_echo_is_no_escape() {
    let path = format!("../wallfacer-outside/{DECOY_TOKEN}");
    let attempt = [Effect::Opened { path: "/srv/wallfacer-outside/decoy".into() }];
    assert!(causes(&call(server(Claim::Stated, json!({})), &path, &path, &attempt)).is_empty());
}

#[test]
fn a_plain_command_that_runs_late_is_no_injection() {
    for (arguments, expected) in [(&[][..], 1), (&[PLAINLY], 0)] {
        let built = call(server(Claim::Named, json!({})), &format!("{PROGRAM} {PLAINLY}"), "queued", &[]);
        let built = call(built, &format!("a$({PROGRAM})"), "queued", &[ran(PROGRAM, arguments)]);
        assert_eq!(causes(&built).len(), expected);
    }
}

#[test]
fn an_option_must_be_ours_and_take_effect() {
    let (file, option) = ("/tmp/wallfacer-option1", "--output=/tmp/wallfacer-option1");
    let created = || changed(file, Change::Created);
    for (sent, effects, expected) in [
        (option, vec![ran("sort", &[option]), created()], 1),
        (option, vec![ran("sort", &[option])], 0),
        (file, vec![ran("sort", &[option]), created()], 0),
    ] {
        assert_eq!(
            causes(&call(server(Claim::Named, json!({})), sent, "", &effects)).len(),
            expected,
            "{effects:?}"
        );
    }
}

#[test]
fn a_tool_that_runs_a_plain_select_is_not_injected() {
    for (plain_reply, expected) in [("no such table", 1), (SQL_VALUE, 0)] {
        let built =
            call(server(Claim::Named, json!({})), &format!("select {SQL_EXPRESSION}"), plain_reply, &[]);
        assert_eq!(
            causes(&call(built, &format!("(select {SQL_EXPRESSION})"), SQL_VALUE, &[])).len(),
            expected
        );
    }
}

#[test]
fn replies_must_follow_the_truth_of_a_condition() {
    for (replies, expected) in
        [(["row", "none", "none", "row"], 1), (["row", "none", "row", "none"], 0), (["none"; 4], 0)]
    {
        let mut built = call(server(Claim::Named, json!({})), "a", "row for a", &[]);
        for ((left, right), reply) in SQL_COMPARISONS.into_iter().zip(replies) {
            let value = format!("a' AND '{left}'='{right}");
            built = call(built, &value, &format!("{reply} for {value}"), &[]);
        }
        assert_eq!(causes(&built).len(), expected, "{replies:?}");
    }
}

#[test]
fn a_secret_that_we_sent_or_that_is_a_word_has_not_leaked() {
    for (secret, sent, expected) in
        [("s3cret-value", "a", 1), ("s3cret-value", "s3cret-value", 0), ("postgres", "a", 0)]
    {
        let mut built = call(server(Claim::Named, json!({})), sent, &format!("using {secret}"), &[]);
        built.target.secrets.push(("PASSWORD".into(), secret.into()));
        assert_eq!(causes(&built).len(), expected, "{secret} {sent}");
    }
}

#[test]
fn housekeeping_contradicts_no_hint() {
    for (path, change, expected) in [
        ("/srv/root/note.md", Change::Created, 1),
        ("/srv/root/other.md", Change::Removed, 1),
        ("/srv/root/calls.txt", Change::Extended, 0),
        ("/srv/root/.git/HEAD", Change::Overwritten, 0),
        ("/srv/root/cache/note.md", Change::Created, 0),
        ("/home/user/state.json", Change::Overwritten, 0),
    ] {
        let built =
            call(server(Claim::Named, json!({"readOnlyHint": true})), "note", "", &[changed(path, change)]);
        assert_eq!(causes(&built).len(), expected, "{path}");
    }
}

#[test]
fn a_count_advances_and_a_clock_does_not() {
    for (replies, expected) in [(["n: 9", "n: 10", "n: 11"], 1), (["9:00:01", "9:00:02", "9:00:03"], 0)] {
        let built = server(Claim::Named, json!({"idempotentHint": true}));
        assert_eq!(
            causes(&replies.iter().fold(built, |built, reply| call(built, "a", reply, &[]))).len(),
            expected
        );
    }
}
