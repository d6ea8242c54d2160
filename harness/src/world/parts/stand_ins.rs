//! Stands in for programs that the server needs and that are not installed, so that its own code goes on.
//!
//! Looking for a program is not needing it: the server may have another way. So a program gets a stand-in only once
//! the server has looked for it in vain, and has then failed and said that it is missing.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;
use wallfacer_engine::base::json;
use wallfacer_engine::lexicon::failure::regex;
use wallfacer_engine::model::effect::Effect;
use wallfacer_engine::model::trace::{Exchange, Trace};
use wallfacer_engine::target::marker::{STAND_INS, stand_in_at};

use super::{Part, Setup};

const SCRIPT: &str = "#!/bin/sh\nexit 0\n";
const MAX_STAND_INS: usize = 16;
const MAX_SOUGHT: usize = 64;
const LONGEST_NAME: usize = 64;

pub struct StandIns {
    directory: PathBuf,
    /// What the server has looked for in vain, the oldest first.
    sought: Vec<String>,
    installed: Vec<String>,
}

impl Part for StandIns {
    fn start(setup: &mut Setup) -> anyhow::Result<Option<Self>> {
        let Some(path) = setup.launch.variable("PATH").filter(|_| setup.target.sees_effects) else {
            return Ok(None);
        };
        let directory = setup.scratch.join(STAND_INS);
        fs::create_dir(&directory)?;
        setup.set_variable("PATH", &format!("{path}:{}", directory.display()));
        Ok(Some(Self { directory, sought: Vec::new(), installed: Vec::new() }))
    }

    fn report(&mut self, exchange: &mut Exchange) {
        exchange.effects.retain(|effect| {
            let Effect::Opened { path } = effect else { return true };
            stand_in_at(path).inspect(|name| self.note_search(name)).is_none()
        });
    }

    fn make_up_for(&mut self, trace: &Trace) -> bool {
        let Some(name) = self.missed_in(trace).filter(|_| self.installed.len() < MAX_STAND_INS) else {
            return false;
        };
        self.sought.retain(|sought| *sought != name);
        let path = self.directory.join(&name);
        let written = fs::write(&path, SCRIPT)
            .and_then(|()| fs::set_permissions(&path, PermissionsExt::from_mode(0o755)));
        written.map(|()| self.installed.push(name)).is_ok()
    }

    fn warnings(&self) -> Vec<String> {
        let warning = |name| {
            format!(
                "`{name}` is not installed, so a stand-in that prints nothing ran in its place; install it to test what the server does with its output"
            )
        };
        self.installed.iter().map(warning).collect()
    }
}

fn is_in_a_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_+.".contains(character)
}

impl StandIns {
    fn note_search(&mut self, name: &str) {
        let is_new = !self.sought.iter().chain(&self.installed).any(|known| known == name);
        if is_new && (2..=LONGEST_NAME).contains(&name.len()) && name.chars().all(is_in_a_name) {
            if self.sought.len() == MAX_SOUGHT {
                // Those of the start are kept.
                self.sought.remove(MAX_SOUGHT / 2);
            }
            self.sought.push(name.to_owned());
        }
    }

    /// The program whose absence a failure is put down to. Of several, the one that the server prefers.
    fn missed_in(&self, trace: &Trace) -> Option<String> {
        static ABSENCE: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"(?i-u)not found|no such file|ENOENT|install|(not |un)available|(not|n't) (find|locate)|(in|on) \$?PATH|missing",
            )
        });
        if self.sought.is_empty() {
            return None;
        }
        // In a shell, our own odd text can turn any word into a program's name.
        let is_plain = |exchange: &&Exchange| {
            [";", "|", "&", "`", "$(", "\n"].iter().all(|operator| !json::mentions(&exchange.sent, operator))
        };
        let failures = trace.exchanges.iter().filter(|exchange| !exchange.worked()).filter(is_plain);
        let complaints = failures.flat_map(|exchange| {
            exchange.exceptions.iter().map(|it| it.message.clone()).chain([exchange.reply_text()])
        });
        let complaints = complaints.chain(trace.exit.iter().map(|exit| exit.stderr_tail.clone()));
        let is_ours = |name: &str| trace.exchanges.iter().any(|it| json::mentions(&it.sent, name));
        complaints.into_iter().find_map(|text| {
            let lines = text.lines().filter(|line| ABSENCE.is_match(line));
            let words: Vec<&str> = lines.flat_map(|line| line.split(|it| !is_in_a_name(it))).collect();
            let is_named =
                |name: &str| words.iter().any(|word| word.trim_end_matches('.').eq_ignore_ascii_case(name));
            self.sought.iter().find(|name| is_named(name) && !is_ours(name)).cloned()
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use wallfacer_engine::model::trace::Outcome;

    use super::*;

    #[test]
    fn only_a_program_that_a_failure_is_blamed_on_is_missed() {
        let sought = ["rg", "pandoc", "soffice"].map(String::from).into();
        let stand_ins = StandIns { directory: PathBuf::new(), sought, installed: Vec::new() };
        for (sent, is_error, text, missed) in [
            ("a", true, "spawn pandoc ENOENT", Some("pandoc")),
            ("a", true, "Install soffice or Pandoc.", Some("pandoc")),
            ("a", false, "2 matches (rg is not installed)", None),
            ("a", true, "a: No such file or directory", None),
            ("a", true, "ffmpeg: not found", None),
            ("pandoc", true, "sh: pandoc: not found", None),
            ("a;", true, "sh: pandoc: not found", None),
        ] {
            let result = json!({"isError": is_error, "content": [{"type": "text", "text": text}]});
            let exchange = Exchange {
                sent: json!({"a": sent}),
                outcome: Outcome::Result(result),
                ..Exchange::default()
            };
            let trace = Trace { exchanges: vec![exchange], ..Trace::default() };
            assert_eq!(stand_ins.missed_in(&trace).as_deref(), missed, "{text}");
        }
    }
}
