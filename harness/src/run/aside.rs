//! A second server, on a thread and in a world of its own, for programs that do little but wait.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded};
use wallfacer_engine::api::{LearnedReplies, with_replies};
use wallfacer_engine::model::finding::Stability;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::trace::Trace;
use wallfacer_engine::model::violation::Check;
use wallfacer_engine::triage::Confirmed;

use super::{Found, Runner};
use crate::config::Settings;
use crate::executor::{Executor, Options};

/// A shorter run would pay for a second start, and be over before the first wait is.
const HEAD_START: Duration = Duration::from_secs(2);
const MAX_WAITING: usize = 64;
/// For the thread to end its server. If it is stuck in a download, the server still ends with our process.
const TIME_TO_END: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Aside {
    waiting: VecDeque<Program>,
    worker: Option<Worker>,
    is_busy: bool,
    /// It has found what it is for, or cannot run.
    is_over: bool,
}

struct Worker {
    programs: Option<Sender<Program>>,
    outcomes: Receiver<anyhow::Result<(Program, Trace)>>,
    cancelled: Arc<AtomicBool>,
}

impl Worker {
    fn start(settings: Settings, learned: LearnedReplies) -> Self {
        let ((programs, inbox), (outbox, outcomes)) = (bounded::<Program>(1), bounded(2));
        let cancelled = Arc::new(AtomicBool::new(false));
        let flag = cancelled.clone();
        let work = move |outbox: &Sender<_>| {
            let mut executor = Executor::new(&Settings { verbose: false, ..settings })?;
            executor.cancel_on(flag);
            executor.recall_replies(learned);
            executor.survey()?;
            for program in inbox {
                let trace = executor.run(&program, Options::default())?;
                let _ = outbox.send(Ok((program, trace)));
            }
            anyhow::Ok(())
        };
        std::thread::spawn(move || work(&outbox).map_err(|error| outbox.send(Err(error)).is_ok()));
        Self { programs: Some(programs), outcomes, cancelled }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.cancelled.store(true, Ordering::Relaxed);
        self.programs = None;
        while self.outcomes.recv_timeout(TIME_TO_END).is_ok() {}
    }
}

impl Runner {
    pub(super) fn set_aside(&mut self, program: &Program) {
        if !self.aside.is_over && self.aside.waiting.len() < MAX_WAITING {
            self.aside.waiting.push_back(program.clone());
        }
    }

    /// Takes in what the second server has finished, and gives it the next program.
    pub(super) fn tend_aside(&mut self) -> Option<Found> {
        let found = match self.aside.worker.as_ref().and_then(|worker| worker.outcomes.try_recv().ok()) {
            Some(Ok((program, trace))) => self.judge_aside(&program, trace),
            Some(Err(error)) => {
                let cause = format!("{error:#}").lines().next().unwrap_or_default().to_owned();
                self.warn(format!(
                    "`{}` was not checked, since a second server does not start: {cause}",
                    Check::MissingTimeout
                ));
                self.aside = Aside { is_over: true, ..Aside::default() };
                None
            }
            None => None,
        };
        if !self.aside.is_busy && !self.aside.waiting.is_empty() && self.budget.elapsed() >= HEAD_START {
            let start = || Worker::start(self.settings.clone(), self.executor.learned_replies());
            let programs = self.aside.worker.get_or_insert_with(start).programs.as_ref();
            self.aside.is_busy =
                programs.zip(self.aside.waiting.pop_front()).is_some_and(|(to, next)| to.send(next).is_ok());
        }
        found
    }

    /// That server has seen nothing but such programs, so its word needs no confirming.
    fn judge_aside(&mut self, program: &Program, trace: Trace) -> Option<Found> {
        self.aside.is_busy = false;
        let judged = self.judge(program, trace, None);
        let violation =
            judged.violations.into_iter().find(|violation| violation.check == Check::MissingTimeout)?;
        self.aside = Aside { is_over: true, ..Aside::default() };
        let program = with_replies(program, &judged.trace);
        let is_news = self.is_worth_confirming(&violation);
        is_news.then(|| {
            self.record(Confirmed { violation, program, stability: Stability::Stable, needs_history: false })
        })
    }
}
