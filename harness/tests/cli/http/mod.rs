//! Live tests of HTTP, races and sessions.

use std::collections::BTreeSet;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};
use std::time::Duration;

use crate::support::{Project, Run, python, repository};

const STORES: &str = "harness/tests/cli/http/stores.py";
const FAULTY: &str = "examples/python_server/faulty_http_server.py";
/// The deadline is only there to be far away.
const TORTURE: &str = "torture --seed 1 --concurrency 8 --global-deadline 10m";

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn over_stdio(project: &Project, flags: &str, script: &str, arguments: &str) -> Run {
    let script = repository(script);
    let mut server = vec![python()];
    // Torture restarts the server often and needs no probe. Without `site`, a start is much shorter.
    server.extend(flags.starts_with("torture").then_some("-S"));
    server.extend([script.as_str()].into_iter().chain(arguments.split_whitespace()));
    let format = if flags.starts_with("replay") { "" } else { "--format json" };
    project.run(&format!("{flags} {format}"), &server)
}

fn over_http(project: &Project, flags: &str, script: &str, arguments: &str) -> Run {
    let port = free_port();
    over_stdio(
        project,
        &format!("{flags} --url http://127.0.0.1:{port}/mcp"),
        script,
        &format!("{arguments} --port {port}"),
    )
}

/// A server that wallfacer does not start.
struct Running {
    process: Child,
    url: String,
}

