//! Live tests: what the probes make possible.

mod fallback;

use crate::support::{Project, Run, python, repository};

#[test]
fn a_nested_gate_is_passed_with_feedback_and_missed_without() {
    for (interpreter, script, kind) in [(python(), "gates.py", "python"), ("node", "gates.mjs", "node")] {
        let server = [interpreter, &repository(&format!("examples/gates/{script}")), "nested"];
        let fuzz = |feedback| {
            let tactics = "--tactic first-contact --tactic compared-values --tactic mutation";
            Project::new().fuzz(&format!("--seed 1 --max-calls 600 --feedback {feedback} {tactics}"), &server)
        };
        let guided = fuzz("auto").exits(1);
        assert_eq!(guided.bugs(), ["crash check_record"]);
        assert_eq!(guided.json()["stats"]["feedback"], kind);
        assert_eq!(fuzz("none").exits(0).bugs(), [""; 0]);
    }
}

const PRICES: &str = r#"
from mcp_stdlib import Server, ToolError, object_schema

server = Server("prices")
PRICES = {"tea": 3}
ITEM = object_schema(item={"type": "string"})


@server.tool(ITEM)
def get_price(arguments):
    return str(PRICES[arguments["item"]])


@server.tool(ITEM)
def get_price_with_care(arguments):
    if arguments["item"] not in PRICES:
        raise KeyError("no such item")
    if len(PRICES) > 1:
        raise ToolError("never")
    return str(PRICES[arguments["item"]])


server.serve_stdio()
"#;

/// Runs the binary on `PRICES`, whose library is installed as an SDK would be.
fn on_prices(project: &Project, flags: &str) -> Run {
    project.write("prices.py", PRICES);
    let library = std::fs::read(repository("examples/python_server/mcp_stdlib.py")).unwrap();
    project.write("site-packages/mcp_stdlib.py", library);
    let mut command = project.command();
    command.env("PYTHONPATH", project.path("site-packages")).args(flags.split(' '));
    Run::of(command.args(["--", python(), "prices.py"]))
}

#[test]
fn an_accidental_exception_is_a_finding_and_a_deliberate_one_is_not() {
    let run = on_prices(&Project::new(), "fuzz --format json --seed 1 --max-calls 300").exits(1);
    assert_eq!(run.bugs(), ["unhandled-exception get_price"]);
    let finding = run.findings().into_iter().find(|finding| finding["severity"] == "medium").unwrap();
    assert_eq!(finding["location"], serde_json::json!({"file": "prices.py", "line": 11}));
    assert_eq!(finding["stability"], "stable");
}

#[test]
fn the_lines_that_a_corpus_reaches_are_listed() {
    let project = Project::new();
    assert!(on_prices(&project, "coverage --code").exits(2).stderr.contains("no corpus"));
    let program =
        r#"{"version": 1, "steps": [{"call": "get_price_with_care", "arguments": {"item": "tea"}}]}"#;
    project.write("inputs/tea", program);
    let run = on_prices(&project, "coverage --code --corpus inputs --lcov lcov.info").exits(0);
    assert!(run.stdout.contains("11, 17, 19"), "{}", run.stdout);
    let lcov = std::fs::read_to_string(project.path("lcov.info")).unwrap();
    assert!(lcov.contains("prices.py\nDA:2,1\n") && lcov.contains("DA:19,0\nDA:20,1\n"), "{lcov}");
}

#[test]
fn a_sanitizer_s_report_names_the_crash_of_a_compiled_server() {
    let project = Project::new();
    let source = repository("harness/tests/cli/coverage/overflowing.c");
    let mut build = project.command();
    build.env("XDG_CACHE_HOME", project.path("cache"));
    Run::of(build.args(["instrument", "--", "cc", "-fsanitize=address", &source, "-o", "server"])).exits(0);

    let run = project.fuzz("--seed 1 --max-calls 600 --timeout 2s", &["./server"]).exits(1);
    assert_eq!(run.json()["stats"]["feedback"], "native");
    let crash = run.findings().into_iter().find(|finding| finding["check"] == "crash").expect("a crash");
    assert!(crash["message"].as_str().unwrap().contains("heap-buffer-overflow"), "{crash}");
    assert_eq!(crash["location"]["line"], 9, "{crash}");
}

#[test]
#[cfg_attr(no_go, ignore = "needs `go` on the PATH")]
fn a_go_server_s_gate_is_passed_and_its_panic_located() {
    let project = Project::new();
    let mut build = project.command();
    build.current_dir(repository("examples/gates/go")).env("GOCACHE", project.path("cache"));
    Run::of(
        build.args(["instrument", "--", "go", "build", "-buildvcs=false", "-o"]).arg(project.path("gates")),
    )
    .exits(0);

    let run = project.fuzz("--seed 1 --max-calls 3000", &["./gates", "nested"]).exits(1);
    assert_eq!(run.json()["stats"]["feedback"], "native");
    assert_eq!(run.bugs(), ["crash check_record"]);
    let crash = run.findings().into_iter().find(|finding| finding["check"] == "crash").unwrap();
    assert!(crash["location"]["file"].as_str().unwrap().ends_with("main.go"), "{crash}");
}
