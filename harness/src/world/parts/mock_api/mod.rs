//! The mock API: it answers every HTTP request that a confined server makes, whatever the host.
//!
//! It listens nowhere. The sandbox hands it each connection that the server tries to make, and one that is not handed
//! over is refused as it would be without the mock. What it answers is up to the engine's [`Responder`].

mod http;

use std::collections::BTreeSet;
use std::net::TcpStream;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use wallfacer_engine::api::Responder;
use wallfacer_engine::model::effect::Effect;
use wallfacer_engine::model::trace::Exchange;
use wallfacer_engine::schema::harmless::LISTENER;

use super::authority::Authority;
use super::{Part, Setup, StepInput};
use crate::world::network::{Destination, Interceptor};

const MAX_NOTED: usize = 8;

/// The executor keeps one of these too, to teach it and to read its totals.
#[derive(Clone, Default)]
pub struct SharedResponder(Arc<Mutex<Responder>>);

impl SharedResponder {
    pub fn lock(&self) -> MutexGuard<'_, Responder> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl std::fmt::Debug for SharedResponder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("SharedResponder").finish_non_exhaustive()
    }
}

pub struct MockApi(Arc<Shared>);

/// What the part, the sandbox and the mock's own thread have in common.
struct Shared {
    responder: SharedResponder,
    authority: Arc<Authority>,
    connections: Mutex<Connections>,
    /// The URL of our listener.
    listener: String,
}

#[derive(Default)]
struct Connections {
    /// Ports on which the server has spoken HTTP, and ports on which it has spoken something else.
    http_ports: BTreeSet<u16>,
    other_ports: BTreeSet<u16>,
    /// Those that turned out not to be HTTP and were cut, since the last report.
    cut_off: Vec<Destination>,
    /// Hosts for which the server would not take our certificate.
    distrusted: BTreeSet<String>,
}

impl Shared {
    fn connections(&self) -> MutexGuard<'_, Connections> {
        self.connections.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Part for MockApi {
    fn start(setup: &mut Setup) -> anyhow::Result<Option<Self>> {
        let Some(responder) = setup.launch.mock_api.clone() else { return Ok(None) };
        let (authority, variables) = setup.authority()?;
        let listener = setup.target.expand(LISTENER);
        let shared = Arc::new(Shared { responder, authority, connections: Mutex::default(), listener });
        let (arrivals, receiver) = unbounded_channel();
        if !setup.sandbox.intercept(Arc::new(Entrance { arrivals, shared: shared.clone() }), &variables)? {
            return Ok(None);
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let serving = serve(receiver, shared.clone());
        std::thread::Builder::new().name("mock API".into()).spawn(move || runtime.block_on(serving))?;
        setup.target.has_mock_api = true;
        Ok(Some(Self(shared)))
    }

    fn begin_step(&mut self, input: &StepInput) {
        let mut responder = self.0.responder.lock();
        match input.overlaps {
            true => responder.join_step(input.replies),
            false => responder.begin_step(input.subject, input.sent, input.replies, input.learns_replies),
        }
    }

    fn report(&mut self, exchange: &mut Exchange) {
        exchange.api.extend(self.0.responder.lock().take_calls());
        let refused = |to: Destination| Effect::Dialed { address: to.to_string(), blocked: true };
        exchange.effects.extend(self.0.connections().cut_off.drain(..).map(refused));
    }

    fn warnings(&self) -> Vec<String> {
        let hosts = Vec::from_iter(self.0.connections().distrusted.iter().cloned()).join(", ");
        let warning = format!(
            "the server does not trust the mock API's certificate for {hosts}; have it read SSL_CERT_FILE, or give it an http:// base URL"
        );
        (!hosts.is_empty()).then_some(warning).into_iter().collect()
    }
}

/// The mock's thread ends when the sandbox drops this.
struct Entrance {
    arrivals: UnboundedSender<(TcpStream, Destination)>,
    shared: Arc<Shared>,
}

impl Interceptor for Entrance {
    /// A client of another protocol is better served by a plain refusal.
    fn takes(&self, destination: &Destination) -> bool {
        !self.shared.connections().other_ports.contains(&destination.port)
    }

    fn admit(&self, stream: TcpStream, destination: Destination) {
        let _ = self.arrivals.send((stream, destination));
    }
}

async fn serve(mut arrivals: UnboundedReceiver<(TcpStream, Destination)>, shared: Arc<Shared>) {
    while let Some((stream, destination)) = arrivals.recv().await {
        tokio::spawn(http::serve(stream, destination, shared.clone()));
    }
}
