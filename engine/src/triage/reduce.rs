//! Shrinks a program while a predicate holds: steps first, then their settings, then their values.
//!
//! A candidate that still fails often costs a restart of the server, so the boldest cut is always tried first.

use std::collections::HashSet;

use serde_json::Value;

use crate::base::json;
use crate::model::program::template::{Directive, places};
use crate::model::program::{Action, Program, Step};

/// The smallest program found for which `still_fails` holds. The predicate ends the search by returning `None`.
/// `culprit` is the step that showed the bug, and `shortcuts` are guesses at the steps that it needs.
pub fn reduce(
    program: &Program,
    culprit: usize,
    shortcuts: &[Program],
    still_fails: &mut dyn FnMut(&Program) -> Option<bool>,
) -> Program {
    let mut reducer =
        Reducer { best: program.clone(), tried: HashSet::from([program.encode()]), still_fails };
    let _out_of_budget = reducer.run(culprit, shortcuts);
    reducer.best
}

struct Reducer<'a> {
    best: Program,
    tried: HashSet<Vec<u8>>,
    still_fails: &'a mut dyn FnMut(&Program) -> Option<bool>,
}

impl Reducer<'_> {
    fn run(&mut self, culprit: usize, shortcuts: &[Program]) -> Option<()> {
        self.isolate(culprit, shortcuts)?;
        let in_one_session = self.best.steps.iter().map(|step| step.clone().in_session(0));
        self.accept(Program::new(in_one_session.collect()))?;
        self.drop_steps()?;
        for index in (0..self.best.steps.len()).rev() {
            self.simplify_settings(index)?;
            self.shrink(|program| program.steps[index].payload_mut())?;
            // A failure is small as it is, and an edit would take a documented reply beyond what its file allows.
            for reply in 0..self.best.steps[index].api.len() {
                self.shrink(|program| {
                    Some(&mut program.steps[index].api[reply])
                        .filter(|reply| reply.is_guessed())?
                        .json
                        .as_mut()
                })?;
            }
        }
        // A value that no longer refers to a step may have freed it.
        self.drop_steps()
    }

    fn accept(&mut self, candidate: Program) -> Option<bool> {
        let worth_trying = !candidate.steps.is_empty() && self.tried.insert(candidate.encode());
        let fails = worth_trying && (self.still_fails)(&candidate)?;
        if fails {
            self.best = candidate;
        }
        Some(fails)
    }

    fn accept_edit(&mut self, index: usize, edit: impl FnOnce(&mut Step)) -> Option<bool> {
        let mut candidate = self.best.clone();
        edit(&mut candidate.steps[index]);
        self.accept(candidate)
    }

    /// Tries the culprit alone, then after its session's opening, then the shortcuts, then all but what follows it.
    fn isolate(&mut self, culprit: usize, shortcuts: &[Program]) -> Option<()> {
        let Some(session) = self.best.steps.get(culprit).map(|step| step.session) else { return Some(()) };
        let is_its_opening =
            |step: &&Step| step.session == session && matches!(step.action, Action::Open { .. });
        let alone = self.best.leading_to(culprit);
        let mut opened = Program::new(
            self.best.steps[..culprit].iter().rfind(is_its_opening).cloned().into_iter().collect(),
        );
        opened.append(&alone);
        let until_it = self.best.retaining(|index| index <= culprit);
        for candidate in [alone, opened].into_iter().chain(shortcuts.iter().cloned()).chain([until_it]) {
            if self.accept(candidate)? {
                break;
            }
        }
        Some(())
    }

    /// Bisects. The last step is most often the one that shows the bug, so it goes only by itself.
    fn drop_steps(&mut self) -> Option<()> {
        let mut width = self.best.steps.len() / 2;
        while width > 0 {
            let mut start = 0;
            while start < self.best.steps.len() {
                let end = (start + width).min(self.best.steps.len() - usize::from(width > 1));
                if !self.accept(self.best.retaining(|index| !(start..end).contains(&index)))? {
                    start += width;
                }
            }
            width = width.min(self.best.steps.len()).div_ceil(2) * usize::from(width > 1);
        }
        Some(())
    }

    fn simplify_settings(&mut self, index: usize) -> Option<()> {
        let simplifications: [fn(&mut Step); 9] = [
            |step| step.parallel = false,
            |step| step.session = 0,
            |step| step.user = None,
            |step| step.credential = None,
            |step| step.id = None,
            |step| step.answer = None,
            |step| step.extra = Value::Null,
            |step| step.http = Default::default(),
            |step| {
                if let Action::Open { client } = &mut step.action {
                    *client = Default::default();
                }
            },
        ];
        simplifications.into_iter().try_for_each(|simplify| self.accept_edit(index, simplify).map(drop))
    }

    fn shrink(&mut self, part: impl Fn(&mut Program) -> Option<&mut Value>) -> Option<()> {
        let mut position = 0;
        while let Some(payload) = part(&mut self.best).cloned() {
            let Some(place) = places(&payload).into_iter().nth(position) else { break };
            let mut without = payload.clone();
            let removal = json::remove(&mut without, &place).map(|_| without);
            let replacements = simpler_values(payload.pointer(&place)?).into_iter().map(|simpler| {
                let mut edited = payload.clone();
                *edited.pointer_mut(&place).expect("a place of this payload") = simpler;
                edited
            });
            let mut shrunk = false;
            for smaller in removal.into_iter().chain(replacements) {
                let mut candidate = self.best.clone();
                *part(&mut candidate)? = smaller;
                shrunk = self.accept(candidate)?;
                if shrunk {
                    break;
                }
            }
            position += usize::from(!shrunk);
        }
        Some(())
    }
}

