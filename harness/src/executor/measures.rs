//! Measures what a step asks for.

use std::time::{Duration, Instant};

use wallfacer_engine::model::program::{Closing, Session, Step};
use wallfacer_engine::model::usage::{Measure, TIME_TO_EXIT};

use super::execution::Execution;
use super::waiting::GLANCE;

/// The least that a step gets whose processor time is measured, since a busy machine stretches that time.
pub const TIME_TO_COMPUTE: Duration = Duration::from_secs(2);

impl Execution<'_> {
    /// The server's processor time so far, if the step asks for it.
    pub fn cpu_time(&self, step: &Step) -> Option<Duration> {
        let server = Some(&self.executor.server).filter(|_| step.measure == Some(Measure::Cpu))?;
        server.world.cpu_time(server.process(step.session)?)
    }

    /// Comes after the step's reply, or after we gave up on it.
    pub fn measure(&mut self, index: usize, step: &Step, cpu_before: Option<Duration>) {
        if let Some((before, after)) = cpu_before.and_then(|before| Some((before, self.cpu_time(step)?))) {
            self.exchanges[index].cpu = Some(after.saturating_sub(before));
        }
        if step.measure == Some(Measure::Holdings) {
            self.note_holdings(index, step.session);
        }
    }

    fn note_holdings(&mut self, index: usize, session: Session) {
        let server = &self.executor.server;
        if let Some(holdings) = server.process(session).and_then(|process| server.world.holdings(process)) {
            self.exchanges[index].holdings = Some(Box::new(holdings));
        }
    }

    /// Ends the input of the session's own process. One that does not exit in time has its holdings noted.
    pub fn await_exit(&mut self, index: usize, session: Session) {
        if self.executor.server.capabilities().shares_process
            || self.executor.server.process(session).is_none()
        {
            return;
        }
        self.executor.server.transport().close(session, Closing::Politely);
        let deadline = Instant::now() + TIME_TO_EXIT;
        while !self.is_over() && self.executor.server.exit(session, GLANCE).is_none() {
            if Instant::now() >= deadline {
                return self.note_holdings(index, session);
            }
        }
    }
}