impl Running {
    fn start(traits: &str) -> Self {
        let port = free_port();
        let mut command = Command::new(python());
        command
            .arg("-B")
            .arg(repository(STORES))
            .args(traits.split_whitespace())
            .arg(format!("--port={port}"));
        let mut process = command.env("PYTHONPATH", repository("examples/python_server")).spawn().unwrap();
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(process.try_wait().unwrap().is_none(), "the fixture ended");
            std::thread::sleep(Duration::from_millis(20));
        }
        Self { process, url: format!("http://127.0.0.1:{port}/mcp") }
    }

    /// Runs with a config that names this server and goes on with `config`.
    fn run(&self, flags: &str, config: &str) -> Run {
        let project = Project::new();
        project.write("wallfacer.toml", format!("[target]\nurl = '{}'\n{config}", self.url));
        project.run(&format!("{flags} --format json"), &[])
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn lost_updates_are_found_and_a_lock_ends_them() {
    let run = over_stdio(&Project::new(), TORTURE, STORES, "counter list").exits(1);
    assert_eq!(run.bugs(), ["lost-update add_item", "lost-update counter_inc"]);
    let locked = over_stdio(&Project::new(), TORTURE, STORES, "counter list ticket locked").exits(0);
    assert!(!locked.stdout.contains("suspected"), "{}", locked.stdout);
}

#[test]
fn fuzz_finds_a_race_unasked_and_it_replays() {
    let project = Project::new();
    let run = over_http(&project, "fuzz --seed 1 --max-calls 400", STORES, "list").exits(1);
    assert_eq!(run.bugs(), ["lost-update add_item"]);
    let finding = run.findings().into_iter().find(|finding| finding["check"] == "lost-update").unwrap();
    over_http(&project, &format!("replay {}", finding["id"].as_str().unwrap()), STORES, "list").exits(0);
}

#[test]
fn a_store_leaks_only_if_it_is_meant_to_be_private() {
    let flags = format!("{TORTURE} --mode state-leak");
    assert_eq!(over_http(&Project::new(), &flags, STORES, "note promised").bugs(), ["session-leak get_note"]);
    over_http(&Project::new(), &flags, STORES, "note promised apart").exits(0);
    let shared = over_http(&Project::new(), &flags, STORES, "note").exits(0);
    assert!(shared.stdout.contains("sessions.private_tools"));
}

#[test]
fn the_config_can_say_that_sessions_are_apart() {
    let flags = format!("{TORTURE} --mode state-leak --allow-tool set_note");
    let users = "headers.Authorization = 'Bearer key-of-alice'\nother_user_headers.Authorization = 'Bearer key-of-bob'";
    for config in ["[sessions]\nprivate_tools = ['note']", users] {
        let run = Running::start("note").run(&flags, config);
        assert_eq!(run.bugs(), ["session-leak get_note"]);
        assert!(!run.stdout.contains("key-of"));
        Running::start("note apart").run(&flags, config).exits(0);
    }
}

#[test]
fn a_reply_that_is_routed_by_id_alone_is_a_leak() {
    let run =
        over_http(&Project::new(), &format!("{TORTURE} --mode state-leak"), STORES, "echo routed-by-id");
    assert_eq!(run.bugs(), ["session-leak echo"]);
}

#[test]
fn a_server_that_ends_some_time_after_a_session_does_has_crashed() {
    let run = over_http(&Project::new(), "fuzz --seed 1 --max-calls 60", STORES, "echo leftover-timer");
    assert!(run.findings().iter().any(|finding| finding["check"] == "crash"), "{}", run.stdout);
}

#[test]
fn each_fault_has_a_result_of_its_own() {
    let faults = [
        ("502", "502 Bad Gateway"),
        ("504", "504 Gateway Timeout"),
        ("empty-close", "closed before any reply"),
        ("mid-body-close", "closed in mid-body"),
        ("slow", "slow body"),
    ];
    for (fault, words) in faults {
        let runs = ["fuzz --seed 1 --max-calls 10 --timeout 1s", "torture --seed 1 --per-call-timeout 1s"];
        let ids = runs.map(|flags| {
            let run = over_http(&Project::new(), flags, FAULTY, &format!("--fault {fault}")).exits(1);
            assert_eq!(run.bugs().len(), 1, "{}", run.stdout);
            let finding = run.findings().into_iter().find(|finding| finding["severity"] != "low").unwrap();
            assert!(finding["message"].as_str().unwrap().contains(words), "{finding}");
            finding["id"].to_string()
        });
        assert_eq!(ids[0], ids[1]);
    }
}

#[test]
fn a_planted_bug_has_one_id_over_both_transports() {
    let flags = "fuzz --seed 1 --max-calls 300 --include get_due_date --include get_shelf_summary";
    let ids = |run: Run| -> BTreeSet<String> {
        let grave = run.findings().into_iter().filter(|finding| finding["severity"] != "low");
        grave.map(|finding| finding["id"].to_string()).collect()
    };
    let piped = ids(over_stdio(&Project::new(), flags, "examples/python_server/server.py", ""));
    assert!(!piped.is_empty());
    assert_eq!(ids(over_http(&Project::new(), flags, "examples/python_server/http_server.py", "")), piped);
}

#[test]
fn the_correct_twin_is_clean_in_both_eras() {
    for revision in ["2025-11-25", "2026-07-28"] {
        let (project, port) = (Project::new(), free_port());
        let script = repository("examples/python_server/http_server.py");
        let server = format!("command = '{}'\nargs = ['{script}', '--correct', '--port={port}']", python());
        project.write(
            "wallfacer.toml",
            format!("[target]\n{server}\nurl = 'http://127.0.0.1:{port}/'\nrevision = '{revision}'"),
        );
        let run = project.fuzz("--seed 1 --max-calls 800", &[]).exits(0);
        assert!(run.json()["stats"]["successful_calls"].as_u64() > Some(100));
    }
}

#[test]
fn credentials_are_needed_tried_without_and_never_shown() {
    let (fuzz, config) = ("fuzz --seed 1 --max-calls 300", "headers.Authorization = 'Bearer key-of-alice'");
    let server = Running::start("echo guarded");
    assert!(server.run(fuzz, "").exits(2).stdout.contains("--header"));
    server.run(fuzz, config).exits(0);
    let run = Running::start("echo guarded side-door").run(fuzz, config);
    assert_eq!(run.bugs(), ["session-leak echo"]);
    assert!(!run.stdout.contains("key-of") && !run.stderr.contains("key-of"));
    let expired = Running::start("echo guarded expiring").run(fuzz, config).exits(2);
    assert!(expired.bugs().is_empty() && expired.stdout.contains("401"));
}

#[test]
fn a_server_that_is_not_ours_may_crash_too() {
    let server = Running::start("echo mortal");
    assert_eq!(server.run("fuzz --seed 1 --max-calls 100", "").exits(1).bugs(), ["crash echo"]);
    assert!(server.run("fuzz", "").exits(2).stdout.contains("cannot reach"));
}

#[test]
fn torture_that_cannot_call_its_tool_says_so() {
    let server = Running::start("counter");
    assert!(
        server.run("torture --target-tool missing", "").exits(2).stdout.contains("no tool named missing")
    );
    let guarded = server.run("torture --target-tool counter_inc --duration 5s", "").exits(2);
    assert!(guarded.stdout.contains("`--duration` is deprecated"));
    assert!(guarded.stdout.contains("--allow-tool counter_inc"));
}
