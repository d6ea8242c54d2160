//! Triage against a fake server, whose tools are flaky, stateful, slow or fatal after a delay.

use std::time::Duration;

use serde_json::json;

use super::*;
use crate::model::catalog::Catalog;
use crate::model::program::{Action, Step};
use crate::model::trace::{Exchange, Trace};
use crate::model::violation::Severity;

const CALL_TIME: Duration = Duration::from_millis(60);
const FUSE: Duration = Duration::from_millis(100);

#[derive(Default)]
struct Fake {
    catalog: Catalog,
    has_limits: bool,
    stored: Option<Program>,
    /// For each call of `flaky`, whether it shows its bug. After these, it always does.
    luck: Vec<bool>,
    max_calls: Option<u64>,
    is_gone: bool,
    others_are_waiting: bool,
    calls: u64,
    runs: u64,
    clock: Duration,
    is_armed: bool,
    dies_at: Option<Duration>,
}

impl Fake {
    /// The check that a step breaks, and the message.
    fn serve(&mut self, step: &Step, patience: Patience) -> Option<(Check, &'static str)> {
        if self.dies_at.is_some_and(|end| end <= self.clock) {
            return Some((Check::Crash, "the timer went off"));
        }
        let raw_call = step.payload().and_then(|message| message["params"]["name"].as_str());
        match step.tool().or(raw_call)? {
            "die" => return Some((Check::Crash, "exit status 9")),
            "idle" if raw_call.is_some() => return Some((Check::Crash, "exit status 9")),
            "arm" => self.is_armed = true,
            "set_timer" => self.dies_at = self.dies_at.or(Some(self.clock + FUSE)),
            "fire" if self.is_armed => return Some((Check::ErrorLeak, "it leaked")),
            "leak" if step.payload()?.to_string().contains('!') => {
                return Some((Check::ErrorLeak, "it leaked"));
            }
            "flaky" if self.luck.is_empty() || self.luck.remove(0) => {
                return Some((Check::ErrorLeak, "it leaked"));
            }
            "slow" if patience != Patience::Doubled => return Some((Check::Hang, "no reply")),
            "stuck" => return Some((Check::Hang, "no reply")),
            "hog" => return Some((Check::Crash, "ENOSPC")),
            _ => {}
        }
        None
    }
}

impl Rerun for Fake {
    fn run(&mut self, program: &Program, patience: Patience, _: Option<Allowance>) -> Result<Judged> {
        if self.is_gone {
            return Err(CannotStart("gone".into()));
        }
        self.runs += 1;
        let (mut trace, mut violations) = (Trace::default(), Vec::new());
        for (index, step) in program.steps.iter().enumerate() {
            let (elapsed, blamed) = match step.action {
                Action::Wait { milliseconds } => {
                    (Duration::from_millis(milliseconds), index.saturating_sub(1))
                }
                _ => (CALL_TIME, index),
            };
            (self.calls, self.clock) = (self.calls + 1, self.clock + elapsed);
            let sent = step.payload().cloned().unwrap_or_default();
            trace.exchanges.push(Exchange { elapsed, sent, ..Exchange::default() });
            let Some((check, message)) = self.serve(step, patience) else { continue };
            violations.push(Violation::new(check, blamed, program.steps[blamed].subject(), message, message));
            if check == Check::Crash {
                self.refresh();
                break;
            }
        }
        Ok(Judged { trace, violations })
    }

    fn refresh(&mut self) {
        (self.is_armed, self.dies_at) = (false, None);
    }

    fn allowance(&self, _: u32) -> Allowance {
        Allowance { time: Duration::MAX, calls: self.max_calls.unwrap_or(u64::MAX) }
    }

    fn has_room(&self, allowance: Allowance, program: &Program) -> bool {
        self.calls + program.steps.len() as u64 <= allowance.calls
    }

    fn must_give_way(&self) -> bool {
        self.others_are_waiting
    }

    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn has_limits(&self) -> bool {
        self.has_limits
    }

    fn stored_reproducer(&self, _: &Violation) -> Option<Program> {
        self.stored.clone()
    }
}

#[derive(Clone)]
struct Past {
    whole: Program,
    has_forgotten: bool,
}

impl History for Past {
    fn endings(&self) -> Box<dyn Iterator<Item = Program> + '_> {
        Box::new([self.whole.clone()].into_iter())
    }

    fn span(&self) -> Duration {
        CALL_TIME * self.whole.steps.len() as u32
    }

    fn has_forgotten(&self) -> bool {
        self.has_forgotten
    }
}

