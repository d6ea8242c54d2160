//! Shares out the run between mutation and the tactics, by their weights and by what each has lately earned.

use std::collections::HashSet;
use std::time::Duration;

use crate::model::violation::Violation;

const BLANKS_PER_TURN_OF_REST: u32 = 32;
const LONGEST_REST: u32 = 32;
/// What it earns can make a source's share this many times larger or smaller.
const LEVERAGE: f64 = 3.0;
/// A new suspect earns as much as this many programs with new coverage.
const WORTH_OF_A_SUSPECT: f64 = 10.0;
/// After this many programs, what was spent and earned counts half.
const HALF_LIFE: u64 = 2000;
/// A tactic's first programs are its cheapest probes. They are owed to every tool, whatever they earn.
const PROBES_PER_TOOL: u64 = 8;
/// Once one tool has had this many mutations, those probes go before any more.
const MUTATIONS_BEFORE_PROBES_ARE_DUE: u64 = 900;
const MAX_SUSPECTS: usize = 10_000;

/// What a tactic, or mutation, has spent and what came of it.
#[derive(Clone, Debug, Default)]
pub struct Account {
    pub name: &'static str,
    pub calls: u64,
    pub time: Duration,
    pub new_edges: usize,
    /// The ids of the violations that it was the first to show.
    pub suspects: Vec<String>,
}

/// How a source stands when the next turn is given.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Mutation,
    Tactic,
    Urgent,
}

#[derive(Default)]
pub struct Turns {
    shares: Vec<Share>,
    suspected: HashSet<String>,
    programs: u64,
    tools: u64,
    /// Those of the tool that has had the most.
    most_mutations: u64,
    /// The source of the last program, if that was slow. It lets other urgent work go first.
    has_kept_waiting: Option<usize>,
}

#[derive(Default)]
struct Share {
    account: Account,
    weight: f64,
    /// Cost so far, divided by the share. The source that is furthest behind goes next.
    clock: f64,
    programs: u64,
    recent_cost: f64,
    recent_gain: f64,
    /// How often in a row it had nothing to offer.
    blanks: u32,
    /// Asking is not free, so after many blanks it goes last for this many turns, or until something is new.
    rest: u32,
}

impl Turns {
    pub fn add(&mut self, name: &'static str, weight: u32) {
        let account = Account { name, ..Account::default() };
        self.shares.push(Share { account, weight: weight.max(1).into(), ..Share::default() });
    }

    pub fn retain(&mut self, keep: impl Fn(&Account) -> bool) {
        self.shares.retain(|share| keep(&share.account));
    }

    pub fn accounts(&self) -> impl Iterator<Item = &Account> {
        self.shares.iter().map(|share| &share.account)
    }

    /// `mutations` is how many some tool has had.
    pub fn note_tools(&mut self, tools: usize, mutations: u64) {
        (self.tools, self.most_mutations) = (tools as u64, self.most_mutations.max(mutations));
    }

    /// The sources in the order in which to ask them.
    pub fn order(&self, standings: impl Iterator<Item = Standing>) -> Vec<usize> {
        let are_probes_due = self.most_mutations >= MUTATIONS_BEFORE_PROBES_ARE_DUE;
        let place = |source: usize, share: &Share, standing| match standing {
            Standing::Urgent => (0, f64::from(self.has_kept_waiting == Some(source))),
            Standing::Tactic if share.rest > 0 => (3, 0.0),
            Standing::Tactic if are_probes_due && self.is_probing(share) => (1, share.clock),
            _ => (2, share.clock),
        };
        let sources = self.shares.iter().zip(standings).enumerate();
        let mut places: Vec<_> =
            sources.map(|(source, (share, standing))| (place(source, share, standing), source)).collect();
        places.sort_by(|(left, _), (right, _)| left.0.cmp(&right.0).then(left.1.total_cmp(&right.1)));
        places.into_iter().map(|(_, source)| source).collect()
    }

    /// Gives the turn to `source`. The `idle` ones had nothing to offer, and save up no credit meanwhile.
    pub fn give(&mut self, source: usize, idle: &[usize]) {
        let now = self.shares[source].clock;
        self.shares[source].blanks = 0;
        for index in idle {
            let share = &mut self.shares[*index];
            share.clock = share.clock.max(now);
            share.blanks = share.blanks.saturating_add(1);
            share.rest = (share.blanks / BLANKS_PER_TURN_OF_REST).min(LONGEST_REST);
        }
    }

