//! The spine: `fuzz`, `replay`, `doctor` and `corpus` on demo servers and on servers that misbehave.

mod bad_input;
mod demo;
mod lifetime;
mod search;
mod secrets;
mod verdict;

use crate::support::{Project, Run, python, repository};

/// Runs the binary on one of the servers in `servers.py`.
fn run_on(project: &Project, flags: &str, server: &str) -> Run {
    let command = fixture(server);
    project.run(flags, &command.iter().map(String::as_str).collect::<Vec<_>>())
}

fn fixture(server: &str) -> Vec<String> {
    let program = [python().to_owned(), repository("harness/tests/cli/fuzzing/servers.py")];
    program.into_iter().chain(server.split_whitespace().map(str::to_owned)).collect()
}

fn warnings(run: &Run) -> String {
    run.json()["warnings"].to_string()
}