fn calls(tools: &[&str]) -> Program {
    Program::new(tools.iter().map(|tool| Step::call(*tool, json!({}))).collect())
}

/// A suspicion that one server has raised, and another server to examine it on.
struct Trial {
    violation: Violation,
    program: Program,
    past: Past,
    tool_has_worked: bool,
    histories_tried: Option<usize>,
    server: Fake,
    book: Book,
    reducing: Reducing,
}

impl Trial {
    fn new(earlier: &[&str], program: Program) -> Self {
        let (earlier, mut searched) = (calls(earlier), Fake::default());
        searched.run(&earlier, Patience::Learned, None).unwrap();
        let violation = searched.run(&program, Patience::Learned, None).unwrap().violations.remove(0);
        let past = Past { whole: Program::concatenate([&earlier, &program]), has_forgotten: false };
        Self {
            violation,
            program,
            past,
            tool_has_worked: true,
            histories_tried: None,
            server: Fake::default(),
            book: Book::default(),
            reducing: Reducing::AtOnce,
        }
    }

    fn suspect(&self) -> Suspect {
        let never_worked = (!self.tool_has_worked).then(|| self.violation.subject.clone());
        Suspect {
            violation: self.violation.clone(),
            program: self.program.clone(),
            history: Some(Arc::new(self.past.clone())),
            never_worked: Arc::new(never_worked.into_iter().collect()),
            may_share: false,
            histories_tried: self.histories_tried,
        }
    }

    fn examine(&mut self) -> Result<Ruling> {
        let suspect = self.suspect();
        Triage::new(&mut self.server, &mut self.book, self.reducing).examine(&suspect)
    }

    fn reduce(&mut self, confirmed: &Confirmed) -> Confirmed {
        Triage::new(&mut self.server, &mut self.book, self.reducing).reduce(confirmed).unwrap()
    }

    fn confirmed(&mut self) -> Confirmed {
        let Ok(Ruling::Confirmed(confirmed)) = self.examine() else { panic!("it did not hold up") };
        confirmed
    }

    fn is_doubted(&mut self) -> bool {
        matches!(self.examine(), Ok(Ruling::Doubted))
    }
}

fn noisy_leak() -> Program {
    Program::new(vec![Step::call("idle", json!({})), Step::call("leak", json!({"a": 1, "b": "oh! no"}))])
}

#[test]
fn a_sure_bug_is_reduced_to_its_trigger() {
    let confirmed = Trial::new(&[], noisy_leak()).confirmed();
    assert_eq!(confirmed.program.steps, [Step::call("leak", json!({"b": "!"}))]);
    assert_eq!((confirmed.stability, confirmed.needs_history), (Stability::Stable, false));
}

#[test]
fn a_bug_is_confirmed_as_it_is_when_no_calls_are_left_to_reduce_it() {
    let mut trial = Trial::new(&[], noisy_leak());
    trial.server.max_calls = Some(0);
    let confirmed = trial.confirmed();
    assert_eq!((confirmed.program, confirmed.unreduced, trial.server.calls), (noisy_leak(), true, 2));
}

#[test]
fn a_reduction_that_is_put_off_and_cut_short_goes_on_where_it_stopped() {
    let mut trial = Trial { reducing: Reducing::Later, ..Trial::new(&[], noisy_leak()) };
    let mut confirmed = trial.confirmed();
    assert_eq!((&confirmed.program, confirmed.unreduced), (&noisy_leak(), true));
    for _ in 0..30 {
        trial.server.max_calls = Some(trial.server.calls + 2);
        confirmed = trial.reduce(&confirmed);
    }
    assert_eq!(confirmed.program.steps, [Step::call("leak", json!({"b": "!"}))]);
    assert!(!confirmed.unreduced);
}

#[test]
fn a_step_that_names_the_same_thing_is_found_without_bisecting() {
    let runs = |named| {
        let mut trial = Trial::new(&["arm"], Step::call("fire", json!({"gun": "g1"})).into());
        let mut steps = calls(&["idle"; 1000]).steps;
        (steps[333], steps[999]) = (Step::call("arm", json!({"gun": named})), trial.program.steps[0].clone());
        trial.past.whole = Program::new(steps);
        assert_eq!(trial.confirmed().program, calls(&["arm", "fire"]));
        trial.server.runs
    };
    let (related, unrelated) = (runs("g1"), runs("g2"));
    assert!(related <= 10 && (20..30).contains(&unrelated), "{related}, {unrelated}");
}

