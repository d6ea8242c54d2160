//! Runs a stored finding again.

use anyhow::{Result, bail, ensure};
use wallfacer_engine::checks::Oracle;
use wallfacer_engine::model::check::{Check, Needs};
use wallfacer_engine::model::finding::{Facility, Finding, Stability};
use wallfacer_engine::model::observation::Feedback;
use wallfacer_engine::model::program::{Program, UNKNOWN_TOOL};
use wallfacer_engine::model::site::Watch;
use wallfacer_engine::model::trace::{Outcome, Trace};
use wallfacer_engine::model::violation::Violation;
use wallfacer_engine::redact::{PLACEHOLDER, restore};
use wallfacer_engine::rules::oracle_for;
use wallfacer_engine::search::Proposal;
use wallfacer_engine::target::secret_named_in;
use wallfacer_engine::triage::{Confirmed, Judged, locate};

use super::rules::{self, Namesake};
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
    /// For a finding of one of `mcp-wallfacer`'s packs: our pack of that name, which has judged it.
    pub pack: Option<&'static str>,
}

impl Replayed {
    /// Why the replay could not have shown the bug, if so.
    pub fn why_unjudged(&self, finding: &Finding) -> Option<String> {
        let is_judged = self.rule.is_some() || self.pack.is_some() || self.violation.is_some();
        let name = finding.unstored_rule().filter(|_| !is_judged)?;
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
    ensure_conclusive(runner, finding, &replayed)?;
    Ok(replayed)
}

/// A stored finding as a regression test: reports whichever bugs its reproducer shows now, unless they are
/// accepted. Fails if that leaves open whether its own bug is fixed, unless that bug is accepted: then it gives `None`.
pub fn retest(runner: &mut Runner, finding: &Finding) -> Result<Option<Replayed>> {
    let accepted = runner.reporter().baseline().accepts_finding(finding).cloned();
    match (report_what_shows(runner, finding), accepted) {
        (Err(error), Some(accepted)) => {
            runner.skip(
                &finding.tool,
                format!("the accepted finding {} is not replayed: {error:#}", accepted.id),
            );
            Ok(None)
        }
        (outcome, _) => outcome.map(Some),
    }
}

fn report_what_shows(runner: &mut Runner, finding: &Finding) -> Result<Replayed> {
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
    ensure_conclusive(runner, finding, &replayed)?;
    Ok(replayed)
}

pub fn has(runner: &Runner, facility: Facility) -> bool {
    let target = runner.executor().target();
    match facility {
        Facility::Sandbox => target.sees_effects,
        Facility::MockApi => target.has_mock_api,
        Facility::Database => target.database.is_some(),
        Facility::Probe => matches!(runner.header().feedback, Feedback::Python | Feedback::Node),
    }
}

/// Without what its check goes by, a bug that is still there would not show.
fn ensure_equipped(runner: &Runner, finding: &Finding) -> Result<()> {
    let needs = finding.check.row().needs;
    let has_replies = finding.repro.program.steps.iter().any(|step| !step.api.is_empty());
    let implied = [
        (needs == Needs::Sandbox).then_some(Facility::Sandbox),
        (needs == Needs::MockApi || has_replies).then_some(Facility::MockApi),
        (finding.check == Check::UnhandledException).then_some(Facility::Probe),
    ];
    let mut needed = implied.into_iter().flatten().chain(finding.repro.needs.iter().copied());
    let (what, advice) = match needed.find(|facility| !has(runner, *facility)) {
        None => return Ok(()),
        Some(Facility::Sandbox) => ("the sandbox", "Linux, without `--sandbox none`"),
        Some(Facility::MockApi) => {
            ("the mock API", "the sandbox, without `--mock-api off` or `--allow-network`")
        }
        Some(Facility::Database) => {
            ("the throwaway database", "install PostgreSQL, and name it as when the bug was found")
        }
        Some(Facility::Probe) => {
            ("the Python or Node probe", "`wallfacer doctor` shows whether the server gets one")
        }
    };
    bail!("the reproducer needs {what}, which this run does not have\n  Try: {advice}")
}

fn ensure_conclusive(
    runner: &mut Runner,
    finding: &Finding,
    Replayed { program, trace, violation, pack, .. }: &Replayed,
) -> Result<()> {
    if violation.is_some() {
        return Ok(());
    }
    ensure!(!crate::interrupt::requested(), "the replay was interrupted");
    // The pack has made calls of its own, and they held.
    if pack.is_some() {
        return Ok(());
    }
    ensure_equipped(runner, finding)?;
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
        !text.contains("{{wf.root"),
        "the reproducer needs a root that the server does not have here\n  Try: `--root DIR`, as when the bug was found"
    );
    ensure!(
        !text.contains(PLACEHOLDER),
        "the reproducer holds a redacted value that is not given\n  Try: set WALLFACER_REPLAY_KEY, where KEY is the argument's name in upper case"
    );
    if let Some(Outcome::Skipped(why)) = trace.exchanges.first().map(|exchange| &exchange.outcome) {
        bail!("the reproducer's first step was not taken: {why}");
    }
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
    if let Some(namesake) = rule.is_none().then(|| Namesake::of(finding, runner)).transpose()?.flatten() {
        return judged_by(&namesake, program, runner);
    }
    let is_flaky = finding.stability == Stability::Flaky || program.has_parallel_steps();
    let tries_left = if is_flaky && !runner.executor().is_debugged() { TRIES_WHEN_FLAKY } else { 1 };
    let replayed =
        Replayed { program, trace: Trace::default(), violation: None, others: Vec::new(), rule, pack: None };
    let mut replay = Replay { finding, tries_left, replayed };
    runner.executor_mut().watch_at_once(locate::watch_for(finding.check, finding.severity));
    let outcome = runner.drive(&mut replay);
    runner.executor_mut().watch(Watch::Nothing);
    outcome?;
    ensure!(replay.is_over(), "the replay was interrupted");
    Ok(replay.replayed)
}

fn judged_by(namesake: &Namesake, stored: Program, runner: &mut Runner) -> Result<Replayed> {
    let pack = Some(namesake.pack);
    let Some(breach) = namesake.judge(runner, &stored)? else {
        runner.warn(format!(
            "we have no rule of that finding's name, so our pack `{}` judged it",
            namesake.pack
        ));
        let (trace, others) = (Trace::default(), Vec::new());
        return Ok(Replayed { program: stored, trace, violation: None, others, rule: None, pack });
    };
    let rule = breach.violation.rule.as_ref().map(oracle_for).transpose()?;
    let (program, trace, violation) = (breach.program, breach.trace, Some(breach.violation));
    Ok(Replayed { program, trace, violation, others: Vec::new(), rule, pack })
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
