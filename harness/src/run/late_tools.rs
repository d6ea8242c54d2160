//! Tools that a server adds while it runs, as after a login or when a set of tools is switched on.

use serde_json::{Value, json};
use wallfacer_engine::model::catalog::Tool;
use wallfacer_engine::model::program::{Program, Step, UNKNOWN_TOOL};
use wallfacer_engine::model::trace::{Exchange, Trace};
use wallfacer_engine::search::Knowledge;

use super::{Found, Past, Runner, Selection};
use crate::executor::{Options, Patience};

const MAX_PAGES: usize = 32;
/// A server may make up tools without end.
const MAX_LATE_TOOLS: usize = 500;
/// Some servers announce a change at every call. After so many lists with nothing new, we look ever more rarely.
const FRUITLESS_LISTS: u32 = 32;

#[derive(Default)]
pub(super) struct LateTools {
    selection: Selection,
    /// Announcements since the last new tool.
    announcements: u32,
    adopted: usize,
    /// In the catalog, and not yet known to a search.
    unsearched: Vec<Tool>,
}

impl LateTools {
    pub fn select(&mut self, selection: Selection) {
        self.selection = selection;
    }
}

impl Runner {
    /// Adds to `knowledge` the tools that a program has brought out, whether the server announced or only listed them.
    pub fn add_late_tools(
        &mut self,
        knowledge: &mut Knowledge,
        program: &Program,
        trace: &Trace,
    ) -> anyhow::Result<Vec<Found>> {
        let mut findings = Vec::new();
        self.adopt_listed(program, trace);
        let announcer = trace.exchanges.iter().position(Exchange::announces_new_tools);
        // After a crash or a hang the next request may go to a fresh server, which has none of the late tools.
        if announcer.is_some() && !trace.broke_down() && self.is_time_to_look() {
            for (list, trace) in self.list_tools_again()? {
                let judged = self.judge(&list, trace, None);
                findings.extend(self.triage(&list, &judged, Past::Journaled, None)?);
            }
        }
        let prelude = announcer.filter(|index| program.steps[*index].tool().is_some());
        for tool in std::mem::take(&mut self.tools.late.unsearched) {
            if !self.tools.late.selection.admits_late(&tool.name) {
                self.executor.leave_out(|other| other.name == tool.name);
                continue;
            }
            self.skip_if_guarded(&tool.name);
            if self.executor.objection(&tool.name).is_none() {
                let prelude = prelude.map(|index| program.leading_to(index).serialized());
                let unusable = knowledge.add_tool(tool, prelude);
                unusable.into_iter().for_each(|skipped| self.skip_unusable(skipped));
            }
        }
        Ok(findings)
    }

    /// A stored program may call a tool that its own earlier steps bring out, and the checks need its entry.
    pub(super) fn meet_called_tools(&mut self, program: &Program, trace: &Trace) -> anyhow::Result<()> {
        let is_unlisted = |name: &str| name != UNKNOWN_TOOL && self.catalog().tool(name).is_none();
        let mut calls = program.steps.iter().zip(&trace.exchanges);
        if !trace.broke_down()
            && calls
                .any(|(step, exchange)| exchange.result().is_some() && step.tool().is_some_and(is_unlisted))
        {
            self.list_tools_again()?;
        }
        Ok(())
    }

    fn is_time_to_look(&mut self) -> bool {
        let announcements = &mut self.tools.late.announcements;
        *announcements = announcements.saturating_add(1);
        *announcements <= FRUITLESS_LISTS || announcements.is_power_of_two()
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
            if self.tools.late.adopted == MAX_LATE_TOOLS {
                return self
                    .warn(format!("the server keeps adding tools; the first {MAX_LATE_TOOLS} are tested"));
            }
            self.executor.add_tool(tool.clone());
            self.tools.late.adopted += 1;
            self.tools.late.announcements = 0;
            self.tools.late.unsearched.push(tool);
        }
    }
}
