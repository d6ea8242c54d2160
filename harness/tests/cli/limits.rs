//! What steps ask to have measured, on a live server.

use serde_json::{Value, json};

use crate::support::{Project, python, repository};

/// The bugs that these programs show.
fn bugs_in(programs: impl IntoIterator<Item = Vec<Value>>) -> Vec<String> {
    let project = Project::new();
    for (number, steps) in programs.into_iter().enumerate() {
        project.write(&format!("programs/{number}"), json!({"version": 2, "steps": steps}).to_string());
    }
    let server = [python(), &repository("harness/tests/servers/wasteful.py")];
    // On a busy machine, the usual timeout may pass before a slow call has had its processor time.
    project.run("corpus import programs --timeout 60s --format json", &server).bugs()
}

#[test]
fn descriptors_are_counted_between_rounds_of_calls() {
    let rounds = |tool: &str| {
        let round = |(calls, pause)| {
            [vec![json!({"call": tool}); calls], vec![json!({"wait_ms": pause, "measure": "holdings"})]]
                .concat()
        };
        [(1, 0), (16, 0), (16, 0), (16, 1000)].into_iter().flat_map(round).collect()
    };
    assert_eq!(bugs_in(["get_size", "get_size_tidily"].map(rounds)), ["resource-leak get_size"]);
}

#[test]
fn processor_time_is_measured_for_each_call() {
    let checking =
        |text: String| json!({"call": "check_code", "arguments": {"text": text}, "measure": "cpu"});
    let suspects = [6, 12, 25].map(|length| format!("code:{}!", "7".repeat(length)));
    let ladder = ["x".repeat(40)].into_iter().chain(suspects).map(checking).collect();
    assert_eq!(bugs_in([ladder]), ["slow-input check_code"]);
}

#[test]
fn the_probe_tells_a_compiled_argument_from_an_escaped_one() {
    let marked =
        |tool| vec![json!({"call": tool, "arguments": {"text": "wf(x)[a-z]"}, "measure": "patterns"})];
    assert_eq!(bugs_in(["count_word", "count_word_plainly"].map(marked)), ["regex-injection count_word"]);
}
