//! The user's own programs that the server needs, such as Redis. They share its files and its loopback.

use std::io::{Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use url::{Position, Url};
use wallfacer_engine::base::text::{printable, tail};
use wallfacer_engine::redact::Redactor;

use super::{Part, Setup};
use crate::config::{Ready, Service};
use crate::world::Child;
use crate::world::sandbox::{Files, Sandbox};

/// Shows by its absence that the files were renewed under the services.
const WITNESS: &str = ".wallfacer-services";

pub struct Services {
    services: Vec<Service>,
    running: Vec<Child>,
    timeout: Duration,
    redactor: Redactor,
    /// The services that ended by themselves.
    deaths: Vec<String>,
}

impl Part for Services {
    fn start(setup: &mut Setup) -> Result<Option<Self>> {
        let services = setup.launch.services.clone();
        if services.is_empty() {
            return Ok(None);
        }
        let mut redactor = Redactor::default();
        setup.launch.secrets.iter().for_each(|(_, secret)| redactor.add(secret));
        for service in &services {
            setup.sandbox.allow_port(service.port()?);
            redactor.add_command(&service.args);
            service.env.iter().for_each(|(name, value)| redactor.add_setting(name, value));
        }
        let timeout = setup.launch.start_timeout;
        let mut part = Self { services, running: Vec::new(), timeout, redactor, deaths: Vec::new() };
        part.reset(setup.sandbox, Files::Renewed)?;
        Ok(Some(part))
    }

    fn stop(&mut self) {
        while let Some(mut child) = self.running.pop() {
            if let Some(status) = child.process.try_wait().filter(|_| self.deaths.is_empty()) {
                let what = format!("ended by itself with {status}");
                self.deaths.push(self.failure(&self.services[self.running.len()], &what, &child));
            }
        }
    }

    fn reset(&mut self, sandbox: &dyn Sandbox, _: Files) -> Result<()> {
        let witness = sandbox.reach(&sandbox.temporary_directory().join(WITNESS));
        if !self.running.is_empty() && witness.exists() {
            return Ok(());
        }
        self.stop();
        for service in &self.services {
            let child = self.bring_up(service, sandbox)?;
            self.running.push(child);
        }
        Ok(std::fs::write(witness, "")?)
    }

    fn warnings(&self) -> Vec<String> {
        self.deaths.clone()
    }
}

impl Services {
    fn bring_up(&self, service: &Service, sandbox: &dyn Sandbox) -> Result<Child> {
        let (port, name) = (service.port()?, &service.command);
        let connect = || {
            let loopbacks = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()];
            loopbacks.into_iter().find_map(|address| sandbox.dialer()((address, port).into()).ok())
        };
        // Without a network namespace, the server would be let through to whatever is there.
        ensure!(
            !sandbox.is_port_taken(port),
            "the port {port} of the service `{name}` is in use\n  Try: another port for the service and the server; below `--sandbox namespaces`, only one job can hold a port"
        );
        let command = [name].into_iter().chain(&service.args).cloned().collect();
        let process = sandbox.spawn_service(command, service.env.clone().into_iter().collect());
        let process = process.with_context(|| format!("cannot start the service `{name}`"))?;
        let (mut child, deadline) = (Child::new(process, true, None), Instant::now() + self.timeout);
        let what = loop {
            if connect().is_some_and(|stream| is_ready(stream, &service.ready)) {
                return Ok(child);
            }
            // One that exits 0 may have left a daemon.
            match child.process.try_wait().filter(|status| status != "exit status 0") {
                Some(status) => break format!("ended with {status} before it was ready"),
                None if Instant::now() > deadline => {
                    break format!("was not ready on port {port} within `target.start_timeout_ms`");
                }
                None if crate::interrupt::requested() => bail!("interrupted"),
                None => std::thread::sleep(Duration::from_millis(5)),
            }
        };
        Err(anyhow!(self.failure(service, &what, &child)))
    }

    fn failure(&self, service: &Service, what: &str, child: &Child) -> String {
        let log = self.redactor.text(&child.log().last_words());
        let lines: String = printable(tail(&log, 2000)).lines().map(|line| format!("\n  | {line}")).collect();
        format!("the service `{}` {what}{lines}", service.command)
    }
}

/// An `http` URL must also be answered, with a status below 500.
fn is_ready(mut stream: TcpStream, ready: &Ready) -> bool {
    let Ready::Url(text) = ready else { return true };
    let Some(url) = Url::parse(text).ok().filter(|url| url.scheme() == "http") else { return true };
    let (host, path) =
        (&url[Position::BeforeHost..Position::AfterPort], &url[Position::BeforePath..Position::AfterQuery]);
    let mut status = [0; "HTTP/1.1 2".len()];
    stream.set_read_timeout(Some(Duration::from_secs(2))).is_ok()
        && write!(stream, "GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").is_ok()
        && stream.read_exact(&mut status).is_ok()
        && matches!(status, [.., b'2'..=b'4'])
}
