//! Follows a task to its end, so that the search and every check see its result as that of the call.

use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};
use wallfacer_engine::model::program::Step;
use wallfacer_engine::model::revision::{META_PREFIX, Revision};
use wallfacer_engine::model::task::{self, TaskLog};
use wallfacer_engine::model::trace::Outcome;

use super::execution::{Execution, Pending};

/// The pause between polls doubles from the first to the longest. A server's own advice, often seconds, is meant
/// for a client that has time.
const FIRST_PAUSE: Duration = Duration::from_millis(8);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
const KEPT_STATES: usize = 16;

/// The task that a pending request is about.
pub struct Followed {
    id: Value,
    pub since: Instant,
    until: Instant,
    /// Zero until the first poll is answered.
    pause: Duration,
    /// Set while no request is in flight.
    next_poll: Option<Instant>,
    is_finished: bool,
    /// The keys of the questions that have had their answer, and may still be listed for a while.
    answered: Vec<String>,
}

/// A task may take any time, so this is no hang. Nor has the call been seen to work.
fn unfinished() -> Outcome {
    Outcome::Unreadable("its task had not finished".into())
}

impl Pending {
    fn waits_for_a_task(&self) -> bool {
        self.message["method"] == "tasks/result" && self.task.as_ref().is_none_or(|task| !task.is_finished)
    }
}

