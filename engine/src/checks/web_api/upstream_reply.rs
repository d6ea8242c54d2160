//! `upstream-reply`: a reply that the API may give makes a call fail with a programming or validation error.
//!
//! The same call must work with other replies, and the severity follows from how sure it is that an API gives this one.

use std::collections::{HashSet, VecDeque};
use std::sync::LazyLock;

use arbitrary::Unstructured;
use regex::Regex;
use serde_json::{Value, json};

use super::api_use::{ApiUse, api_uses};
use crate::api::{complains_of, is_complaint, is_invented_text, is_not_json, replies_of};
use crate::base::faulty_line::FaultyLine;
use crate::base::json;
use crate::base::path::file_name;
use crate::base::text::shorten;
use crate::checks::{Case, Detector};
use crate::model::api::{ApiCall, ApiReply};
use crate::model::catalog::Tool;
use crate::model::observation::Exception;
use crate::model::program::Program;
use crate::model::violation::{Check, Location, Severity, Violation};
use crate::search::{ApiSample, Entry, Focus, Knowledge, Proposal, Run, Tactic};
use crate::tactics::api_experiments::{Experiments, Plan};
use crate::tactics::api_failures;
use crate::target::Target;

const EMPTIED_LISTS: usize = 4;
/// Of a call that takes a new branch, only the most telling programs are run.
const PROGRAMS_PER_BRANCH: usize = 3;
const NULLED_MEMBERS: usize = 12;
const TEXTS: [&str; 2] = ["", "wf \"é\" {0} %s \\ <b>\n😀"];

/// What runtimes say of a mistake, which a catch-all handler hides from the probe.
static MISTAKE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = "Cannot (read|destructure|convert undefined)|is not (a function|iterable)|Body is unusable\
        |'NoneType' (object|and)|object (has no attribute|is not subscriptable)|index out of range|(division|modulo) by zero\
        |nil pointer dereference";
    Regex::new(pattern).expect("a valid pattern")
});

