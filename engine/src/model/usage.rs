//! What a step can ask to have measured, and what the server's processes then turn out to use.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Measuring takes time, so only the steps that ask for it get it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// The processor time that the step takes.
    Cpu,
    /// What the server holds after the step. A `close` on stdio first waits for [`TIME_TO_EXIT`].
    Holdings,
    /// The regular expressions that the server applies, as the probe sees them.
    Patterns,
    /// The size of the reply.
    Size,
}

/// For a server whose input has ended. Pools commonly keep an idle connection, and so the process, for 10 s.
pub const TIME_TO_EXIT: Duration = Duration::from_secs(12);

/// Summed over the server and all the processes that it started.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Holdings {
    pub processes: usize,
    pub threads: usize,
    pub descriptors: usize,
    /// A write through such a descriptor shows in no effect.
    pub has_a_file_open_to_write: bool,
    /// The names at the top of its temporary directory.
    pub temporary_files: BTreeSet<String>,
}
