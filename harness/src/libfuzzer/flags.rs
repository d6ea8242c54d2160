//! The command line that libFuzzer was given.

use std::path::{Path, PathBuf};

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

    /// What to paste for an artifact, where cargo-fuzz's own hints fail: they leave out a `--fuzz-dir` that is named
    /// `fuzz`, though only a Rust project can do without it.
    pub fn hints_for(&self, artifact: &str) -> Option<String> {
        let target = Path::new(self.text("artifact_prefix")?);
        let folder = target.parent().filter(|it| it.ends_with("fuzz/artifacts"))?.parent()?;
        let is_in_a_crate = folder.parent()?.join("Cargo.toml").is_file();
        let words = [folder, target.file_name()?.as_ref(), artifact.as_ref()].map(Path::to_string_lossy);
        let [folder, target, artifact] =
            words.each_ref().map(|word| shlex::try_quote(word).unwrap_or_default());
        let hint =
            |command| format!("\n\tcargo fuzz {command} --fuzz-dir {folder} -s none {target} {artifact}");
        (!is_in_a_crate)
            .then(|| format!("in this project, reproduce and minimize with:{}{}", hint("run"), hint("tmin")))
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
    fn hints_are_given_only_where_those_of_cargo_fuzz_fail() {
        let hints = |project: &str, folder: &str| {
            flags(&format!("-artifact_prefix={project}/{folder}/artifacts/all/")).hints_for("crash 1")
        };
        let given = hints("/shop", "fuzz").unwrap();
        assert!(given.ends_with("cargo fuzz tmin --fuzz-dir /shop/fuzz -s none all 'crash 1'"), "{given}");
        assert_eq!([hints("/shop", ".fuzz"), hints(env!("CARGO_MANIFEST_DIR"), "fuzz")], [None, None]);
    }

    #[test]
    fn only_a_run_that_makes_inputs_searches() {
        let lines = ["-fork=2 src", "-merge=0 src", "-merge=1 src", "-runs=0 src", "Cargo.toml"];
        assert_eq!(lines.map(|line| flags(line).searches()), [true, true, false, false, false]);
    }
}
