//! Chooses the reply to each request, and keeps the record of both.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Documented, LearnedReplies, invent, route};
use crate::base::text::shorten;
use crate::model::api::{ApiCall, ApiReply, ApiRequest, EVENT_STREAM, JSON, ReplySource};
use crate::model::program::Program;
use crate::model::trace::Trace;

/// The mock keeps no state, so a server that pages or polls would go on for ever. After this many requests to one
/// route in one step its lists are empty, and after twice as many it is not found.
const REQUESTS_BEFORE_THE_END: usize = 20;
const RECORDED_CALLS: usize = 64;
const MAX_SUBJECTS: usize = 10_000;
const LISTED_HOSTS: usize = 16;
const LISTED_ROUTES: usize = 256;

/// The subject of all that a server asks for as it starts and lists what it offers.
pub const START: &str = "initialize";

#[derive(Default)]
pub struct Responder {
    pub documented: Documented,
    pub learned: LearnedReplies,
    step: CurrentStep,
    /// While the start is being learned, its steps are all one.
    holds_step: bool,
    calls: Vec<ApiCall>,
    requests: u64,
    /// The tools and methods that have been called, and whether each has made a request.
    subjects: HashMap<String, bool>,
    has_callers: bool,
    /// By origin, the routes that were asked for.
    routes: BTreeMap<String, BTreeSet<String>>,
}

#[derive(Default)]
struct CurrentStep {
    subject: String,
    arguments: Value,
    replies: Vec<ApiReply>,
    marks_replies: bool,
    expects_requests: bool,
    /// How often each route was asked for.
    counts: HashMap<String, usize>,
}

#[derive(Debug, PartialEq)]
pub enum Answer {
    Http { status: u16, media_type: String, body: String },
    Reset { after: Duration },
}

impl Responder {
    /// Requests belong to this step from now on. With `marks_replies`, a probe can tell the replies from
    /// other JSON, and reports what is read from them.
    pub fn begin_step(
        &mut self,
        subject: &str,
        arguments: &Value,
        replies: &[ApiReply],
        marks_replies: bool,
    ) {
        if self.holds_step {
            return;
        }
        let subject = if subject.ends_with("/list") { START } else { subject };
        let expects_requests = self.subjects.get(subject).copied().unwrap_or(self.has_callers);
        if !self.subjects.contains_key(subject) && self.subjects.len() < MAX_SUBJECTS {
            self.subjects.insert(subject.to_owned(), false);
        }
        let (subject, arguments, replies) = (subject.to_owned(), arguments.clone(), replies.to_vec());
        self.step = CurrentStep {
            subject,
            arguments,
            replies,
            marks_replies,
            expects_requests,
            counts: HashMap::new(),
        };
    }

    /// Gives these replies, marked, to all steps until it is called with `None`.
    pub fn hold_for_start(&mut self, replies: Option<&[ApiReply]>) {
        self.holds_step = false;
        self.begin_step(START, &Value::Null, replies.unwrap_or_default(), replies.is_some());
        self.holds_step = replies.is_some();
    }

    /// For a step that overlaps the current one. There is no telling whose a request is, so they share replies.
    pub fn join_step(&mut self, replies: &[ApiReply]) {
        self.step.replies.extend_from_slice(replies);
    }

    /// Whether the server's pauses in this step may be cut short. They are for the API's sake, to back off or to keep
    /// to a rate, and the mock needs neither. In a silence a pause may be the deadline that is looked for.
    pub fn may_hurry(&self) -> bool {
        let CurrentStep { expects_requests, replies, .. } = &self.step;
        (*expects_requests || !replies.is_empty())
            && replies.iter().all(|reply| reply.reset_after_ms <= Some(0))
    }

