//! Sees inside a server that was not changed for it.
//!
//! The probes in `harness/probes/` reach the server through its environment and answer through two files in a
//! private directory: the [map] of edge counters, and the [journal] for everything else. The server can write
//! to both, so nothing read from them is trusted, and a failure to read them only costs feedback.

mod directory;
mod go;
mod isolated_python;
mod journal;
mod map;
pub mod native;
mod records;
mod spare;
#[cfg(test)]
mod tests;
mod thread_dump;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use serde_json::Value;
use wallfacer_engine::model::observation::{Comparison, Exception, Feedback};
use wallfacer_engine::model::site::{Site, Watch};
use wallfacer_engine::model::trace::Exchange;

use directory::Directory;
use journal::Journal;
use map::Map;
pub use records::Lines;
use records::Records;

pub const EDGE_MAP_LEN: usize = 1 << 16;

/// With this variable in the server's environment, the probes also report every line, for [`Probe::lines`].
pub const COUNT_LINES: &str = "WALLFACER_PROBE_LINES";

pub struct Probe {
    directory: Directory,
    map: Map,
    journal: Journal,
    records: Records,
    command: Vec<String>,
    environment: Vec<(String, String)>,
    working_directory: PathBuf,
    recording: bool,
    longest_cut_pause: Duration,
    watch: Watch,
    /// Probes report a comparison once in each round. Never 0, which tells them not to record.
    round: u8,
    starts: u64,
    /// Where a server that was started ahead writes, until it is the server.
    spare: Option<(Map, Journal)>,
}

impl Probe {
    /// `env` is what the user adds to the environment that the server inherits.
    pub fn new(command: &[String], cwd: &Path, env: &[(String, String)]) -> anyhow::Result<Self> {
        let create = || {
            let directory = Directory::create()?;
            std::io::Result::Ok(Self {
                map: Map::new(directory.create_file(map::FILE_NAME)?)?,
                journal: Journal::new(directory.create_file(journal::FILE_NAME)?),
                records: Records::default(),
                command: isolated_python::with_probe(command, cwd, variable("PATH", env).as_deref())
                    .unwrap_or_else(|| command.to_vec()),
                environment: environment(directory.path(), command, env),
                working_directory: cwd.canonicalize().unwrap_or_else(|_| cwd.to_owned()),
                recording: false,
                longest_cut_pause: Duration::ZERO,
                watch: Watch::Nothing,
                round: 1,
                starts: 0,
                spare: None,
                directory,
            })
        };
        create().with_context(|| {
            format!("cannot set up coverage probes in {} (set TMPDIR)", std::env::temp_dir().display())
        })
    }

    /// The server must be able to read and write here, at this same path.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// The server's command: the user's own, unless the environment cannot bring the probe in.
    pub fn command(&self) -> Vec<String> {
        self.command.clone()
    }

    /// To be added last to the server's environment.
    pub fn environment(&self) -> Vec<(String, String)> {
        self.environment.clone()
    }

    /// Puts back whatever a server has moved or overwritten. To be called before each start: a fuzzed file
    /// tool can reach the directory, and Node does not start without a file that it is told to preload.
    pub fn restore(&mut self) -> anyhow::Result<()> {
        self.starts += 1;
        self.read_journal();
        self.directory.write_sources().context("cannot restore the coverage probes")?;
        if !self.directory.holds(map::FILE_NAME, self.map.file()) {
            self.map = Map::new(self.directory.create_file(map::FILE_NAME)?)?;
        }
        if !self.directory.holds(journal::FILE_NAME, self.journal.file()) || self.journal.has_shrunk() {
            self.journal = Journal::new(self.directory.create_file(journal::FILE_NAME)?);
        }
        self.announce_round();
        self.map.set_hurry(self.longest_cut_pause);
        self.map.set_watch(self.watch);
        Ok(())
    }

    /// How many processes of the server were started.
    pub fn starts(&self) -> u64 {
        self.starts
    }

    /// Which probe has instrumented some of the server's own code.
    pub fn kind(&self) -> Option<Feedback> {
        self.map.kind()
    }

    /// Takes the kind that another instance of the server has shown, before any process has started here.
    pub fn assume_kind(&self, kind: Option<Feedback>) {
        self.map.set_kind(kind);
    }

    /// Hands over each edge that was hit since the last take, with its count. An edge may come more than once.
    pub fn take_edges(&mut self, mut hit: impl FnMut(usize, u8)) {
        self.map.take_edges(&mut hit);
        self.read_journal();
        self.records.hits.drain(..).for_each(|(edge, count)| hit(edge.into(), count));
    }

