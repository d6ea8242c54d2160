//! A finding points at the line of its stall or effect, and a replay waits for a debugger.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use serde_json::json;
use wallfacer_engine::model::finding::{Finding, Origin, Stability};
use wallfacer_engine::model::program::Step;
use wallfacer_engine::model::violation::{Check, Violation};

use crate::support::{Project, python};

const SERVERS: [(&str, &str); 2] =
    [("server.py", include_str!("server.py")), ("server.mjs", include_str!("server.mjs"))];

/// Stores a finding without a location, and gives its id.
fn store(project: &Project, tool: &str) -> String {
    let violation = match tool {
        "chatter" => Violation::new(Check::StdoutNoise, 0, tool, "working", "").for_all_tools(),
        _ => Violation::new(Check::Hang, 0, tool, "no answer", ""),
    };
    let origin = Origin { seed: 1, transport: "stdio", timeout_ms: 1 };
    let finding = Finding::new(violation, Step::call(tool, json!({})).into(), Stability::Stable, origin);
    project.write(&format!(".wallfacer/corpus/{tool}/{}.json", finding.id), json!(finding).to_string());
    finding.id
}

fn assert_replay_points_at(tool: &str, lead: &str) {
    for ((file, source), program) in SERVERS.into_iter().zip([python(), "node"]) {
        let project = Project::new();
        project.write(file, source);
        let flags = format!("replay {} --timeout 700ms --allow-tool {tool}", store(&project, tool));
        let run = project.run(&flags, &[program, file]).exits(0);
        let line = 1 + source.lines().position(|line| line.ends_with(&format!(" at {tool}"))).unwrap();
        assert!(run.stdout.contains(&format!("{lead} {file}:{line} in {tool}")), "{}", run.stdout);
    }
}

#[test]
fn a_busy_loop_is_located() {
    assert_replay_points_at("spin", "stuck at");
}

#[test]
fn a_pattern_that_never_ends_is_located() {
    assert_replay_points_at("backtrack", "stuck at");
}

#[test]
fn a_wait_beside_a_serving_main_thread_is_located() {
    assert_replay_points_at("wait", "stuck at");
}

#[test]
fn an_effect_is_located() {
    assert_replay_points_at("chatter", "caused at");
}

#[test]
fn a_debugger_reaches_the_server_in_its_sandbox() {
    let project = Project::new();
    project.write(SERVERS[1].0, SERVERS[1].1);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let flags =
        format!("replay {} --debug={} -- node server.mjs", store(&project, "chatter"), address.port());
    let mut replay = project.command().args(flags.split(' ')).stderr(Stdio::piped()).spawn().unwrap();
    let mut notes = BufReader::new(replay.stderr.take().unwrap()).lines().map_while(Result::ok);
    assert!(notes.any(|note| note.contains(&format!("debugger on {address}"))));

    let (mut debugger, mut answer) = (TcpStream::connect(address).unwrap(), [0; 12]);
    write!(debugger, "GET /json/list HTTP/1.1\r\nHost: {address}\r\n\r\n").unwrap();
    let outcome = debugger.read_exact(&mut answer);
    replay.kill().unwrap();
    replay.wait().unwrap();
    assert!(outcome.is_ok() && answer.ends_with(b" 200"), "{outcome:?}");
}
