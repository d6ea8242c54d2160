//! The command line that libFuzzer was given.

use std::path::PathBuf;

pub struct Flags(Vec<String>);

impl Flags {
    pub fn of_this_process() -> Self {
        Self(std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect())
    }

    /// As in libFuzzer, the last one counts.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.iter().rev().find_map(|flag| flag.strip_prefix('-')?.strip_prefix(name)?.strip_prefix('='))
    }

    /// `None` for 0 and below, which stand for "off" or "no limit".
    pub fn number(&self, name: &str) -> Option<u64> {
        self.text(name)?.parse().ok().filter(|number| *number > 0)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.number(name).is_some()
    }

    /// The corpus folders, or the inputs to run.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.0.iter().filter(|word| !word.starts_with('-')).map(PathBuf::from)
    }

    /// Where an artifact of this name goes.
    pub fn artifact(&self, name: &str) -> String {
        format!("{}{name}", self.text("artifact_prefix").unwrap_or("./"))
    }

    pub fn names_inputs(&self) -> bool {
        self.paths().any(|path| path.is_file())
    }

    pub fn merges(&self) -> bool {
        self.is_on("merge") || self.is_on("set_cover_merge")
    }

    /// Whether libFuzzer is to make new inputs until a limit, and not to work on given ones.
    pub fn searches(&self) -> bool {
        !(self.names_inputs() || self.merges() || self.is_on("help") || self.text("runs") == Some("0"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(line: &str) -> Flags {
        Flags(line.split_whitespace().map(str::to_owned).collect())
    }

    #[test]
    fn the_last_flag_of_a_name_counts() {
        let flags = flags("-fork=2 corpus -fork_corpus_groups=1 -fork=4 -runs=-1");
        assert_eq!((flags.number("fork"), flags.number("runs")), (Some(4), None));
    }

    #[test]
    fn only_a_run_that_makes_inputs_searches() {
        let lines = ["-fork=2 src", "-merge=0 src", "-merge=1 src", "-runs=0 src", "Cargo.toml"];
        assert_eq!(lines.map(|line| flags(line).searches()), [true, true, false, false, false]);
    }
}
