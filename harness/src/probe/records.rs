//! What the journal's lines say: one JSON object each, whose only key names the kind of record.
//!
//! Any bytes may be given. Lines that make no sense are skipped, and everything that is kept has a limit.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use wallfacer_engine::base::text::shorten;
use wallfacer_engine::model::api::ReplyRead;
use wallfacer_engine::model::observation::{Comparison, Exception};
use wallfacer_engine::model::site::Site;

use super::thread_dump::ThreadDump;

const MAX_HITS: usize = 1 << 18;
const MAX_COMPARISONS: usize = 2048;
const MAX_READS: usize = 4096;
const MAX_OTHERS: usize = 64;
const MAX_EXCEPTIONS: usize = 16;
const MAX_SITES: usize = 2048;
const MAX_FRAMES: usize = 40;
const MAX_CONSTANTS: usize = 20_000;
/// In bytes. The probes cut strings at 256 characters.
const MAX_OPERAND_LEN: usize = 1024;
const MAX_FILES: usize = 10_000;
const MAX_LINES: usize = 1 << 21;
const MAX_TEXT_LEN: usize = 500;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Record {
    /// Edges and their counts in turn, from a probe that cannot map memory.
    Hits(Vec<u16>),
    Compared(Comparison),
    /// An exception left a function of the server's own. The number names it to `Caught`.
    Escaped(u64, Exception),
    /// The server's own code caught it after all.
    Caught(u64),
    Constants(Vec<Value>),
    Read(ReplyRead),
    /// In milliseconds.
    Deadline(u64),
    /// The lines of a file on which a statement starts.
    Lines(String, Vec<u32>),
    Reached(String, Vec<u32>),
    Site(Site),
    /// A file of the server's own, and the name of its instrumented copy if columns differ there.
    Own(String, String),
}

/// For each file, its lines of code and whether each was reached.
pub type Lines = BTreeMap<String, BTreeMap<u32, bool>>;

/// What was read and has not been taken yet.
#[derive(Default)]
pub struct Records {
    pub hits: Vec<(u16, u8)>,
    pub comparisons: Vec<Comparison>,
    pub exceptions: Vec<(u64, Exception)>,
    pub constants: Vec<Value>,
    pub lines: Lines,
    pub reads: Vec<ReplyRead>,
    pub deadlines: Vec<Duration>,
    pub sites: Vec<Site>,
    pub own_files: BTreeMap<String, String>,
    thread_dump: ThreadDump,
    known_constants: HashSet<Value>,
    line_count: usize,
}

