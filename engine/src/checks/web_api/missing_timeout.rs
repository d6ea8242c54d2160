//! `missing-timeout`: a call waits for as long as the API stays silent.
//!
//! Clients give up after a minute. A deadline of up to 10 s shows by running out, and a longer one by the probe.

use std::time::Duration;

use super::api_use::{ApiUse, api_uses};
use crate::base::text::has_word;
use crate::checks::{Case, Detector};
use crate::model::api::{ApiReply, EVENT_STREAM};
use crate::model::catalog::Tool;
use crate::model::program::Program;
use crate::model::violation::{Check, Violation};
use crate::schema::Role;
use crate::search::{ApiSample, Entry, Focus};
use crate::tactics::api_experiments::{Experiments, Plan};
use crate::tactics::api_failures::failures;
use crate::target::Target;

/// A little more than the round numbers that deadlines have.
const WITH_A_PROBE_MS: u64 = 10_500;
const WITHOUT_A_PROBE_MS: u64 = 61_000;
const WAITING_WORDS: [&str; 8] =
    ["stream", "streams", "streaming", "poll", "polling", "wait", "waits", "watch"];

pub const DETECTOR: Detector = Detector {
    oracle: judge,
    tactics: &[&TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

static TACTIC: Entry = Entry {
    name: "missing-timeout",
    order: 5,
    weight: 20,
    focus: Focus::Tools,
    start: || Box::new(Experiments::new(Plan { runs_aside: true, ..Plan::of(programs) })),
};

fn programs(tool: &Tool, sample: &ApiSample, target: &Target) -> Vec<Program> {
    let silence = ApiReply::reset_after(long_enough(target));
    // A retry is refused at once.
    let [refusal, ..] = failures();
    (!is_meant_to_wait(tool) && !sample.has_deadline)
        .then(|| sample.ending_in([sample.with_replies(vec![silence, refusal])]))
        .into_iter()
        .collect()
}

fn long_enough(target: &Target) -> u64 {
    if target.sees_deadlines { WITH_A_PROBE_MS } else { WITHOUT_A_PROBE_MS }
}

fn is_meant_to_wait(tool: &Tool) -> bool {
    has_word(&format!("{} {}", tool.name, tool.description()), &WAITING_WORDS)
        || tool.input().slots().iter().any(|slot| slot.role == Role::Delay)
}

fn judge(case: &Case) -> Vec<Violation> {
    let judge_use = |ApiUse { step, tool, exchange }| {
        let long_enough = long_enough(case.target);
        let call = exchange
            .api
            .iter()
            .find(|call| call.reply.reset_after_ms >= Some(long_enough) && !call.abandoned)?;
        let waited = Duration::from_millis(long_enough);
        let has_deadline = exchange.deadlines.iter().any(|deadline| *deadline > waited);
        let is_a_stream = call.request.header("accept") == Some(EVENT_STREAM);
        (exchange.elapsed >= waited && !has_deadline && !is_a_stream && !is_meant_to_wait(tool)).then(|| {
            let message = "a call waits on a silent API with no deadline under a minute";
            let violation = Violation::new(Check::MissingTimeout, step, &tool.name, "", message);
            Violation { reducible: false, ..violation.with_details(call.to_string()).for_all_tools() }
        })
    };
    api_uses(case).into_iter().filter_map(judge_use).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::checks::web_api::test_api::{TOOL, refusal, wrapper};
    use crate::target::case_builder::CaseBuilder;

    fn waiting() -> CaseBuilder {
        let built = wrapper(&[]).ending(TOOL, json!({}), refusal("reset"));
        let mut built = built.requesting("GET /notes", ApiReply::reset_after(WITH_A_PROBE_MS));
        built.trace.exchanges[0].elapsed = Duration::from_secs(11);
        built.target.sees_deadlines = true;
        built
    }

    pub fn examples() -> Examples {
        let mut near_miss = waiting();
        near_miss.trace.exchanges[0].deadlines.push(Duration::from_secs(30));
        Examples { fires: waiting(), near_miss }
    }

    #[test]
    fn a_server_that_hung_up_or_whose_timers_are_unseen_is_not_blamed() {
        let (mut hung_up, mut unseen) = (waiting(), waiting());
        hung_up.trace.exchanges[0].api[0].abandoned = true;
        unseen.target.sees_deadlines = false;
        assert!(judge(&hung_up.case()).is_empty() && judge(&unseen.case()).is_empty());
    }
}
