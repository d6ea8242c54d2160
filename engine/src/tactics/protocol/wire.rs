//! Messages that are illegal, or legal and extreme.
//!
//! What a server may drop goes as a raw step, for which no reply is awaited: all that is asked is that the
//! server lives and answers the next request.

use arbitrary::Unstructured;
use serde_json::{Value, json};

use super::{UNKNOWN_NAME, UNKNOWN_URI};
use super::{bare, liveness, modern_meta, notify, raw, survey};
use crate::base::json;
use crate::model::program::template::{Directive, places};
use crate::model::program::{Program, Step, UNKNOWN_TOOL};

use crate::schema::dice::Dice;
use crate::schema::{Mode, Role, Slot};
use crate::search::{Knowledge, Proposal, Tactic};

/// Past the recursion limit of common JSON parsers, and past that of an interpreter's stack.
const DEPTHS: [usize; 2] = [300, 20_000];

/// The most productive come first, since each crash or silence costs as much as a thousand calls.
pub fn programs(knowledge: &Knowledge) -> Vec<Program> {
    if knowledge.mode == Mode::Conform {
        return Vec::new();
    }
    let nested = |depth| json!({"nested": Directive::Nest(depth)});
    let probe = liveness(knowledge);
    let with_id = |id: Value| Step { id: Some(id), ..probe.clone() };
    let mut malformed = malformed_params(knowledge).into_iter();
    let first_few: Vec<Step> = malformed.by_ref().take(2).collect();
    let steps = first_few
        .into_iter()
        .chain([Step::request(probe.subject(), nested(DEPTHS[0]))])
        .chain(broken_text(knowledge))
        .chain(malformed)
        .chain(wrong_envelopes(knowledge))
        .chain(unexpected_messages())
        .chain([json!(0), json!(-1), json!(""), json!("é\u{0}😀"), json!("1")].map(with_id))
        .chain([raw(envelope(knowledge, probe.subject(), nested(DEPTHS[1])))]);
    let mut programs: Vec<Program> = steps.map(Program::from).collect();
    let twice = raw(envelope(knowledge, probe.subject(), json!({})));
    programs.push(Program::new(vec![twice.clone(), twice]));
    programs.push(raw(envelope(knowledge, "tools/list", json!({"_meta": {"progressToken": []}}))).into());
    programs.push(with_id(json!((1_u64 << 53) + 1)).into());
    programs
}

/// One sound request for each method that takes params and that the server has.
fn sound_requests(knowledge: &Knowledge) -> Vec<(&'static str, Value)> {
    let catalog = &knowledge.catalog;
    // The arguments are empty, so the tool must have no default that names a host or asks for a wait.
    let is_risky =
        |slot: &Slot| matches!(slot.role, Role::Url | Role::Host | Role::Delay | Role::Command | Role::Sql);
    let tools = knowledge.tools().filter(|tool| !tool.input().slots().iter().any(is_risky));
    // Prefer a tool that refuses empty arguments: its code never runs, so its bugs are not filed under the
    // method.
    let tool = tools.min_by_key(|tool| tool.input().is_valid(&json!({})));
    let tool = tool.map_or(UNKNOWN_TOOL, |tool| &tool.name);
    let uri = survey::listed_uri(knowledge, 0).unwrap_or(UNKNOWN_URI.into());
    let prompt = catalog.prompts.first().map_or(UNKNOWN_NAME.into(), |prompt| prompt["name"].clone());
    let completion =
        json!({"ref": {"type": "ref/prompt", "name": prompt}, "argument": {"name": "a", "value": ""}});
    let requests = [
        ("tools", "tools/call", json!({"arguments": {}, "name": tool})),
        ("tools", "tools/list", json!({"cursor": ""})),
        ("resources", "resources/read", json!({"uri": uri})),
        ("prompts", "prompts/get", json!({"arguments": {}, "name": prompt})),
        ("completions", "completion/complete", completion),
        ("logging", "logging/setLevel", json!({"level": "debug"})),
    ];
    let offered = requests
        .into_iter()
        .filter(|(capability, ..)| catalog.declares(capability) || *capability == "tools");
    offered.map(|(_, method, params)| (method, params)).collect()
}

/// Valid methods whose params are missing, or have a member that is missing or of the wrong type.
fn malformed_params(knowledge: &Knowledge) -> Vec<Step> {
    let mut steps = Vec::new();
    for (method, params) in sound_requests(knowledge) {
        for place in places(&params).into_iter().skip(1) {
            for wrong in [json!(7), Value::Null, json!([])] {
                steps.push(Step::request(method, replaced(&params, &place, wrong)));
            }
            let mut without = params.clone();
            json::remove(&mut without, &place);
            steps.push(Step::request(method, without));
        }
        steps.push(bare(method));
    }
    steps
}

