//! A line from the server: its framing, and then every oracle on what it held.

#![no_main]

use serde_json::json;
use wallfacer_engine::checks::{Case, built_in};
use wallfacer_engine::model::catalog::Catalog;
use wallfacer_engine::model::frame::Frame;
use wallfacer_engine::model::program::{Program, Step};
use wallfacer_engine::model::revision::Revision;
use wallfacer_engine::model::trace::{Exchange, Exit, Outcome, Trace};
use wallfacer_engine::redact::Redactor;
use wallfacer_engine::target::Target;

libfuzzer_sys::fuzz_target!(|line: &[u8]| {
    let frame = Frame::parse(line);
    let message = frame.messages.first().cloned().unwrap_or_default();
    let exchange = Exchange {
        revision: Some(Revision::ALL[line.len() % Revision::ALL.len()]),
        outcome: Outcome::Result(message["result"].clone()),
        noise: frame.noise.into_iter().collect(),
        messages: frame.messages,
        envelope: message,
        ..Exchange::default()
    };
    let stderr_tail = String::from_utf8_lossy(line).into_owned();
    let exit = Some(Exit { step: 0, status: "exit status 1".into(), stderr_tail, was_starting: false });
    let trace = Trace { exchanges: vec![exchange; 2], exit, ..Trace::default() };
    let program = Program::new(vec![Step::call("get", json!({})), Step::request("tools/list", json!({}))]);
    let catalog = Catalog::of_tools([json!({"name": "get", "outputSchema": {"required": ["a"]}})]);
    for violation in
        built_in(&Case { catalog: &catalog, target: &Target::default(), program: &program, trace: &trace })
    {
        Redactor::default().text(&violation.details);
    }
});
