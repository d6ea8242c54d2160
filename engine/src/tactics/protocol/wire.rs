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

/// A message passes through layers, and each has its own way to fail. Two faults for the same layer mostly meet the
/// same code, so the layers take turns, and a short run has been to all of them.
pub fn programs(knowledge: &Knowledge) -> Vec<Program> {
    if knowledge.mode == Mode::Conform {
        return Vec::new();
    }
    let alone = |steps: Vec<Step>| steps.into_iter().map(Program::from).collect();
    in_turns([
        alone(broken_text(knowledge)),
        extremes(knowledge),
        alone(wrong_envelopes(knowledge)),
        alone(unexpected_messages()),
        alone(malformed_params(knowledge)),
    ])
}

/// The first of each, then the second of each, and so on.
fn in_turns<T>(groups: impl IntoIterator<Item = Vec<T>>) -> Vec<T> {
    let mut ranked: Vec<(usize, T)> =
        groups.into_iter().flat_map(|group| group.into_iter().enumerate()).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, item)| item).collect()
}

/// What JSON allows and a parser or a table of ids may not, the mildest of each kind first.
fn extremes(knowledge: &Knowledge) -> Vec<Program> {
    let probe = liveness(knowledge);
    let nested = |depth| json!({"nested": Directive::Nest(depth)});
    let unawaited = |method, params| raw(envelope(knowledge, method, params));
    let depths =
        [Step::request(probe.subject(), nested(DEPTHS[0])), unawaited(probe.subject(), nested(DEPTHS[1]))];
    let ids = [json!(0), json!(-1), json!(""), json!("é\u{0}😀"), json!("1"), json!((1_u64 << 53) + 1)];
    let repeated = Program::new(vec![unawaited(probe.subject(), json!({})); 2]);
    in_turns([
        depths.map(Program::from).into(),
        ids.map(|id| Step { id: Some(id), ..probe.clone() }.into()).into(),
        vec![repeated, unawaited("tools/list", json!({"_meta": {"progressToken": []}})).into()],
    ])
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
        ("tools", "tools/call", json!({"name": tool, "arguments": {}})),
        ("tools", "tools/list", json!({"cursor": ""})),
        ("resources", "resources/read", json!({"uri": uri})),
        ("prompts", "prompts/get", json!({"name": prompt, "arguments": {}})),
        ("completions", "completion/complete", completion),
        ("logging", "logging/setLevel", json!({"level": "debug"})),
    ];
    let offered = requests
        .into_iter()
        .filter(|(capability, ..)| catalog.declares(capability) || *capability == "tools");
    offered.map(|(_, method, params)| (method, params)).collect()
}

/// Valid methods whose params are missing, or have a member that is missing or of the wrong type. The methods take
/// turns, and within each its members do.
fn malformed_params(knowledge: &Knowledge) -> Vec<Step> {
    in_turns(sound_requests(knowledge).into_iter().map(|(method, params)| {
        let members = places(&params).into_iter().skip(1).map(|place| {
            let mut without = params.clone();
            json::remove(&mut without, &place);
            let wrong = [json!(7), Value::Null, json!([])].map(|wrong| replaced(&params, &place, wrong));
            wrong.into_iter().chain([without]).map(|params| Step::request(method, params)).collect()
        });
        in_turns(members.chain([vec![bare(method)]]))
    }))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::catalog::Catalog;

    #[test]
    fn the_first_round_reaches_every_layer() {
        let (knowledge, _) = Knowledge::new(Catalog::of_tools([]), Default::default(), |_| true, &[]);
        let first_round = json!(programs(&knowledge)[..5]).to_string();
        for sign in ["$verbatim", "$nest", r#""raw":null"#, r#""result":{}"#, r#""name":7"#] {
            assert!(first_round.contains(sign), "{sign} in {first_round}");
        }
    }
}
