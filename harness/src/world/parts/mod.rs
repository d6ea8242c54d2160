//! What we put beside the server, to give it something to reach and to see whether it does.
//!
//! A new part is a file here and a line in [`start_all`].

mod authority;
pub mod decoys;
mod far_decoys;
mod listener;
mod marker;
mod mock_api;
mod postgres;
mod services;
mod stand_ins;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;
use wallfacer_engine::model::api::ApiReply;
use wallfacer_engine::model::trace::{Exchange, Trace};
use wallfacer_engine::target::Target;

use self::authority::{Authority, TRUST_VARIABLES};
use self::decoys::Decoys;
use self::far_decoys::FarDecoys;
use self::listener::Listener;
use self::marker::MarkerProgram;
use self::mock_api::MockApi;
pub use self::mock_api::SharedResponder;
use self::postgres::Postgres;
use self::services::Services;
use self::stand_ins::StandIns;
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

    /// Ends whatever of its own uses the server's files, which are about to be reset.
    fn stop(&mut self) {}

    /// Supplies, for good, something that this trace shows the server to lack. Says whether it did.
    fn make_up_for(&mut self, _trace: &Trace) -> bool {
        false
    }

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
    /// Made when a part first asks for it.
    pub authority: Option<Arc<Authority>>,
}

type Variables = Vec<(String, String)>;

impl Setup<'_> {
    /// The world's certificate authority, and the variables that make the server trust it.
    fn authority(&mut self) -> Result<(Arc<Authority>, Variables)> {
        let authority = match &self.authority {
            Some(authority) => authority.clone(),
            None => self
                .authority
                .insert(Arc::new(Authority::new().context("cannot make a certificate")?))
                .clone(),
        };
        // Only the certificate. Its key stays in memory.
        let path = self.scratch.join("mock-api.pem");
        std::fs::write(&path, authority.certificate())?;
        Ok((authority, TRUST_VARIABLES.map(|name| (name.to_owned(), path.display().to_string())).into()))
    }

    /// Sets a variable in the server's environment, over any value that the user gave it.
    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.launch.parts_env.push((name.into(), value.into()));
        self.sandbox.set_variable(name, value);
    }
}

/// Parts start, report and reset in this order. The mock API takes any connection that those before it leave, and
/// a service may use any of them.
pub fn start_all(setup: &mut Setup) -> Result<Vec<Box<dyn Part>>> {
    let parts = [
        start::<MarkerProgram>(setup)?,
        start::<StandIns>(setup)?,
        start::<Listener>(setup)?,
        start::<Decoys>(setup)?,
        start::<FarDecoys>(setup)?,
        start::<Postgres>(setup)?,
        start::<MockApi>(setup)?,
        start::<Services>(setup)?,
    ];
    Ok(parts.into_iter().flatten().collect())
}

fn start<P: Part + 'static>(setup: &mut Setup) -> Result<Option<Box<dyn Part>>> {
    Ok(P::start(setup)?.map(|part| Box::new(part) as _))
}
