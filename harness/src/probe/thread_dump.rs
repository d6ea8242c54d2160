//! Reads the stacks that Python's `faulthandler` writes to the journal, while compiled code such as a regular
//! expression keeps the probe's own thread from running.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use wallfacer_engine::base::backtrace::Frame;
use wallfacer_engine::model::site::{Act, Site};

static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^  File "(.{1,2000})", line ([0-9]+) in (.{1,500})$"#).expect("a valid pattern")
});
static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})").expect("a valid pattern"));

/// Python's own limit, for threads and for the frames of each.
const MOST: usize = 100;

#[derive(Default)]
pub struct ThreadDump {
    threads: Vec<Vec<Frame>>,
}

impl ThreadDump {
    /// Takes a line that is no record. The start of a dump gives the one before.
    pub fn read(&mut self, line: &str, own_files: &BTreeMap<String, String>) -> Option<Site> {
        if line.starts_with("Timeout (") {
            return self.end(own_files);
        }
        if line.starts_with("Thread 0x") && self.threads.len() < MOST {
            self.threads.push(Vec::new());
        }
        let (thread, found) = (self.threads.last_mut().filter(|it| it.len() < MOST)?, FRAME.captures(line)?);
        let (file, function) = (unescaped(&found[1]), unescaped(&found[3]));
        thread.push(Frame { file, line: found[2].parse().ok()?, function, ..Frame::default() });
        None
    }

    /// The dump does not say which thread is running. An idle one waits deep inside a library.
    pub fn end(&mut self, own_files: &BTreeMap<String, String>) -> Option<Site> {
        let is_own = |frame: &Frame| own_files.contains_key(&frame.file);
        let idleness = |thread: &[Frame]| {
            let depth = thread.iter().position(is_own)?;
            let is_of_a_call =
                thread[depth..].iter().any(|it| ["/mcp/", "/anyio/"].iter().any(|sdk| it.file.contains(sdk)));
            Some((depth > 3, !is_of_a_call, depth))
        };
        let threads = self.threads.drain(..).filter_map(|thread| Some((idleness(&thread)?, thread)));
        let (_, thread) = threads.min_by_key(|(idleness, _)| *idleness)?;
        let inside_the_loop = thread.into_iter().take_while(|frame| frame.function != "_run_once");
        let stack: Vec<Frame> = inside_the_loop.filter(is_own).collect();
        (!stack.is_empty()).then(|| Site { act: Act::Blocking, text: String::new(), stack })
    }
}

fn unescaped(text: &str) -> String {
    let character = |escape: &Captures| {
        u32::from_str_radix(&escape[0][2..], 16).ok().and_then(char::from_u32).unwrap_or('?').to_string()
    };
    ESCAPE.replace_all(text, character).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_thread_of_the_call_is_told_from_idle_ones() {
        let log = r#"Timeout (0:00:00.120000)!
Thread 0x01 (most recent call first):
  File "/caf\xe9/s.py", line 30 in poll

Thread 0x02 (most recent call first):
  File "/lib/re/__init__.py", line 166 in match
  File "/caf\xe9/s.py", line 7 in check
  File "/site-packages/anyio/_backends/_asyncio.py", line 9 in run

Thread 0x03 (most recent call first):
  File "/lib/selectors.py", line 468 in select
  File "/lib/asyncio/base_events.py", line 1884 in _run_once
  File "/site-packages/mcp/server.py", line 3 in run
  File "/caf\xe9/s.py", line 40 in <module>"#;
        let (mut dump, own) = (ThreadDump::default(), [("/café/s.py".into(), String::new())].into());
        assert!(log.lines().all(|line| dump.read(line, &own).is_none()));
        let stack = dump.read("Timeout (0:00:00.120000)!", &own).unwrap().stack;
        assert_eq!(stack.iter().map(|it| (it.line, &*it.function)).collect::<Vec<_>>(), [(7, "check")]);
        assert_eq!(dump.end(&own), None);
    }
}
