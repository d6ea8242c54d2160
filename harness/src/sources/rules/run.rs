//! Feeds the programs of rules to a tester, and says which rules had nothing to apply to.

use anyhow::Result;
use arbitrary::Unstructured;
use wallfacer_engine::checks::Case;
use wallfacer_engine::model::catalog::Tool;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::trace::Outcome;
use wallfacer_engine::model::violation::Check;
use wallfacer_engine::redact::is_sensitive_name;
use wallfacer_engine::rules::{Bound, Form, Input, Instance, Rule, Server, Verdict, every_call_oracle};
use wallfacer_engine::schema::Mode;
use wallfacer_engine::schema::dice::Dice;
use wallfacer_engine::search::{Knowledge, Proposal, Search, defuse};

use super::{Rulebook, distinct_rules};
use crate::run::Tester;

const EXAMPLES_PER_RULE: usize = 8;
const WARM_UP_CALLS_PER_TOOL: u64 = 40;
/// Some tactics never run out of things to try.
const CHECK_CALLS_PER_TOOL: u64 = 300;

pub struct Runner<'a> {
    tester: &'a mut Tester,
    knowledge: Knowledge,
    /// The number of calls for an invariant that states none.
    cases: usize,
}

/// Why a rule did not apply, and how many of its steps it got through. The furthest try says the most.
type Unmet = (usize, String);

/// Binds a rule to the tools that may be called.
pub fn bind(rule: &Rule, tester: &Tester) -> Bound {
    let headers = &tester.settings.config.target.headers;
    rule.bind(&Server {
        catalog: tester.catalog(),
        objection: &|tool| tester.executor.guarded.get(&tool.name).map(|why| (*why).to_owned()),
        has_credentials: tester.executor.server.capabilities().has_headers
            && headers.keys().any(|name| is_sensitive_name(name)),
    })
}

/// Holds every later call to the rule files that the config and `--invariants` name.
pub fn hold_every_call(tester: &mut Tester) -> Result<()> {
    let sets = Rulebook::new(&tester.settings, &[]).load(&tester.settings.config.invariants, &[])?;
    let rules = distinct_rules(&sets);
    keep_secret(tester, &rules);
    for rule in &rules {
        let needs_its_own_calls = || "only `property` and `ci` make the calls that it is about".to_owned();
        let Bound { instances, reason, .. } = bind(rule, tester);
        match reason.or((!rule.judges_any_call()).then(needs_its_own_calls)) {
            Some(reason) => tester.skip(rule.title(), reason),
            None => instances.iter().for_each(|instance| add_examples(tester, instance)),
        }
    }
    tester.oracles.extend((!rules.is_empty()).then(|| every_call_oracle(rules)));
    Ok(())
}

/// The calls of a rule that has arguments of its own.
fn add_examples(tester: &mut Tester, instance: &Instance) {
    let program = |case| instance.program(tester.settings.seed, case, tester.catalog(), &|_, _, _| None);
    let mut programs: Vec<Program> = (0..instance.cases(EXAMPLES_PER_RULE)).map_while(program).collect();
    programs.dedup();
    tester.rule_examples.extend(programs);
}

/// Runs the config's rule files and these packs, or with none named every pack that has something to bind to.
pub fn run_packs(tester: &mut Tester, names: &[String], cases: usize) -> Result<()> {
    let rulebook = Rulebook::new(&tester.settings, &[]);
    let packs = if names.is_empty() { rulebook.pack_names() } else { names.to_vec() };
    let mut rules = distinct_rules(&rulebook.load(&tester.settings.config.invariants, &packs)?);
    // Fuzzing feeds the built-in checks, and nobody asked about a pack's rule that does not bind.
    rules.retain(|rule| {
        !names.is_empty()
            || rule.pack.is_none()
            || (rule.form != Form::Checks && bind(rule, tester).reason.is_none())
    });
    let knowledge = tester.knowledge(|_| true);
    Runner::new(tester, knowledge, cases).run(&rules).map(drop)
}

pub fn warm_up(tester: &mut Tester, knowledge: Knowledge) -> Result<Knowledge> {
    let calls = WARM_UP_CALLS_PER_TOOL * knowledge.tools().count() as u64;
    tester.warm_up(knowledge, calls)
}

fn keep_secret(tester: &mut Tester, rules: &[Rule]) {
    rules.iter().flat_map(Rule::secrets).for_each(|secret| tester.redactor.add(&secret));
}

impl<'a> Runner<'a> {
    pub fn new(tester: &'a mut Tester, knowledge: Knowledge, cases: usize) -> Self {
        Self { tester, knowledge, cases }
    }

