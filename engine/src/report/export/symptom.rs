//! What a bug looks like to an official MCP client, for the bugs that such a client can both cause and see.

use regex::Regex;
use serde::Serialize;
use serde_json::Value;

use super::literal::has_inexact_number;
use super::{Framework, Sdk};
use crate::base::json;
use crate::model::program::template::{Directive, any_directive};
use crate::model::program::{Action, Client, Program, Step, UNKNOWN_TOOL};
use crate::model::trace::{Exchange, Trace};
use crate::model::violation::{Check, Violation};
use crate::redact::PLACEHOLDER;
use crate::search::marked_text::{marked_texts, marker_in};

/// These two patterns mean the same in Rust, Python and JavaScript.
pub const STACK_FRAME: &str = r#"File \\?".+?", line \d+|\bat .+:\d+:\d+|\.(go|rs|java):\d+"#;
pub const SCHEMA_COMPLAINT: &str = "[Oo]utput validation|[Ss]tructured ?[Cc]ontent|output schema|validating tool output\
                                    |validation errors? for \\w+Output|[Ii]nvalid tools/call result";

/// `step` is the call whose reply is judged.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Symptom {
    Exit,
    Silence,
    Noise,
    BadResult {
        step: usize,
    },
    StackTrace {
        step: usize,
    },
    /// The whole reply is the message of a programming error.
    RawError {
        step: usize,
        text: String,
    },
    /// The reply holds what was deleted.
    Shows {
        step: usize,
        text: String,
    },
    /// The reply lacks what was written.
    Lacks {
        step: usize,
        text: String,
        written_by: usize,
    },
}

impl Symptom {
    /// Fails with the reason why the test needs `wallfacer replay`.
    pub fn of(
        violation: &Violation,
        program: &Program,
        trace: &Trace,
        framework: Framework,
    ) -> Result<Self, String> {
        let (step, check) = (violation.step, violation.check);
        let sent = |index: usize| trace.exchanges.get(index).map_or(&Value::Null, |exchange| &exchange.sent);
        let symptom = match check {
            Check::Crash => Some(Self::Exit),
            Check::Hang => Some(Self::Silence),
            Check::StdoutNoise if framework == Framework::Vitest(Sdk::V2) => {
                return Err(
                    "this version of the official client passes over lines that are no message".into()
                );
            }
            Check::StdoutNoise => Some(Self::Noise),
            Check::OutputSchema if violation.cause == "format" && framework == Framework::Pytest => {
                return Err("the official Python client does not check `format`".into());
            }
            Check::OutputSchema if violation.rule.is_none() => Some(Self::BadResult { step }),
            Check::ErrorLeak => Some(Self::StackTrace { step }),
            Check::UnhandledException => {
                let text = trace.exchanges.get(step).and_then(raw_error);
                let why = "only wallfacer's probe can tell this error from a refusal";
                Some(Self::RawError { step, text: text.ok_or(why)? })
            }
            Check::UseAfterDelete => (0..step)
                .rev()
                .find_map(|index| marker_in(sent(index)))
                .map(|text| Self::Shows { step, text }),
            Check::RoundTrip if violation.cause.is_empty() => (0..step).rev().find_map(|written_by| {
                let (_, text) = marked_texts(sent(written_by)).pop()?;
                Some(Self::Lacks { step, text, written_by })
            }),
            _ => None,
        };
        let symptom = symptom.ok_or_else(|| match violation.rule {
            Some(_) => "the verdict is that of a YAML rule".to_owned(),
            None => format!("the verdict takes wallfacer's `{check}` check, which no client has"),
        })?;
        let is_of_a_call = |step: usize| program.steps.get(step).is_some_and(|step| step.tool().is_some());
        match program
            .steps
            .iter()
            .enumerate()
            .find_map(|(index, step)| obstacle(index, step, program, framework))
        {
            Some(why) => Err(why.to_owned()),
            None if !symptom.step().is_none_or(is_of_a_call) => {
                Err("the bug is not in the reply to a call".into())
            }
            None if trace.exchanges.iter().any(|it| it.task.is_some()) => Err("a call runs as a task".into()),
            None => Ok(symptom),
        }
    }

    pub fn step(&self) -> Option<usize> {
        match self {
            Self::Exit | Self::Silence | Self::Noise => None,
            Self::BadResult { step }
            | Self::StackTrace { step }
            | Self::RawError { step, .. }
            | Self::Shows { step, .. }
            | Self::Lacks { step, .. } => Some(*step),
        }
    }

