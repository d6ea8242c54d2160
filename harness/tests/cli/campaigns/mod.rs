//! The commands around a campaign: setting up, gating, comparing, reporting and tidying the corpus.

mod baseline;
mod corpus;
mod export;
mod gate;
mod init;
mod older_findings;
mod output;
mod stored_v1;
mod target;

use serde_json::{Value, json};

use crate::support::{Project, python, repository};

/// A project whose config starts `shop.py`.
fn shop() -> Project {
    let project = Project::new();
    let (command, server) = (python(), repository("harness/tests/cli/campaigns/shop.py"));
    let target = format!("[target]\nkind = 'stdio'\ncommand = '{command}'\nargs = ['{server}']\n");
    project.write("wallfacer.toml", target + "[allow_destructive]\ntools = ['.']");
    project
}

fn program(calls: &[(&str, Value)]) -> Value {
    let steps = calls.iter().map(|(tool, arguments)| json!({"call": tool, "arguments": arguments}));
    json!({"version": 1, "steps": steps.collect::<Vec<_>>()})
}

/// Stores the bug that ordering `item` shows, and returns the finding.
fn store_finding(project: &Project, item: &str) -> Value {
    project.write("artifact", program(&[("order", json!({"item": item}))]).to_string());
    let reported = project.run("corpus import artifact --format json", &[]).exits(1).findings().remove(0);
    project.run(&format!("corpus show {}", id_of(&reported)), &[]).json()
}

fn id_of(finding: &Value) -> &str {
    finding["id"].as_str().unwrap()
}

fn read(project: &Project, name: &str) -> String {
    std::fs::read_to_string(project.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}
