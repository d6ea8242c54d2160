//! Whether a run exercised the server enough to pass, and what kept it from the rest.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::model::success::Blocker;
use crate::model::summary::{Event, Stats, Summary, ToolStats};
use crate::model::violation::Severity;

const NAMED_IN_A_WARNING: usize = 8;

/// A percentage, written as `80%`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Share(f64);

impl FromStr for Share {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A bare number could as well be a count or a fraction.
        let percent = text.strip_suffix('%').and_then(|number| number.trim().parse().ok());
        (percent.filter(|percent| (0.0..=100.0).contains(percent)).map(Self))
            .ok_or_else(|| "write a share from 0% to 100%, such as 80%".to_owned())
    }
}

impl TryFrom<String> for Share {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Share> for String {
    fn from(share: Share) -> Self {
        share.to_string()
    }
}

impl fmt::Display for Share {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}%", self.0)
    }
}

impl Stats {
    fn selected_tools(&self) -> impl Iterator<Item = (&String, &ToolStats)> {
        self.tools.iter().filter(|(_, tool)| !tool.left_out)
    }

    fn working_tools(&self) -> usize {
        self.selected_tools().filter(|(_, tool)| tool.successes > 0).count()
    }

    /// Such as "3 of 4 tools worked".
    pub fn reach(&self) -> String {
        format!("{} of {} tools worked", self.working_tools(), self.selected_tools().count())
    }

    /// In percent.
    pub fn successful_share(&self) -> u64 {
        100 * self.successful_calls / self.calls.max(1)
    }

    /// The end of a run's last line.
    pub fn figures(&self) -> String {
        let (Self { calls, elapsed_seconds, edges, restarts, .. }, share) = (self, self.successful_share());
        format!(
            "{}; {calls} calls in {elapsed_seconds:.1} s, {share}% successful; {edges} edges; {restarts} restarts.",
            self.reach()
        )
    }

    /// Why a run without findings is still no pass, if so.
    pub fn shortfall(&self, min_tools: Option<Share>) -> Option<String> {
        if self.successful_calls == 0 {
            return Some("nothing was tested: no tool call, resource read or prompt succeeded".into());
        }
        let (working, all) = (self.working_tools() as f64, self.selected_tools().count() as f64);
        let missed = min_tools.filter(|Share(percent)| 100.0 * working < percent * all)?;
        Some(format!("{}, and `--min-tools` or `gate.min_tools` asks for {missed}", self.reach()))
    }

    /// A warning for each cause that kept called tools from working.
    pub fn advice(&self) -> Vec<String> {
        let mut by_cause: BTreeMap<Blocker, Vec<String>> = BTreeMap::new();
        for (name, tool) in self.selected_tools().filter(|(_, tool)| tool.calls > 0) {
            let Some(cause) = tool.blocked_by else { continue };
            let error = tool.error.as_ref().map(|error| format!(", most often: {error}")).unwrap_or_default();
            by_cause.entry(cause).or_default().push(format!("\n  {name} ({} calls{error})", tool.calls));
        }
        let all = self.selected_tools().count();
        let warning = |(cause, tools): (Blocker, Vec<String>)| {
            let named = tools[..tools.len().min(NAMED_IN_A_WARNING)].concat();
            format!("shallow run: {} of {all} tools never succeeded, {}{named}", tools.len(), cause.advice())
        };
        by_cause.into_iter().rev().map(warning).collect()
    }
}

impl Summary {
    /// The start of a run's last line.
    pub fn verdict(&self, threshold: Severity) -> String {
        let grave = self.findings.iter().filter(|finding| finding.severity >= threshold).count();
        match (self.findings.len(), &self.error) {
            (0, None) => "No findings.".to_owned(),
            (0, Some(_)) => "The run is incomplete.".to_owned(),
            (all, _) => format!("Findings: {all}, of which {grave} at {threshold} or above."),
        }
    }

    /// Warnings on what kept tools from working, and a failure if the run would pass with too little exercised.
    pub fn remarks_on_reach(&self, threshold: Severity, min_tools: Option<Share>) -> Vec<Event> {
        let shortfall = self.stats.shortfall(min_tools).filter(|_| self.exit_status(threshold) == 0);
        self.stats.advice().into_iter().map(Event::Warning).chain(shortfall.map(Event::Failed)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stats(successes: &[u64]) -> Stats {
        let tool = |successes: &u64| ToolStats { calls: 9, successes: *successes, ..ToolStats::default() };
        let tools = successes.iter().enumerate().map(|(index, count)| (format!("t{index}"), tool(count)));
        Stats { successful_calls: successes.iter().sum(), tools: tools.collect(), ..Stats::default() }
    }

    #[test]
    fn a_run_passes_at_the_share_and_not_below() {
        let mut stats = stats(&[1, 5, 1, 1, 0]);
        let falls_short = |stats: &Stats, share: &str| stats.shortfall(share.parse().ok()).is_some();
        assert_eq!(["80%", "80.1%"].map(|share| falls_short(&stats, share)), [false, true]);
        stats.tools.get_mut("t4").unwrap().left_out = true;
        assert!(!falls_short(&stats, "100%"));
    }

    #[test]
    fn no_success_is_no_pass() {
        assert!(stats(&[0, 0]).shortfall(None).is_some() && stats(&[0, 1]).shortfall(None).is_none());
    }

    #[test]
    fn a_share_needs_its_sign() {
        assert!(["80", "0.8", "101%", "-1%", "NaN%", "%"].iter().all(|text| text.parse::<Share>().is_err()));
    }
}
