//! One process of the server, with the end of what it has logged.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use wallfacer_engine::text::printable;

use crate::sandbox::Process;

const KEPT_LOG_BYTES: usize = 64 << 10;
/// A process that the server started may hold its stderr open for ever.
const LAST_WORDS: Duration = Duration::from_millis(300);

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
    pub fn new(mut process: Process, stdout_is_a_log: bool, echo: bool) -> Self {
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
    pub fn of(pipes: impl IntoIterator<Item = impl Read + Send + 'static>, echo: bool) -> Self {
        let tail = Arc::<Mutex<VecDeque<u8>>>::default();
        let (running, ended) = crossbeam_channel::bounded(0);
        for pipe in pipes {
            let (tail, running) = (tail.clone(), running.clone());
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

fn drain(mut pipe: impl Read, tail: &Mutex<VecDeque<u8>>, echo: bool, _running: Sender<()>) {
    let mut buffer = vec![0; KEPT_LOG_BYTES];
    loop {
        let chunk = match pipe.read(&mut buffer) {
            Ok(length @ 1..) => &buffer[..length],
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => continue,
            _ => return,
        };
        if echo {
            let _ = std::io::stderr().write_all(printable(&String::from_utf8_lossy(chunk)).as_bytes());
        }
        let mut tail = tail.lock().unwrap_or_else(PoisonError::into_inner);
        let excess = (tail.len() + chunk.len()).saturating_sub(KEPT_LOG_BYTES);
        tail.drain(..excess);
        tail.extend(chunk);
    }
}
