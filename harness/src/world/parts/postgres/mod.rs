//! A real, throwaway PostgreSQL in place of the one that the server is configured for.
//!
//! It runs outside the server's sandbox, whose rules it could not keep, and so gives the server no superuser. The
//! sandbox hands us each connection to its port, whatever the host.

mod cluster;
mod relay;
mod seed;
mod session;
mod tables;
mod transcript;
mod wire;

use std::net::TcpStream;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use crossbeam_channel::{Receiver, Sender};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use wallfacer_engine::model::effect::Effect;
use wallfacer_engine::model::trace::Exchange;
use wallfacer_engine::redact::{Secrecy, secrecy};

use self::cluster::Cluster;
use self::relay::{Relay, Upstream};
use self::session::ADMIN;
use self::tables::Watch;
use self::transcript::Log;
use super::{Part, Setup};
use crate::config::{Database, POSTGRES_PORT};
use crate::world::network::{Destination, Interceptor};
use crate::world::sandbox::{Files, Sandbox};

const NOT_INSTALLED: &str = "wallfacer gives the server a throwaway database, but PostgreSQL is not installed; install it \
     (`apt install postgresql`, `dnf install postgresql-server`), or put the directory of its `initdb` on PATH";
const NOT_CONFINED: &str = "a throwaway database needs a server that wallfacer starts, in a sandbox and without \
     `--allow-network`";
/// East of UTC, where a date that is read as local midnight falls on the day before.
const TIME_ZONE: &str = "Asia/Tokyo";

pub enum Postgres {
    Running(Box<Instance>),
    /// With the connections that were refused since the last report.
    NotInstalled(Receiver<Destination>),
    /// The server has the real network.
    OutOfOurHands,
}

pub struct Instance {
    watch: Watch,
    cluster: Cluster,
    database: String,
    log: Log,
}

impl Part for Postgres {
    fn start(setup: &mut Setup) -> Result<Option<Self>> {
        let Some(wanted) = setup.launch.database.clone() else { return Ok(None) };
        let (authority, mut variables) = setup.authority()?;
        variables.extend(setup.launch.variable("TZ").is_none().then(|| ("TZ".into(), TIME_ZONE.into())));
        let (arrivals, mut receiver) = unbounded_channel();
        let (binaries, (refusals, refused)) = (cluster::find_binaries(), crossbeam_channel::bounded(16));
        // Tools that take a connection string are given one with the usual port.
        let ports = wanted.addresses.iter().map(|address| address.port).chain([POSTGRES_PORT]).collect();
        let entrance = Entrance { ports, arrivals, refusals: binaries.is_none().then_some(refusals) };
        if !setup.sandbox.intercept(Arc::new(entrance), &variables)? {
            ensure!(
                !wanted.is_asked_for,
                "{NOT_CONFINED}\n  Try: `--database off` to let the server use its real one"
            );
            return Ok((!setup.launch.allow_network).then_some(Self::OutOfOurHands));
        }
        let log = Log::default();
        let (part, upstream) = match binaries {
            None => (Self::NotInstalled(refused), Err(NOT_INSTALLED.into())),
            Some(binaries) => {
                let cluster = Cluster::new(binaries)?;
                let (instance, upstream) = Instance::new(cluster, &wanted, log.clone(), setup)?;
                (Self::Running(Box::new(instance)), Ok(upstream))
            }
        };
        let relay = Arc::new(Relay { authority, log, upstream });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let serving = async move {
            while let Some((stream, destination)) = receiver.recv().await {
                let relay = relay.clone();
                tokio::spawn(async move { relay.serve(stream, &destination.host).await });
            }
        };
        std::thread::Builder::new().name("database".into()).spawn(move || runtime.block_on(serving))?;
        Ok(Some(part))
    }

    fn report(&mut self, exchange: &mut Exchange) {
        match self {
            Self::Running(instance) => exchange.effects.extend(instance.take_effects()),
            Self::NotInstalled(refused) => exchange.effects.extend(
                refused
                    .try_iter()
                    .map(|to| Effect::Dialed { address: format!("PostgreSQL at {to}"), blocked: true }),
            ),
            Self::OutOfOurHands => {}
        }
    }

    fn reset(&mut self, _: &dyn Sandbox, _: Files) -> Result<()> {
        let Self::Running(instance) = self else { return Ok(()) };
        if !instance.watch.is_untouched() {
            instance.cluster.restore()?;
            instance.watch = Watch::new(instance.cluster.start(&instance.database)?)?;
        }
        instance.log.take();
        Ok(())
    }

    fn warnings(&self) -> Vec<String> {
        match self {
            Self::Running(_) => Vec::new(),
            Self::NotInstalled(_) => vec![NOT_INSTALLED.into()],
            Self::OutOfOurHands => vec![format!("the server can reach its real PostgreSQL: {NOT_CONFINED}")],
        }
    }
}

impl Instance {
    /// Also tells the target what the database holds.
    fn new(mut cluster: Cluster, wanted: &Database, log: Log, setup: &mut Setup) -> Result<(Self, Upstream)> {
        let names: Vec<String> = wanted.addresses.iter().filter_map(|address| address.name.clone()).collect();
        let user = wanted.addresses.iter().find_map(|address| address.user.as_deref()).unwrap_or("postgres");
        let database = names.first().map_or("postgres", String::as_str).to_owned();
        seed::plant(&mut cluster, user, &database, wanted.seed.as_deref())?;
        cluster.save()?;
        let mut session = cluster.start(&database)?;
        let mut roles = session.column("SELECT rolname FROM pg_roles WHERE rolcanlogin")?;
        roles.retain(|role| role != ADMIN);
        roles.sort_by_key(|role| role != user);
        ensure!(!roles.is_empty(), "the seed leaves no role that may log in");
        let existing = session.column("SELECT datname FROM pg_database")?;
        let aliases =
            (!names.is_empty()).then(|| names.into_iter().filter(|it| !existing.contains(it)).collect());
        let mut tables = tables::describe(&mut session).context("cannot read the seeded database")?;
        // A sample may end up in a stored program.
        for column in tables.iter_mut().flat_map(|table| &mut table.columns) {
            column.sample.take_if(|sample| secrecy(&column.name, sample) == Secrecy::Certain);
        }
        setup.target.tables.splice(..0, tables);
        setup.target.database = Some(database.clone());
        let upstream = Upstream { socket: cluster.socket(), roles, database: database.clone(), aliases };
        Ok((Self { watch: Watch::new(session)?, cluster, database, log }, upstream))
    }

    fn take_effects(&mut self) -> Vec<Effect> {
        let statements = self.log.take();
        if statements.is_empty() {
            return Vec::new();
        }
        // If our session is gone, the next reset starts afresh.
        let written = self.watch.take_written().unwrap_or_default();
        statements
            .into_iter()
            .map(Effect::Queried)
            .chain(written.into_iter().map(|table| Effect::Stored { table }))
            .collect()
    }
}

/// The relay's thread ends when the sandbox drops this.
struct Entrance {
    ports: Vec<u16>,
    arrivals: UnboundedSender<(TcpStream, Destination)>,
    refusals: Option<Sender<Destination>>,
}

impl Interceptor for Entrance {
    fn takes(&self, destination: &Destination) -> bool {
        self.ports.contains(&destination.port)
    }

    fn takes_socket_file(&self, name: &str) -> bool {
        name.starts_with(".s.PGSQL.")
    }

    fn admit(&self, stream: TcpStream, destination: Destination) {
        self.refusals.iter().for_each(|refusals| drop(refusals.try_send(destination.clone())));
        let _ = self.arrivals.send((stream, destination));
    }
}