#[test]
fn the_worst_suspect_goes_first_and_those_of_a_proven_check_go_together() {
    let (mut docket, mut book) = (Docket::default(), Book::default());
    let plain = Trial::new(&[], noisy_leak()).suspect();
    let suspect = |tool, check, severity| Suspect {
        violation: Violation::new(check, 0, tool, "", "").with_severity(severity),
        may_share: true,
        ..plain.clone()
    };
    docket.add(Task::ConfirmTogether(vec![
        suspect("minor", Check::Hang, Severity::Low),
        suspect("a", Check::UrlInjection, Severity::High),
        suspect("settled", Check::Crash, Severity::Critical),
        suspect("b", Check::UrlInjection, Severity::Medium),
        suspect("fatal", Check::Crash, Severity::Critical),
    ]));
    book.settle(&docket.suspects()[2].violation);
    docket.note_proven(Check::UrlInjection);
    let tools =
        |task: Task| task.suspects().iter().map(|it| it.violation.subject.clone()).collect::<String>();
    let order: Vec<_> = std::iter::from_fn(|| docket.next_suspects(&book, |_| true)).map(tools).collect();
    assert_eq!(order, ["fatal", "ab", "minor"]);
}

#[test]
fn the_run_that_shows_a_race_is_one_of_the_two_that_make_it_stable() {
    for (luck, stability) in [([true, true], Stability::Stable), ([true, false], Stability::Flaky)] {
        let mut trial = Trial::new(&[], Step::call("flaky", json!({})).in_parallel().into());
        (trial.server.luck, trial.reducing) = (luck.into(), Reducing::Later);
        assert_eq!((trial.confirmed().stability, trial.server.runs), (stability, 2));
    }
}

#[test]
fn a_race_that_misses_once_is_flaky() {
    for (luck, stability) in [(vec![false], Stability::Flaky), (vec![], Stability::Stable)] {
        let mut trial = Trial::new(&[], Step::call("flaky", json!({})).in_parallel().into());
        trial.server.luck = luck;
        assert_eq!(trial.confirmed().stability, stability);
    }
}

#[test]
fn what_never_recurs_gets_two_tries_with_its_whole_history() {
    let mut trial = Trial::new(&[], calls(&["flaky"]));
    trial.server.luck = vec![false; 100];
    for (has_forgotten, has_tries_left) in [(true, true), (false, true), (true, true), (false, false)] {
        trial.past.has_forgotten = has_forgotten;
        assert!(trial.is_doubted());
        assert_eq!(trial.book.has_tries_left(&trial.violation), has_tries_left);
    }
    assert_eq!(trial.book.unconfirmed().collect::<Vec<_>>(), ["error-leak in flaky: it leaked"]);
    trial.book.settle(&trial.violation);
    assert_eq!(trial.book.unconfirmed().count(), 0);
}

#[test]
fn a_bug_that_needs_state_gets_the_step_that_made_it() {
    let mut trial = Trial::new(&["idle", "arm", "idle", "idle"], calls(&["fire"]));
    // State that is left on the server of the reruns must not stand in for the history.
    trial.server.is_armed = true;
    let confirmed = trial.confirmed();
    assert_eq!((confirmed.program, confirmed.needs_history), (calls(&["arm", "fire"]), true));
}

#[test]
fn a_search_through_the_history_gives_way_and_goes_on_after_the_new_suspects() {
    let mut trial = Trial::new(&["arm"], calls(&["fire"]));
    (trial.server.others_are_waiting, trial.reducing) = (true, Reducing::Later);
    assert!(matches!(trial.examine(), Ok(Ruling::PutOff(0))) && trial.book.unconfirmed().count() == 0);

    trial.histories_tried = Some(0);
    let mut newcomer = Trial::new(&[], noisy_leak());
    newcomer.violation.severity = Severity::Low;
    let mut docket = Docket::default();
    [&trial, &newcomer].into_iter().for_each(|it| docket.add(Task::Confirm(it.suspect())));
    let next = docket.next_suspects(&trial.book, |_| true).unwrap();
    assert!(next.suspects()[0].violation.subject == "leak" && !docket.has_new_suspect(&trial.book, |_| true));

    (trial.server.others_are_waiting, trial.server.runs) = (false, 0);
    assert_eq!((trial.confirmed().needs_history, trial.server.runs), (true, 1));
}

#[test]
fn a_suspect_that_shows_alone_does_not_give_way() {
    let mut trial = Trial::new(&["arm"], noisy_leak());
    (trial.server.others_are_waiting, trial.reducing) = (true, Reducing::Later);
    assert!(!trial.confirmed().needs_history);
}

