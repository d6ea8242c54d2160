//! Behaviour of a stock SDK, which the server's author cannot change.

use crate::model::trace::{DEEP_NESTING, Exchange, Trace};
use crate::model::violation::{Check, Severity, Violation};

/// For a program in which none of the server's own code ran. A list that the server wrote is still its own.
pub fn may_have_caused(violation: &Violation, trace: &Trace) -> bool {
    let was_answered = trace.exchanges.get(violation.step).is_some_and(Exchange::succeeded);
    // Today's SDKs answer such a request, so an upgrade mends it.
    let can_be_mended = violation.cause == DEEP_NESTING;
    matches!(violation.check, Check::Hang | Check::Protocol)
        && violation.severity == Severity::Low
        && violation.common_to_tools
        && !was_answered
        && !can_be_mended
}