fn replaced(value: &Value, place: &str, new: Value) -> Value {
    let mut changed = value.clone();
    if let Some(old) = changed.pointer_mut(place) {
        *old = new;
    }
    changed
}

/// A whole request, as the session's revision wants it.
fn envelope(knowledge: &Knowledge, method: &str, mut params: Value) -> Value {
    let revision = knowledge.catalog.default_revision();
    if !revision.has_handshake() {
        for (key, value) in modern_meta(revision.as_str()).as_object().into_iter().flatten() {
            params["_meta"][key] = value.clone();
        }
    }
    json!({"jsonrpc": "2.0", "id": "wallfacer-raw", "method": method, "params": params})
}

fn verbatim(text: &str) -> Value {
    Directive::Verbatim(text.into()).into()
}

fn broken_text(knowledge: &Knowledge) -> Vec<Step> {
    let lines = ["{\"jsonrpc\":\"2.0\",\"id\":", "", "not json", "\u{ef}\u{bb}\u{bf}{}", "{}{}", "\0"];
    let values = ["\"\u{ff}\u{fe}\"", r#""\ud800""#, "NaN", "1e999", "\"\t\"", "{\"a\":1,\"a\":2}"];
    let method = knowledge.catalog.default_revision().liveness_method();
    let in_request = values.map(|value| envelope(knowledge, method, json!({"value": verbatim(value)})));
    lines.map(verbatim).into_iter().chain(in_request).map(raw).collect()
}

fn wrong_envelopes(knowledge: &Knowledge) -> Vec<Step> {
    let sound = envelope(knowledge, "tools/list", json!({}));
    let wrong_members = [
        ("/params", json!(7)),
        ("/params", json!([])),
        ("/params", Value::Null),
        ("/params", json!({"_meta": 7})),
        ("/method", json!(7)),
        ("/method", json!({})),
        ("/method", json!("")),
        ("/method", json!("__proto__")),
        ("/id", Value::Null),
        ("/id", json!({})),
        ("/id", json!([])),
        ("/id", json!(1.5)),
        ("/id", json!(true)),
        ("/id", verbatim("123456789012345678901234567890")),
        ("/jsonrpc", json!("1.0")),
    ];
    let without = ["/jsonrpc", "/method", "/id"].map(|place| {
        let mut message = sound.clone();
        json::remove(&mut message, place);
        message
    });
    let not_requests =
        [Value::Null, json!(7), json!("text"), json!({}), json!([]), json!([7]), json!([sound])];
    let wrong = wrong_members.map(|(place, value)| replaced(&sound, place, value));
    not_requests.into_iter().chain(wrong).chain(without).map(raw).collect()
}

/// Responses to nothing, and notifications about nothing.
fn unexpected_messages() -> Vec<Step> {
    let notification =
        |method: &str, params: Value| raw(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    vec![
        raw(json!({"jsonrpc": "2.0", "id": UNKNOWN_NAME, "result": {}})),
        raw(json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32700, "message": "Parse error"}})),
        notification("notifications/cancelled", json!({"requestId": UNKNOWN_NAME})),
        notification("notifications/cancelled", json!({"requestId": {}})),
        notification("notifications/cancelled", json!({})),
        notification("notifications/progress", json!({"progressToken": UNKNOWN_NAME, "progress": 1})),
        notification("notifications/progress", json!({"progress": "half"})),
        notify("notifications/cancelled", Value::Null),
    ]
}

/// Goes on after the fixed list, with one wrong value anywhere in a sound message.
pub struct Scramble;

impl Tactic for Scramble {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        let (method, params) =
            u.pick(&sound_requests(knowledge)).filter(|_| knowledge.mode != Mode::Conform)?.clone();
        let message = envelope(knowledge, method, params);
        // A number in place of the id could be one that a later request uses.
        let places: Vec<String> =
            places(&message).into_iter().filter(|place| !matches!(place.as_str(), "" | "/id")).collect();
        let wrong = u.among([
            Value::Null,
            json!(true),
            json!(-1),
            json!(1.5),
            json!(""),
            json!("constructor"),
            json!([[]]),
            json!({"__proto__": {"polluted": true}}),
            json!({"toString": 7}),
            verbatim("1e999"),
            verbatim(r#""\udc00""#),
            Directive::Nest(DEPTHS[0]).into(),
        ]);
        Some(Program::from(raw(replaced(&message, u.pick(&places)?, wrong))).into())
    }
}