impl Records {
    pub fn absorb(&mut self, lines: &[u8]) {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', lines) {
            let line = &lines[start..end];
            match serde_json::from_slice(line) {
                Ok(record) => self.add(record),
                Err(_) => {
                    let site = self.thread_dump.read(&String::from_utf8_lossy(line), &self.own_files);
                    site.into_iter().for_each(|site| self.add(Record::Site(site)));
                }
            }
            start = end + 1;
        }
    }

    fn add(&mut self, record: Record) {
        match record {
            Record::Hits(numbers) => {
                let hits = numbers.chunks_exact(2).map(|hit| (hit[0], hit[1].try_into().unwrap_or(u8::MAX)));
                self.hits.extend(hits.take(MAX_HITS - self.hits.len()));
            }
            Record::Compared(mut comparison) => {
                if self.comparisons.len() < MAX_COMPARISONS && is_operand(&comparison.subject) {
                    comparison.others.retain(is_operand);
                    comparison.others.truncate(MAX_OTHERS);
                    comparison.others.shrink_to_fit();
                    self.comparisons.push(comparison);
                }
            }
            Record::Escaped(name, mut exception) => {
                self.forget_exception(name);
                if self.exceptions.len() < MAX_EXCEPTIONS {
                    let Exception { kind, message, file, function, .. } = &mut exception;
                    for text in [kind, message, file, function] {
                        *text = shorten(text, MAX_TEXT_LEN);
                    }
                    self.exceptions.push((name, exception));
                }
            }
            Record::Site(mut site) => {
                if self.sites.len() < MAX_SITES {
                    site.stack.truncate(MAX_FRAMES);
                    site.stack.shrink_to_fit();
                    let names = site.stack.iter_mut().flat_map(|it| [&mut it.file, &mut it.function]);
                    names.chain([&mut site.text]).for_each(|text| *text = shorten(text, MAX_TEXT_LEN));
                    self.sites.push(site);
                }
            }
            Record::Own(file, copy) => {
                if self.own_files.len() < MAX_FILES && file.len().max(copy.len()) <= MAX_TEXT_LEN {
                    self.own_files.insert(file, copy);
                }
            }
            Record::Lines(file, lines) => self.add_lines(&file, lines, false),
            Record::Reached(file, lines) => self.add_lines(&file, lines, true),
            Record::Read(read) => {
                let fits =
                    self.reads.len() < MAX_READS && read.pointer.len() + read.name.len() <= MAX_OPERAND_LEN;
                self.reads.extend(fits.then_some(read));
            }
            Record::Deadline(milliseconds) => {
                self.deadlines
                    .extend((self.deadlines.len() < MAX_OTHERS).then(|| Duration::from_millis(milliseconds)));
            }
            Record::Caught(name) => self.forget_exception(name),
            Record::Constants(values) => {
                for value in values.into_iter().filter(is_operand) {
                    if self.known_constants.len() < MAX_CONSTANTS
                        && self.known_constants.insert(value.clone())
                    {
                        self.constants.push(value);
                    }
                }
            }
        }
    }

    fn add_lines(&mut self, file: &str, numbers: Vec<u32>, reached: bool) {
        let file = shorten(file, MAX_TEXT_LEN);
        if self.lines.len() >= MAX_FILES && !self.lines.contains_key(&file) {
            return;
        }
        let lines = self.lines.entry(file).or_default();
        let known = lines.len();
        for number in numbers.into_iter().take(MAX_LINES - self.line_count) {
            *lines.entry(number).or_default() |= reached;
        }
        self.line_count += lines.len() - known;
    }

    pub fn take_sites(&mut self) -> Vec<Site> {
        let last_dump = self.thread_dump.end(&self.own_files);
        last_dump.into_iter().for_each(|site| self.add(Record::Site(site)));
        std::mem::take(&mut self.sites)
    }

    fn forget_exception(&mut self, name: u64) {
        self.exceptions.retain(|(known, _)| *known != name);
    }
}

fn is_operand(value: &Value) -> bool {
    value.is_number() || value.as_str().is_some_and(|text| text.len() <= MAX_OPERAND_LEN)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn absorbed(lines: &str) -> Records {
        let mut records = Records::default();
        records.absorb(lines.as_bytes());
        records
    }

    #[test]
    fn nonsense_costs_only_its_own_line() {
        let records = absorbed("\0{\"hits\n{\"hits\":[70000,1]}\n{\"hits\":[7,300,9]}\n{\"other\":1}\n");
        assert_eq!(records.hits, [(7, 255)]);
    }

    #[test]
    fn a_caught_exception_is_withdrawn() {
        let escaped = |name| json!({"escaped": [name, ["KeyError", "'a'", "server.py", 3, "get"]]});
        let records = absorbed(&format!("{}\n{}\n{{\"caught\":1}}\n", escaped(1), escaped(2)));
        assert_eq!(records.exceptions.iter().map(|(name, _)| *name).collect::<Vec<_>>(), [2]);
    }

    #[test]
    fn constants_are_scalars_and_come_once() {
        let records = absorbed("{\"constants\":[\"a\",1,[2],null]}\n{\"constants\":[\"a\",\"b\"]}\n");
        assert_eq!(records.constants, [json!("a"), json!(1), json!("b")]);
    }

    #[test]
    fn a_flood_of_comparisons_is_cut_off() {
        let line = json!({"compared": [1, "equal", "a", vec![0; 2 * MAX_OTHERS]]});
        let records = absorbed(&format!("{line}\n").repeat(MAX_COMPARISONS + 1));
        assert_eq!(records.comparisons.len(), MAX_COMPARISONS);
        assert_eq!(records.comparisons[0].others.len(), MAX_OTHERS);
    }
}