    pub fn answer(&mut self, request: ApiRequest) -> Answer {
        let route = route::of(&request, &self.step.arguments);
        let count = self.step.counts.entry(route.clone()).or_default();
        let earlier = std::mem::replace(count, *count + 1);
        let call = self.choose(request, &route, earlier);
        let mark = self.step.marks_replies.then(|| match call.source {
            ReplySource::Step(index) => index,
            // The learner takes new routes on in this same order.
            _ => {
                self.step.replies.push(call.reply.clone());
                self.step.replies.len() - 1
            }
        });
        let answer = match earlier / REQUESTS_BEFORE_THE_END {
            0 => render(&call.reply, mark),
            1 => render(
                &ApiReply { json: call.reply.json.as_ref().map(invent::last_page), ..call.reply.clone() },
                None,
            ),
            _ => render(&ApiReply::json(404, json!({})), None),
        };
        self.record(call, route);
        answer
    }

    fn choose(&self, request: ApiRequest, route: &str, earlier: usize) -> ApiCall {
        let documented = self.documented.find(route, &request.path);
        let alternatives = documented.map(|it| it.alternatives.clone()).unwrap_or_default();
        let for_route = |reply: &ApiReply| ApiReply { to: route.to_owned(), ..reply.clone() };
        let (reply, source) = if let Some(index) = self.own_reply(&request, earlier) {
            (self.step.replies[index].clone(), ReplySource::Step(index))
        } else if let Some(documented) = documented.filter(|it| !it.reply.is_guessed()) {
            (for_route(&documented.reply), ReplySource::Documented)
        } else if let Some(learned) = self.learned.own(&self.step.subject, &request) {
            (learned.clone(), ReplySource::Learned)
        } else {
            let borrowed = documented.map(|it| &it.reply).or(self.learned.of_another(route)).cloned();
            (for_route(&borrowed.unwrap_or_else(|| invent::first_reply(&request))), ReplySource::Default)
        };
        ApiCall { request, reply, source, abandoned: false, alternatives }
    }

    /// Replies to the same route are given in turn, and the last one from then on.
    fn own_reply(&self, request: &ApiRequest, earlier: usize) -> Option<usize> {
        let fits: Vec<_> = self.step.replies.iter().map(|reply| route::fit(&reply.to, request)).collect();
        let closest = fits.iter().flatten().max()?;
        (0..fits.len()).filter(|index| fits[*index] == Some(*closest)).take(earlier + 1).last()
    }

    fn record(&mut self, call: ApiCall, route: String) {
        self.requests += 1;
        self.has_callers |= self.step.subject != START;
        self.subjects.get_mut(&self.step.subject).into_iter().for_each(|is_caller| *is_caller = true);
        // Hostile arguments make endless routes, and those are not learned.
        let is_listed =
            self.step.marks_replies || matches!(call.source, ReplySource::Learned | ReplySource::Documented);
        if self.routes.len() < LISTED_HOSTS || self.routes.contains_key(&call.request.origin) {
            let routes = self.routes.entry(shorten(&call.request.origin, 200)).or_default();
            if is_listed && call.reply.to == route && routes.len() < LISTED_ROUTES {
                routes.insert(route);
            }
        }
        if self.calls.len() < RECORDED_CALLS {
            self.calls.push(call);
        }
    }

    /// The server hung up on a request to which the API was silent.
    pub fn note_hang_up(&mut self) {
        let is_waiting = |call: &&mut ApiCall| call.reply.reset_after_ms.is_some() && !call.abandoned;
        self.calls.iter_mut().find(is_waiting).into_iter().for_each(|call| call.abandoned = true);
    }

    /// The requests since the last call of this.
    pub fn take_calls(&mut self) -> Vec<ApiCall> {
        std::mem::take(&mut self.calls)
    }

    pub fn requests(&self) -> u64 {
        self.requests
    }

    /// By origin.
    pub fn routes(&self) -> &BTreeMap<String, BTreeSet<String>> {
        &self.routes
    }
}

