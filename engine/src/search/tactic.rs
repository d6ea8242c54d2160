//! A tactic is a source of programs with a plan, such as trying each marker in each argument.

use arbitrary::Unstructured;

use super::Knowledge;
use crate::model::program::Program;
use crate::target::Case;

pub trait Tactic {
    /// The next program, or `None` while there is nothing to try. A proposal that resembles a known crash or
    /// hang may never be run.
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal>;

    /// Whether it goes next, whatever it has spent.
    fn is_urgent(&self) -> bool {
        false
    }

    /// Sees every run, whoever proposed it.
    fn observe(&mut self, _knowledge: &Knowledge, _run: &Run) {}
}

#[derive(Clone, Debug)]
pub struct Proposal {
    pub program: Program,
    /// Have the probe report compared values, which slows the server.
    pub record_comparisons: bool,
    /// Run it on a new process with fresh files.
    pub fresh_server: bool,
    /// Have the probe report what is read from the mock API's replies.
    pub watches_replies: bool,
    /// The same, and keep the replies if the last step works.
    pub learns_replies: bool,
    /// It waits for a long time, so it runs on another server while the search goes on. No tactic sees its trace.
    pub runs_aside: bool,
    /// If it is a [batch](super::batch), the programs that it screens.
    pub parts: Vec<Program>,
}

impl From<Program> for Proposal {
    fn from(program: Program) -> Self {
        Self {
            program,
            record_comparisons: false,
            fresh_server: false,
            watches_replies: false,
            learns_replies: false,
            runs_aside: false,
            parts: Vec::new(),
        }
    }
}

pub struct Run<'a> {
    pub case: Case<'a>,
    /// It reached a new edge, or got a new shape of reply.
    pub novel: bool,
    /// This tactic proposed it.
    pub own: bool,
}

impl Run<'_> {
    /// Stricter than `novel`, which a known edge that is taken more often also earns, or a reply in new words.
    pub fn reached_new_code(&self) -> bool {
        self.novel && !self.case.trace.has_only_known_edges
    }
}

/// The part of the input space that a fuzz target explores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Focus {
    /// The arguments of single calls.
    Tools,
    /// Calls that build on each other, overlap, or span sessions.
    Sequences,
    /// The rest of the protocol, and the wire.
    Protocol,
    All,
}

impl Focus {
    pub fn includes(self, other: Self) -> bool {
        self == other || self == Self::All || other == Self::All
    }
}

/// A tactic with its place in the search. Declare it as a `static`: one that several checks name is recognized
/// by its address, and runs once.
pub struct Entry {
    /// What `-v` calls it.
    pub name: &'static str,
    /// Of tactics that have spent the same, as at the start, the lowest goes first. Markers have 10, sequences
    /// 20 to 29, and the rest of the protocol 30 and up. A tie goes to the earlier row in the table of checks.
    pub order: u8,
    /// Its share of the time while it has something to try, before what it earns is counted. Mutation has 40.
    pub weight: u32,
    pub focus: Focus,
    pub start: fn() -> Box<dyn Tactic>,
}
