//! Live tests of the throwaway PostgreSQL and of services. They need PostgreSQL to be installed.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::Stdio;

use crate::sandbox::{commands, confined_levels, wait_until};
use crate::support::{Project, Run, python, repository};

fn server() -> String {
    repository("harness/tests/cli/databases/server.py")
}

/// It stands for a real database, and is asked afterwards whether anybody came.
fn real_listener() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

const CONFINED: &str = r#"
version: 3
sequences:
  - name: seeded_and_confined
    steps:
      - call: execute
        with: { sql: "SELECT current_user, current_database(), label FROM seeded" }
        assert: [{ kind: matches_regex, path: $.text, pattern: "app.*shop.*café" }]
      - { call: execute, with: { sql: "COPY seeded TO PROGRAM 'true'" }, expect: error }
      - { call: execute, with: { sql: "SELECT pg_read_file('PG_VERSION')" }, expect: error }
      - { call: execute, with: { sql: "GRANT pg_execute_server_program TO app" }, expect: error }
      - { call: execute, with: { sql: "SET ROLE wallfacer_admin" }, expect: error }
"#;

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn every_route_leads_to_the_seeded_database_and_none_to_the_real_one() {
    let (real, port) = real_listener();
    let project = Project::new();
    project.write("rules.yaml", CONFINED);
    project.write(
        "seed.sql",
        "\u{feff}CREATE TABLE seeded AS SELECT 'café' AS label;\r\nALTER TABLE seeded OWNER TO bob;",
    );
    let routes =
        [("plain", "127.0.0.1"), ("tls", "db.invalid"), ("file", "localhost"), ("plain", "localhost")];
    for ((route, host), level) in routes.into_iter().zip(confined_levels().iter().cycle()) {
        let url = format!("postgresql+driver://app:made-up-4471@{host}:{port}/shop");
        let flags =
            format!("property rules.yaml --sandbox {level} --mock-api off --database-seed seed.sql --");
        // An inherited password reaches the server as a canary.
        Run::of(project.command().env("DATABASE_URL", url).args(flags.split(' ')).args([
            python(),
            &server(),
            route,
        ]))
        .exits(0);
    }
    assert!(real.accept().is_err());
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn statements_and_values_are_evidence() {
    let flags = "--seed 1 --time 10m --max-calls 400 --feedback response --env DATABASE_URL=postgres://app@db.invalid/shop";
    let run = Project::new().fuzz(flags, &[python(), &server(), "plain"]).exits(1);
    assert_eq!(run.bugs(), ["round-trip list_quantities", "sql-injection find_pasted"]);
}

#[test]
fn a_syntax_error_at_our_quote_is_evidence_in_sqlite() {
    let run = Project::new()
        .fuzz("--seed 1 --time 10m --max-calls 200 --feedback response", &[python(), &server(), "sqlite"]);
    assert_eq!(run.exits(1).bugs(), ["sql-injection search_pasted"]);
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn a_bad_seed_or_url_is_refused_with_its_cause() {
    let project = Project::new();
    project.write("seed.sql", "SELECT 1;\nCREATE TABEL a ();");
    for (flags, cause) in [
        ("--database-seed seed.sql", "seed.sql:2: ERROR"),
        ("--database-seed absent.sql", "cannot use the seed absent.sql"),
        ("--database mysql://db.invalid/shop", "[[services]]"),
        ("--database postgres:///shop --sandbox none", "in a sandbox"),
    ] {
        let run = project.run(&format!("doctor {flags}"), &["true"]).exits(2);
        assert!(run.stderr.contains(cause), "{}", run.stderr);
    }
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn nothing_of_postgresql_outlives_a_killed_fuzzer() {
    let (project, temporary) = (Project::new(), tempfile::tempdir().unwrap());
    let mut command = project.command();
    command.env("TMPDIR", temporary.path()).args([
        "doctor",
        "-v",
        "--database",
        "postgres:///outliving",
        "--",
    ]);
    command.args(["sh", "-c", "echo up is $((1 + 1)) >&2; sleep 600"]);
    let mut fuzzer = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    assert!(
        BufReader::new(fuzzer.stderr.take().unwrap()).lines().any(|line| line.unwrap().contains("up is 2"))
    );
    let mut homes = fs::read_dir(&temporary).unwrap().map(|entry| entry.unwrap().path());
    let state = homes.find_map(|home| fs::read_to_string(home.join("data/postmaster.pid")).ok()).unwrap();
    let segment = state.lines().nth(6).unwrap().split_whitespace().last().unwrap();
    let has_segment = || {
        let table = fs::read_to_string("/proc/sysvipc/shm").unwrap();
        table.lines().any(|line| line.split_whitespace().nth(1) == Some(segment))
    };
    let is_running = || commands().any(|command| command.contains("wallfacer_admin outliving"));
    assert!(has_segment() && is_running());
    fuzzer.kill().and_then(|()| fuzzer.wait()).unwrap();
    wait_until(|| !has_segment() && !is_running() && fs::read_dir(&temporary).unwrap().next().is_none());
}

fn with_service(args: &[&str], port: u16) -> Project {
    let project = Project::new();
    project.write(
        "wallfacer.toml",
        format!("[[services]]\ncommand = {:?}\nargs = {args:?}\nready = {port}", python()),
    );
    project
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn a_service_is_reached_and_starts_afresh_with_the_server() {
    let port = real_listener().1;
    let project = with_service(&[&server(), "counter", &port.to_string()], port);
    // This fails only on a service's first answer, so it is confirmed only if the service is reset.
    let rule =
        "{ name: first, tool: count, fixed: {}, assert: [{ kind: not_equals, lhs: $.text, rhs: asked 1 }] }";
    project.write("rules.yaml", format!("version: 3\ninvariants: [{rule}]"));
    for level in confined_levels() {
        let flags = format!("property rules.yaml --format json --sandbox {level}");
        assert_eq!(
            project.run(&flags, &[python(), &server(), "client", &port.to_string()]).bugs(),
            ["invariant count"]
        );
    }
}

#[test]
fn a_service_that_cannot_come_up_ends_the_run() {
    let (real, port) = real_listener();
    let project = with_service(&["-c", "raise SystemExit('no licence ' + 'file')"], port);
    let taken = project.run("doctor --sandbox none", &["true"]).exits(2);
    assert!(taken.stderr.contains("is in use") && real.accept().is_err(), "{}", taken.stderr);
    drop(real);
    let failed = project.run("doctor", &["true"]).exits(2);
    assert!(failed.stderr.contains("| no licence file"), "{}", failed.stderr);
}
