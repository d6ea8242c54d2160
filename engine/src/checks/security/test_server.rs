//! A pretend server with one tool, for the tests of this family.

use serde_json::{Value, json};

use crate::checks::built_in;
use crate::model::effect::{Change, Effect};
use crate::model::statement::{SqlError, Statement};
use crate::target::case_builder::CaseBuilder;
use crate::target::{Claim, Fence};

/// A server with the root `/srv/root` and one tool, `use`, whose one argument is `value`.
pub fn server(claim: Claim, annotations: Value) -> CaseBuilder {
    let schema = json!({"type": "object", "properties": {"value": {"type": "string"}}});
    let mut builder = CaseBuilder::default()
        .with_tool(json!({"name": "use", "inputSchema": schema, "annotations": annotations}));
    let (root, outside) = ("/srv/root".into(), "/srv/wallfacer-outside".into());
    builder.target.fences.push(Fence { root, claim, outside, surrounded: true, extensions: Vec::new() });
    builder.target.sees_effects = true;
    builder
}

pub fn call(builder: CaseBuilder, value: &str, reply: &str, effects: &[Effect]) -> CaseBuilder {
    let mut builder = builder.saying("use", json!({"value": value}), reply);
    builder.trace.exchanges.last_mut().unwrap().effects = effects.to_vec();
    builder
}

pub fn causes(builder: &CaseBuilder) -> Vec<String> {
    built_in(&builder.case()).into_iter().map(|violation| violation.cause).collect()
}

pub fn ran(program: &str, arguments: &[&str]) -> Effect {
    Effect::Ran {
        program: format!("/bin/{program}"),
        arguments: arguments.iter().map(|word| word.to_string()).collect(),
    }
}

pub fn queried(sql: &str, error_code: Option<&str>) -> Effect {
    let error = error_code.map(|code| SqlError { code: code.into(), message: String::new() });
    Effect::Queried(Statement { sql: sql.into(), error, ..Statement::default() })
}

pub fn changed(path: &str, change: Change) -> Effect {
    Effect::Changed { path: path.into(), change }
}
