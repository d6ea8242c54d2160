//! No revision says what becomes of a session once the client has broken its rules. The server must outlive
//! that, but what it says from then on is no breach of the protocol.

use std::collections::{HashMap, HashSet};

use crate::checks::Case;
use crate::model::program::{Action, Session};

#[derive(Default)]
struct Connection {
    ids: HashSet<String>,
    /// The steps of the parallel group that is under way.
    in_flight: Vec<usize>,
    is_spoiled: bool,
}

/// The steps that came after an illegal message or a reused request id on their connection, or overlapped one.
pub fn provoked_steps(case: &Case) -> HashSet<usize> {
    let mut provoked = HashSet::new();
    let mut connections: HashMap<Session, Connection> = HashMap::new();
    for (index, step, exchange) in case.steps() {
        if matches!(step.action, Action::Open { .. }) {
            connections.remove(&step.session);
        }
        let connection = connections.entry(step.session).or_default();
        connection.is_spoiled |= step.awaits_reply() && !connection.ids.insert(exchange.id.to_string());
        provoked.extend(connection.is_spoiled.then_some(index));
        // A bare GET or DELETE is legal, and so is an unawaited request where the program makes the handshake.
        connection.is_spoiled |= matches!(step.action, Action::Raw { .. })
            && step.http.verb.is_none()
            && exchange.revision.is_some();
        if connection.is_spoiled {
            provoked.extend(connection.in_flight.drain(..));
        } else if step.parallel {
            connection.in_flight.push(index);
        }
        if step.awaits_reply() && !step.parallel {
            connections.values_mut().for_each(|connection| connection.in_flight.clear());
        }
    }
    provoked
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::checks::built_in;
    use crate::model::program::{Action, Client, Step};
    use crate::model::trace::Outcome;
    use crate::target::case_builder::CaseBuilder;

    /// The steps that are faulted, when each `tools/list` gets a result that is no object.
    fn faulted(steps: Vec<Step>) -> Vec<usize> {
        let mut builder = CaseBuilder::default();
        for step in steps {
            let outcome = if step.awaits_reply() { Outcome::Result(json!(7)) } else { Outcome::Sent };
            let id = step.id.clone();
            builder = builder.with_step(step, outcome);
            let exchange = builder.trace.exchanges.last_mut().unwrap();
            exchange.id = id.unwrap_or(exchange.id.clone());
        }
        let mut steps: Vec<usize> =
            built_in(&builder.case()).iter().map(|violation| violation.step).collect();
        steps.dedup();
        steps
    }

    fn list(id: &str) -> Step {
        Step { id: Some(id.into()), ..Step::request("tools/list", Value::Null) }
    }

    #[test]
    fn nothing_is_faulted_from_a_reused_id_on() {
        assert_eq!(faulted(vec![list("a").in_parallel(), list("b")]), [0, 1]);
        assert_eq!(faulted(vec![list("a").in_parallel(), list("a"), list("b")]), [0; 0]);
        assert_eq!(faulted(vec![list("a"), list("a"), list("b")]), [0]);
        assert_eq!(faulted(vec![list("a").in_parallel(), list("a").in_session(1)]), [0, 1]);
    }

    #[test]
    fn an_illegal_message_excuses_only_the_rest_of_its_own_connection() {
        let raw = Action::Raw { message: json!({"id": []}) }.into();
        let open = Action::Open { client: Client::default() }.into();
        assert_eq!(
            faulted(vec![list("a"), raw, list("b"), list("c").in_session(1), open, list("a")]),
            [0, 3, 5]
        );
    }
}
