//! Live tests: servers that a probe cannot help are still tested, and the run says so.

use crate::support::{Project, Run, python};

const GREETER: &str = r#"
from mcp_stdlib import Server, object_schema

server = Server("greeter")


@server.tool(object_schema(name={"type": "string"}))
def get_greeting(arguments):
    return "hello"


server.serve_stdio()
"#;

/// Runs the rest of its command line and passes each line on. Its first start differs from the others.
const RELAY: &str = r#"
import os, subprocess, sys, threading

if not os.path.exists("unpacked"):
    os.mkdir("unpacked")

def pass_on(source, sink):
    for line in source:
        sink.write(line)
        sink.flush()

server = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE)
threading.Thread(target=pass_on, args=(sys.stdin.buffer, server.stdin), daemon=True).start()
sys.exit(server.wait())
"#;

fn fuzz(server: &[&str]) -> Run {
    fuzz_within(20_000, server)
}

fn fuzz_within(start_timeout_ms: u32, server: &[&str]) -> Run {
    let project = Project::new();
    project.write("greeter.py", GREETER);
    project.write("relay.py", RELAY);
    project.write("wallfacer.toml", format!("[target]\nstart_timeout_ms = {start_timeout_ms}\n"));
    project.fuzz("--seed 1 --max-calls 20", server)
}

/// The feedback, and the warnings that speak of the probe.
fn feedback(run: Run) -> (String, Vec<String>) {
    let report = run.exits(0).json();
    let warnings = report["warnings"].as_array().unwrap().iter().map(ToString::to_string);
    let kind = report["stats"]["feedback"].as_str().unwrap().to_owned();
    (kind, warnings.filter(|warning| warning.contains("probe")).collect())
}

#[test]
fn a_server_that_fails_or_hangs_with_the_probe_is_tested_without() {
    for (trouble, cause) in
        [("echo no $WALLFACER_PROBE >&2; exit 3", "no $WALLFACER_PROBE"), ("sleep 60", "did not answer")]
    {
        // By `uv` it is taken for a launcher, whose first start may be long.
        let script =
            format!(r#": uv ; case $NODE_OPTIONS in *preload*) {trouble};; esac; exec "$0" greeter.py"#);
        let (kind, warnings) = feedback(fuzz_within(2000, &["sh", "-c", &script, python()]));
        assert_eq!(kind, "response");
        assert!(matches!(&warnings[..], [only] if only.contains(cause)), "{warnings:?}");
    }
}

#[test]
fn the_probe_is_not_blamed_for_a_server_that_never_starts() {
    let run = fuzz(&["sh", "-c", "echo broken >&2; exit 3"]).exits(2);
    assert!(run.stdout.contains("broken") && !run.stdout.contains("probe"), "{}", run.stdout);
}

#[test]
fn a_probe_that_sees_only_a_launcher_is_no_feedback() {
    let (kind, warnings) = feedback(fuzz(&[python(), "relay.py", python(), "-S", "greeter.py"]));
    assert_eq!(kind, "response");
    assert!(matches!(&warnings[..], [only] if only.contains("launcher")), "{warnings:?}");
    assert_eq!(feedback(fuzz(&[python(), "relay.py", python(), "greeter.py"])), ("python".into(), vec![]));
}
