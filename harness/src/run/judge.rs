//! The oracles of a run. Failures that the sandbox caused become warnings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use wallfacer_engine::checks::{self, Case, Oracle};
use wallfacer_engine::model::violation::{Check, Violation};
use wallfacer_engine::triage::excuse::Refusals;

use super::source_files::SourceFiles;

const MAX_WARNINGS: usize = 8;

/// An oracle for one program and its reruns.
pub type Extra<'a> = Option<&'a mut (dyn Oracle + 'static)>;

#[derive(Default)]
pub struct Judge {
    /// If set, the only built-in checks that apply.
    only: Option<Vec<Check>>,
    /// They judge every program, after the built-in checks.
    oracles: Vec<Box<dyn Oracle>>,
    /// The server's working directory.
    directory: Option<PathBuf>,
    source_files: SourceFiles,
    refusals: Refusals,
    /// By subject.
    warnings: BTreeMap<String, String>,
    latest_excuse: Option<String>,
}

/// What another thread needs to judge alike, the rules aside.
pub(super) struct Standards {
    only: Option<Vec<Check>>,
    directory: Option<PathBuf>,
    refusals: Refusals,
}

impl From<Standards> for Judge {
    fn from(Standards { only, directory, refusals }: Standards) -> Self {
        Self { only, directory, refusals, ..Self::default() }
    }
}

impl Judge {
    pub fn new(directory: Option<PathBuf>) -> Self {
        Self { directory, ..Self::default() }
    }

    pub(super) fn standards(&self) -> Standards {
        Standards {
            only: self.only.clone(),
            directory: self.directory.clone(),
            refusals: self.refusals.clone(),
        }
    }

    pub fn keep_only(&mut self, checks: Vec<Check>) {
        self.only = Some(checks);
    }

    /// For a run that only measures coverage.
    pub fn switch_off(&mut self) {
        self.keep_only(Vec::new());
        self.oracles.clear();
    }

    pub fn push_oracle(&mut self, oracle: Box<dyn Oracle>) {
        self.oracles.push(oracle);
    }

    pub fn pop_oracle(&mut self) {
        self.oracles.pop();
    }

    /// Why a violation of the program that was judged last was dropped, if one was.
    pub fn latest_excuse(&self) -> Option<&str> {
        self.latest_excuse.as_deref()
    }

    pub(super) fn violations(&mut self, case: &Case, extra: Extra) -> Vec<Violation> {
        let mut violations = checks::built_in(case);
        self.drop_excused(case, &mut violations);
        violations.retain(|violation| self.only.as_ref().is_none_or(|only| only.contains(&violation.check)));
        for violation in &mut violations {
            self.source_files.name_by_code(violation, self.directory.as_deref());
        }
        let mut of_rules: Vec<_> = self.oracles.iter_mut().flat_map(|oracle| oracle.judge(case)).collect();
        of_rules.extend(extra.into_iter().flat_map(|oracle| oracle.judge(case)));
        violations.extend(of_rules.into_iter().filter_map(|violation| checks::fairly(case, violation)));
        violations
    }

    /// Takes out what a refusal of the sandbox explains.
    fn drop_excused(&mut self, case: &Case, violations: &mut Vec<Violation>) {
        self.latest_excuse = None;
        self.refusals.learn(case);
        violations.retain(|violation| {
            let Some(reason) = self.refusals.excuse(case, violation) else { return true };
            self.note_excuse(violation, &reason);
            self.latest_excuse = Some(reason);
            false
        });
    }

    pub(super) fn note_excuse(&mut self, violation: &Violation, reason: &str) {
        let warning =
            format!("not counted as a bug: {} in {}, since {reason}", violation.check, violation.subject);
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.entry(violation.subject.clone()).or_insert(warning);
        }
    }

    pub(super) fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings).into_values().collect()
    }
}
