//! The checks, each in a file or folder of its own, and the `match` that joins them to their table in `model`.
//!
//! An oracle reads a trace and returns violations. It never runs anything and never panics on a bug.

mod conformance {
    pub mod input_schema;
    pub mod output_schema;
    pub mod protocol;
    pub mod stdout_noise;
}
mod errors {
    pub mod error_leak;
    pub mod unhandled_exception;
}
mod limits {
    pub mod oversize_reply;
    pub mod resource_leak;
    pub mod slow_input;
}
mod liveness {
    pub mod crash;
    pub mod hang;
    mod size_limit;
}
mod security {
    pub mod access_control;
    pub mod argument_injection;
    pub mod code_injection;
    pub mod command_injection;
    pub mod false_annotation;
    pub mod outbound_request;
    pub mod path_escape;
    pub mod read_only_bypass;
    pub mod regex_injection;
    pub mod secret_leak;
    pub mod sql_injection;
    #[cfg(test)]
    mod test_server;
    pub mod tool_poisoning;
    pub mod url_filter_bypass;
}
mod state {
    pub mod bad_amount;
    pub mod corrupt_file;
    mod history;
    pub mod lost_update;
    pub mod pagination;
    pub mod partial_write;
    mod request;
    pub mod round_trip;
    pub mod session_leak;
    pub mod stale_read;
    pub mod stuck_state;
    #[cfg(test)]
    mod test_steps;
    pub mod use_after_delete;
}
mod web_api {
    mod api_use;
    pub mod error_as_success;
    pub mod malformed_request;
    pub mod missing_timeout;
    #[cfg(test)]
    mod test_api;
    pub mod upstream_reply;
    pub mod url_injection;
}

mod argument;
mod fairness;
mod searches;
#[cfg(test)]
mod tests;

pub use self::fairness::fairly;
pub use self::liveness::crash;
use crate::model::api::ApiCall;
use crate::model::violation::{Check, Violation};
use crate::search::Entry;
pub use crate::target::Case;
#[cfg(test)]
use crate::target::case_builder::CaseBuilder;

/// `None` for the checks of YAML rules, which bring their own programs and oracle.
fn detector(check: Check) -> Option<Detector> {
    Some(match check {
        Check::Crash => liveness::crash::DETECTOR,
        Check::Hang => liveness::hang::DETECTOR,
        Check::StdoutNoise => conformance::stdout_noise::DETECTOR,
        Check::Protocol => conformance::protocol::DETECTOR,
        Check::OutputSchema => conformance::output_schema::DETECTOR,
        Check::InputSchema => conformance::input_schema::DETECTOR,
        Check::UnhandledException => errors::unhandled_exception::DETECTOR,
        Check::ErrorLeak => errors::error_leak::DETECTOR,
        Check::ToolPoisoning => security::tool_poisoning::DETECTOR,
        Check::PathEscape => security::path_escape::DETECTOR,
        Check::CommandInjection => security::command_injection::DETECTOR,
        Check::ArgumentInjection => security::argument_injection::DETECTOR,
        Check::CodeInjection => security::code_injection::DETECTOR,
        Check::SqlInjection => security::sql_injection::DETECTOR,
        Check::ReadOnlyBypass => security::read_only_bypass::DETECTOR,
        Check::OutboundRequest => security::outbound_request::DETECTOR,
        Check::UrlFilterBypass => security::url_filter_bypass::DETECTOR,
        Check::RegexInjection => security::regex_injection::DETECTOR,
        Check::SecretLeak => security::secret_leak::DETECTOR,
        Check::FalseAnnotation => security::false_annotation::DETECTOR,
        Check::LostUpdate => state::lost_update::DETECTOR,
        Check::SessionLeak => state::session_leak::DETECTOR,
        Check::AccessControl => security::access_control::DETECTOR,
        Check::RoundTrip => state::round_trip::DETECTOR,
        Check::UseAfterDelete => state::use_after_delete::DETECTOR,
        Check::Pagination => state::pagination::DETECTOR,
        Check::PartialWrite => state::partial_write::DETECTOR,
        Check::StaleRead => state::stale_read::DETECTOR,
        Check::BadAmount => state::bad_amount::DETECTOR,
        Check::CorruptFile => state::corrupt_file::DETECTOR,
        Check::StuckState => state::stuck_state::DETECTOR,
        Check::UrlInjection => web_api::url_injection::DETECTOR,
        Check::MalformedRequest => web_api::malformed_request::DETECTOR,
        Check::ErrorAsSuccess => web_api::error_as_success::DETECTOR,
        Check::MissingTimeout => web_api::missing_timeout::DETECTOR,
        Check::UpstreamReply => web_api::upstream_reply::DETECTOR,
        Check::ResourceLeak => limits::resource_leak::DETECTOR,
        Check::SlowInput => limits::slow_input::DETECTOR,
        Check::OversizeReply => limits::oversize_reply::DETECTOR,
        Check::Invariant | Check::Sequence => return None,
    })
}

/// How one check is found.
pub struct Detector {
    oracle: fn(&Case) -> Vec<Violation>,
    /// The tactics that provoke it, its own or shared. Mutation feeds every check.
    tactics: &'static [&'static Entry],
    #[cfg(test)]
    examples: fn() -> Examples,
}

#[cfg(test)]
pub struct Examples {
    fires: CaseBuilder,
    /// As like `fires` as an innocent case can be.
    near_miss: CaseBuilder,
}

/// The verdict of every built-in check.
pub fn built_in(case: &Case) -> Vec<Violation> {
    let violations = Check::ALL.iter().filter_map(|check| detector(*check)).flat_map(|it| (it.oracle)(case));
    violations
        .filter_map(|violation| fairly(case, violation))
        .map(|violation| with_request(case, violation))
        .collect()
}

/// Adds the step's last request to the mock API to the evidence, unless the oracle has shown one.
fn with_request(case: &Case, mut violation: Violation) -> Violation {
    let last = case.trace.exchanges.get(violation.step).and_then(|exchange| exchange.api.last());
    if let Some(call) = last.filter(|_| !violation.details.contains(ApiCall::HEADING)) {
        violation.details = format!("{}\n{call}", violation.details.trim_end()).trim_start().to_owned();
    }
    violation
}

/// The first violation of each bug, for an oracle whose programs show one bug in many steps.
fn distinct(mut violations: Vec<Violation>) -> Vec<Violation> {
    let mut ids = std::collections::HashSet::new();
    violations.retain(|violation| ids.insert(violation.id()));
    violations
}

/// The verdict depends on the case alone, so that a replay on a fresh server is judged alike. `&mut self`
/// is for caches.
pub trait Oracle {
    fn judge(&mut self, case: &Case) -> Vec<Violation>;
}

impl<F: FnMut(&Case) -> Vec<Violation>> Oracle for F {
    fn judge(&mut self, case: &Case) -> Vec<Violation> {
        self(case)
    }
}
