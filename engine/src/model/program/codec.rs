//! A program as text: in a corpus file, and for a person to read.

use std::fmt;
use std::io::Write;

use serde_json::Value;

use super::{Action, FORMAT_VERSION, Program, Step};
use crate::base::text::{printable, shorten};
use crate::import;

const SHOWN_CHARACTERS: usize = 400;
const SHOWN_REPLY: usize = 100;

impl Program {
    /// JSON with one step to a line.
    pub fn encode(&self) -> Vec<u8> {
        let mut text = Vec::with_capacity(256);
        write!(text, "{{\"version\":{},\"steps\":[", self.needed_version()).expect("writing to memory");
        for (index, step) in self.steps.iter().enumerate() {
            text.extend(if index == 0 { "\n" } else { ",\n" }.bytes());
            serde_json::to_writer(&mut text, step).expect("a step is plain JSON");
        }
        text.extend(b"\n]}\n");
        text
    }

    /// Reads a stored program of any released format. The error says why the bytes are none.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        match serde_json::from_slice::<Self>(bytes) {
            Ok(program) if program.version <= FORMAT_VERSION => Ok(program),
            Ok(program) => Err(format!("format version {} needs a newer wallfacer", program.version)),
            Err(error) => import::corpus_entry(bytes)
                .and_then(|program| serde_json::from_value(program).ok())
                .ok_or_else(|| super::mistakes::in_steps(bytes).unwrap_or_else(|| error.to_string())),
        }
    }
}

/// One line that is safe to show in a terminal.
impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = match &self.action {
            Action::Call { tool, arguments } => format!("{tool} {arguments}"),
            Action::Request { method, params: Value::Null } => method.clone(),
            Action::Request { method, params } => format!("{method} {params}"),
            Action::Notify { method, params } => format!("notify {method} {params}"),
            Action::Raw { message } => format!("send {message}"),
            Action::Cancel { step } => format!("cancel step {step}"),
            Action::Open { client } => format!("open a session {}", serde_json::json!(client)),
            Action::Close { close } => format!("end the session {}", format!("{close:?}").to_lowercase()),
            Action::Wait { milliseconds } => format!("wait {milliseconds} ms"),
        };
        line = shorten(&line, SHOWN_CHARACTERS);
        if let Value::Object(fields) = serde_json::json!(self) {
            for key in
                ["user", "credential", "session", "parallel", "id", "answer", "extra", "http", "measure"]
            {
                if let Some(value) = fields.get(key) {
                    line.push_str(&format!("  [{key}: {}]", shorten(&value.to_string(), SHOWN_CHARACTERS)));
                }
            }
        }
        for reply in &self.api {
            let route = if reply.to.is_empty() { "API" } else { &reply.to };
            line.push_str(&format!("  [{}]", shorten(&format!("{route}: {reply}"), SHOWN_REPLY)));
        }
        formatter.write_str(&printable(&line).replace('\n', "\\n"))
    }
}

/// The steps, numbered as references count them.
impl fmt::Display for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.steps.iter().enumerate().try_for_each(|(index, step)| writeln!(formatter, "{index}. {step}"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Every kind of step as format 1 was released. It must open in every later release.
    const VERSION_1: &str = r#"{"version":1,"steps":[
{"open":{"revision":"2025-06-18","capabilities":{},"skip_handshake":true},"session":1},
{"call":"add","arguments":{"a":{"$nest":3}},"parallel":true,"id":"x","answer":{"action":"decline"},"extra":{"task":{}}},
{"cancel":1},
{"request":"ping","http":{"verb":"GET","headers":[["accept",null]],"anonymous":true}},
{"notify":"n","params":{}},
{"raw":null},
{"close":"abruptly"},
{"wait_ms":5}
]}
"#;

    #[test]
    fn version_1_opens_whole() {
        assert_eq!(
            String::from_utf8(Program::parse(VERSION_1.as_bytes()).unwrap().encode()).unwrap(),
            VERSION_1
        );
    }

    #[test]
    fn version_2_opens_whole() {
        let stored = r#"{"version":2,"steps":[
{"call":"a","arguments":{},"api":[{"to":"GET /a/*","status":201,"json":[1],"documented":{"query":["q"]}}]},
{"call":"b","arguments":{},"api":[{"status":502,"type":"text/html","text":"<p>"},{"reset_after_ms":0}]},
{"call":"c","arguments":{},"user":"ada","credential":"logged_out"},
{"wait_ms":5,"measure":"holdings"},
{"call":"d","arguments":{},"user":"bob","credential":{"ids_of":"ada"}}
]}
"#;
        assert_eq!(Program::parse(stored.as_bytes()).unwrap().encode(), stored.as_bytes());
    }

    #[test]
    fn a_saved_input_is_a_program_of_one_call() {
        let program = Program::parse(br#"{"tool":"add","input":{"a":1},"fingerprint":"00"}"#).unwrap();
        assert_eq!(program.steps, [Step::call("add", json!({"a": 1}))]);
    }

    #[test]
    fn a_step_is_shown_on_one_inert_line() {
        let step = Step::call("a\n\u{1b}", json!({})).in_session(1);
        assert_eq!(step.to_string(), r"a\n\u{1b} {}  [session: 1]");
    }
}
