//! A pretend server with one tool, for the tests of this family.

use serde_json::{Value, json};

use crate::checks::built_in;
use crate::model::effect::{Change, Effect};
use crate::target::case_builder::CaseBuilder;
use crate::target::{Claim, Fence};

/// A server with the root `/srv/root` and one tool, `use`, whose one argument is `value`.
pub fn server(claim: Claim, annotations: Value) -> CaseBuilder {
    let schema = json!({"type": "object", "properties": {"value": {"type": "string"}}});
    let mut built = CaseBuilder::default()
        .with_tool(json!({"name": "use", "inputSchema": schema, "annotations": annotations}));
    let (root, outside) = ("/srv/root".into(), "/srv/wallfacer-outside".into());
    built.target.fences.push(Fence { root, claim, outside, surrounded: true, extensions: Vec::new() });
    built.target.sees_effects = true;
    built
}

pub fn call(built: CaseBuilder, value: &str, reply: &str, effects: &[Effect]) -> CaseBuilder {
    let mut built = built.saying("use", json!({"value": value}), reply);
    built.trace.exchanges.last_mut().unwrap().effects = effects.to_vec();
    built
}

pub fn causes(built: &CaseBuilder) -> Vec<String> {
    built_in(&built.case()).into_iter().map(|violation| violation.cause).collect()
}

pub fn ran(program: &str, arguments: &[&str]) -> Effect {
    Effect::Ran {
        program: format!("/bin/{program}"),
        arguments: arguments.iter().map(|word| word.to_string()).collect(),
    }
}

pub fn changed(path: &str, change: Change) -> Effect {
    Effect::Changed { path: path.into(), change }
}
