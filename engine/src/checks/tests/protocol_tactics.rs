//! The tactics that go beyond plain tool calls, against a pretend server.

use std::time::Duration;

use arbitrary::Unstructured;
use serde_json::{Value, json};

use super::tactics_of;
use crate::checks::Case;
use crate::model::catalog::Catalog;
use crate::model::program::{Program, Step};
use crate::model::revision::Revision;
use crate::model::trace::{Exchange, Outcome, Trace};
use crate::model::violation::Check;
use crate::schema::Mode;
use crate::schema::dice::seeded_bytes;
use crate::search::{Focus, Knowledge, Parents, Proposal, Run, Search};
use crate::target::Target;

fn knowledge(confined: bool) -> Knowledge {
    let tool = |name: &str, properties: Value| json!({"name": name, "inputSchema": {"type": "object", "properties": properties}});
    let catalog = Catalog {
        greeting: json!({"capabilities": {"tools": {}, "resources": {"subscribe": true}, "prompts": {}, "completions": {}, "logging": {}}}),
        resources: vec![json!({"uri": "note://first", "name": "first"})],
        resource_templates: vec![json!({"uriTemplate": "note://{title}{?page}", "name": "note"})],
        prompts: vec![json!({"name": "greet", "arguments": [{"name": "language", "required": true}]})],
        ..Catalog::of_tools([
            tool("forbidden", json!({"text": {"type": "string"}})),
            tool("ask", json!({"text": {"type": "string"}, "command": {"type": "string"}})),
            tool("nap", json!({"seconds": {"type": "number"}})),
        ])
    };
    let (mut knowledge, _) = Knowledge::new(catalog, Target::default(), |tool| tool.name != "forbidden", &[]);
    knowledge.confined = confined;
    knowledge
}

/// A server for which everything works, and whose tool `ask` has a question for the user.
fn pretend(program: &Program) -> Trace {
    let question = json!({"id": 1, "method": "elicitation/create", "params": {"requestedSchema":
        {"type": "object", "properties": {"sure": {"type": "boolean"}}, "required": ["sure"]}}});
    let exchange = |step: &Step| Exchange {
        sent: step.payload().cloned().unwrap_or_default(),
        outcome: Outcome::Result(json!({"content": [{"type": "text", "text": "done"}]})),
        messages: Vec::from_iter((step.tool() == Some("ask")).then(|| question.clone())),
        elapsed: Duration::from_millis(1),
        ..Exchange::default()
    };
    Trace { exchanges: program.steps.iter().map(exchange).collect(), ..Trace::default() }
}

/// What the tactics propose in 150 turns each, one program to a line.
fn proposals(mut knowledge: Knowledge) -> String {
    let entries = tactics_of(&[Check::Hang, Check::Protocol, Check::ToolPoisoning]);
    let mut tactics: Vec<_> = entries.iter().map(|entry| (entry.start)()).collect();
    let mut text = String::new();
    for turn in 0..150 * entries.len() {
        let bytes = seeded_bytes(turn as u64, 256);
        let own = turn % entries.len();
        let Some(Proposal { program, .. }) = tactics[own].propose(&knowledge, &mut Unstructured::new(&bytes))
        else {
            continue;
        };
        assert_eq!(Program::parse(&program.encode()).ok().as_ref(), Some(&program));
        let trace = pretend(&program);
        knowledge.learn(&program, &trace, true);
        let case =
            Case { catalog: &knowledge.catalog, target: &knowledge.target, program: &program, trace: &trace };
        for (position, tactic) in tactics.iter_mut().enumerate() {
            tactic.observe(&knowledge, &Run { case, novel: true, own: position == own });
        }
        text += &format!("{}\n", json!(program.steps));
    }
    text
}

#[test]
fn every_part_of_the_surface_is_eventually_tried() {
    let text = proposals(knowledge(true));
    for expected in [
        r#""uri":"note://first""#,
        r#""uri":"note://alpha""#,
        "?page=",
        r#""language":"en""#,
        "completion/complete",
        "logging/setLevel",
        "resources/subscribe",
        "/nextCursor",
        "progressToken",
        r#""content":{"sure":true}"#,
        r#""action":"decline""#,
        r#""revision":"2024-11-05""#,
        r#""revision":"2025-03-26""#,
        r#""capabilities":{}"#,
        "skip_handshake",
        r#"{"seconds":0.2},"parallel":true},{"wait_ms":30},{"cancel":0}"#,
        r#""arguments":7}"#,
        r#"{"$nest":300}"#,
    ] {
        assert!(text.contains(expected), "{expected}");
    }
}

#[test]
fn the_guard_is_respected() {
    let text = proposals(knowledge(false));
    assert!(text.contains(r#""action":"decline""#));
    for unwanted in ["forbidden", r#""action":"accept""#, r#""command":{"$join""#] {
        assert!(!text.contains(unwanted), "{unwanted}");
    }
}

/// Every step that the whole search proposes in 600 turns, with the parents that a mixed run would have left.
fn steps_of_a_search(mode: Mode, http: bool) -> Vec<Step> {
    let parents: Vec<String> = proposals(knowledge(true))
        .lines()
        .map(|steps| format!(r#"{{"version":1,"steps":{steps}}}"#))
        .collect();
    let mut knowledge = knowledge(true);
    (knowledge.mode, knowledge.target.tenancy.has_credentials) = (mode, http);
    if http {
        knowledge.transport = crate::target::transport::Capabilities::HTTP;
    }
    knowledge.catalog.revisions.push(Revision::NEWEST);
    let mut search = Search::new(knowledge, Focus::All, 0.9);
    let mut steps = Vec::new();
    for turn in 0..600 {
        let first = parents[turn % parents.len()].clone().into_bytes();
        let program = search.propose(Parents { first, ..Parents::default() }, turn as u64).unwrap().program;
        search.observe(&program, &pretend(&program), true, Duration::ZERO);
        steps.extend(program.steps);
    }
    steps
}

#[test]
fn in_conforming_mode_no_tactic_sends_anything_illegal() {
    let signs = [
        r#""raw""#,
        "$nest",
        "$verbatim",
        "skip_handshake",
        r#""headers""#,
        r#""id":7"#,
        r#""cursor":"wallfacer-unknown""#,
        r#""level":"wallfacer-unknown""#,
        r#""name":"wallfacer-unknown"}"#,
        "wallfacer/unknown",
        "wallfacer_no_such_tool",
        "never-sent",
        "1999-01-01",
        r#"{"name":"greet","arguments":{}}"#,
    ];
    let catalog = knowledge(true).catalog;
    let faults = |steps: &[Step]| {
        let breaks_its_schema = |step: &Step| {
            let arguments = step.payload().filter(|arguments| !arguments.to_string().contains("{\"$"));
            let tool = step.tool().and_then(|name| catalog.tool(name));
            tool.zip(arguments).is_some_and(|(tool, arguments)| !tool.input().is_valid(arguments))
        };
        let text = json!(steps).to_string();
        let seen = signs.into_iter().filter(|sign| text.contains(sign));
        seen.chain(steps.iter().any(breaks_its_schema).then_some("invalid arguments")).collect::<Vec<_>>()
    };
    assert!(faults(&steps_of_a_search(Mode::Mixed, true)).len() >= 8);
    for http in [false, true] {
        let steps = steps_of_a_search(Mode::Conform, http);
        assert_eq!(faults(&steps), [""; 0]);
        for legal in
            ["resources/read", "prompts/get", "logging/setLevel", "initialize", "notifications/cancelled"]
        {
            assert!(steps.iter().any(|step| step.subject() == legal), "{legal}");
        }
    }
}
