//! When a call makes the server ask something of the client, the client's answer is one more input.

use arbitrary::Unstructured;
use serde_json::{Value, json};

use super::sessions::in_own_session;
use crate::checks::conformance::protocol::questions::{asked_in, needed_capability};
use crate::model::program::{Client, Program, Step};
use crate::schema::dice::Dice;
use crate::schema::{Mode, ODD_TEXTS, Schema, harmless};
use crate::search::{Entry, Focus, Knowledge, Proposal, Run, Tactic};
use crate::tactics::protocol::{UNKNOWN_NAME, with_extra};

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
    /// The name and input of each tool that a sampling request offers its model.
    tools: Vec<(Value, Schema)>,
    /// The part of a capability that it needs beyond the capability itself, such as elicitation by `url`.
    part: Option<&'static str>,
    answered: usize,
}

impl Tactic for Answers {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        let open = self.questions.iter_mut().filter(|question| question.answered < ANSWERS_PER_QUESTION);
        let question = open.min_by_key(|question| question.answered)?;
        question.answered += 1;
        let mut program = question.program.clone();
        if question.answered == 1 && !question.tools.is_empty() && knowledge.confined {
            program.steps.last_mut()?.answer = Some(question.tool_uses(2, Mode::Conform, u)?);
        } else if question.answered == REFUSALS.len() + 1 && question.part.is_some() {
            let capabilities = Some(json!({"sampling": {}, "elicitation": {}}));
            program = in_own_session(knowledge, Client { capabilities, ..Client::default() }, &program);
        } else if question.answered == ANSWERS_PER_QUESTION / 4 {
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
            for request in exchange.messages.iter().flat_map(asked_in) {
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
                        tools: (request["params"]["tools"]
                            .as_array()
                            .into_iter()
                            .flatten()
                            .take(MAX_QUESTIONS))
                        .map(|tool| (tool["name"].clone(), Schema::lenient(&tool["inputSchema"])))
                        .collect(),
                        part: needed_capability(request).and_then(|(_, part)| part),
                        answered: 0,
                    });
                }
            }
        }
    }
}

impl Question {
    /// A model may use several tools at once, get their input wrong, and make one up.
    fn tool_uses(&self, count: usize, mode: Mode, u: &mut Unstructured) -> Option<Value> {
        let mut uses = Vec::new();
        for number in 1..=count {
            let (name, schema) = u.pick(&self.tools)?;
            let name = if mode != Mode::Conform && u.one_in(8) { json!(UNKNOWN_NAME) } else { name.clone() };
            let mut input =
                schema.generate(u, mode, &mut ()).ok().filter(Value::is_object).unwrap_or(json!({}));
            harmless::defuse(Some(schema), &mut input);
            uses.push(
                json!({"type": "tool_use", "id": format!("use-{number}"), "name": name, "input": input}),
            );
        }
        Some(json!({"role": "assistant", "model": "wallfacer", "stopReason": "toolUse", "content": uses}))
    }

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
            "elicitation/create" if self.part.is_some() => {
                json!({"action": u.among(["accept", "decline", "cancel"])})
            }
            "elicitation/create" => match u.below(8) {
                0 => json!({"action": "decline"}),
                1 => json!({"action": "cancel"}),
                2 => json!({"action": "accept"}),
                _ => {
                    json!({"action": "accept", "content": self.form.generate(u, knowledge.mode, &mut ()).ok()?})
                }
            },
            "sampling/createMessage" if !self.tools.is_empty() && knowledge.confined && !u.one_in(3) => {
                self.tool_uses(1 + u.below(3), knowledge.mode, u)?
            }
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
