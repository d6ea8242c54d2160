//! A finding as a test file for pytest or Vitest, which needs nothing from the folder of findings.

mod literal;
mod symptom;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::time::Duration;

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value, json};

pub use self::literal::identifier;
use self::literal::{Language, has_inexact_number};
pub use self::symptom::Symptom;
use crate::base::json;
use crate::base::text::shorten;
use crate::model::finding::Finding;
use crate::model::program::template::Directive;
use crate::model::program::{Action, Program};

/// What `replay` reads of a finding. The evidence would only bloat the test.
const REPLAYED_FIELDS: [&str; 12] = [
    "format_version",
    "id",
    "former_ids",
    "check",
    "kind",
    "severity",
    "stability",
    "tool",
    "message",
    "location",
    "repro",
    "timestamp",
];
/// Where time is not the point, a busy CI runner gets this long for a reply.
const AMPLE_TIME: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framework {
    Pytest,
    /// The two major versions of the TypeScript client are different packages. One Python file suits both of its own.
    Vitest(Sdk),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sdk {
    V1,
    V2,
}

/// A word of a command line.
#[derive(Clone, Debug, PartialEq)]
pub enum Word {
    Plain(String),
    /// A secret, which the test takes from its environment.
    Variable {
        prefix: String,
        name: String,
    },
}

pub struct Test<'a> {
    pub finding: &'a Finding,
    pub framework: Framework,
    /// A relative path by which the test knows the directory that its other paths start from.
    pub landmark: Option<String>,
}

/// How the official client starts the server.
pub struct Launch {
    pub command: Vec<String>,
    pub env: Vec<(String, String)>,
    pub directory: Option<String>,
    pub timeout: Duration,
}