    /// Books the edges and violations of a source's program.
    pub fn credit(&mut self, source: usize, new_edges: usize, violations: &[Violation]) {
        let share = &mut self.shares[source];
        share.account.new_edges += new_edges;
        for id in violations.iter().map(Violation::id) {
            if self.suspected.len() < MAX_SUSPECTS && self.suspected.insert(id.clone()) {
                share.account.suspects.push(id);
                share.recent_gain += WORTH_OF_A_SUSPECT;
            }
        }
    }

    /// Books what a source's program took, for the user to read.
    pub fn note_spending(&mut self, source: usize, calls: u64, time: Duration) {
        let account = &mut self.shares[source].account;
        account.calls += calls;
        account.time += time;
    }

    pub fn note_wait(&mut self, source: usize, was_long: bool) {
        self.has_kept_waiting = was_long.then_some(source);
    }

    /// Puts a source back in line for a program of this cost, in whatever measure the run is limited by.
    pub fn charge(&mut self, source: usize, cost: f64, novel: bool) {
        let leverage = self.leverage(&self.shares[source]);
        let share = &mut self.shares[source];
        share.clock += cost / (share.weight * leverage);
        share.programs += 1;
        share.recent_cost += cost;
        share.recent_gain += f64::from(novel);
    }

    /// After each program, whoever proposed it.
    pub fn end_turn(&mut self, novel: bool) {
        self.programs += 1;
        let kept = if self.programs.is_multiple_of(HALF_LIFE) { 0.5 } else { 1.0 };
        for share in &mut self.shares {
            share.rest = if novel { 0 } else { share.rest.saturating_sub(1) };
            share.recent_cost *= kept;
            share.recent_gain *= kept;
        }
    }

    fn is_probing(&self, share: &Share) -> bool {
        share.programs < PROBES_PER_TOOL * self.tools.max(1)
    }

    /// What it has earned, against what the average source earns for that cost. With no evidence, it is 1.
    fn leverage(&self, share: &Share) -> f64 {
        let (gain, cost) = self
            .shares
            .iter()
            .fold((0.0, 0.0), |(gain, cost), other| (gain + other.recent_gain, cost + other.recent_cost));
        let expected = if cost > 0.0 { share.recent_cost * gain / cost } else { 0.0 };
        let least = if self.is_probing(share) { 1.0 } else { 1.0 / LEVERAGE };
        ((share.recent_gain + 1.0) / (expected + 1.0)).clamp(least, LEVERAGE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::violation::Check;

    fn two_of_equal_weight() -> Turns {
        let mut turns = Turns::default();
        ["first", "second"].into_iter().for_each(|name| turns.add(name, 10));
        turns
    }

    /// How many of a thousand turns the first source gets.
    fn turns_of_the_first(is_novel: impl Fn(usize, usize) -> bool) -> usize {
        let mut turns = two_of_equal_weight();
        let take_turn = |turn| {
            let source = turns.order([Standing::Tactic; 2].into_iter())[0];
            turns.charge(source, 1.0, is_novel(source, turn));
            turns.end_turn(false);
            source
        };
        (0..1000).map(take_turn).filter(|source| *source == 0).count()
    }

    #[test]
    fn a_source_that_earns_gets_more_turns_and_the_other_still_gets_some() {
        assert_eq!(turns_of_the_first(|_, _| false), 500);
        assert!((450..550).contains(&turns_of_the_first(|_, turn| turn % 7 == 0)));
        assert!((700..900).contains(&turns_of_the_first(|source, turn| source == 0 && turn % 7 == 0)));
    }

    #[test]
    fn probes_go_before_a_tool_gets_its_thousandth_mutation() {
        let mut turns = two_of_equal_weight();
        turns.charge(0, 500.0, false);
        let mut first_after = |mutations| {
            turns.note_tools(100, mutations);
            turns.order([Standing::Tactic, Standing::Mutation].into_iter())[0]
        };
        assert_eq!([first_after(100), first_after(950)], [1, 0]);
    }

    #[test]
    fn urgent_sources_take_turns_only_when_their_programs_are_slow() {
        let mut turns = two_of_equal_weight();
        let mut first_after = |was_long| {
            turns.note_wait(0, was_long);
            turns.order([Standing::Urgent; 2].into_iter())[0]
        };
        assert_eq!([first_after(true), first_after(false)], [1, 0]);
    }

    #[test]
    fn a_suspect_is_credited_to_the_first_source_that_shows_it() {
        let mut turns = two_of_equal_weight();
        let crash = [Violation::new(Check::Crash, 0, "parse", "exit status 1", "")];
        [1, 0, 1].into_iter().for_each(|source| turns.credit(source, 2, &crash));
        let booked: Vec<_> = turns.accounts().map(|it| (it.new_edges, it.suspects.len())).collect();
        assert_eq!(booked, [(2, 0), (4, 1)]);
    }
}
