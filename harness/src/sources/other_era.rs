//! When a campaign asks whether the server speaks the other era too. On stdio that costs a start or two, which the cheapest
//! probes should not wait for.

use std::time::{Duration, Instant};

use anyhow::Result;
use wallfacer_engine::search::Knowledge;
use wallfacer_engine::target::SandboxLevel;

use crate::run::{Limits, Runner};

/// The search first gets the time of this many starts.
const HEAD_START: u32 = 4;
/// A run that lasts fewer starts asks at once, where it costs least and the time cannot run out.
const SHORTEST_RUN: u32 = 16;

#[derive(Default)]
pub struct OtherEra {
    due_at: Option<Instant>,
}

impl OtherEra {
    /// Asks now, unless it can wait.
    pub fn ask_or_put_off(runner: &mut Runner, limits: Limits) -> Result<Self> {
        let due_at = delay(runner, limits).map(|delay| Instant::now() + delay);
        if due_at.is_none() {
            runner.executor_mut().find_other_era()?;
        }
        Ok(Self { due_at })
    }

    pub fn is_put_off(&self) -> bool {
        self.due_at.is_some()
    }

    pub fn ask_if_due(&mut self, runner: &mut Runner, knowledge: &mut Knowledge) -> Result<()> {
        if self.due_at.take_if(|due_at| Instant::now() >= *due_at).is_some() && !runner.is_done() {
            runner.find_other_era(knowledge)?;
        }
        Ok(())
    }
}

fn delay(runner: &Runner, limits: Limits) -> Option<Duration> {
    let (executor, time) = (runner.executor(), limits.time.filter(|_| limits.calls.is_none())?);
    // At the other levels, the answer also decides whether triage gets a server of its own.
    let can_wait = executor.server().world.level() == SandboxLevel::Namespaces
        && !executor.server().capabilities().shares_process
        && time >= SHORTEST_RUN * executor.start_time();
    can_wait.then(|| HEAD_START * executor.start_time())
}
