//! Tools that a server adds while it runs, as after a login or when a set of tools is switched on.

use serde_json::{Value, json};
use wallfacer_engine::model::catalog::Tool;
use wallfacer_engine::model::program::{Program, Step, UNKNOWN_TOOL};
use wallfacer_engine::model::trace::{Exchange, Trace};
use wallfacer_engine::search::Search;

use super::{Found, Tester};
use crate::executor::{Options, Patience};

const MAX_PAGES: usize = 32;
/// A server may make up tools without end.
const MAX_LATE_TOOLS: usize = 500;
/// Some servers announce a change at every call. After so many lists with nothing new, we look ever more rarely.
const VAIN_LOOKS: u32 = 32;

#[derive(Default)]
pub(super) struct LateTools {
    /// Announcements since the last new tool.
    announcements: u32,
    adopted: usize,
    /// In the catalog, and not yet known to a search.
    unsearched: Vec<Tool>,
}

fn announces_a_change(exchange: &Exchange) -> bool {
    exchange.messages.iter().any(|message| message["method"] == "notifications/tools/list_changed")
}

/// After anything else, the next request may go to a fresh server, which has none of the late tools.
fn leaves_server_running(trace: &Trace) -> bool {
    trace.exit.is_none() && !trace.exchanges.iter().any(Exchange::stalled)
}

impl Tester {
    /// Hands the search the tools that a program has brought out, whether the server announced or only listed them.
    pub(super) fn search_late_tools(
        &mut self,
        search: &mut Search,
        program: &Program,
        trace: &Trace,
    ) -> anyhow::Result<Vec<Found>> {
        let mut findings = Vec::new();
        self.adopt_listed(program, trace);
        let announcer = trace.exchanges.iter().position(announces_a_change);
        if announcer.is_some() && leaves_server_running(trace) && self.is_time_to_look() {
            for (list, trace) in self.list_tools_again()? {
                let violations = self.judge(&list, &trace, &mut None);
                findings.extend(self.look_into(&list, &violations, true, &mut None)?);
            }
        }
        let prelude = announcer.filter(|index| program.steps[*index].tool().is_some());
        for tool in std::mem::take(&mut self.late_tools.unsearched) {
            if !self.selection.admits_late(&tool.name) {
                self.executor.leave_out(|other| other.name == tool.name);
                continue;
            }
            self.skip_if_guarded(&tool.name);
            if !self.executor.guarded.contains_key(&tool.name) {
                let prelude = prelude.map(|index| program.leading_to(index).serialized());
                let unusable = search.knowledge.add_tool(tool, prelude);
                unusable.into_iter().for_each(|skipped| self.skip_unusable(skipped));
            }
        }
        Ok(findings)
    }

    /// A stored program may call a tool that its own earlier steps bring out, and the checks need its entry.
    pub(super) fn meet_called_tools(&mut self, program: &Program, trace: &Trace) -> anyhow::Result<()> {
        let is_a_stranger = |name: &str| name != UNKNOWN_TOOL && self.catalog().tool(name).is_none();
        let mut calls = program.steps.iter().zip(&trace.exchanges);
        if leaves_server_running(trace)
            && calls
                .any(|(step, exchange)| exchange.result().is_some() && step.tool().is_some_and(is_a_stranger))
        {
            self.list_tools_again()?;
        }
        Ok(())
    }

    fn is_time_to_look(&mut self) -> bool {
        let announcements = &mut self.late_tools.announcements;
        *announcements = announcements.saturating_add(1);
        *announcements <= VAIN_LOOKS || announcements.is_power_of_two()
    }

    fn list_tools_again(&mut self) -> anyhow::Result<Vec<(Program, Trace)>> {
        let (mut pages, mut params) = (Vec::new(), Some(Value::Null));
        while let Some(page) = params.take().filter(|_| pages.len() < MAX_PAGES) {
            let list = Program::from(Step::request("tools/list", page));
            let trace =
                self.executor.run(&list, Options { patience: Patience::Full, ..Options::default() })?;
            self.discard_edges();
            self.adopt_listed(&list, &trace);
            let cursor = trace.exchanges[0].result().and_then(|result| result["nextCursor"].as_str());
            params = cursor.map(|cursor| json!({"cursor": cursor}));
            pages.push((list, trace));
        }
        Ok(pages)
    }

    fn adopt_listed(&mut self, program: &Program, trace: &Trace) {
        // Another session may speak another revision, or be another user's.
        let lists = (program.steps.iter().zip(&trace.exchanges))
            .filter(|(step, _)| step.subject() == "tools/list" && step.session == 0);
        for entry in lists.filter_map(|(_, exchange)| exchange.result()?["tools"].as_array()).flatten() {
            let is_new = entry["name"].as_str().is_some_and(|name| self.catalog().tool(name).is_none());
            let Some(tool) = is_new.then(|| Tool::from_entry(entry.clone())).flatten() else { continue };
            if self.late_tools.adopted == MAX_LATE_TOOLS {
                return self
                    .warn(format!("the server keeps adding tools; the first {MAX_LATE_TOOLS} are tested"));
            }
            self.executor.add_tool(tool.clone());
            self.late_tools.adopted += 1;
            self.late_tools.announcements = 0;
            self.late_tools.unsearched.push(tool);
        }
    }
}