impl Test<'_> {
    /// The test with the official client. The symptom must be [of](Symptom::of) the finding's program.
    pub fn with_client(&self, launch: &Launch, symptom: &Symptom) -> String {
        let (language, program) = (self.language(), &self.finding.repro.program);
        let steps = steps(program, symptom, language);
        let helpers = ["part", "word", "joined", "number"];
        let is_used = |name: &&str| {
            steps.iter().any(|it| json::as_text(&it["arguments"]).contains(&format!("{name}(")))
        };
        let timeout =
            if *symptom == Symptom::Silence { launch.timeout } else { launch.timeout.max(AMPLE_TIME) };
        let env: Value = launch.env.iter().cloned().collect();
        let tool = symptom.step().map_or("", |step| program.steps[step].subject());
        // Version 2 of the Python SDK says only this much of an error that version 1 quotes.
        let withheld = format!("Error executing tool {tool}");
        let withheld = symptom.text().is_some_and(|text| text.starts_with(&withheld)).then_some(withheld);
        let context = json!({
            "command": language.data(&json!(launch.command), 0),
            "env": language.data(&env, 0),
            "directory": launch.directory.as_ref().map(|directory| language.string(directory)),
            "timeout_ms": timeout.as_millis() as u64,
            "uses": helpers.into_iter().filter(is_used).collect::<Vec<_>>(),
            "steps": steps,
            "symptom": symptom,
            "text": symptom.text().map(|text| language.string(text)),
            "raw_errors": language.data(&symptom.text().into_iter().chain(withheld.as_deref()).collect(), 1),
            "stack_frame": symptom::STACK_FRAME,
            "schema_complaint": symptom::SCHEMA_COMPLAINT,
            "is_v1": self.framework == Framework::Vitest(Sdk::V1),
        });
        self.render([include_str!("client.py.jinja"), include_str!("client.js.jinja")], context)
    }

    /// The test that calls `wallfacer replay` with these flags. `why` holds no text of the server's.
    pub fn with_replay(&self, flags: &[Word], why: &str) -> String {
        let language = self.language();
        let mut finding = json!(self.finding);
        finding
            .as_object_mut()
            .into_iter()
            .for_each(|it| it.retain(|key, _| REPLAYED_FIELDS.contains(&key.as_str())));
        (finding["details"], finding["repro"]["tool_call"]) = (json!(""), json!({}));
        let has_inexact_number = has_inexact_number(&finding);
        let steps = std::mem::replace(&mut finding["repro"]["program"]["steps"], json!([]));
        let word = |word: &Word| match word {
            Word::Plain(text) => language.string(text),
            Word::Variable { prefix, name } if prefix.is_empty() => {
                format!("secret({})", language.string(name))
            }
            Word::Variable { prefix, name } => {
                format!("{} + secret({})", language.string(prefix), language.string(name))
            }
        };
        let context = json!({
            "why": why,
            "flags": language.list(["[", "]"], flags.iter().map(word).collect(), 0),
            "has_secrets": flags.iter().any(|word| matches!(word, Word::Variable { .. })),
            "has_inexact_number": has_inexact_number,
            "steps": steps.as_array().into_iter().flatten().map(|step| language.data(step, 2)).collect::<Vec<_>>(),
            "finding": language.data(&finding, 0),
        });
        self.render([include_str!("replay.py.jinja"), include_str!("replay.js.jinja")], context)
    }

    fn language(&self) -> Language {
        if self.framework == Framework::Pytest { Language::Python } else { Language::JavaScript }
    }

    /// The templates escape nothing, so each value in `context` is source code already.
    fn render(&self, [python, javascript]: [&str; 2], mut context: Value) -> String {
        let (Finding { id, check, tool, message, .. }, language) = (self.finding, self.language());
        context["id"] = identifier(id).into();
        context["check"] = json!(check);
        context["tool"] = identifier(tool).into();
        context["name"] = identifier(&format!("{check}_in_{tool}")).into();
        context["found"] = language.string(&shorten(message, 300)).into();
        context["landmark"] = json!(self.landmark.as_ref().map(|path| language.string(path)));
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        let (template, project) = match language {
            Language::Python => (python, include_str!("project.py.jinja")),
            Language::JavaScript => (javascript, include_str!("project.js.jinja")),
        };
        let fill = |template, context: &Value| {
            environment.render_str(template, Serde(context)).expect("a built-in template fits its context")
        };
        context["project"] = fill(project, &context).into();
        fill(template, &context)
    }
}

/// The calls and pauses, as the templates take them.
fn steps(program: &Program, symptom: &Symptom, language: Language) -> Vec<Value> {
    let mut referred_to = BTreeSet::new();
    for payload in program.steps.iter().filter_map(|step| step.payload()) {
        json::visit(payload, &mut |_, node| {
            if let Some(Directive::Result { step, .. }) = Directive::of(node) {
                referred_to.insert(step);
            }
        });
    }
    let sent = |step: usize, path: &str| {
        program.steps[step].payload().and_then(|sent| sent.pointer(path)).cloned().unwrap_or_default()
    };
    let describe = |(index, action): (usize, &Action)| match action {
        Action::Call { tool, arguments } => {
            let (is_needed, is_judged) = (referred_to.contains(&index), symptom.step() == Some(index));
            // Refusing bad input early is a fix. Refusing to make or delete a plain record is none.
            let on_refusal = match symptom {
                _ if is_judged => None,
                Symptom::Shows { .. } => Some("fail"),
                Symptom::Lacks { written_by, .. } => Some(if index == *written_by { "pass" } else { "fail" }),
                _ => is_needed.then_some("pass"),
            };
            Some(json!({
                "index": index,
                "tool": language.string(tool),
                "arguments": language.expression(arguments, 1, &sent),
                "is_named": is_needed || is_judged || on_refusal.is_some(),
                "on_refusal": on_refusal,
            }))
        }
        Action::Wait { milliseconds } => Some(json!({"wait_ms": milliseconds})),
        _ => None,
    };
    program.steps.iter().map(|step| &step.action).enumerate().filter_map(describe).collect()
}