pub const DETECTOR: Detector = Detector {
    oracle: judge,
    tactics: &[&api_failures::TACTIC, &TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

static TACTIC: Entry = Entry {
    name: "upstream-reply",
    order: 10,
    weight: 20,
    focus: Focus::Tools,
    start: || {
        let (met, branches, varied) = Default::default();
        Box::new(Replies { plainest: Experiments::new(Plan::of(programs)), met, branches, varied })
    },
};

/// Varies the replies to each tool's plainest call, and then to the calls whose arguments led to other code.
struct Replies {
    plainest: Experiments,
    /// Such calls, encoded.
    met: HashSet<Vec<u8>>,
    /// Each first runs on the usual replies, since those that another tactic chose are no fair control.
    branches: VecDeque<Program>,
    varied: VecDeque<Program>,
}

impl Tactic for Replies {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        let of_a_branch =
            || self.varied.pop_front().or_else(|| self.branches.pop_front()).map(Proposal::from);
        self.plainest.propose(knowledge, u).or_else(of_a_branch)
    }

    fn observe(&mut self, knowledge: &Knowledge, run: &Run) {
        self.plainest.observe(knowledge, run);
        if run.own
            && self.met.contains(&run.case.program.encode())
            && let Some(sample) = ApiSample::of_last_call(&run.case)
            && let Some(tool) = knowledge.catalog.tool(sample.step().subject())
        {
            self.varied
                .extend(programs(tool, &sample, &knowledge.target).into_iter().take(PROGRAMS_PER_BRANCH));
        }
        let is_plainest = |program: &Program| {
            let sample = program.steps.last().and_then(|step| knowledge.api_sample(step.subject()));
            sample.is_some_and(|sample| sample.program == *program)
        };
        let branches = ApiSample::new_branches(knowledge, run).into_iter();
        self.branches.extend(branches.filter(|it| !is_plainest(it) && self.met.insert(it.encode())));
    }
}

/// The API's failures are tried by a tactic that other checks share.
fn programs(_: &Tool, sample: &ApiSample, _: &Target) -> Vec<Program> {
    let usual = if sample.worked { replies_of(&sample.calls) } else { Vec::new() };
    let with_body = |index: usize, body: Value| {
        let mut replies = usual.clone();
        replies[index].json = Some(body);
        sample.with_replies(replies)
    };
    let (mut certain, mut guessed) = (Vec::new(), Vec::new());
    for (index, reply) in usual.iter().enumerate() {
        let Some(body) = &reply.json else { continue };
        let call = sample.calls.iter().find(|call| call.reply == *reply);
        certain.extend(
            call.iter()
                .flat_map(|call| call.alternatives.iter())
                .map(|other| with_body(index, other.clone())),
        );
        let with = |pointer: &String, value: Value| {
            let mut edited = body.clone();
            edited.pointer_mut(pointer).into_iter().for_each(|old| *old = value.clone());
            with_body(index, edited)
        };
        let lists = pointers(body, |_, value| value.get(0).is_some());
        certain.extend(lists.iter().take(EMPTIED_LISTS).map(|pointer| with(pointer, json!([]))));
        for text in TEXTS
            .iter()
            .filter(|_| reply.is_guessed() && !pointers(body, |_, value| is_invented_text(value)).is_empty())
        {
            let mut edited = body.clone();
            json::edit_strings(&mut edited, &mut |old| {
                *old = if is_invented_text(&old.as_str().into()) { (*text).into() } else { old.clone() }
            });
            certain.push(with_body(index, edited));
        }
        // The server copes with a missing text more often than with a missing object or list.
        let mut members = pointers(body, |pointer, value| {
            reply.is_guessed() && !value.is_null() && !pointer.is_empty() && !pointer.ends_with("/0")
        });
        members.sort_by_key(|pointer| {
            !body.pointer(pointer).is_some_and(|value| value.is_object() || value.is_array())
        });
        guessed.extend(members.iter().map(|pointer| with(pointer, Value::Null)));
    }
    guessed.truncate(NULLED_MEMBERS);
    let control = sample.with_replies(usual.clone());
    let groups = certain.into_iter().map(|step| vec![step]).chain((!guessed.is_empty()).then_some(guessed));
    groups.map(|steps| sample.ending_in(steps.into_iter().chain([control.clone()]))).collect()
}

fn pointers(body: &Value, wanted: impl Fn(&str, &Value) -> bool) -> Vec<String> {
    let mut found = Vec::new();
    json::visit(body, &mut |pointer, value| found.extend(wanted(pointer, value).then(|| pointer.to_owned())));
    found
}

/// How a reply differs from one with which the call works.
#[derive(Clone, Debug, PartialEq)]
enum Difference {
    Failure,
    /// A refusal in JSON. Each API has its own fixed form for those, and ours is a guess.
    Refusal,
    Documented,
    EmptyList,
    Text,
    /// This member is null or absent.
    Missing(String),
}

#[derive(Clone, Copy, PartialEq)]
enum Error {
    Mistake,
    NoJson,
    Invalid,
}

struct Stumble<'a> {
    at: ApiUse<'a>,
    control: usize,
    call: &'a ApiCall,
    difference: Difference,
    error: Error,
}

fn judge(case: &Case) -> Vec<Violation> {
    let uses = api_uses(case);
    let stumbles = uses.iter().filter_map(|at| stumble(*at, &uses));
    let (missing, others): (Vec<_>, Vec<_>) =
        stumbles.partition(|it| matches!(it.difference, Difference::Missing(_)));
    let of_members = missing.chunk_by(|left, right| left.control == right.control).map(missing_members);
    others.iter().map(violation).chain(of_members).collect()
}

