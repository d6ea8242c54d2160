//! Tasks: calls that are answered at once with an id, by which their result is fetched later.
//!
//! They are part of 2025-11-25, where the client asks for one, and an extension of 2026-07-28, where the server
//! decides.

use serde_json::{Value, json};

use crate::model::catalog::{Catalog, Tool};

pub const EXTENSION: &str = "io.modelcontextprotocol/tasks";
/// Longer than we wait for any task, and short enough that a long run's tasks do not pile up.
const KEEP_FOR_MS: u64 = 60_000;

/// What was seen on the way to the result of a task that the executor followed.
#[derive(Clone, Debug, Default)]
pub struct TaskLog {
    /// The task as it was created, and then at each change of status.
    pub states: Vec<Value>,
    /// The error that the first `tasks/get` got.
    pub refusal: Option<Value>,
}

/// The `task` member of a request's params.
pub fn wish() -> Value {
    json!({"ttl": KEEP_FOR_MS})
}

/// The task that a call's result announces, in either revision.
pub fn created(result: &Value) -> Option<&Value> {
    if result["resultType"] == "task" { Some(result) } else { result.get("task") }
}

pub fn is_finished(task: &Value) -> bool {
    matches!(task["status"].as_str(), Some("completed" | "failed" | "cancelled"))
}

impl Tool {
    pub fn requires_a_task(&self) -> bool {
        self.entry["execution"]["taskSupport"] == "required"
    }

    pub fn allows_a_task(&self) -> bool {
        self.requires_a_task() || self.entry["execution"]["taskSupport"] == "optional"
    }
}

impl Catalog {
    /// Without this, a client of 2025-11-25 must not ask for a task, whatever a tool says.
    pub fn runs_calls_as_tasks(&self) -> bool {
        self.greeting["capabilities"]["tasks"]["requests"]["tools"]["call"].is_object()
    }
}
