//! Runs the programs of rules, and says which rules had nothing to apply to.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::Result;
use arbitrary::Unstructured;
use wallfacer_engine::checks::{Case, Oracle};
use wallfacer_engine::model::catalog::Tool;
use wallfacer_engine::model::check::{Check, Needs};
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::trace::Outcome;
use wallfacer_engine::redact::is_sensitive_name;
use wallfacer_engine::resolve::login::leave_logins_to;
use wallfacer_engine::rules::{Bound, Form, Input, Instance, Rule, Server, Verdict, every_call_oracle};
use wallfacer_engine::schema::Mode;
use wallfacer_engine::schema::dice::Dice;
use wallfacer_engine::search::{Knowledge, Proposal, Search, defuse};

use super::{Rulebook, distinct_rules};
use crate::run::{Extra, Runner, Source, Tested};
use crate::sources::search::{run_search, warm_up};

/// Why a search skips a rule.
pub const NEEDS_ITS_OWN_CALLS: &str = "only `property` and `ci` make the calls that it is about";
const EXAMPLES_PER_RULE: usize = 8;
/// Some tactics never run out of things to try.
pub(super) const CHECK_CALLS_PER_TOOL: u64 = 300;
/// A tactic looks over all its tools for each call that it makes, so on a large catalog it gets them in groups.
const TOOLS_PER_SEARCH: usize = 200;

pub struct RuleRun<'a> {
    runner: &'a mut Runner,
    knowledge: Knowledge,
    /// The number of calls for an invariant that states none.
    cases: usize,
}

/// Why a rule did not apply, and how many of its steps it got through. The furthest try says the most.
type Unmet = (usize, String);

/// Binds a rule to the tools that may be called.
pub fn bind<'a>(rule: &'a Rule, runner: &Runner) -> Bound<'a> {
    let headers = &runner.settings().config.target.headers;
    rule.bind(&Server {
        catalog: runner.catalog(),
        objection: &|tool| runner.executor().objection(&tool.name).map(|why| (*why).to_owned()),
        has_credentials: runner.executor().server().capabilities().has_headers
            && headers.keys().any(|name| is_sensitive_name(name)),
    })
}

/// Holds every later call to the rule files that the config and `--invariants` name. Returns the calls that
/// the rules spell out, which a search would never stumble on.
pub fn hold_every_call(runner: &mut Runner) -> Result<Vec<Program>> {
    let sets = Rulebook::new(runner.settings(), &[]).load(&runner.settings().config.invariants, &[])?;
    let rules = distinct_rules(&sets);
    keep_secret(runner, &rules);
    let mut examples = Vec::new();
    for rule in &rules {
        let bound = bind(rule, runner);
        match bound.reason.clone().or((!rule.judges_any_call()).then(|| NEEDS_ITS_OWN_CALLS.to_owned())) {
            Some(reason) => runner.skip(rule.title(), reason),
            None => {
                for instance in bound.instances() {
                    match instance {
                        Ok(instance) => examples.extend(examples_of(runner, &instance)),
                        Err(reason) => runner.skip(rule.title(), reason),
                    }
                }
            }
        }
    }
    if !rules.is_empty() {
        runner.judge_mut().push_oracle(every_call_oracle(rules));
    }
    Ok(examples)
}

/// The calls of a rule that has arguments of its own.
fn examples_of(runner: &Runner, instance: &Instance) -> Vec<Program> {
    let program = |case| instance.program(runner.settings().seed, case, runner.catalog(), &|_, _, _| None);
    let mut programs: Vec<Program> = (0..instance.cases(EXAMPLES_PER_RULE)).map_while(program).collect();
    programs.dedup();
    programs
}

/// Runs the config's rule files and these packs, or with none named every pack that has something to bind to.
pub fn run_packs(runner: &mut Runner, names: &[String], cases: usize) -> Result<()> {
    let rulebook = Rulebook::new(runner.settings(), &[]);
    let packs = if names.is_empty() { rulebook.pack_names() } else { names.to_vec() };
    let mut rules = distinct_rules(&rulebook.load(&runner.settings().config.invariants, &packs)?);
    // Fuzzing feeds the built-in checks, and nobody asked about a pack's rule that does not bind.
    rules.retain(|rule| {
        !names.is_empty()
            || rule.pack.is_none()
            || (rule.form != Form::Checks && !runner.is_done() && bind(rule, runner).reason.is_none())
    });
    let knowledge = runner.knowledge();
    RuleRun::new(runner, knowledge, cases).run(&rules).map(drop)
}

