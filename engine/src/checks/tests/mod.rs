//! What must hold of every check, and of the search with all their tactics.

mod protocol_tactics;
mod record_tactics;

use super::searches::tactics_of;
use super::{Examples, built_in, detector};
use crate::model::violation::Check;
use crate::target::case_builder::CaseBuilder;

#[test]
fn each_check_fires_on_its_example_and_not_on_its_near_miss() {
    for &check in Check::ALL {
        let Some(detector) = detector(check) else {
            assert!(matches!(check, Check::Invariant | Check::Sequence), "{check} has no detector");
            continue;
        };
        let Examples { fires, near_miss } = (detector.examples)();
        let shows = |example: &CaseBuilder| built_in(&example.case()).iter().any(|it| it.check == check);
        assert!(shows(&fires), "{check} does not fire on its example");
        assert!(!shows(&near_miss), "{check} fires on its near miss");
        let mut subjects = near_miss.program.steps.iter().map(|step| step.subject());
        assert!(
            subjects.any(|subject| fires.program.steps.iter().any(|step| step.subject() == subject)),
            "the near miss of {check} asks for nothing that its example does"
        );
    }
}

#[test]
fn a_shared_tactic_runs_once() {
    assert_eq!(tactics_of(&[Check::UseAfterDelete]).len(), 1);
    let alone = tactics_of(&[Check::RoundTrip]).len();
    assert_eq!(tactics_of(&[Check::RoundTrip, Check::UseAfterDelete]).len(), alone);
}
