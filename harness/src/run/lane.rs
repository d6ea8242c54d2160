//! Triage beside the search: a second server that works on one task at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use wallfacer_engine::checks::Case;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::trace::Trace;
use wallfacer_engine::model::violation::{Check, Violation};
use wallfacer_engine::triage::{Book, Judged, Reducing, Ruling, Task, Triage};

use super::budget::Budget;
use super::judge::{Judge, Standards};
use super::reruns::{Host, Reruns, attribute, ran_own_code};
use super::second_server::{Post, SecondServer};
use super::{Extra, Runner};
use crate::executor::{Briefing, Deadlines, Executor, Options};
use crate::locator::Locator;
use crate::store::Store;

pub(super) struct Lane {
    /// Confirming a hang is mostly waiting, for many seconds. So hangs have a lane to themselves.
    is_for_hangs: bool,
    /// It is started when there is first work for it.
    server: Option<SecondServer<Order, Report>>,
    /// Until it is, its suspects stay where the search's server can take them over.
    is_ready: bool,
    pub task: Option<Arc<Task>>,
    must_give_way: Arc<AtomicBool>,
    pub calls: u64,
    pub restarts: u64,
}

struct Order {
    task: Arc<Task>,
    briefing: Briefing,
    standards: Standards,
    locator: Locator,
    book: Book,
    budget: Budget,
    store: Option<Store>,
    must_give_way: Arc<AtomicBool>,
}

enum Report {
    Ready,
    /// After each rerun. The tokens, and the trace if it showed a violation, may hold secrets to redact.
    Ran {
        tokens: Vec<String>,
        trace: Option<Trace>,
        calls: u64,
        restarts: u64,
    },
    Done {
        rulings: Vec<Ruling>,
        book: Box<Book>,
        deadlines: Deadlines,
    },
}

/// A task that a lane has finished.
pub(super) struct Finished {
    pub task: Arc<Task>,
    pub rulings: Vec<Ruling>,
    /// It was asked to stop for more urgent work.
    pub gave_way: bool,
}

impl Lane {
    /// A lane whose world is quickly made counts as ready at once, since the search may be too busy to hear that it is.
    pub fn all(is_ready: bool) -> Vec<Self> {
        let lane = |is_for_hangs| Self {
            is_for_hangs,
            server: None,
            is_ready,
            task: None,
            must_give_way: Arc::default(),
            calls: 0,
            restarts: 0,
        };
        [false, true].map(lane).into()
    }

    pub fn takes(&self, violation: &Violation) -> bool {
        self.is_for_hangs == (violation.check == Check::Hang)
    }

    pub fn has_a_server(&self) -> bool {
        self.server.is_some()
    }

    pub fn is_free(&self) -> bool {
        self.is_ready && self.task.is_none()
    }

    /// Starts the server for a suspect, or asks a reduction to make room for it. A search through another suspect's
    /// history is asked too, unless this one is no new one either.
    pub fn make_room(&mut self, runner: &Runner) {
        self.server(runner);
        let is_reducing = matches!(self.task.as_deref(), Some(Task::Reduce(_)));
        if is_reducing || runner.backlog.docket.has_new_suspect(&runner.book, |it| self.takes(it)) {
            self.must_give_way.store(true, Ordering::Relaxed);
        }
    }

    fn server(&mut self, runner: &Runner) -> &SecondServer<Order, Report> {
        self.server.get_or_insert_with(|| SecondServer::start(runner.settings.clone(), serve))
    }

    pub fn begin(&mut self, task: Task, runner: &Runner) {
        self.must_give_way.store(false, Ordering::Relaxed);
        let order = Order {
            task: self.task.insert(Arc::new(task)).clone(),
            briefing: runner.executor.briefing(),
            standards: runner.judge.standards(),
            locator: runner.locator.clone(),
            book: runner.book.clone(),
            budget: runner.budget,
            store: runner.policy.stores.then(|| runner.store()),
            must_give_way: self.must_give_way.clone(),
        };
        self.server(runner).order(order);
    }

    /// Passes on to the runner what the server has reported. Fails if that is gone.
    pub fn listen(&mut self, runner: &mut Runner) -> Result<Option<Finished>> {
        while let Some(report) = self.server.as_ref().and_then(SecondServer::next_report) {
            match report? {
                Report::Ready => self.is_ready = true,
                Report::Ran { tokens, trace, calls, restarts } => {
                    (self.calls, self.restarts) = (calls, restarts);
                    runner.reporter.keep_tokens(tokens);
                    trace.iter().for_each(|trace| runner.reporter.learn_secrets(trace));
                }
                Report::Done { rulings, book, deadlines } => {
                    runner.book.merge(*book);
                    runner.executor.deadlines_mut().merge(deadlines);
                    let gave_way = self.must_give_way.load(Ordering::Relaxed);
                    return Ok(self.task.take().map(|task| Finished { task, rulings, gave_way }));
                }
            }
        }
        Ok(None)
    }

    pub fn cancel(&mut self) {
        self.server.iter_mut().for_each(|server| _ = server.cancel());
    }
}

fn serve(executor: &mut Executor, post: &Post<Order, Report>) -> Result<()> {
    post.report(Report::Ready);
    for Order { task, briefing, standards, locator, mut book, budget, store, must_give_way } in &post.orders {
        executor.take_in(briefing);
        executor.watch(task.watch());
        let host = &mut Bench { executor, judge: Judge::from(standards), locator, post };
        let mut reruns = Reruns { host, extra: None, budget, store, must_give_way: &must_give_way };
        let rulings = Triage::new(&mut reruns, &mut book, Reducing::Later).work_on(&task)?;
        post.report(Report::Done { rulings, book: book.into(), deadlines: executor.deadlines_mut().clone() });
        // A server that hangs may be spinning, on a core that the search needs.
        if task.violations().any(|violation| violation.check == Check::Hang) {
            executor.end_server()?;
        }
    }
    Ok(())
}

/// A lane's side of a task.
struct Bench<'a> {
    executor: &'a mut Executor,
    judge: Judge,
    locator: Locator,
    post: &'a Post<Order, Report>,
}

impl Host for Bench<'_> {
    fn executor(&self) -> &Executor {
        self.executor
    }

    fn executor_mut(&mut self) -> &mut Executor {
        self.executor
    }

    fn rerun(&mut self, program: &Program, options: Options, extra: Extra) -> Result<Judged> {
        let executor = &mut *self.executor;
        let trace = executor.run(program, Options { settle: true, ..options })?;
        let case = Case { catalog: executor.catalog(), target: executor.target(), program, trace: &trace };
        let mut judged = Judged { violations: self.judge.violations(&case, extra), trace };
        attribute(&mut judged, program, ran_own_code(executor), executor, &self.locator);
        self.post.report(Report::Ran {
            tokens: executor.take_issued_tokens(),
            trace: (!judged.violations.is_empty()).then(|| judged.trace.clone()),
            calls: executor.stats().calls,
            restarts: executor.stats().restarts,
        });
        Ok(judged)
    }
}