fn keep_secret(runner: &mut Runner, rules: &[Rule]) {
    rules.iter().flat_map(Rule::secrets).for_each(|secret| runner.reporter_mut().keep_secret(&secret));
}

impl<'a> RuleRun<'a> {
    pub fn new(runner: &'a mut Runner, knowledge: Knowledge, cases: usize) -> Self {
        Self { runner, knowledge, cases }
    }

    /// Runs rules until the runner's limit, and gives the number of those that applied.
    pub fn run(mut self, rules: &[Rule]) -> Result<usize> {
        keep_secret(self.runner, rules);
        if rules.iter().any(|rule| rule.checks.contains(&Check::Protocol)) {
            self.runner.find_other_era(&mut self.knowledge)?;
        }
        self.runner.judge_survey()?;
        let mut rules: Vec<_> = rules.iter().collect();
        // A rule with its own arguments meets the server as it starts. Those that fill it with junk come last.
        rules.sort_by_key(|rule| (rule.needs_warm_up(), rule.restart, rule.form == Form::Checks));

        let (mut applied, mut is_warm) = (0, false);
        let stage = format!("Checking rules: {}", rules.len());
        for rule in rules {
            if self.runner.is_done() {
                self.runner.skip(rule.title(), self.idle_reason(rule));
                continue;
            }
            self.runner.enter(&stage, &rule.title());
            let bound = bind(rule, self.runner);
            let reason = bound.reason.clone();
            if !is_warm && reason.is_none() && rule.needs_warm_up() {
                self.knowledge = warm_up(self.runner, self.knowledge)?;
                is_warm = true;
            }
            match if reason.is_some() { reason } else { self.run_rule(rule, &bound)? } {
                Some(reason) => self.runner.skip(rule.title(), reason),
                None => applied += 1,
            }
        }
        Ok(applied)
    }

    /// Gives the reason if the rule did not apply.
    fn run_rule(&mut self, rule: &Rule, bound: &Bound) -> Result<Option<String>> {
        let (mut unmet, mut has_applied) = (Vec::new(), false);
        for instance in bound.instances() {
            // One line then stands for all the tools that are left.
            if self.runner.is_done() {
                unmet.push(((0, self.idle_reason(rule)), rule.title()));
                break;
            }
            let why = match instance {
                Ok(instance) => self.run_instance(&instance)?.map(|why| (why, instance.rule.name)),
                Err(reason) => Some(((0, reason), rule.title())),
            };
            has_applied |= why.is_none();
            unmet.extend(why);
        }
        let checks_made_calls = rule.form == Form::Checks && self.run_checks(rule, bound)?;
        if !has_applied && !checks_made_calls {
            return Ok(unmet
                .into_iter()
                .rev()
                .max_by_key(|((step, _), _)| *step)
                .map(|((_, reason), _)| reason));
        }
        // A pack tries many tools to find those that fit, so only a user's own rule reports each that did not.
        if rule.pack.is_none() && rule.form != Form::Checks {
            unmet.into_iter().for_each(|((_, reason), name)| self.runner.skip(name, reason));
        }
        Ok(None)
    }

    fn run_instance(&mut self, instance: &Instance) -> Result<Option<Unmet>> {
        let mut cases = Cases::new(instance, &self.knowledge, self.cases, self.idle_reason(&instance.rule));
        self.runner.drive(&mut cases)?;
        Ok(cases.unmet)
    }

    /// Gives whether the checks' tactics found anything to try.
    fn run_checks(&mut self, rule: &Rule, bound: &Bound) -> Result<bool> {
        let (mut tools, calls_before) = (Vec::from_iter(bound.tools()), self.runner.calls());
        // Tools about the same things stay together, since one reads what another writes.
        tools.sort_by_cached_key(|name| self.knowledge.catalog.tool(name).map(Tool::nouns));
        self.runner.judge_mut().push_oracle(every_call_oracle(vec![rule.clone()]));
        let driven = tools.chunks(TOOLS_PER_SEARCH).try_for_each(|group| {
            if self.runner.is_done() {
                return Ok(());
            }
            let (mut knowledge, group) =
                (self.knowledge.clone(), HashSet::<_>::from_iter(group.iter().copied()));
            knowledge.narrow(|tool| group.contains(tool.name.as_str()));
            let max_calls = CHECK_CALLS_PER_TOOL * group.len() as u64;
            run_search(self.runner, Search::for_checks(knowledge, &rule.checks), max_calls)
        });
        self.runner.judge_mut().pop_oracle();
        driven.map(|()| self.runner.calls() > calls_before)
    }

