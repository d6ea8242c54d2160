use serde_json::{Value, json};

use super::judge;
use crate::checks::Examples;
use crate::model::program::{Credential, Step};
use crate::search::marked_text::marked;
use crate::target::case_builder::CaseBuilder;

const TEXT: &str = "wfrt00000001 mine end";

/// Each call is a user, a tool and its reply. A tool that takes an id gets the one from the first call.
fn story(listings: &[&str], calls: &[(&str, &str, &str)]) -> CaseBuilder {
    let by_id = json!({"properties": {"id": {"type": "string"}}, "required": ["id"]});
    let mut built = CaseBuilder::default();
    for name in ["add_note", "get_note", "delete_note", "share_note"] {
        built = built.with_tool(json!({"name": name, "inputSchema": by_id}));
    }
    built = listings.iter().fold(built, |built, name| built.with_tool(json!({"name": name})));
    for (user, tool, reply) in [("ada", "add_note", "Saved n7")].iter().chain(calls) {
        let (template, sent) = match *tool {
            "add_note" => (json!({"text": marked(1, "mine")}), json!({"text": TEXT})),
            _ if listings.contains(tool) => (json!({}), json!({})),
            _ => (json!({"id": {"$result": {"step": 0, "path": "/id"}}}), json!({"id": "n7"})),
        };
        built = built.saying(tool, template, reply);
        built.trace.exchanges.last_mut().unwrap().sent = sent;
        built.program.steps.last_mut().unwrap().user = Some(user.to_string());
    }
    built
}

fn causes(built: &CaseBuilder) -> Vec<String> {
    judge(&built.case()).into_iter().map(|violation| violation.cause).collect()
}

fn reading(listed_for_bob: &str) -> CaseBuilder {
    let calls =
        [("ada", "list_notes", TEXT), ("bob", "list_notes", listed_for_bob), ("bob", "get_note", TEXT)];
    story(&["list_notes"], &calls)
}

pub fn examples() -> Examples {
    Examples { fires: reading("[]"), near_miss: reading(TEXT) }
}

#[test]
fn every_listing_must_hide_it() {
    let with_feed = |feed: &[(&str, &str, &str)]| {
        let own = [("ada", "list_notes", TEXT), ("bob", "list_notes", "[]")];
        causes(&story(&["list_notes", "feed"], &[&own, feed, &[("bob", "get_note", TEXT)]].concat()))
    };
    assert_eq!(with_feed(&[("bob", "feed", "[]")]), ["read"]);
    assert!(with_feed(&[("bob", "feed", TEXT)]).is_empty());
    assert!(with_feed(&[]).is_empty());
}

#[test]
fn what_no_listing_shows_or_the_owner_shared_is_let_pass() {
    let (hidden, read) = (("bob", "list_notes", "[]"), ("bob", "get_note", TEXT));
    assert!(causes(&story(&["list_notes"], &[("ada", "list_notes", "[]"), hidden, read])).is_empty());
    let shared = [("ada", "list_notes", TEXT), hidden, ("ada", "share_note", "Shared."), read];
    assert!(causes(&story(&["list_notes"], &shared)).is_empty());
    let mut public = reading("[]");
    public.trace.exchanges[0].sent["visibility"] = "unlisted".into();
    assert!(causes(&public).is_empty());
}

#[test]
fn a_change_shows_in_a_view_that_was_steady() {
    let deleting = |second_look: &str, last_look: &str| {
        let look = |reply| ("ada", "list_notes", reply);
        let (hidden, delete) = (("bob", "list_notes", "[]"), ("bob", "delete_note", "Deleted."));
        causes(&story(&["list_notes"], &[look(TEXT), look(second_look), hidden, delete, look(last_look)]))
    };
    assert_eq!(deleting(TEXT, "[]"), ["changed"]);
    assert!(deleting(TEXT, TEXT).is_empty());
    assert!(deleting(&format!("{TEXT} at 12:01"), &format!("{TEXT} at 12:02")).is_empty());
}

fn presenting(calls: &[(&str, Option<Credential>, &str)]) -> Vec<String> {
    let mut built =
        CaseBuilder::default().with_tool(json!({"name": "me"})).with_tool(json!({"name": "logout"}));
    for (tool, credential, reply) in calls {
        built = built.saying(tool, Value::Object(Default::default()), reply);
        let step = built.program.steps.last_mut().unwrap();
        *step = Step { credential: credential.clone(), ..step.clone() };
    }
    causes(&built)
}

#[test]
fn a_bad_credential_must_get_the_real_answer_where_none_gets_a_refusal() {
    let trying = |missing, wrong, cut| {
        presenting(&[
            ("me", None, "Ada, 3 notes"),
            ("me", Some(Credential::Missing), missing),
            ("me", Some(Credential::Wrong), wrong),
            ("me", Some(Credential::Cut), cut),
        ])
    };
    let (yes, no) = ("Ada, 4 notes", "Error: who are you?");
    assert_eq!(trying(no, yes, yes), ["wrong"]);
    assert_eq!(trying(no, no, yes), ["cut"]);
    assert!(trying(yes, yes, yes).is_empty());
    assert!(trying(no, "Guest, 0 notes", no).is_empty());
}

#[test]
fn a_login_must_end_with_a_logout_that_worked() {
    let leaving = |logout, after| {
        presenting(&[
            ("me", None, "Ada"),
            ("logout", None, logout),
            ("me", Some(Credential::Missing), "Error: log in"),
            ("me", Some(Credential::LoggedOut), after),
        ])
    };
    assert_eq!(leaving("Bye", "Ada"), ["logged out"]);
    assert!(leaving("Bye", "Error: log in").is_empty());
    assert!(leaving("Error: busy", "Ada").is_empty());
}
