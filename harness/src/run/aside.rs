//! A second server, on a thread and in a world of its own, for programs that do little but wait.

use std::collections::VecDeque;
use std::time::Duration;

use wallfacer_engine::api::with_replies;
use wallfacer_engine::model::finding::Stability;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::trace::Trace;
use wallfacer_engine::model::usage::Measure;
use wallfacer_engine::model::violation::Check;
use wallfacer_engine::triage::Confirmed;

use super::second_server::{Post, SecondServer};
use super::{Found, Runner};
use crate::executor::{Briefing, Executor, Options};

/// A shorter run would pay for a second start, and be over before the first wait is.
const HEAD_START: Duration = Duration::from_secs(2);
const MAX_WAITING: usize = 64;

#[derive(Default)]
pub(super) struct Aside {
    waiting: VecDeque<Program>,
    server: Option<SecondServer<(Program, Briefing), (Program, Trace)>>,
    is_busy: bool,
    /// The checks that have their finding, or cannot run.
    finished: Vec<Check>,
}

/// The check that a program waits for.
fn check_of(program: &Program) -> Check {
    if program.measures(Measure::Holdings) { Check::ResourceLeak } else { Check::MissingTimeout }
}

impl Aside {
    pub fn cancel(&mut self) {
        self.server.iter_mut().for_each(|server| _ = server.cancel());
    }
}

fn serve(executor: &mut Executor, post: &Post<(Program, Briefing), (Program, Trace)>) -> anyhow::Result<()> {
    for (program, briefing) in &post.orders {
        executor.take_in(briefing);
        let trace = executor.run(&program, Options::default())?;
        post.report((program, trace));
    }
    Ok(())
}

impl Runner {
    pub(super) fn set_aside(&mut self, program: &Program) {
        let Aside { waiting, finished, .. } = &mut self.aside;
        // One for each tool may wait for a timeout, so the few that wait for an exit go first.
        let is_for_an_exit = |program: &Program| check_of(program) == Check::ResourceLeak;
        let place =
            if is_for_an_exit(program) { waiting.partition_point(is_for_an_exit) } else { waiting.len() };
        if !finished.contains(&check_of(program)) && place < MAX_WAITING {
            waiting.insert(place, program.clone());
        }
    }

    /// Takes in what the second server has finished, and gives it the next program.
    pub(super) fn tend_aside(&mut self) -> Option<Found> {
        let found = match self.aside.server.as_ref().and_then(SecondServer::next_report) {
            Some(Ok((program, trace))) => self.judge_aside(&program, trace),
            Some(Err(error)) => {
                let cause = format!("{error:#}").lines().next().unwrap_or_default().to_owned();
                self.warn(format!(
                    "`{}` and the exit at the end of input were not checked, since a second server does not start: {cause}",
                    Check::MissingTimeout
                ));
                self.aside =
                    Aside { finished: vec![Check::MissingTimeout, Check::ResourceLeak], ..Aside::default() };
                None
            }
            None => None,
        };
        if !self.aside.is_busy
            && !self.aside.waiting.is_empty()
            && self.budget.elapsed() >= HEAD_START
            && let Some(next) = self.aside.waiting.pop_front()
        {
            let start = || SecondServer::start(self.settings.clone(), serve);
            self.aside.server.get_or_insert_with(start).order((next, self.executor.briefing()));
            self.aside.is_busy = true;
        }
        found
    }

    /// That server has seen nothing but such programs, so its word needs no confirming.
    fn judge_aside(&mut self, program: &Program, trace: Trace) -> Option<Found> {
        self.aside.is_busy = false;
        let judged = self.judge(program, trace, None);
        let violation =
            judged.violations.into_iter().find(|violation| violation.check == check_of(program))?;
        let Aside { mut waiting, mut finished, .. } = std::mem::take(&mut self.aside);
        waiting.retain(|program| check_of(program) != violation.check);
        finished.push(violation.check);
        self.aside = Aside { waiting, finished, ..Aside::default() };
        let program = with_replies(program, &judged.trace);
        let is_news = self.is_worth_confirming(&violation);
        is_news.then(|| self.record(Confirmed::new(violation, program, Stability::Stable)))
    }
}