    /// Why a rule makes no call at all, should that happen.
    fn idle_reason(&self, rule: &Rule) -> String {
        let target = &self.knowledge.target;
        let needs = |needs| rule.checks.iter().any(|check| check.row().needs == needs);
        let reason = if self.runner.is_done() {
            "the run ended first"
        } else if !target.sees_effects && (needs(Needs::SandboxAndRoot) || needs(Needs::Sandbox)) {
            "its decoys and markers need the sandbox"
        } else if !target.has_mock_api && needs(Needs::MockApi) {
            "it needs the mock API"
        } else if target.roots.is_empty() && needs(Needs::SandboxAndRoot) {
            "the server has no root to stay inside; name one with `--root DIR`"
        } else {
            "no tool that worked has an argument or a counterpart for its checks to try"
        };
        reason.to_owned()
    }
}

/// The programs of one rule, bound to its tools.
pub(super) struct Cases<'a> {
    instance: &'a Instance,
    knowledge: &'a Knowledge,
    oracle: Box<dyn Oracle>,
    left: Range<usize>,
    /// `None` once the rule has applied.
    unmet: Option<Unmet>,
}

impl<'a> Cases<'a> {
    /// `idle_reason` stands until a program has run.
    pub fn new(instance: &'a Instance, knowledge: &'a Knowledge, usual: usize, idle_reason: String) -> Self {
        let (left, unmet) = (0..instance.cases(usual), Some((0, idle_reason)));
        Self { instance, knowledge, oracle: instance.oracle(), left, unmet }
    }

    pub fn has_applied(&self) -> bool {
        self.unmet.is_none()
    }
}

impl Source for Cases<'_> {
    fn next(&mut self, runner: &Runner) -> Option<Proposal> {
        let source = |tool: &Tool, input, u: &mut Unstructured| Some(call(self.knowledge, tool, input, u));
        let mut program =
            self.instance.program(runner.settings().seed, self.left.next()?, runner.catalog(), &source)?;
        if runner.executor().target().tenancy.logs_in {
            leave_logins_to(&mut program, runner.catalog());
        }
        // Our own login may have marked the session.
        let logs_in_itself = program.steps.first().is_some_and(|step| step.credential.is_some());
        Some(Proposal { fresh_server: self.instance.rule.restart || logs_in_itself, ..program.into() })
    }

    fn oracle(&mut self) -> Extra<'_> {
        Some(self.oracle.as_mut())
    }

    fn observe(&mut self, runner: &mut Runner, proposal: &Proposal, tested: &mut Tested) -> Result<()> {
        if self.instance.rule.restart {
            runner.executor_mut().refresh();
        }
        let (catalog, target, trace) = (runner.catalog(), runner.executor().target(), &tested.judged.trace);
        let is_silent =
            trace.exchanges.iter().any(|exchange| matches!(exchange.outcome, Outcome::Silence(_)));
        match self.instance.verdict(&Case { catalog, target, program: &proposal.program, trace }) {
            // The built-in checks report a crash or hang, and more of the same is slow.
            _ if is_silent || trace.exit.is_some() => (self.unmet, self.left) = (None, 0..0),
            Verdict::Broken(_) => (self.unmet, self.left) = (None, 0..0),
            Verdict::Held => self.unmet = None,
            Verdict::Unmet(stop) => {
                if !self.instance.varies_by(stop.step) {
                    self.left = 0..0;
                }
                self.unmet = self.unmet.take().and(Some((stop.step + 1, stop.reason)));
            }
        }
        Ok(())
    }
}

/// A program that ends in a call of this tool.
pub fn call(knowledge: &Knowledge, tool: &Tool, input: Input, u: &mut Unstructured) -> Program {
    let mut program = match (input, knowledge.working(&tool.name).first()) {
        (Input::Working, Some(working)) => knowledge.with_new_names(working, u),
        (Input::Working, None) => knowledge.fresh_call(tool, Mode::Conform, &mut Unstructured::new(&[])),
        (Input::SchemaInvalid, _) => knowledge.fresh_call(tool, Mode::Adversarial, u),
        (Input::Any, _) if u.one_in(3) => knowledge.fresh_call(tool, Mode::Mixed, u),
        (Input::Any | Input::SchemaValid, _) => knowledge.fresh_call(tool, Mode::Conform, u),
    };
    defuse(&mut program, &knowledge.catalog);
    program
}
