//! A server behind OAuth, with an authorization server on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use super::assert_nothing_holds;
use crate::support::{Project, Run, python, repository};

/// The run, and the grants that the authorization server was asked for.
fn fuzz(mode: &str, flags: &str) -> (Run, Vec<String>) {
    let mut server = Command::new(python());
    server.args(["-B", &repository("harness/tests/cli/users/oauth.py"), mode]).stdout(Stdio::piped());
    let mut server = server.env("PYTHONPATH", repository("examples/python_server")).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap);
    let addresses = lines.next().unwrap();
    let (issuer, resource) = addresses.split_once(' ').unwrap();
    let project = Project::new();
    project.write(
        "wallfacer.toml",
        format!(
            "target.url = '{resource}/mcp'\nallow_destructive.tools = ['.*']
            users.ada.oauth = {{ issuer = '{issuer}', client_id = 'ada', client_secret = 'made-up-secret-of-ada' }}
            users.bob.oauth = {{ issuer = '{issuer}', client_id = 'app', refresh_token = 'made-up-refresh-of-bob' }}"
        ),
    );
    let run = project.fuzz(&format!("--seed 1 --max-calls 400 {flags}"), &[]);
    server.kill().unwrap();
    server.wait().unwrap();
    assert_nothing_holds(&project, &run, &["made-up-secret", "made-up-refresh", "issued-"]);
    (run, lines.collect())
}

#[test]
fn tokens_are_renewed_for_as_long_as_the_run_lasts() {
    let (run, grants) = fuzz("correct", "");
    let findings = run.exits(0).findings();
    assert!(findings.is_empty(), "{findings:?}");
    assert_eq!(grants[0], "client_credentials");
    assert!(grants.len() > 5 && grants[1..].iter().all(|grant| grant == "refresh_token"), "{grants:?}");
}

#[test]
fn any_token_and_another_users_session_are_findings() {
    for (mode, message) in [("any-token", "made up"), ("trusts-the-session", "other's session")] {
        let findings = fuzz(mode, "--check access-control").0.exits(1).findings();
        assert!(
            findings.len() == 1 && findings[0]["message"].as_str().unwrap().contains(message),
            "{findings:?}"
        );
    }
}

#[test]
fn a_server_that_names_another_issuer_gets_no_secret() {
    let (run, grants) = fuzz("names-itself", "");
    assert!(run.exits(2).stderr.contains("not the configured `issuer`") && grants.is_empty());
}
