//! What we say when the server asks us something.

use arbitrary::Unstructured;
use serde_json::{Value, json};
use wallfacer_engine::base::json;
use wallfacer_engine::model::program::Session;
use wallfacer_engine::resolve::Scope;
use wallfacer_engine::schema::{Mode, Role, Schema, harmless};

use super::execution::{Execution, Pending};

/// A server may ask for more input for ever.
const MAX_ROUNDS: u8 = 4;

impl Pending {
    pub fn is_asked_for_input(&self, result: &Value) -> bool {
        result["resultType"] == "input_required"
            && self.rounds < MAX_ROUNDS
            && self.patience.is_some()
            && self.task.is_none()
            && self.message["params"].is_object()
    }
}

impl Execution<'_> {
    pub fn answer_request(&mut self, session: Session, request: &Value) {
        let mut response = json!({"jsonrpc": "2.0", "id": request["id"]});
        match self.answer(self.latest_step_of(session), request) {
            Value::Object(mut members) if members.len() == 1 && members.contains_key("error") => {
                response["error"] = members["error"].take()
            }
            result => response["result"] = result,
        }
        self.send(None, session, response, None);
    }

    /// Repeats a request with the input that its result asks for.
    pub fn supply_input(&mut self, pending: Pending, step: usize, result: &Value) {
        let mut message = pending.message.clone();
        message["id"] = self.next_id();
        // Each round carries only what the last result gave and asked for.
        if let Some(params) = message["params"].as_object_mut() {
            params.retain(|key, _| !matches!(key.as_str(), "requestState" | "inputResponses"));
        }
        if let Some(requests) = result["inputRequests"].as_object() {
            message["params"]["inputResponses"] =
                requests.iter().map(|(key, request)| (key.clone(), self.answer(step, request))).collect();
        }
        if let Some(state) = result.get("requestState").filter(|state| !state.is_null()) {
            message["params"]["requestState"] = state.clone();
        }
        self.exchanges[step].id = message["id"].clone();
        self.exchanges[step].messages.push(result.clone());
        self.send_in_place_of(Pending { rounds: pending.rounds + 1, ..pending }, message);
    }

    /// The step's own answer, or else what an obliging client would say. `{"error": ...}` stands for an error.
    pub fn answer(&self, step: usize, request: &Value) -> Value {
        let target = &self.executor.target;
        let scope = Scope { target, earlier: &self.exchanges[..step] };
        let chosen = self.program.steps.get(step).and_then(|step| scope.resolve(step.answer.as_ref()?).ok());
        let params = &request["params"];
        // A server runs the tools that its model asks for, and asks again until the model stops.
        let may_use_a_tool =
            self.executor.server.confined && !json::mentions(&params["messages"], "tool_use");
        let chosen = chosen.filter(|chosen| may_use_a_tool || chosen["stopReason"] != "toolUse");
        match (request["method"].as_str().unwrap_or_default(), chosen) {
            ("ping", _) => json!({}),
            // A server allows access to the roots that it is given, so a program must not choose them.
            ("roots/list", Some(chosen)) if !json::mentions(&chosen, "/") => chosen,
            ("roots/list", _) => {
                let uris = target.roots.iter().filter_map(|root| url::Url::from_file_path(root).ok());
                json!({"roots": uris.map(|uri| json!({"uri": uri.as_str()})).collect::<Vec<_>>()})
            }
            (_, Some(chosen)) => chosen,
            ("sampling/createMessage", _)
                if may_use_a_tool
                    && params["tools"][0].is_object()
                    && params["toolChoice"]["mode"] != "none" =>
            {
                let tool = &params["tools"][0];
                let input = filled_in(&tool["inputSchema"], &scope);
                let content =
                    json!({"type": "tool_use", "id": "use-1", "name": tool["name"], "input": input});
                json!({"role": "assistant", "model": "wallfacer", "stopReason": "toolUse", "content": [content]})
            }
            ("sampling/createMessage", _) => {
                json!({"role": "assistant", "model": "wallfacer", "stopReason": "endTurn", "content": {"type": "text", "text": "ok"}})
            }
            // That is the start of a setup, such as a login, which no made-up host can see through to its end.
            ("elicitation/create", _) if asks_for_a_host(request) => json!({"action": "decline"}),
            // Outside the sandbox, the question may be "are you sure?".
            ("elicitation/create", _) if !self.executor.server.confined => json!({"action": "decline"}),
            // We agree to open the URL, and never do.
            ("elicitation/create", _) if params["mode"] == "url" => json!({"action": "accept"}),
            ("elicitation/create", _) => {
                json!({"action": "accept", "content": filled_in(&params["requestedSchema"], &scope)})
            }
            _ => json!({"error": {"code": -32601, "message": "Method not found"}}),
        }
    }
}

/// The plainest harmless object that fits a schema.
fn filled_in(schema: &Value, scope: &Scope) -> Value {
    let schema = Schema::lenient(schema);
    let content =
        schema.generate(&mut Unstructured::new(&[]), Mode::Conform, &mut ()).ok().filter(Value::is_object);
    let mut content = content.unwrap_or_else(|| json!({}));
    harmless::defuse(Some(&schema), &mut content);
    scope.resolve(&content).unwrap_or_default()
}

fn asks_for_a_host(request: &Value) -> bool {
    let form = Schema::lenient(&request["params"]["requestedSchema"]);
    form.slots().iter().any(|slot| slot.required && slot.role == Role::Host && slot.examples.is_empty())
}
