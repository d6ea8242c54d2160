//! Runs a stored finding again.

use anyhow::{Result, bail, ensure};
use wallfacer_engine::checks::Oracle;
use wallfacer_engine::model::finding::{Finding, Stability};
use wallfacer_engine::model::program::{Program, UNKNOWN_TOOL};
use wallfacer_engine::model::trace::Trace;
use wallfacer_engine::model::violation::Violation;
use wallfacer_engine::redact::{PLACEHOLDER, restore};
use wallfacer_engine::search::Proposal;
use wallfacer_engine::target::secret_named_in;
use wallfacer_engine::triage::{Confirmed, Judged};

use super::rules;
use crate::run::{Extra, Past, Runner, Source, Tested};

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
    /// Why the replay could not have shown the bug, if so.
    pub fn why_unjudged(&self, finding: &Finding) -> Option<String> {
        let name = finding.unstored_rule().filter(|_| self.rule.is_none() && self.violation.is_none())?;
        Some(format!(
            "finding {} does not hold its rule `{name}`, and no pack or file under `invariants` in the config has it",
            finding.id
        ))
    }
}

/// Runs a reproducer on fresh servers until its bug shows or the tries are used up.
struct Replay<'a> {
    finding: &'a Finding,
    tries_left: usize,
    replayed: Replayed,
}

impl Replay<'_> {
    fn is_over(&self) -> bool {
        self.replayed.violation.is_some() || self.tries_left == 0
    }
}

impl Source for Replay<'_> {
    fn next(&mut self, _: &Runner) -> Option<Proposal> {
        (!self.is_over()).then(|| Proposal { fresh_server: true, ..self.replayed.program.clone().into() })
    }

    fn oracle(&mut self) -> Extra<'_> {
        self.replayed.rule.as_deref_mut()
    }

    fn is_replay(&self) -> bool {
        true
    }

    fn observe(&mut self, _: &mut Runner, _: &Proposal, tested: &mut Tested) -> Result<()> {
        let Replayed { trace, violation, others, .. } = &mut self.replayed;
        Judged { trace: *trace, violations: *others } = std::mem::take(&mut tested.judged);
        *violation = others.iter().position(|it| self.finding.is_shown_by(it)).map(|own| others.remove(own));
        self.tries_left -= 1;
        Ok(())
    }
}

/// Fails if the reproducer could not run as it was stored, since "did not reproduce" would be a false pass.
pub fn replay(runner: &mut Runner, finding: &Finding) -> Result<Replayed> {
    let replayed = run_reproducer(runner, finding)?;
    ensure_conclusive(runner, &replayed)?;
    Ok(replayed)
}

/// A stored finding as a regression test: reports whichever bugs its reproducer shows now, unless they are
/// accepted. Fails if that leaves open whether its own bug is fixed.
pub fn retest(runner: &mut Runner, finding: &Finding) -> Result<()> {
    let accepted = runner.reporter().baseline().accepts_finding(finding).cloned();
    match (report_what_shows(runner, finding), accepted) {
        (Err(error), Some(accepted)) => {
            runner.skip(
                &finding.tool,
                format!("the accepted finding {} is not replayed: {error:#}", accepted.id),
            );
            Ok(())
        }
        (outcome, _) => outcome,
    }
}

fn report_what_shows(runner: &mut Runner, finding: &Finding) -> Result<()> {
    let mut replayed = run_reproducer(runner, finding)?;
    if let Some(violation) = replayed.violation.clone() {
        // The stored one has its secrets redacted.
        let program =
            if finding.unstored_rule().is_some() { &replayed.program } else { &finding.repro.program };
        let (program, stability) = (program.clone(), finding.stability);
        runner.report_again(finding, Confirmed::new(violation, program, stability));
    }
    let others = Judged { trace: replayed.trace.clone(), violations: replayed.others.clone() };
    runner.triage(&replayed.program, &others, Past::Fresh, replayed.rule.as_deref_mut())?;
    if let Some(why) = replayed.why_unjudged(finding) {
        bail!(why);
    }
    ensure_conclusive(runner, &replayed)
}

fn ensure_conclusive(
    runner: &mut Runner,
    Replayed { program, trace, violation, .. }: &Replayed,
) -> Result<()> {
    if violation.is_some() {
        return Ok(());
    }
    ensure!(!crate::interrupt::requested(), "the replay was interrupted");
    if let Some(excuse) = runner.judge_mut().latest_excuse() {
        bail!("the reproducer could not run to its end, since {excuse}");
    }
    for (step, exchange) in program.steps.iter().zip(&trace.exchanges) {
        if let Some(tool) = step.tool().filter(|tool| *tool != UNKNOWN_TOOL && !exchange.worked()) {
            ensure!(
                runner.catalog().tool(tool).is_some(),
                "the server has no tool {tool}\n  Try: rename it in the finding's file, or delete the file if the tool is gone for good"
            );
        }
    }
    for user in program.steps.iter().filter_map(|step| step.user.as_ref()) {
        ensure!(
            runner.executor().target().tenancy.users.contains(user),
            "the reproducer needs the user {user}\n  Try: add `[users.{user}]` to the config"
        );
    }
    let text = runner.executor().target().expand(&String::from_utf8_lossy(&program.encode()));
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

fn run_reproducer(runner: &mut Runner, finding: &Finding) -> Result<Replayed> {
    let (program, rule) = rules::reproducer(finding, runner)?;
    let program = restored(runner, &program);
    if let Some((tool, why)) =
        program.steps.iter().find_map(|step| step.tool().zip(runner.executor().objection(step.tool()?)))
    {
        bail!("the server is not confined, and {tool} is not called: {why}\n  Try: `--allow-tool {tool}`");
    }
    let is_flaky = finding.stability == Stability::Flaky || program.has_parallel_steps();
    let tries_left = if is_flaky { TRIES_WHEN_FLAKY } else { 1 };
    let replayed = Replayed { program, trace: Trace::default(), violation: None, others: Vec::new(), rule };
    let mut replay = Replay { finding, tries_left, replayed };
    runner.drive(&mut replay)?;
    ensure!(replay.is_over(), "the replay was interrupted");
    Ok(replay.replayed)
}

fn restored(runner: &mut Runner, program: &Program) -> Program {
    let mut restored = program.clone();
    for template in restored.steps.iter_mut().flat_map(|step| step.templates_mut()) {
        restore(template, &mut |key| {
            let variable = format!("WALLFACER_REPLAY_{key}");
            // No shell can set a name with a dash in it.
            let value =
                std::env::var(&variable).or_else(|_| std::env::var(variable.replace(['-', '.'], "_"))).ok();
            if value.is_none() {
                runner.warn(format!("{variable} is not set, so the placeholder of a redacted value is sent"));
            }
            value
        });
    }
    restored
}