    /// The server's text that the test would hold.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::RawError { text, .. } | Self::Shows { text, .. } | Self::Lacks { text, .. } => Some(text),
            _ => None,
        }
    }

    /// Whether the test would fail on this trace, in which the reproducer starts at step `first`.
    pub fn shows_in(&self, trace: &Trace, first: usize) -> bool {
        let judged = self.step().and_then(|step| trace.exchanges.get(first + step));
        let said = judged.map(text_of).unwrap_or_default();
        let matches = |pattern| Regex::new(pattern).expect("a valid pattern").is_match(&said);
        match self {
            Self::Exit => trace.exit.is_some(),
            Self::Silence => trace.exchanges.iter().any(Exchange::stalled),
            Self::Noise => {
                trace.exchanges.iter().flat_map(|it| &it.noise).any(|line| !line.trim().is_empty())
            }
            // The client validates a result itself.
            Self::BadResult { .. } => judged.is_some_and(Exchange::succeeded) || matches(SCHEMA_COMPLAINT),
            Self::StackTrace { .. } => matches(STACK_FRAME),
            Self::RawError { text, .. } => said == *text,
            Self::Shows { text, .. } => judged.is_some_and(Exchange::succeeded) && said.contains(text),
            Self::Lacks { text, .. } => judged.is_some_and(Exchange::succeeded) && !said.contains(text),
        }
    }
}

/// The reply, if it quotes the error in words that are the same on any machine. Clients reword a JSON-RPC error.
fn raw_error(exchange: &Exchange) -> Option<String> {
    let text = exchange.result().map(|_| text_of(exchange))?;
    let is_quoted = exchange.exceptions.iter().any(|it| !it.message.is_empty() && text.contains(&it.message));
    (is_quoted && text.len() < 500 && !text.contains(['/', '\n'])).then_some(text)
}

/// As the tests' `text` has it: JSON is written anew, so that its escapes do not hide a letter.
fn text_of(exchange: &Exchange) -> String {
    let Some(result) = exchange.result() else {
        return exchange.reply().and_then(|error| error["message"].as_str()).unwrap_or_default().to_owned();
    };
    let texts = result["content"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|item| &item["text"])
        .filter(|it| it.is_string());
    let texts =
        texts.map(|text| json::as_text(&json::embedded(text).unwrap_or_else(|| text.clone())).into_owned());
    let structured = result.get("structuredContent").filter(|it| !it.is_null()).map(Value::to_string);
    texts.chain(structured).collect::<Vec<_>>().join("\n")
}

/// What keeps a client from taking a step.
fn obstacle(index: usize, step: &Step, program: &Program, framework: Framework) -> Option<&'static str> {
    let is_call = |step: &usize| *step < index && program.steps[*step].tool().is_some();
    let is_beyond_a_client = |directive: &Directive| match directive {
        Directive::Result { step, path, .. } => !is_call(step) || !path.starts_with('/'),
        Directive::Input { step, path } => {
            !is_call(step) || program.steps[*step].payload().and_then(|sent| sent.pointer(path)).is_none()
        }
        Directive::Repeat { of, .. } => !of.is_string() && !of.is_array(),
        Directive::Join(_) | Directive::Number(_) => false,
        Directive::Nest(_) | Directive::Verbatim(_) => true,
    };
    match &step.action {
        _ if !step.api.is_empty() => Some("the bug needs replies of the mock API"),
        _ if step.parallel => Some("the calls must overlap"),
        _ if step.session != 0 => Some("the bug needs several sessions"),
        _ if *step != Step::from(step.action.clone()) => Some("a call needs more than its arguments"),
        Action::Wait { .. } => None,
        Action::Open { client } if index == 0 && *client == Client::default() => None,
        Action::Call { tool, arguments } => {
            let text = arguments.to_string();
            if text.contains("{{wf.") || text.contains(PLACEHOLDER) {
                Some("an argument names a path, an address or a secret that wallfacer supplies")
            } else if tool == UNKNOWN_TOOL
                || !arguments.is_object()
                || Directive::of(arguments).is_some()
                || any_directive(arguments, &is_beyond_a_client)
                || (framework != Framework::Pytest && has_inexact_number(arguments))
            {
                Some("the official client cannot send these arguments as they are")
            } else {
                None
            }
        }
        _ => Some("the reproducer has a step that is no tool call"),
    }
}
