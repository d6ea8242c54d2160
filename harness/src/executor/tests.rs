use serde_json::json;
use wallfacer_engine::model::program::{Action, Client, Step};

use super::*;
use crate::config::FeedbackChoice;

/// Its one tool gives the number of calls so far.
const COUNTER: &str = "
import json, sys
calls = 0
tool = {'name': 'get_count', 'inputSchema': {'type': 'object'}, 'annotations': {'readOnlyHint': True}}
for request in map(json.loads, sys.stdin):
    calls += request['method'] == 'tools/call'
    if 'id' in request:
        print(json.dumps({'jsonrpc': '2.0', 'id': request['id'], 'result': {'tools': [tool], 'calls': calls}}), flush=True)
";

fn started(settings: &Settings) -> Executor {
    let mut executor = Executor::new(settings).unwrap();
    executor.survey().unwrap();
    executor
}

fn count(executor: &mut Executor) -> Value {
    let trace = executor.run(&Step::call("get_count", json!({})).into(), Options::default()).unwrap();
    trace.exchanges[0].result().unwrap()["calls"].clone()
}

fn running(script: &str, directory: &tempfile::TempDir) -> Settings {
    let mut settings = Settings { feedback: FeedbackChoice::Response, ..Settings::default() };
    let target = &mut settings.config.target;
    (target.command, target.args) = (Some("python3".into()), vec!["-c".into(), script.into()]);
    target.cwd = Some(directory.path().into());
    settings
}

fn briefed(settings: &Settings, briefing: Briefing) -> Executor {
    let mut executor = Executor::new(settings).unwrap();
    executor.take_in(briefing);
    executor
}

#[test]
fn a_second_executor_on_another_thread_has_a_server_of_its_own() {
    let directory = tempfile::tempdir().unwrap();
    let settings = running(COUNTER, &directory);
    let mut first = started(&settings);
    assert_eq!(count(&mut first), 1);
    let briefing = first.briefing();
    let elsewhere = std::thread::spawn(move || {
        let mut second = briefed(&settings, briefing);
        let before = [count(&mut second), count(&mut second)];
        second.refresh();
        (before, count(&mut second))
    });
    assert_eq!(elsewhere.join().unwrap(), ([json!(1), json!(2)], json!(1)));
    assert_eq!(count(&mut first), 2);
}

#[test]
fn a_second_server_that_cannot_start_is_an_error_and_no_crash() {
    let directory = tempfile::tempdir().unwrap();
    let first = started(&running(COUNTER, &directory));
    let mut second = briefed(&running("exit('the port is taken')", &directory), first.briefing());
    let opening = Step::from(Action::Open { client: Client::default() });
    let error = second.run(&opening.into(), Options::default()).unwrap_err();
    assert!(format!("{error:#}").contains("the port is taken"), "{error:#}");
}