    /// Runs rules until the tester's limit, and gives the number of those that applied.
    pub fn run(mut self, rules: &[Rule]) -> Result<usize> {
        keep_secret(self.tester, rules);
        if rules.iter().any(|rule| rule.checks.contains(&Check::Protocol)) {
            self.tester.executor.find_other_era()?;
            self.knowledge.catalog.revisions.clone_from(&self.tester.catalog().revisions);
        }
        self.tester.judge_survey()?;
        let mut bound: Vec<_> = rules.iter().map(|rule| (rule, bind(rule, self.tester))).collect();
        // A rule with its own arguments meets the server as it starts. Those that fill it with junk come last.
        bound.sort_by_key(|(rule, _)| (rule.needs_warm_up(), rule.restart, rule.form == Form::Checks));

        let (mut applied, mut is_warm) = (0, false);
        for (rule, Bound { instances, reason, .. }) in bound {
            if !is_warm && reason.is_none() && rule.needs_warm_up() {
                self.knowledge = warm_up(self.tester, self.knowledge)?;
                is_warm = true;
            }
            match if reason.is_some() { reason } else { self.run_rule(rule, &instances)? } {
                Some(reason) => self.tester.skip(rule.title(), reason),
                None => applied += 1,
            }
        }
        Ok(applied)
    }

    /// Gives the reason if the rule did not apply.
    fn run_rule(&mut self, rule: &Rule, instances: &[Instance]) -> Result<Option<String>> {
        let mut unmet = Vec::new();
        for instance in instances {
            unmet.extend(self.run_instance(instance)?.map(|why| (why, &instance.rule.name)));
        }
        let checks_made_calls = rule.form == Form::Checks && self.run_checks(rule, instances)?;
        if unmet.len() == instances.len() && !checks_made_calls {
            return Ok(unmet
                .into_iter()
                .rev()
                .max_by_key(|((step, _), _)| *step)
                .map(|((_, reason), _)| reason));
        }
        // A pack tries many tools to find those that it is about. A user means each one.
        if rule.pack.is_none() && rule.form != Form::Checks {
            unmet.into_iter().for_each(|((_, reason), name)| self.tester.skip(name, reason));
        }
        Ok(None)
    }

    fn run_instance(&mut self, instance: &Instance) -> Result<Option<Unmet>> {
        let mut unmet = Some((0, self.idle_reason(&instance.rule)));
        let mut oracle = instance.oracle();
        for case in 0..instance.cases(self.cases) {
            let source =
                |tool: &Tool, input, u: &mut Unstructured| Some(call(&self.knowledge, tool, input, u));
            let program = instance.program(self.tester.settings.seed, case, self.tester.catalog(), &source);
            let Some(program) = program.filter(|_| !self.tester.is_done()) else { break };
            let proposal = Proposal { fresh_server: instance.rule.restart, ..program.into() };
            let trace = self.tester.test_with(&proposal, Some(oracle.as_mut()))?.trace;
            if instance.rule.restart {
                self.tester.executor.refresh();
            }

            let (catalog, target) = (self.tester.catalog(), &self.tester.executor.target);
            let is_silent =
                trace.exchanges.iter().any(|exchange| matches!(exchange.outcome, Outcome::Silence(_)));
            match instance.verdict(&Case { catalog, target, program: &proposal.program, trace: &trace }) {
                // The built-in checks have had their say on a crash or hang, and more of the same is slow.
                _ if is_silent || trace.exit.is_some() => return Ok(None),
                Verdict::Broken(_) => return Ok(None),
                Verdict::Held => unmet = None,
                Verdict::Unmet(stop) => {
                    unmet = unmet.and(Some((stop.step + 1, stop.reason)));
                    if !instance.varies_by(stop.step) {
                        break;
                    }
                }
            }
        }
        Ok(unmet)
    }

    /// Gives whether the checks' tactics found anything to try.
    fn run_checks(&mut self, rule: &Rule, instances: &[Instance]) -> Result<bool> {
        let mut knowledge = self.knowledge.clone();
        knowledge.narrow(|tool| instances.iter().flat_map(Instance::tools).any(|name| name == tool.name));
        let (calls_before, oracles_before) = (self.tester.executor.stats.calls, self.tester.oracles.len());
        self.tester.oracles.push(every_call_oracle(vec![rule.clone()]));
        let driven = (self.tester).drive(
            &mut Search::for_checks(knowledge, &rule.checks),
            CHECK_CALLS_PER_TOOL * instances.len() as u64,
        );
        self.tester.oracles.truncate(oracles_before);
        driven.map(|()| self.tester.executor.stats.calls > calls_before)
    }

    /// Why a rule makes no call at all, should that happen.
    fn idle_reason(&self, rule: &Rule) -> String {
        let target = &self.knowledge.target;
        let needs = |check| rule.checks.contains(&check);
        let reason = if self.tester.is_done() {
            "the run ended first"
        } else if !target.sees_effects && (needs(Check::PathEscape) || needs(Check::CommandInjection)) {
            "its decoys and markers need the sandbox"
        } else if target.roots.is_empty() && needs(Check::PathEscape) {
            "the server has no root to stay inside; name one with `--root DIR`"
        } else {
            "no tool that worked has an argument or a counterpart for its checks to try"
        };
        reason.to_owned()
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