fn render(reply: &ApiReply, mark: Option<usize>) -> Answer {
    if let Some(milliseconds) = reply.reset_after_ms {
        return Answer::Reset { after: Duration::from_millis(milliseconds) };
    }
    let mut body = reply.json.as_ref().map_or_else(|| reply.text.clone(), Value::to_string);
    // White space that JSON allows and nobody writes: two tabs, the index in blanks, and a tab.
    if let Some(index) = mark.filter(|_| reply.json.is_some() && body.starts_with(['{', '['])) {
        body.insert_str(1, &format!("\t\t{}\t", " ".repeat(index)));
    }
    if reply.media_type == EVENT_STREAM && reply.json.is_some() {
        body = format!("data: {body}\n\ndata: [DONE]\n\n");
    }
    let media_type = if reply.media_type.is_empty() { JSON } else { &reply.media_type };
    Answer::Http { status: reply.status, media_type: media_type.to_owned(), body }
}

/// The replies that a step needs in order to go the same way again.
pub fn replies_of(calls: &[ApiCall]) -> Vec<ApiReply> {
    let mut replies: Vec<ApiReply> = Vec::new();
    for reply in calls.iter().map(|call| &call.reply) {
        if replies.iter().rfind(|earlier| earlier.to == reply.to) != Some(reply) {
            replies.push(reply.clone());
        }
    }
    replies
}

/// The program with every reply that it got written into it, so that it needs no learned shape and no file.
pub fn with_replies(program: &Program, trace: &Trace) -> Program {
    let mut complete = program.clone();
    for (step, exchange) in complete.steps.iter_mut().zip(&trace.exchanges) {
        step.api = replies_of(&exchange.api);
    }
    complete.version = complete.needed_version();
    complete
}

#[cfg(test)]
mod tests {
    use super::*;

    fn to(route: &str, status: u16, body: Value) -> ApiReply {
        ApiReply { to: route.into(), ..ApiReply::json(status, body) }
    }

    fn ask(responder: &mut Responder, line: &str) -> String {
        match responder.answer(ApiRequest::of(line)) {
            Answer::Http { status, body, .. } => format!("{status} {body}"),
            Answer::Reset { .. } => "reset".into(),
        }
    }

    #[test]
    fn a_step_s_replies_go_first_and_in_turn_and_then_what_was_learned() {
        let mut responder = Responder::default();
        responder.learned.insert("get", [to("GET /pets/*", 200, json!([1])), to("GET /me", 200, json!([2]))]);
        responder.begin_step(
            "get",
            &json!({}),
            &[to("GET /me", 503, json!({})), to("GET /me", 200, json!([3]))],
            false,
        );
        let answers = ["GET /me", "GET /me", "GET /me", "GET /pets/7", "GET /other"]
            .map(|line| ask(&mut responder, line));
        assert_eq!(answers, ["503 {}", "200 [3]", "200 [3]", "200 [1]", "200 {}"]);

        let mut unlearned = Responder::default();
        unlearned.begin_step("get", &json!({}), &replies_of(&responder.take_calls()), false);
        assert_eq!(
            ["GET /me", "GET /me", "GET /me", "GET /pets/7", "GET /other"]
                .map(|line| ask(&mut unlearned, line)),
            answers
        );
    }

    #[test]
    fn paging_comes_to_an_end() {
        let mut responder = Responder::default();
        responder.begin_step("list", &json!({}), &[to("", 200, json!({"items": [1], "more": true}))], false);
        let mut answers: Vec<_> = (0..50).map(|_| ask(&mut responder, "GET /items")).collect();
        answers.dedup();
        assert_eq!(
            answers,
            [r#"200 {"items":[1],"more":true}"#, r#"200 {"items":[],"more":false}"#, "404 {}"]
        );
    }

    #[test]
    fn a_marked_reply_is_the_same_json() {
        let Answer::Http { body, .. } = render(&ApiReply::json(200, json!({"a": 1})), Some(2)) else {
            panic!()
        };
        assert_eq!(body, "{\t\t  \t\"a\":1}");
    }
}