impl Execution<'_> {
    pub fn must_be_a_task(&self, step: &Step, tool: &str) -> bool {
        let catalog = &self.executor.catalog;
        catalog.runs_calls_as_tasks()
            && self.executor.sessions.get(&step.session).and_then(|open| open.revision)
                == Some(Revision::V2025_11_25)
            && catalog.tool(tool).is_some_and(|tool| tool.requires_a_task())
    }

    /// Takes in the reply to a step's request. Returns the step's outcome, or `None` while its task goes on.
    pub fn follow_task(
        &mut self,
        mut pending: Pending,
        step: usize,
        reply: Outcome,
    ) -> Option<(Pending, Outcome)> {
        if pending.task.is_none() {
            let Some(followed) = self.start_following(&pending, step, &reply) else {
                return Some((pending, reply));
            };
            pending.task = Some(followed);
            self.ask_about_task(pending, "tasks/get", None);
            return None;
        }
        let has_handshake = self.exchanges[step].revision.is_some_and(Revision::has_handshake);
        let outcome = match (pending.message["method"].as_str(), reply) {
            (Some("tasks/get"), Outcome::Result(state)) => return self.take_state(pending, step, state),
            (Some("tasks/get"), Outcome::Error(error)) => {
                let is_first = pending.task.as_ref()?.pause.is_zero();
                self.exchanges[step].task.as_mut()?.refusal = is_first.then(|| error.clone());
                if has_handshake {
                    self.ask_about_task(pending, "tasks/result", None);
                    return None;
                }
                Outcome::Error(error)
            }
            (Some("tasks/update"), Outcome::Result(_)) => return self.poll_later(pending, step),
            (_, reply) => reply,
        };
        self.stop_following(pending, step, outcome)
    }

    fn start_following(&mut self, pending: &Pending, step: usize, reply: &Outcome) -> Option<Followed> {
        let (Outcome::Result(result), params) = (reply, &pending.message["params"]) else { return None };
        let created = task::created(result).filter(|created| created["taskId"].is_string())?;
        let is_agreed = if self.exchanges[step].revision?.has_handshake() {
            params.get("task").is_some()
        } else {
            let capabilities = &params["_meta"][format!("{META_PREFIX}clientCapabilities")];
            result["resultType"] == "task" && capabilities["extensions"].get(task::EXTENSION).is_some()
        };
        let tool = self.program.steps.get(step)?.tool()?;
        let takes_it_up =
            |later: &Step| later.subject().starts_with("tasks/") && later.references().contains(&step);
        if !is_agreed || self.program.steps[step..].iter().any(takes_it_up) {
            return None;
        }
        let wait = self.executor.deadlines.for_task(tool, self.options.patience).min(pending.patience?);
        self.exchanges[step].task = Some(Box::new(TaskLog { states: vec![created.clone()], refusal: None }));
        Some(Followed {
            id: created["taskId"].clone(),
            since: pending.sent_at,
            until: Instant::now() + wait,
            pause: Duration::ZERO,
            next_poll: None,
            is_finished: false,
            answered: Vec::new(),
        })
    }

    fn take_state(&mut self, mut pending: Pending, step: usize, state: Value) -> Option<(Pending, Outcome)> {
        let states = &mut self.exchanges[step].task.as_mut()?.states;
        if states.len() < KEPT_STATES && (states.len() == 1 || states.last()?["status"] != state["status"]) {
            states.push(state.clone());
        }
        let followed = pending.task.as_mut()?;
        followed.is_finished = task::is_finished(&state);
        followed.pause = (2 * followed.pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        if self.exchanges[step].revision.is_some_and(Revision::has_handshake) {
            // A task's questions come while `tasks/result` is open.
            if !followed.is_finished && state["status"] != "input_required" {
                return self.poll_later(pending, step);
            }
            self.ask_about_task(pending, "tasks/result", None);
            return None;
        }
        if followed.is_finished {
            let outcome = match (state.get("result"), state.get("error")) {
                (Some(result), _) if !result.is_null() => Outcome::Result(result.clone()),
                (_, Some(error)) if !error.is_null() => Outcome::Error(error.clone()),
                _ => Outcome::Unreadable("its task ended with no result".into()),
            };
            return self.stop_following(pending, step, outcome);
        }
        let mut questions = state["inputRequests"].as_object().cloned().unwrap_or_default();
        questions.retain(|key, _| !followed.answered.contains(key));
        if questions.is_empty() || followed.answered.len() >= KEPT_STATES {
            return self.poll_later(pending, step);
        }
        followed.answered.extend(questions.keys().cloned());
        let answers =
            questions.iter().map(|(key, question)| (key.clone(), self.answer(step, question))).collect();
        self.exchanges[step]
            .messages
            .push(json!({"resultType": "input_required", "inputRequests": questions}));
        self.ask_about_task(pending, "tasks/update", Some(answers));
        None
    }

    fn poll_later(&mut self, mut pending: Pending, step: usize) -> Option<(Pending, Outcome)> {
        let (followed, now) = (pending.task.as_mut()?, Instant::now());
        if now >= followed.until {
            return self.stop_following(pending, step, unfinished());
        }
        let next_poll = (now + followed.pause).min(followed.until);
        followed.next_poll = Some(next_poll);
        // No ticket is 0, so the end of the last HTTP exchange is not taken for a lost reply.
        self.pending.push(Pending { sent_at: next_poll, ticket: 0, ..pending });
        None
    }

    fn stop_following(
        &mut self,
        pending: Pending,
        step: usize,
        outcome: Outcome,
    ) -> Option<(Pending, Outcome)> {
        let followed = pending.task.as_ref()?;
        let (tool, took) = (self.program.steps[step].subject(), followed.since.elapsed());
        self.executor.deadlines.note_task(tool, Some(took).filter(|_| outcome != unfinished()));
        Some((pending, outcome))
    }

    fn ask_about_task(&mut self, mut pending: Pending, method: &str, answers: Option<Map<String, Value>>) {
        let Some(followed) = &mut pending.task else { return };
        followed.next_poll = None;
        let mut params = json!({"taskId": followed.id});
        if let Some(answers) = answers {
            params["inputResponses"] = answers.into();
        }
        let id = self.next_id();
        let message = self.envelope(pending.session, Some(id), method, params);
        self.send_in_place_of(pending, message);
    }

    /// Sends the polls that are due. Returns when the next one is.
    pub fn poll_tasks(&mut self, now: Instant) -> Option<Instant> {
        let due_at = |pending: &Pending| pending.task.as_ref()?.next_poll;
        while let Some(position) = self.pending.iter().position(|it| due_at(it).is_some_and(|due| due <= now))
        {
            let pending = self.pending.remove(position);
            self.ask_about_task(pending, "tasks/get", None);
        }
        self.pending.iter().filter_map(due_at).min()
    }

    /// Stops waiting for the tasks whose time is up. Returns whether there was one.
    pub fn leave_late_tasks(&mut self, now: Instant) -> bool {
        let is_late = |it: &Pending| it.waits_for_a_task() && it.deadline().is_some_and(|due| due <= now);
        let before = self.pending.len();
        self.give_up_on(is_late, |_| unfinished());
        self.pending.len() < before
    }
}
