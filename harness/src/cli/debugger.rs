//! Lets a debugger on this machine's loopback attach to a server that stays in its sandbox.

use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result, ensure};
use wallfacer_engine::model::observation::Feedback;
use wallfacer_engine::model::site::Watch;
use wallfacer_engine::model::violation::Check;

use crate::executor::Executor;
use crate::probe::Probe;
use crate::transport::Dialer;

/// Where the debuggers look unless they are told otherwise.
const NODE_PORT: u16 = 9229;
const DEBUGPY_PORT: u16 = 5678;
/// A debugger may be there before the server listens.
const TIME_TO_LISTEN: Duration = Duration::from_secs(30);

/// Has the server's next start wait for a debugger, and says how to attach one.
pub fn prepare(executor: &mut Executor, port: Option<u16>, check: Check) -> Result<()> {
    ensure!(
        executor.can_watch(),
        "`--debug` needs a Python or Node server that wallfacer starts with its probe\n  \
         Try: start the server under your debugger, and give `--url` and a long `--timeout`"
    );
    let is_node = executor.probe().and_then(Probe::kind) == Some(Feedback::Node);
    let port = port.unwrap_or(if is_node { NODE_PORT } else { DEBUGPY_PORT });
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    let listener = TcpListener::bind(address)
        .with_context(|| format!("cannot listen on {address}; give another port, as in `--debug=PORT`"))?;
    let world = &executor.server().world;
    // At any other level, the server has our loopback and takes the port itself.
    if world.has_its_own_loopback() {
        let dialer = world.dialer();
        thread::spawn(move || {
            listener.incoming().flatten().for_each(|debugger| {
                let dialer = dialer.clone();
                thread::spawn(move || relay(debugger, &dialer, address));
            });
        });
    }
    // These verdicts rest on what instrumented code reports.
    let needs_probe = matches!(
        check,
        Check::UnhandledException | Check::UpstreamReply | Check::RegexInjection | Check::MissingTimeout
    );
    executor.watch_at_once(Watch::Debugger { port, needs_probe });
    let how = match is_node {
        true => format!("`node inspect {address}`, chrome://inspect or your editor"),
        false => "your editor's debugpy configuration".to_owned(),
    };
    note!(
        "Waiting for a debugger on {address}, with timeouts off. Attach with {how}. Ctrl-C ends the replay."
    );
    Ok(())
}

fn relay(debugger: TcpStream, dialer: &Dialer, address: SocketAddr) -> io::Result<()> {
    let deadline = Instant::now() + TIME_TO_LISTEN;
    let server = loop {
        match dialer(address) {
            Err(_) if Instant::now() < deadline => thread::sleep(Duration::from_millis(50)),
            outcome => break outcome?,
        }
    };
    let pass_on = |mut from: &TcpStream, mut to: &TcpStream| {
        // An error ends the connection like its end does.
        let _ = to.set_nodelay(true).and_then(|()| io::copy(&mut from, &mut to));
        let _ = to.shutdown(Shutdown::Write);
    };
    thread::scope(|scope| {
        scope.spawn(|| pass_on(&debugger, &server));
        pass_on(&server, &debugger);
    });
    Ok(())
}
