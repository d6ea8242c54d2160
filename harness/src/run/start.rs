//! The first start of a server. If it fails with the probe, it is tried again without.

use std::time::Instant;

use anyhow::{anyhow, bail};
use wallfacer_engine::api::LearnedReplies;
use wallfacer_engine::base::text::shorten;

use super::budget::Budget;
use crate::config::{FeedbackChoice, Settings};
use crate::executor::{Executor, Survey};
use crate::interrupt;
use crate::store::replies;
use crate::world::has_launcher;

const LONGEST_CAUSE: usize = 300;

/// If the probe is dropped, this changes `settings.feedback` and adds a warning.
pub fn start(settings: &mut Settings, budget: &mut Budget) -> anyhow::Result<(Executor, Survey)> {
    match with_or_without_probe(settings, budget) {
        Err(error) if interrupt::is_time_up() => bail!(
            "nothing was tested: starting the server took all of the run's time. Give it a longer limit.
{error:#}"
        ),
        outcome => outcome,
    }
}

fn with_or_without_probe(settings: &mut Settings, budget: &mut Budget) -> anyhow::Result<(Executor, Survey)> {
    let is_probed =
        settings.feedback == FeedbackChoice::Auto && !settings.config.target.command_line().is_empty();
    let learned = replies::load(&settings.api_replies_path()).unwrap_or_else(|error| {
        settings.warnings.push(format!("{error:#}"));
        LearnedReplies::default()
    });
    let failure = match survey(settings, &learned, budget) {
        Err(error) if is_probed && !interrupt::requested() => error,
        outcome => return outcome,
    };
    settings.feedback = FeedbackChoice::Response;
    // If this fails too, its error is the one that the user can repeat by running the server.
    let started = survey(settings, &learned, budget)?;
    settings.warnings.push(format!(
        "the server starts only without the probe, so only the shape of its replies guides the search; \
         `fuzz --feedback response` spares the first try. With the probe: {}",
        cause(&failure.to_string())
    ));
    Ok(started)
}

fn survey(
    settings: &Settings,
    learned: &LearnedReplies,
    budget: &mut Budget,
) -> anyhow::Result<(Executor, Survey)> {
    let mut redactor = settings.redactor();
    let mut executor =
        prepare(settings, budget).map_err(|error| anyhow!(redactor.text(&format!("{error:#}"))))?;
    executor.recall_replies(learned.clone());
    let survey = executor.survey().map_err(|error| {
        executor.take_issued_tokens().iter().for_each(|token| redactor.add_issued(token));
        let blocked: String =
            executor.server().warnings().iter().map(|warning| format!("\n  Note: {warning}")).collect();
        let mut text = format!("{error:#}{blocked}");
        // Each job has a directory of its own, and their warnings are merged only if they read the same.
        if let Some(probe) = executor.probe() {
            text = text.replace(&*probe.directory().to_string_lossy(), "$WALLFACER_PROBE");
        }
        anyhow!(redactor.text(&text))
    })?;
    Ok((executor, survey))
}

/// What a launcher takes to download and build the server is not charged to the run, since no limit foresees it.
fn prepare(settings: &Settings, budget: &mut Budget) -> anyhow::Result<Executor> {
    if budget.deadline().is_none() {
        return Executor::new(settings);
    }
    let (started, is_charged) = (Instant::now(), !has_launcher(&settings.config.target.command_line()));
    interrupt::set_deadline(budget.deadline().filter(|_| is_charged));
    let executor = Executor::new(settings)?;
    if !is_charged {
        budget.forgive(started.elapsed());
        interrupt::set_deadline(budget.deadline());
    }
    Ok(executor)
}

/// The first line of a [start error](crate::world::start_error), and the most telling one of the log in it.
fn cause(failure: &str) -> String {
    let headline = failure.lines().next().unwrap_or_default();
    let logged = || failure.lines().filter_map(|line| line.strip_prefix("  | ")).map(str::trim);
    // Python and Node begin an exception with its type. The last line may be only a frame or a version.
    let names_an_error =
        |line: &&str| line.split([':', ' ']).next().is_some_and(|word| word.ends_with("Error"));
    match logged().rfind(names_an_error).or_else(|| logged().rfind(|line| !line.is_empty())) {
        Some(line) => format!("{headline} ({})", shorten(line, LONGEST_CAUSE)),
        None => headline.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use crate::world::start_error;

    #[test]
    fn the_cause_is_the_exception_or_else_the_last_line() {
        for (log, expected) in [
            (
                "  throw new Error(x)\nError [ERR_X]: no\n  at f\n\nNode.js v22\n",
                "it ended (Error [ERR_X]: no)",
            ),
            ("starting\nunknown option\n\n", "it ended (unknown option)"),
            ("", "it ended"),
        ] {
            assert_eq!(super::cause(&start_error("it ended", log, "this").to_string()), expected);
        }
    }
}
