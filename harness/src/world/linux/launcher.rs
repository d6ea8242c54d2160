//! Commands such as `npx -y` and `cargo run`, which download or build before the server is up.
//!
//! They get a start ahead of the run, in which no tool is called. What it wrote survives resets, and every
//! later start is told to stay offline.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr};
use std::thread;
use std::time::{Duration, Instant};

use wallfacer_engine::base::path::file_name;

use crate::interrupt;
use crate::transport::Dialer;
use crate::world::Log;
use crate::world::Process;
use crate::world::layout;

const LAUNCHERS: &[&str] =
    &["bun", "bunx", "cargo", "deno", "go", "npm", "npx", "pipx", "pnpm", "pnpx", "uv", "uvx", "yarn"];
/// Those whose first start needs preparing only with one of these subcommands.
const PACKAGE_MANAGERS: &[&str] = &["bun", "npm", "pnpm", "yarn"];
const FETCHING_SUBCOMMANDS: &[&str] = &["dlx", "exec", "x"];

pub const OFFLINE: [(&str, &str); 5] = [
    ("npm_config_offline", "true"),
    ("npm_config_update_notifier", "false"),
    ("UV_OFFLINE", "1"),
    ("CARGO_NET_OFFLINE", "true"),
    ("GOPROXY", "off"),
];

/// Long enough for a first build.
const PATIENCE: Duration = Duration::from_secs(15 * 60);
/// Time to remove lock files after its input closes.
const FAREWELL: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Any reply will do, an error too.
const GREETING: &str = concat!(
    r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","#,
    r#""capabilities":{},"clientInfo":{"name":"wallfacer","version":"0"}}}"#,
    "\n"
);

/// The launcher that a command uses, also inside `sh -c` or behind `env`.
pub fn find(command: &[String]) -> Option<&'static str> {
    let words: Vec<&str> = command.iter().flat_map(|word| layout::pieces(word)).collect();
    let is_wrapped = words.first().is_some_and(|first| ["bash", "env", "sh"].contains(&file_name(first)));
    words.iter().enumerate().take(if is_wrapped { words.len() } else { 1 }).find_map(|(index, word)| {
        let launcher = LAUNCHERS.iter().find(|launcher| **launcher == file_name(word))?;
        let fetches = words.get(index + 1).is_some_and(|next| FETCHING_SUBCOMMANDS.contains(next));
        (fetches || !PACKAGE_MANAGERS.contains(launcher)).then_some(*launcher)
    })
}

/// Waits until the server answers or listens, and ends it. The error is the end of what it wrote to stderr.
pub fn rehearse(mut process: Process, port: Option<u16>, dialer: &Dialer) -> Result<(), String> {
    let (stdout, stderr) = (process.stdout.take(), process.stderr.take());
    let answer = thread::spawn(move || {
        let lines = stdout.into_iter().flat_map(|stdout| BufReader::new(stdout.take(1 << 26)).split(b'\n'));
        lines.map_while(Result::ok).any(|line| memchr::memmem::find(&line, b"\"jsonrpc\"").is_some())
    });
    let log = Log::of(stderr, None);
    let _ = process.stdin.as_mut().map(|stdin| stdin.write_all(GREETING.as_bytes()));

    let listens = |port| {
        [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]
            .into_iter()
            .any(|address| dialer(address).is_ok())
    };
    wait(PATIENCE, || process.try_wait().is_some() || port.map_or(answer.is_finished(), listens));
    let listening = port.is_some_and(listens);
    process.stdin = None;
    wait(FAREWELL, || listening || process.try_wait().is_some());
    // What this start leaves behind is kept, so it gets to remove its lock files.
    process.terminate();
    drop(process);
    if listening || answer.join().unwrap_or(false) { Ok(()) } else { Err(log.last_words()) }
}

/// Waits for a command that is no server. The error is the end of what it wrote.
pub fn finish(mut process: Process) -> Result<(), String> {
    process.stdin = None;
    let log = Log::of([process.stdout.take(), process.stderr.take()].into_iter().flatten(), None);
    wait(PATIENCE, || process.try_wait().is_some());
    if process.try_wait().as_deref() == Some("exit status 0") { Ok(()) } else { Err(log.last_words()) }
}

fn wait(limit: Duration, mut is_over: impl FnMut() -> bool) {
    let deadline = Instant::now() + limit;
    while !is_over() && Instant::now() < deadline && !interrupt::requested() {
        thread::sleep(POLL_INTERVAL);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_commands_that_may_fetch_are_launchers() {
        for (command, expected) in [
            ("/usr/bin/npx -y server", Some("npx")),
            ("sh -c 'cd app && uv run server'", Some("uv")),
            ("pnpm dlx server", Some("pnpm")),
            ("npm start", None),
            ("python3 server.py --language go", None),
        ] {
            assert_eq!(super::find(&shlex::split(command).unwrap()), expected, "{command}");
        }
    }
}