fn stumble<'a>(at: ApiUse<'a>, uses: &[ApiUse<'a>]) -> Option<Stumble<'a>> {
    let control = at.control(uses).filter(|_| !at.exchange.worked() && at.exchange.reply().is_some())?;
    let is_unusual = |call: &&ApiCall| control.exchange.api.iter().all(|usual| usual.reply != call.reply);
    let call = at.exchange.api.iter().find(is_unusual)?;
    let usual = control.exchange.api.iter().find(|usual| usual.reply.to == call.reply.to);
    let difference = difference(&call.reply, usual.map(|usual| &usual.reply))?;
    let text = at.exchange.reply_text();
    // A server that names the status has seen the failure, whatever else it goes on to say.
    let is_explained = call.reply.is_failure() && text.contains(&call.reply.status.to_string());
    let error = match &text {
        _ if !at.exchange.exceptions.is_empty() => Error::Mistake,
        _ if is_explained => return None,
        text if MISTAKE.is_match(text) => Error::Mistake,
        text if is_not_json(text) => Error::NoJson,
        // A typed client has its own form for errors, which we cannot know.
        text if call.reply.is_failure()
            && call.reply.json.as_ref().is_some_and(|body| complains_of(text, body)) =>
        {
            return None;
        }
        // After a failure, the complaint may be of what we guessed for another request.
        _ if call.reply.is_failure() && at.exchange.api.iter().any(|other| other.reply.is_guessed()) => {
            return None;
        }
        // To insist on an item, or on the form of a text, may well be right.
        text if is_complaint(text) && !matches!(difference, Difference::EmptyList | Difference::Text) => {
            Error::Invalid
        }
        _ => return None,
    };
    Some(Stumble { at, control: control.step, call, difference, error })
}

fn difference(reply: &ApiReply, usual: Option<&ApiReply>) -> Option<Difference> {
    if reply.is_failure() {
        let is_refusal = (400..500).contains(&reply.status) && reply.json.is_some();
        return Some(if is_refusal { Difference::Refusal } else { Difference::Failure });
    }
    let (body, usual_body) = (reply.json.as_ref()?, usual?.json.as_ref()?);
    let mut differences = Vec::new();
    compare(body, usual_body, "", &mut differences);
    differences.dedup();
    match &differences[..] {
        [Some(only @ (Difference::EmptyList | Difference::Text))] => Some(only.clone()),
        _ if reply.documented.is_some() => Some(Difference::Documented),
        [only] => only.clone(),
        _ => None,
    }
}

/// Adds `None` for a difference of any other kind.
fn compare(value: &Value, usual: &Value, pointer: &str, differences: &mut Vec<Option<Difference>>) {
    match (value, usual) {
        _ if value == usual => {}
        (Value::Object(members), Value::Object(usual))
            if members.keys().all(|name| usual.contains_key(name)) =>
        {
            for (name, member) in usual {
                compare(&value[name], member, &format!("{pointer}/{name}"), differences);
            }
        }
        (Value::Array(items), Value::Array(_)) if items.is_empty() => {
            differences.push(Some(Difference::EmptyList))
        }
        (Value::Array(items), Value::Array(usual)) if items.len() == usual.len() => {
            items.iter().zip(usual).for_each(|(item, usual)| compare(item, usual, pointer, differences));
        }
        // A word that the server compares with may stand for another shape of reply, which we have not given.
        (Value::String(text), usual) if is_invented_text(usual) && TEXTS.contains(&text.as_str()) => {
            differences.push(Some(Difference::Text))
        }
        (Value::Null, _) if !pointer.is_empty() => {
            differences.push(Some(Difference::Missing(pointer[1..].replace('/', "."))))
        }
        _ => differences.push(None),
    }
}

fn violation(stumble: &Stumble) -> Violation {
    let Stumble { at, difference, error, .. } = stumble;
    let (severity, reply) = match difference {
        Difference::Failure => (Severity::Medium, "a failure"),
        Difference::Refusal if *error == Error::Invalid => (Severity::Medium, "a failure"),
        Difference::Refusal => (Severity::Low, "a refusal in an unforeseen form"),
        Difference::Documented => (Severity::Medium, "a reply that its documentation allows"),
        // An API that says `"status": "OK"` may well say something else when it has nothing.
        Difference::EmptyList if has_a_demanded_word(&stumble.call.reply) => (Severity::Low, "an empty list"),
        Difference::EmptyList => (Severity::Medium, "an empty list"),
        Difference::Text | Difference::Missing(_) => (Severity::Medium, "unusual text"),
    };
    let outcome = match error {
        Error::Mistake => "a programming error",
        Error::NoJson => "an error of the JSON parser, which hides the cause",
        Error::Invalid => "a validation error",
    };
    let message = format!("when the API answers with {reply}, the call fails with {outcome}");
    let violation = with_evidence(stumble, &format!("{reply}: {outcome}"), message).with_severity(severity);
    match at.exchange.exceptions.last() {
        Some(Exception { kind, file, line, function, .. }) => Violation {
            cause: format!("{kind} in {}:{line}", file_name(file)),
            location: Some(Location { file: file.clone(), line: *line }),
            faulty_line: FaultyLine::new(&format!("{kind} on {reply}"), file, function),
            ..violation.for_all_tools()
        },
        // Failures are mostly handled in one place for all tools.
        None if matches!(difference, Difference::Failure | Difference::Refusal) => violation.for_all_tools(),
        None => violation,
    }
}

/// Whether a guessed reply has, at its top, a word that the server insisted on. Each text of ours has a digit.
fn has_a_demanded_word(reply: &ApiReply) -> bool {
    let members = reply.json.iter().filter_map(Value::as_object).flat_map(|members| members.values());
    let mut texts = members.filter_map(Value::as_str);
    reply.is_guessed() && texts.any(|text| !text.is_empty() && !text.contains(char::is_numeric))
}

fn missing_members(stumbles: &[Stumble]) -> Violation {
    let names = stumbles.iter().filter_map(|it| {
        if let Difference::Missing(name) = &it.difference { Some(format!("`{name}`")) } else { None }
    });
    let message = format!(
        "the call fails if the API leaves out {}",
        shorten(&names.collect::<Vec<_>>().join(" or "), 200)
    );
    let violation = with_evidence(&stumbles[0], "missing member", message).with_severity(Severity::Low);
    violation.resting_on(stumbles.iter().map(|it| it.at.step).chain([stumbles[0].control]))
}

fn with_evidence(Stumble { at, control, call, .. }: &Stumble, cause: &str, message: String) -> Violation {
    let violation = Violation::new(Check::UpstreamReply, at.step, &at.tool.name, cause, message)
        .with_details(format!("{call}\nResult: {}", shorten(&at.exchange.reply_text(), 300)));
    Violation { reducible: false, ..violation.resting_on([at.step, *control]) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::checks::web_api::test_api::{TOOL, refusal, success, wrapper};
    use crate::model::api::Requirements;
    use crate::target::case_builder::CaseBuilder;

    const MISTAKE: &str = "Cannot read properties of undefined (reading 'title')";

    fn stumbling(reply: ApiReply, error: &str) -> CaseBuilder {
        let usual = ApiReply {
            documented: reply.documented.clone(),
            ..success(json!({"notes": [{"title": "title-1"}]}))
        };
        let built = wrapper(&[]).ending(TOOL, json!({}), refusal(error)).requesting("GET /notes", reply);
        built.saying(TOOL, json!({}), "title-1").requesting("GET /notes", usual)
    }

    pub fn examples() -> Examples {
        let failing = |error| stumbling(success(json!({"notes": []})), error);
        Examples { fires: failing(MISTAKE), near_miss: failing("There is no note yet") }
    }

    #[test]
    fn the_severity_follows_from_how_sure_it_is_that_an_api_answers_so() {
        let [medium, low] = [Severity::Medium, Severity::Low].map(Some);
        let html = || ApiReply::text(502, "text/html", "<p>");
        let documented = ApiReply { documented: Some(Requirements::default()), ..success(json!({})) };
        let refused = || ApiReply::json(400, json!({"error": {}}));
        for (reply, error, expected) in [
            (html(), "Unexpected token '<', \"<p>\" is not valid JSON", medium),
            (html(), "The API answered 502: Expecting value: line 1 column 1", None),
            (success(json!({"notes": [{"title": ""}]})), MISTAKE, medium),
            (success(json!({"notes": [{"title": "archived"}]})), MISTAKE, None),
            (documented, "Bad: notes: Required", medium),
            (success(json!({"notes": null})), MISTAKE, low),
            (refused(), MISTAKE, low),
            (refused(), "cannot unmarshal object into Go struct field Body.error of type string", None),
            (success(json!({"notes": "other"})), MISTAKE, None),
        ] {
            assert_eq!(
                judge(&stumbling(reply, error).case()).pop().map(|it| it.severity),
                expected,
                "{error}"
            );
        }
    }

    #[test]
    fn a_complaint_after_a_failure_may_be_of_a_guess_for_another_route() {
        let failing = || wrapper(&[]).ending(TOOL, json!({}), refusal("Bad: notes: Required"));
        for (built, expected) in [(failing(), 1), (failing().requesting("GET /tags", success(json!({}))), 0)]
        {
            let built = built.requesting("GET /notes", ApiReply::json(500, json!({})));
            let built = built.saying(TOOL, json!({}), "ok").requesting("GET /tags", success(json!({})));
            assert_eq!(judge(&built.requesting("GET /notes", success(json!({}))).case()).len(), expected);
        }
    }

    #[test]
    fn an_empty_list_is_doubtful_beside_a_status_that_the_server_demanded() {
        for (status, expected) in [("OK", Severity::Low), ("status-1", Severity::Medium)] {
            let mut built = examples().fires;
            for exchange in &mut built.trace.exchanges {
                exchange.api[0].reply.json.as_mut().unwrap()["status"] = status.into();
            }
            assert_eq!(judge(&built.case())[0].severity, expected);
        }
    }

    #[test]
    fn a_call_that_never_worked_shows_nothing() {
        let mut built = examples().fires;
        built.trace.exchanges[1].outcome = refusal(MISTAKE);
        assert!(judge(&built.case()).is_empty());
    }
}