/// Values that are strictly simpler than this one, the simplest first.
fn simpler_values(value: &Value) -> Vec<Value> {
    let fewer =
        |count: usize| [count / 16, count / 2].into_iter().filter(move |less| (2..count).contains(less));
    match (Directive::of(value), value) {
        (Some(Directive::Repeat { of, times }), _) => {
            let shorter = fewer(times).map(|times| Directive::Repeat { of: of.clone(), times }.into());
            [of.clone()].into_iter().chain(shorter).collect()
        }
        (Some(Directive::Nest(depth)), _) => {
            [0.into()].into_iter().chain(fewer(depth).map(|depth| Directive::Nest(depth).into())).collect()
        }
        (Some(Directive::Join(parts)), _) => ["".into()].into_iter().chain(parts).collect(),
        (Some(_), _) => vec!["".into(), 0.into()],
        (_, Value::String(text)) => shorter_strings(text).into_iter().map(Value::from).collect(),
        (_, Value::Number(number)) => {
            let magnitude = number.as_f64().unwrap_or_default().abs();
            let whole = number.as_i64().unwrap_or(0);
            let nearer_zero = [0, 1, -1, whole / 1000, whole / 10];
            nearer_zero
                .into_iter()
                .filter(|simpler| (simpler.abs() as f64) < magnitude)
                .map(Value::from)
                .collect()
        }
        (_, Value::Bool(true)) => vec![false.into()],
        (_, Value::Array(items)) if items.len() > 2 => {
            let (front, back) = items.split_at(items.len() / 2);
            vec![items[..1].into(), front.into(), back.into()]
        }
        (_, Value::Object(members)) if members.len() > 1 => vec![Value::Object(Default::default())],
        _ => Vec::new(),
    }
}

fn shorter_strings(text: &str) -> Vec<String> {
    let atoms = atoms(text);
    let length = atoms.len();
    let mut cuts = vec![(0, length), (1, length), (length / 2, length), (0, length / 2)];
    if length <= 24 {
        cuts.extend((0..length).rev().map(|index| (index, index + 1)));
    } else {
        cuts.extend((0..8).rev().map(|eighth| (length * eighth / 8, length * (eighth + 1) / 8)));
    }
    let cuts = cuts.into_iter().filter(|(start, end)| start < end);
    cuts.map(|(start, end)| atoms[..start].concat() + &atoms[end..].concat()).collect()
}

/// Characters, and placeholders whole.
fn atoms(mut text: &str) -> Vec<&str> {
    let mut atoms = Vec::new();
    while let Some(first) = text.chars().next() {
        let placeholder = text.starts_with("{{wf.").then(|| text.find("}}")).flatten();
        let (atom, rest) = text.split_at(placeholder.map_or(first.len_utf8(), |end| end + 2));
        atoms.push(atom);
        text = rest;
    }
    atoms
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn steps_go_and_then_values_shrink() {
        let mut steps = vec![Step::call("noise", json!({"n": 1})); 40];
        steps[7] = Step::call("arm", json!({"flag": true, "count": 812})).in_parallel();
        steps[31] = Step::call(
            "fire",
            json!({"extra": [1, 2, 3], "text": "some {{wf.root0}} in ! a long, long text"}),
        );
        let reduced = reduce(&Program::new(steps), 31, &[], &mut |program| {
            let fired = program.steps.iter().skip_while(|step| step.subject() != "arm").any(|step| {
                let text = step.payload().unwrap()["text"].as_str().unwrap_or_default();
                text.contains('!') && text.contains("{{wf.")
            });
            Some(fired)
        });
        assert_eq!(
            reduced.steps,
            [Step::call("arm", json!({})), Step::call("fire", json!({"text": "{{wf.root0}}!"}))]
        );
    }

    #[test]
    fn a_reply_of_the_mock_api_shrinks_like_an_argument() {
        let with = |body| Step {
            api: vec![crate::model::api::ApiReply::json(200, body)],
            ..Step::call("a", json!({}))
        };
        let program = with(json!({"name": "name-1", "tags": [null, 1], "size": 4})).into();
        let reduced = reduce(&program, 0, &[], &mut |program| {
            Some(json!(program.steps[0].api).to_string().contains("[null"))
        });
        assert_eq!(reduced.steps, [with(json!({"tags": [null]}))]);
    }

    #[test]
    fn a_repeat_shrinks_towards_the_threshold() {
        let program =
            Program::from(Step::call("a", json!({"text": {"$repeat": {"of": "x", "times": 65536}}})));
        let times =
            |program: &Program| program.steps[0].payload().unwrap()["text"]["$repeat"]["times"].as_u64();
        assert_eq!(
            times(&reduce(&program, 0, &[], &mut |program| Some(times(program) > Some(1000)))),
            Some(1024)
        );
    }

    #[test]
    fn the_best_so_far_is_kept_when_the_budget_ends() {
        let program = Program::new(vec![Step::call("a", json!({"b": 1})); 4]);
        let mut verdicts = [true].into_iter();
        assert_eq!(reduce(&program, 3, &[], &mut |_| verdicts.next()).steps, program.steps[..1]);
    }
}
