//! Printing that does not panic when the reader has gone, as with `| head`, and that keeps a server's text inert.

use std::fmt;
use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;

use wallfacer_engine::base::text::inert;

static STDOUT_FAILURE: OnceLock<io::Error> = OnceLock::new();

/// In place of `println!`.
macro_rules! say {
    () => { say!("") };
    ($($argument:tt)+) => { $crate::cli::print::to_stdout(format_args!($($argument)+)) };
}

/// In place of `eprintln!`.
macro_rules! note {
    ($($argument:tt)+) => { $crate::cli::print::to_stderr(format_args!($($argument)+)) };
}

pub fn to_stdout(line: fmt::Arguments) {
    if let Err(error) = writeln!(io::stdout(), "{}", inert(&line.to_string()))
        && error.kind() != ErrorKind::BrokenPipe
    {
        let _ = STDOUT_FAILURE.set(error);
    }
}

pub fn to_stderr(line: fmt::Arguments) {
    let _ = writeln!(io::stderr(), "{}", inert(&line.to_string()));
}

/// Fails if a reader that wanted all of stdout did not get it, as on a full disk.
pub fn check_stdout() -> anyhow::Result<()> {
    STDOUT_FAILURE.get().map_or(Ok(()), |error| anyhow::bail!("cannot write to stdout: {error}"))
}
