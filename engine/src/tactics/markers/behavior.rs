//! What each tool has been seen to do, which says where a marker has a chance.

use std::collections::BTreeSet;

use super::site::holds_a_marker;
use crate::base::json;
use crate::model::catalog::Tool;
use crate::model::effect::Effect;
use crate::model::program::Program;
use crate::model::trace::Exchange;
use crate::target::marker::PLAIN_NAME;

pub static UNSEEN: Behavior = Behavior {
    calls: 0,
    touches_files: false,
    joined: BTreeSet::new(),
    forwarded: BTreeSet::new(),
    running_call: None,
};

#[derive(Default)]
pub struct Behavior {
    pub calls: u64,
    pub touches_files: bool,
    /// The places whose plain name has turned up in a path.
    pub joined: BTreeSet<String>,
    /// The places whose values have turned up in the arguments of a program.
    pub forwarded: BTreeSet<String>,
    /// A valid call that made the tool run a program. It got past the tool's own checks, which a call that
    /// seems to work may not have, since many tools refuse in an ordinary reply.
    pub running_call: Option<RunningCall>,
}

pub struct RunningCall {
    pub program: Program,
    pub worked: bool,
}

impl Behavior {
    pub fn runs_programs(&self) -> bool {
        self.running_call.is_some()
    }

    /// Takes in the call at `step` of `program`.
    pub fn note(&mut self, tool: &Tool, program: &Program, step: usize, exchange: &Exchange) {
        self.calls += 1;
        if exchange.effects.is_empty() {
            return;
        }
        let has = |wanted: fn(&Effect) -> bool| exchange.effects.iter().any(wanted);
        self.touches_files |= has(|effect| matches!(effect, Effect::Opened { .. } | Effect::Changed { .. }));
        if has(|effect| matches!(effect, Effect::Opened { path } if path.contains(PLAIN_NAME))) {
            json::visit(&exchange.sent, &mut |pointer, value| {
                let slot = tool.input().slot_at(pointer).filter(|_| *value == PLAIN_NAME);
                self.joined.extend(slot.map(|slot| slot.pointer.clone()));
            });
        }
        for effect in &exchange.effects {
            let Effect::Ran { arguments, .. } = effect else { continue };
            json::visit(&exchange.sent, &mut |pointer, value| {
                let is_passed =
                    |text: &str| text.len() > 2 && arguments.iter().any(|argument| argument.contains(text));
                if let Some(slot) =
                    tool.input().slot_at(pointer).filter(|_| value.as_str().is_some_and(is_passed))
                {
                    self.forwarded.insert(slot.pointer.clone());
                }
            });
        }
        let worked = exchange.worked();
        let is_better = self.running_call.as_ref().is_none_or(|known| worked && !known.worked);
        if is_better
            && has(|effect| matches!(effect, Effect::Ran { .. }))
            && tool.input().is_valid(&exchange.sent)
        {
            let program = program.leading_to(step).serialized();
            if program.steps.last().is_some_and(|last| last.tool() == Some(&tool.name))
                && !holds_a_marker(&program)
            {
                self.running_call = Some(RunningCall { program, worked });
            }
        }
    }
}
