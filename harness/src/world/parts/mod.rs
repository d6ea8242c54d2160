//! What we put beside the server, to give it something to reach and to see whether it does.
//!
//! A new part is a file here and a line in [`start_all`].

pub mod decoys;
mod listener;
mod marker;
mod mock_api;

use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use wallfacer_engine::model::api::ApiReply;
use wallfacer_engine::model::trace::Exchange;
use wallfacer_engine::target::Target;

use self::decoys::Decoys;
use self::listener::Listener;
use self::marker::MarkerProgram;
use self::mock_api::MockApi;
pub use self::mock_api::SharedResponder;
use super::Launch;
use super::layout::Layout;
use super::sandbox::{Files, Sandbox};

/// A part lives as long as its world, and keeps all its state in itself. Dropping it stops it.
pub trait Part: Send {
    /// Runs before any server does, even one that a launcher starts to see whether it is ready.
    /// `None` if the part has nothing to do in this world.
    fn start(setup: &mut Setup) -> Result<Option<Self>>
    where
        Self: Sized;

    /// Takes what the step holds for this part, before the step's message is sent.
    fn begin_step(&mut self, _input: &StepInput) {}

    /// Adds what it saw since the last report. It is asked after every step, so saying nothing must be cheap.
    fn report(&mut self, _exchange: &mut Exchange) {}

    /// Goes back to the state that a new server should find. No server is running. It is also called once before
    /// the first step, with [`Files::Renewed`], so this is where a part writes into the server's files.
    fn reset(&mut self, _sandbox: &dyn Sandbox, _files: Files) -> Result<()> {
        Ok(())
    }

    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

/// A message that is about to be sent, or the start of a session.
pub struct StepInput<'a> {
    pub subject: &'a str,
    /// The payload, with its references filled in.
    pub sent: &'a Value,
    pub replies: &'a [ApiReply],
    /// Whether an earlier step may still be running.
    pub overlaps: bool,
    pub learns_replies: bool,
}

/// A world that is being built, as a starting part sees it.
pub struct Setup<'a> {
    /// For a listener on the server's loopback, or a dialer into it. What is arranged here holds for every server.
    pub sandbox: &'a mut dyn Sandbox,
    /// For defining placeholders.
    pub target: &'a mut Target,
    /// With the real paths, and the variables of the parts that have started. Add one by [`Self::set_variable`].
    pub launch: &'a mut Launch,
    pub layout: &'a Layout,
    /// A directory of this world's own, which resets spare. The server can read it.
    pub scratch: &'a Path,
}

impl Setup<'_> {
    /// Sets a variable in the server's environment, over any value that the user gave it.
    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.launch.parts_env.push((name.into(), value.into()));
        self.sandbox.set_variable(name, value);
    }
}

/// Parts start, report and reset in this order. The mock API is last, since it takes any connection that is left.
pub fn start_all(setup: &mut Setup) -> Result<Vec<Box<dyn Part>>> {
    let parts = [
        start::<MarkerProgram>(setup)?,
        start::<Listener>(setup)?,
        start::<Decoys>(setup)?,
        start::<MockApi>(setup)?,
    ];
    Ok(parts.into_iter().flatten().collect())
}

fn start<P: Part + 'static>(setup: &mut Setup) -> Result<Option<Box<dyn Part>>> {
    Ok(P::start(setup)?.map(|part| Box::new(part) as _))
}
