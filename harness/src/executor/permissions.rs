//! Which tools may be called, and whether we may break the protocol.

use std::collections::BTreeMap;

use serde_json::Value;
use wallfacer_engine::guard::Guard;
use wallfacer_engine::model::catalog::{Catalog, Tool};
use wallfacer_engine::model::program::{Step, UNKNOWN_TOOL};

/// The one [objection](Permissions::objection) that is the user's own choice.
pub const LEFT_OUT: &str = "it is left out of this run";

#[derive(Clone)]
pub struct Permissions {
    guard: Guard,
    is_confined: bool,
    /// Why each tool that may not be called is stopped.
    guarded: BTreeMap<String, &'static str>,
    must_conform: bool,
}

impl Permissions {
    pub fn new(guard: Guard, is_confined: bool) -> Self {
        Self { guard, is_confined, guarded: BTreeMap::new(), must_conform: false }
    }

    /// Asks the guard about a tool that the server has listed.
    pub fn assess(&mut self, tool: &Tool) {
        self.guarded.extend(self.guard.objection(tool, self.is_confined).map(|why| (tool.name.clone(), why)));
    }

    pub fn leave_out(&mut self, tool: &Tool) {
        self.guarded.insert(tool.name.clone(), LEFT_OUT);
    }

    pub fn objection(&self, tool: &str) -> Option<&'static str> {
        self.guarded.get(tool).copied()
    }

    /// Whether steps that a correct client could not take are left out.
    pub fn must_conform(&self) -> bool {
        self.must_conform
    }

    pub fn require_conformance(&mut self) {
        self.must_conform = true;
    }

    /// A message in any form that could reach a tool is judged by the guard: raw and malformed ones too.
    pub fn check(&self, catalog: &Catalog, step: &Step, message: &Value, bytes: &[u8]) -> Result<(), String> {
        let Self { guarded, guard, is_confined, .. } = self;
        let holds = |text: &str| memchr::memmem::find(bytes, text.as_bytes()).is_some();
        let named = message["params"]["name"].as_str().filter(|_| message["method"] == "tools/call");
        let objection = match named.filter(|name| *name != UNKNOWN_TOOL && catalog.tool(name).is_none()) {
            // A server may have tools that it does not list.
            Some(unlisted) if !is_confined && !guard.allowed.is_match(unlisted) => {
                Some("the server does not list it")
            }
            _ if step.tool().is_some() => guarded.get(step.subject()).copied(),
            _ => guarded
                .iter()
                .find(|(name, _)| holds("call") && holds(&Value::from(name.as_str()).to_string()))
                .map(|(_, why)| *why),
        };
        objection.map_or(Ok(()), |why| Err(format!("the guard stops this tool: {why}")))
    }
}
