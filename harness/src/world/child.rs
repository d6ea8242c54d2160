//! One process of the server, with the end of what it has logged.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::anyhow;
use crossbeam_channel::{Receiver, Sender};
use wallfacer_engine::base::text::{printable, tail};
use wallfacer_engine::redact::Redactor;

use super::Process;

const KEPT_LOG_BYTES: usize = 64 << 10;
/// A process that the server started may hold its stderr open for ever.
const LAST_WORDS: Duration = Duration::from_millis(300);
const SHOWN_STDERR: usize = 2000;

pub struct Child {
    pub process: Process,
    log: Log,
}

/// The bounded tail of some pipes. Threads keep them drained, so that their writer never blocks.
pub struct Log {
    tail: Arc<Mutex<VecDeque<u8>>>,
    /// Disconnects when every pipe has ended.
    ended: Receiver<()>,
}

impl Child {
    /// Takes the process's stderr, and its stdout too unless that carries messages.
    pub fn new(mut process: Process, stdout_is_a_log: bool, echo: Option<&Redactor>) -> Self {
        let stdout = process.stdout.take_if(|_| stdout_is_a_log);
        let log = Log::of([process.stderr.take(), stdout].into_iter().flatten(), echo);
        Self { process, log }
    }

    /// The exit status, if the process ends within this time.
    pub fn wait(&mut self, time: Duration) -> Option<String> {
        let deadline = Instant::now() + time;
        loop {
            let status = self.process.try_wait();
            if status.is_some() || Instant::now() >= deadline {
                return status;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    pub fn log(&self) -> &Log {
        &self.log
    }
}

impl Log {
    /// With a redactor, the text is also shown on our stderr.
    pub fn of(pipes: impl IntoIterator<Item = impl Read + Send + 'static>, echo: Option<&Redactor>) -> Self {
        let tail = Arc::<Mutex<VecDeque<u8>>>::default();
        let (running, ended) = crossbeam_channel::bounded(0);
        for pipe in pipes {
            let (tail, running) = (tail.clone(), running.clone());
            let echo = echo.map(|redactor| Echo { redactor: redactor.clone(), unshown: Vec::new() });
            std::thread::spawn(move || drain(pipe, &tail, echo, running));
        }
        Self { tail, ended }
    }

    /// Forgets what was logged so far, so that an old traceback is not taken for the cause of a crash.
    pub fn clear(&self) {
        self.tail.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    /// The text, once its writer has ended or had a moment to.
    pub fn last_words(&self) -> String {
        let _ = self.ended.recv_timeout(LAST_WORDS);
        String::from_utf8_lossy(self.tail.lock().unwrap_or_else(PoisonError::into_inner).make_contiguous())
            .into_owned()
    }
}

/// Holds back half a line, since a secret may span two reads.
struct Echo {
    redactor: Redactor,
    unshown: Vec<u8>,
}

impl Echo {
    /// What may be shown now. An empty chunk is the end.
    fn push(&mut self, chunk: &[u8]) -> String {
        self.unshown.extend(chunk);
        let end = match memchr::memrchr(b'\n', &self.unshown) {
            _ if chunk.is_empty() => self.unshown.len(),
            Some(newline) => newline + 1,
            None if self.unshown.len() > KEPT_LOG_BYTES => self.unshown.len(),
            None => 0,
        };
        let shown: Vec<u8> = self.unshown.drain(..end).collect();
        printable(&self.redactor.text(&String::from_utf8_lossy(&shown)))
    }
}

fn drain(mut pipe: impl Read, tail: &Mutex<VecDeque<u8>>, mut echo: Option<Echo>, _running: Sender<()>) {
    let mut buffer = vec![0; KEPT_LOG_BYTES];
    loop {
        let chunk = match pipe.read(&mut buffer) {
            Ok(length @ 1..) => &buffer[..length],
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => continue,
            _ => &[],
        };
        if let Some(echo) = &mut echo {
            let _ = std::io::stderr().write_all(echo.push(chunk).as_bytes());
        }
        if chunk.is_empty() {
            return;
        }
        let mut tail = tail.lock().unwrap_or_else(PoisonError::into_inner);
        let excess = (tail.len() + chunk.len()).saturating_sub(KEPT_LOG_BYTES);
        tail.drain(..excess);
        tail.extend(chunk);
    }
}

/// The cause, what the server logged, and what to try.
pub fn start_error(cause: &str, stderr: &str, advice: &str) -> anyhow::Error {
    let logged: String =
        printable(tail(stderr, SHOWN_STDERR)).lines().map(|line| format!("\n  | {line}")).collect();
    let heading = if logged.is_empty() { "" } else { "\n  The server's stderr:" };
    anyhow!("{cause}{heading}{logged}\n  Try: {advice}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_spans_two_reads_is_not_shown() {
        let mut echo = Echo { redactor: Redactor::default(), unshown: Vec::new() };
        echo.redactor.add_setting("API_KEY", "a-very-private-value");
        let shown: String = [b"one\nkey a-very-".as_slice(), b"private-value\ntwo", b""]
            .map(|chunk| echo.push(chunk))
            .concat();
        assert!(
            shown.starts_with("one\nkey ") && shown.ends_with("\ntwo") && !shown.contains("private"),
            "{shown}"
        );
    }
}
