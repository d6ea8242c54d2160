//! Runs a stored finding again.

use anyhow::{bail, ensure};
use wallfacer_engine::checks::Oracle;
use wallfacer_engine::model::finding::{Finding, Stability};
use wallfacer_engine::model::program::{Program, UNKNOWN_TOOL};
use wallfacer_engine::model::summary::Event;
use wallfacer_engine::model::trace::Trace;
use wallfacer_engine::model::violation::Violation;
use wallfacer_engine::redact::{PLACEHOLDER, restore};
use wallfacer_engine::target::secret_named_in;

use super::{Confirmed, Tester};
use crate::executor::Patience;
use crate::sources::rules;
use crate::store::Store;

/// How often a finding that does not always show is tried.
const TRIES_WHEN_FLAKY: usize = 5;

pub struct Replayed {
    /// The reproducer with its redacted values restored.
    pub program: Program,
    pub trace: Trace,
    /// The finding's own bug, if it showed.
    pub violation: Option<Violation>,
    pub others: Vec<Violation>,
    /// The oracle of the rule that the finding broke.
    pub rule: Option<Box<dyn Oracle>>,
}

impl Replayed {
    /// Why it says nothing that the bug did not show, if so.
    pub fn why_unjudged(&self, finding: &Finding) -> Option<String> {
        let name = finding.unstored_rule().filter(|_| self.rule.is_none() && self.violation.is_none())?;
        Some(format!(
            "finding {} does not hold its rule `{name}`, and no pack or file under `invariants` in the config has it",
            finding.id
        ))
    }
}

impl Tester {
    /// Fails if the reproducer could not run as it was stored, since "did not reproduce" would be a false pass.
    pub fn replay(&mut self, finding: &Finding) -> anyhow::Result<Replayed> {
        let replayed = self.run_reproducer(finding)?;
        self.ensure_conclusive(&replayed)?;
        Ok(replayed)
    }

    /// A stored finding as a regression test: reports whichever bugs its reproducer shows now, unless they are
    /// accepted. Fails if that leaves open whether its own bug is fixed.
    pub fn retest(&mut self, finding: &Finding) -> anyhow::Result<()> {
        let accepted = self.baseline.accepts_finding(finding).cloned();
        match (self.report_what_shows(finding), accepted) {
            (Err(error), Some(accepted)) => {
                self.skip(
                    &finding.tool,
                    format!("the accepted finding {} is not replayed: {error:#}", accepted.id),
                );
                Ok(())
            }
            (outcome, _) => outcome,
        }
    }

    fn report_what_shows(&mut self, finding: &Finding) -> anyhow::Result<()> {
        let mut replayed = self.run_reproducer(finding)?;
        if let Some(violation) = replayed.violation.clone() {
            // The stored one has its secrets redacted.
            let program =
                if finding.unstored_rule().is_some() { &replayed.program } else { &finding.repro.program };
            let (program, stability) = (program.clone(), finding.stability);
            self.report_again(finding, Confirmed { violation, program, stability, needs_history: false });
        }
        let mut rule = replayed.rule.as_mut().map(|rule| rule.as_mut() as &mut dyn Oracle);
        self.look_into(&replayed.program, &replayed.others, false, &mut rule)?;
        if let Some(why) = replayed.why_unjudged(finding) {
            bail!(why);
        }
        self.ensure_conclusive(&replayed)
    }

    /// The file is written again only if the bug's id has changed.
    fn report_again(&mut self, stored: &Finding, confirmed: Confirmed) {
        let violation = confirmed.violation.clone();
        let mut finding = self.finding_of(confirmed);
        if finding.id != stored.id {
            let store = Store::new(&self.settings.config.output.corpus_dir);
            // A file of `mcp-wallfacer` stays, for that tool to read.
            let written = if stored.format_version == 0 {
                store.save(&finding)
            } else {
                store.replace(stored, &finding)
            };
            // The old file still holds the bug, so a read-only checkout loses nothing.
            if let Err(error) = written {
                self.warn(format!("finding {} keeps its former id: {error:#}", stored.id));
            }
        }
        let unlisted: Vec<_> =
            stored.ids().filter(|id| !finding.ids().any(|own| own == *id)).cloned().collect();
        finding.former_ids.extend(unlisted);
        match self.baseline.accepts_finding(&finding).cloned() {
            Some(accepted) => self.accept(&violation, accepted),
            None => {
                self.settle(&violation);
                self.emit(Event::Found(Box::new(finding)));
            }
        }
    }

    fn ensure_conclusive(&self, Replayed { program, trace, violation, .. }: &Replayed) -> anyhow::Result<()> {
        if violation.is_some() {
            return Ok(());
        }
        ensure!(!crate::interrupt::requested(), "the replay was interrupted");
        if let Some(excuse) = &self.excuses.latest {
            bail!("the reproducer could not run to its end, since {excuse}");
        }
        for (step, exchange) in program.steps.iter().zip(&trace.exchanges) {
            if let Some(tool) = step.tool().filter(|tool| *tool != UNKNOWN_TOOL && !exchange.worked()) {
                ensure!(
                    self.catalog().tool(tool).is_some(),
                    "the server has no tool {tool}\n  Try: rename it in the finding's file, or delete the file if the tool is gone for good"
                );
            }
        }
        let text = self.executor.target.expand(&String::from_utf8_lossy(&program.encode()));
        if let Some(origin) = secret_named_in(&text) {
            bail!(
                "the reproducer needs the secret `{origin}`, which is not given here\n  Try: set it as it was when the bug was found"
            );
        }
        ensure!(
            !text.contains(PLACEHOLDER),
            "the reproducer holds a redacted value that is not given\n  Try: set WALLFACER_REPLAY_KEY, where KEY is the argument's name in upper case"
        );
        Ok(())
    }

    fn run_reproducer(&mut self, finding: &Finding) -> anyhow::Result<Replayed> {
        let (program, mut rule) = rules::reproducer(finding, self)?;
        let program = self.restored(&program);
        if let Some((tool, why)) =
            program.steps.iter().find_map(|step| self.executor.guarded.get_key_value(step.tool()?))
        {
            bail!(
                "the server is not confined, and {tool} is not called: {why}\n  Try: `--allow-tool {tool}`"
            );
        }
        let mut tries = if finding.stability == Stability::Flaky || program.has_parallel_steps() {
            TRIES_WHEN_FLAKY
        } else {
            1
        };
        loop {
            self.executor.refresh();
            let (trace, mut others) = self.rerun(
                &program,
                Patience::Full,
                &mut rule.as_mut().map(|rule| rule.as_mut() as &mut dyn Oracle),
            )?;
            let violation = others
                .iter()
                .position(|violation| finding.is_shown_by(violation))
                .map(|found| others.remove(found));
            tries -= 1;
            if violation.is_some() || tries == 0 {
                return Ok(Replayed { program, trace, violation, others, rule });
            }
        }
    }

    fn restored(&mut self, program: &Program) -> Program {
        let mut restored = program.clone();
        for template in restored.steps.iter_mut().flat_map(|step| step.templates_mut()) {
            restore(template, &mut |key| {
                let variable = format!("WALLFACER_REPLAY_{key}");
                // No shell can set a name with a dash in it.
                let value = std::env::var(&variable)
                    .or_else(|_| std::env::var(variable.replace(['-', '.'], "_")))
                    .ok();
                if value.is_none() {
                    self.warn(format!(
                        "{variable} is not set, so the placeholder of a redacted value is sent"
                    ));
                }
                value
            });
        }
        restored
    }
}