#[test]
fn a_stored_reproducer_spares_the_history() {
    let mut trial = Trial::new(&["arm"], calls(&["fire"]));
    trial.past.whole = calls(&["fire"]);
    assert!(trial.is_doubted());
    trial.server.stored = Some(calls(&["arm", "fire"]));
    assert_eq!(trial.confirmed().program, calls(&["arm", "fire"]));
}

#[test]
fn a_crash_in_a_raw_call_is_the_tool_s_only_if_a_plain_call_has_it_too() {
    for (tool, blamed) in [("die", "die"), ("idle", "tools/call")] {
        let message = json!({"method": "tools/call", "params": {"name": tool}});
        let mut trial = Trial::new(&[], Step::from(Action::Raw { message }).into());
        trial.server.catalog = Catalog::of_tools([json!({"name": tool})]);
        assert_eq!(trial.confirmed().violation.subject, blamed);
    }
}

#[test]
fn a_slow_tool_is_no_hang_but_a_stuck_one_is() {
    assert!(Trial::new(&[], calls(&["slow"])).is_doubted());
    assert_eq!(Trial::new(&[], calls(&["stuck"])).confirmed().violation.check, Check::Hang);
}

#[test]
fn a_late_death_is_blamed_on_the_call_that_set_the_timer() {
    let in_one_program = Trial::new(&[], calls(&["set_timer", "idle", "bystander"]));
    let across_programs = Trial::new(&["idle", "set_timer", "idle"], calls(&["bystander"]));
    for mut trial in [in_one_program, across_programs] {
        assert_eq!(trial.violation.subject, "bystander");
        let confirmed = trial.confirmed();
        assert_eq!(confirmed.violation.subject, "set_timer");
        assert!(matches!(confirmed.program.steps[..], [_, Step { action: Action::Wait { .. }, .. }]));
        assert!(!confirmed.settles(&trial.violation));
    }
}

#[test]
fn a_crash_that_never_recurs_is_blamed_on_a_tool_only_if_no_other_ran() {
    for (history, blamed) in [(["idle", "bystander"], "(no tool)"), (["bystander"; 2], "bystander")] {
        let mut trial = Trial::new(&["set_timer", "idle"], calls(&["bystander"]));
        trial.past.whole = calls(&history);
        let Confirmed { violation, stability, .. } = trial.confirmed();
        assert_eq!((violation.subject.as_str(), stability), (blamed, Stability::OneShot));
    }
}

#[test]
fn a_death_at_our_limit_is_excused_only_in_a_tool_that_never_worked() {
    for (has_limits, tool_has_worked, is_excused) in
        [(true, false, true), (true, true, false), (false, false, false)]
    {
        let mut trial = Trial { tool_has_worked, ..Trial::new(&[], calls(&["hog"])) };
        trial.server.has_limits = has_limits;
        for _ in 0..3 {
            assert!(!trial.book.is_closed(&trial.violation));
            assert_eq!(matches!(trial.examine(), Ok(Ruling::Excused(..))), is_excused);
        }
        assert_eq!(trial.book.is_closed(&trial.violation), is_excused);
    }
}

#[test]
fn with_no_time_to_rerun_only_a_crash_that_needs_no_control_stands() {
    for (program, stands) in [(calls(&["die"]), true), (calls(&["hog"]), false), (noisy_leak(), false)] {
        let mut trial = Trial::new(&[], program);
        trial.server.has_limits = true;
        let suspect = trial.suspect();
        let ruled = Triage::new(&mut trial.server, &mut trial.book, Reducing::Later).rule_unseen(&suspect);
        assert_eq!(ruled.map(|it| it.stability), stands.then_some(Stability::OneShot));
    }
}

#[test]
fn a_server_that_no_longer_starts_is_an_error_and_no_doubt() {
    let mut trial = Trial::new(&[], noisy_leak());
    trial.server.is_gone = true;
    assert!(trial.examine().is_err());
    assert_eq!(trial.book.unconfirmed().count(), 0);
}

#[test]
fn noise_is_grouped_by_tool_and_other_bugs_are_not() {
    for (check, is_grouped) in [(Check::StdoutNoise, true), (Check::ErrorLeak, false)] {
        let mut book = Book::default();
        book.settle(&Violation::new(check, 0, "a", "first", ""));
        assert_eq!(book.is_closed(&Violation::new(check, 0, "a", "second", "")), is_grouped);
        assert!(!book.is_closed(&Violation::new(check, 0, "b", "first", "")));
    }
}
