//! When a call makes the server ask something of the client, the client's answer is one more input.

use arbitrary::Unstructured;
use serde_json::{Value, json};

use super::sessions::in_own_session;
use crate::model::program::{Client, Program, Step};
use crate::schema::dice::Dice;
use crate::schema::{Mode, ODD_TEXTS, Schema};
use crate::search::{Entry, Focus, Knowledge, Proposal, Run, Tactic};
use crate::tactics::protocol::with_extra;

pub static TACTIC: Entry = Entry {
    name: "answers",
    order: 36,
    weight: 6,
    focus: Focus::Protocol,
    start: || Box::new(Answers::default()),
};

const REFUSALS: [&str; 2] = ["decline", "cancel"];
const MAX_QUESTIONS: usize = 32;
const ANSWERS_PER_QUESTION: usize = 120;

#[derive(Default)]
pub struct Answers {
    questions: Vec<Question>,
}

struct Question {
    /// Its last step makes the server ask.
    program: Program,
    method: String,
    /// What an elicitation wants filled in.
    form: Schema,
    answered: usize,
}

impl Tactic for Answers {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        let open = self.questions.iter_mut().filter(|question| question.answered < ANSWERS_PER_QUESTION);
        let question = open.min_by_key(|question| question.answered)?;
        question.answered += 1;
        let mut program = question.program.clone();
        if question.answered == ANSWERS_PER_QUESTION / 4 {
            // One try is made as a client that declared no capabilities.
            let client = Client { capabilities: Some(json!({})), ..Client::default() };
            program = in_own_session(knowledge, client, &program);
        } else if !knowledge.catalog.default_revision().has_handshake()
            && question.answered > REFUSALS.len()
            && program.steps.last()?.tool().is_some()
            && u.one_in(6)
        {
            // The client carries the state between rounds, so the server must distrust it.
            let responses = u.among([json!({}), json!({"unasked": {"action": "decline"}})]);
            program = with_extra(
                program,
                json!({"requestState": u.pick(ODD_TEXTS)?, "inputResponses": responses}),
            )?;
        } else {
            program.steps.last_mut()?.answer = Some(question.answer(knowledge, u)?);
        }
        Some(program.into())
    }

    fn observe(&mut self, _: &Knowledge, run: &Run) {
        let is_ordinary = |step: &Step| {
            step.awaits_reply() && step.subject() != "tools/call" && step.session == 0 && !step.parallel
        };
        if !run.case.program.steps.iter().all(is_ordinary) {
            return;
        }
        for (index, step, exchange) in run.case.steps() {
            for request in exchange.messages.iter().flat_map(requests_in) {
                let Some(method) = request["method"].as_str().filter(|method| *method != "ping") else {
                    continue;
                };
                let is_same = |known: &Question| {
                    known.method == method
                        && known.program.steps.last().is_some_and(|last| last.subject() == step.subject())
                };
                if self.questions.len() < MAX_QUESTIONS && !self.questions.iter().any(is_same) {
                    self.questions.push(Question {
                        program: run.case.program.leading_to(index),
                        method: method.to_owned(),
                        form: Schema::lenient(&request["params"]["requestedSchema"]),
                        answered: 0,
                    });
                }
            }
        }
    }
}

/// A request from the server, or those inside a result that asks for input.
fn requests_in(message: &Value) -> Vec<&Value> {
    match message.get("result").unwrap_or(message)["inputRequests"].as_object() {
        Some(requests) => requests.values().collect(),
        None => Vec::from_iter(message.get("id").map(|_| message)),
    }
}

impl Question {
    /// Legal answers that a handler may not expect come far more often than malformed ones.
    fn answer(&self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Value> {
        // A user who says no is the likeliest surprise, so that is not left to chance.
        let refusal = REFUSALS.get(self.answered - 1);
        if let Some(action) = refusal.filter(|_| self.method == "elicitation/create") {
            return Some(json!({"action": action}));
        }
        if knowledge.mode != Mode::Conform && u.one_in(8) {
            return Some(u.among([json!({}), json!({"action": 7, "roots": 7, "content": 7})]));
        }
        Some(match self.method.as_str() {
            _ if u.one_in(8) => {
                json!({"error": {"code": u.among([-1, -32601, -32603]), "message": "Declined"}})
            }
            // Outside the sandbox, the question may be "are you sure?".
            "elicitation/create" if !knowledge.confined => json!({"action": u.among(REFUSALS)}),
            "elicitation/create" => match u.below(8) {
                0 => json!({"action": "decline"}),
                1 => json!({"action": "cancel"}),
                2 => json!({"action": "accept"}),
                _ => {
                    json!({"action": "accept", "content": self.form.generate(u, knowledge.mode, &mut ()).ok()?})
                }
            },
            "sampling/createMessage" => {
                let text = json!({"type": "text", "text": u.pick(ODD_TEXTS)?});
                let image = json!({"type": "image", "mimeType": "image/png", "data": "AA=="});
                let content = u.among([image, text.clone(), text.clone(), json!([text]), json!([])]);
                let stop = u.among(["endTurn", "maxTokens", "refusal"]);
                json!({"role": "assistant", "model": "wallfacer", "content": content, "stopReason": stop})
            }
            // The executor names the server's own roots and no others, so all that can vary is having none.
            _ => json!({"roots": []}),
        })
    }
}