    pub fn discard_edges(&mut self) {
        self.take_edges(|_, _| {});
    }

    pub fn record_comparisons(&mut self, on: bool) {
        if self.recording != on {
            self.recording = on;
            self.announce_round();
        }
    }

    pub fn take_comparisons(&mut self) -> Vec<Comparison> {
        if !self.recording {
            self.records.comparisons.clear();
            return Vec::new();
        }
        self.read_journal();
        self.announce_round();
        std::mem::take(&mut self.records.comparisons)
    }

    /// Has the server's pauses of up to this length cut short.
    pub fn hurry(&mut self, longest: Duration) {
        if std::mem::replace(&mut self.longest_cut_pause, longest) != longest {
            self.map.set_hurry(longest);
        }
    }

    /// A process sets up its watch as it starts, and drops for good what is no longer asked for.
    pub fn set_watch(&mut self, watch: Watch) {
        self.watch = watch;
        self.map.set_watch(watch);
    }

    pub fn watch(&self) -> Watch {
        self.watch
    }

    pub fn take_sites(&mut self) -> Vec<Site> {
        self.read_journal();
        self.records.take_sites()
    }

    /// The files of the server's own that it has loaded.
    pub fn own_files(&self) -> impl Iterator<Item = &str> {
        self.records.own_files.keys().map(String::as_str)
    }

    pub fn is_own(&self, file: &str) -> bool {
        self.records.own_files.contains_key(file)
    }

    /// What Node ran in a file's place.
    pub fn instrumented_copy(&self, file: &str) -> Option<PathBuf> {
        let name = Path::new(self.records.own_files.get(file)?).file_name()?;
        Some(self.directory().join(name))
    }

    /// Adds what the server read from the mock API's replies, and the deadlines that it set.
    pub fn report_network(&mut self, exchange: &mut Exchange) {
        self.read_journal();
        exchange.reply_reads.append(&mut self.records.reads);
        exchange.deadlines.append(&mut self.records.deadlines);
    }

    pub fn take_exceptions(&mut self) -> Vec<Exception> {
        self.read_journal();
        let exceptions = std::mem::take(&mut self.records.exceptions);
        exceptions
            .into_iter()
            .map(|(_, exception)| Exception { file: self.relative(&exception.file), ..exception })
            .collect()
    }

    /// String and number literals of the server's own code, new since the last call.
    pub fn constants(&mut self) -> Vec<Value> {
        self.read_journal();
        std::mem::take(&mut self.records.constants)
    }

    /// The server's own files that any of its processes has loaded, by their absolute paths.
    pub fn lines(&mut self) -> &Lines {
        self.read_journal();
        &self.records.lines
    }

    fn read_journal(&mut self) {
        self.journal.read(|lines| self.records.absorb(lines));
    }

    fn announce_round(&mut self) {
        if self.recording {
            self.round = self.round.checked_add(1).unwrap_or(1);
        }
        self.map.set_round(if self.recording { self.round } else { 0 });
    }

    fn relative(&self, file: &str) -> String {
        let path = Path::new(file);
        path.strip_prefix(&self.working_directory).unwrap_or(path).display().to_string()
    }
}

/// What the server would have in this variable without us.
fn variable(name: &str, env: &[(String, String)]) -> Option<String> {
    let added = env.iter().rev().find(|(key, _)| key == name).map(|(_, value)| value.clone());
    added.or_else(|| std::env::var(name).ok()).filter(|value| !value.is_empty())
}

fn environment(directory: &Path, command: &[String], env: &[(String, String)]) -> Vec<(String, String)> {
    let before_the_users = |name: &str, ours: String, separator: char| {
        let theirs = variable(name, env);
        (name.to_owned(), theirs.map_or(ours.clone(), |theirs| format!("{ours}{separator}{theirs}")))
    };
    let path = directory.display().to_string();
    let mut variables =
        vec![("WALLFACER_PROBE".to_owned(), path.clone()), before_the_users("PYTHONPATH", path.clone(), ':')];

    let preload = format!("--require {}", Value::from(format!("{path}/preload.cjs")));
    let node_options = before_the_users("NODE_OPTIONS", preload, ' ');
    // Under Node's permission model the preload could not be read, and the server would not start.
    let words = command.iter().chain([&node_options.1]).flat_map(|text| text.split_whitespace());
    if !words.into_iter().any(|word| matches!(word, "--permission" | "--experimental-permission")) {
        variables.push(node_options);
    }
    variables
}
