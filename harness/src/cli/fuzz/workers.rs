//! Runs the jobs of the CLI's search, and sees that their corpus is fit to read and to add to.

use std::process::{Command, Stdio};

use wallfacer_engine::model::summary::Event;

use crate::cli::corpus::programs;
use crate::libfuzzer::jobs;
use crate::sources::campaign::Plan;

/// Returns when every job has ended. `listen` gets each event with its job's number. Gives the reason, of
/// which it has warned, if new programs could not be saved.
pub fn run(plan: &Plan, jobs: usize, listen: &mut dyn FnMut(usize, Event)) -> anyhow::Result<Option<String>> {
    let mut plan = plan.clone();
    let mut unsaved = None;
    if let Some(corpus) = &plan.corpus {
        let prepared = programs::prepare(corpus).and_then(|()| programs::check_writable(corpus));
        unsaved = prepared.err().map(|error| format!("new programs are not saved to the corpus: {error:#}"));
        let files = programs::files_in(corpus).unwrap_or_default();
        programs::check_handwritten(&files)?;
        programs::refusals(&files)
            .chain(unsaved.clone())
            .for_each(|warning| listen(0, Event::Warning(warning)));
    }
    plan.corpus.take_if(|corpus| !corpus.is_dir());
    let binary = std::env::current_exe()?;
    let command = |_: &Plan| {
        let mut command = Command::new(&binary);
        // That variable is for fuzz targets, and would have a worker start workers of its own.
        command.arg("__worker").env_remove("WALLFACER_KEEP_GOING").stderr(Stdio::piped());
        command
    };
    jobs::run(&plan, jobs, &command, listen)?;
    // A write that fails midway leaves the start of a program.
    if let Some(lost @ 1..) = plan.corpus.as_deref().map(programs::clear_cut_off) {
        let warning = format!("programs that could not be saved to the corpus: {lost}. Is the disk full?");
        listen(0, Event::Warning(warning.clone()));
        unsaved = Some(warning);
    }
    Ok(unsaved)
}
