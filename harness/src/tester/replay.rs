//! Runs a stored finding again.

use anyhow::bail;
use wallfacer_engine::finding::{Finding, Stability};
use wallfacer_engine::oracle::Oracle;
use wallfacer_engine::program::Program;
use wallfacer_engine::redact::restore;
use wallfacer_engine::trace::Trace;
use wallfacer_engine::violation::Violation;

use super::Tester;
use crate::executor::Patience;
use crate::rulebook;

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
    /// Fails if the guard stops the reproducer, since "did not reproduce" would then be a false pass.
    pub fn replay(&mut self, finding: &Finding) -> anyhow::Result<Replayed> {
        let (program, mut rule) = rulebook::reproducer(finding, self)?;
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
