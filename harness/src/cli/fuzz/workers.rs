//! Runs the jobs of the CLI's search, each in another process of this binary.

use std::process::{Command, Stdio};

use wallfacer_engine::model::summary::Event;

use crate::libfuzzer::jobs;
use crate::sources::campaign::Plan;

/// As [`jobs::run`].
pub fn run(plan: &Plan, jobs: usize, listen: &mut dyn FnMut(usize, Event)) -> anyhow::Result<Option<String>> {
    let binary = std::env::current_exe()?;
    let command = |_: &Plan| {
        let mut command = Command::new(&binary);
        // That variable is for fuzz targets, and would have a worker start workers of its own.
        command.arg("__worker").env_remove("WALLFACER_KEEP_GOING").stderr(Stdio::piped());
        command
    };
    jobs::run(plan, jobs, &command, listen)
}
