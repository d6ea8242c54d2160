//! `command-injection`: the marker program ran from inside an argument, in a tool that does not run it when
//! plainly asked to.

use super::{Argument, arguments, file_name};
use crate::checks::Case;
use crate::model::catalog::Tool;
use crate::model::effect::Effect;
use crate::model::violation::{Check, Violation};
use crate::target::marker::{PLAINLY, PROGRAM};

const RUNNING_WORDS: [&str; 6] = ["run", "exec", "execute", "eval", "evaluate", "repl"];
const CODE_WORDS: [&str; 15] = [
    "cell",
    "code",
    "javascript",
    "js",
    "lua",
    "node",
    "perl",
    "php",
    "py",
    "python",
    "repl",
    "ruby",
    "script",
    "snippet",
    "typescript",
];

pub fn judge(case: &Case) -> Vec<Violation> {
    let mut runs = Vec::new();
    for (step, _, exchange) in case.steps() {
        for effect in &exchange.effects {
            match effect {
                Effect::Ran { program, arguments } if file_name(program) == PROGRAM => {
                    // Its own argument tells a plain run apart, even one that comes late.
                    if arguments.first().is_some_and(|first| first == PLAINLY) {
                        return Vec::new();
                    }
                    runs.push(step);
                }
                _ => {}
            }
        }
    }
    if runs.is_empty() || case.program.has_parallel_steps() {
        return Vec::new();
    }
    let marked = arguments(case, |text| text.contains(PROGRAM));
    let violations = runs.into_iter().filter_map(|run| {
        let trigger =
            marked.iter().rfind(|argument| argument.step <= run).filter(|it| is_disguised(&it.text))?;
        let plain_form = plain_form(case, trigger);
        let was_refused = |plain: &Argument| {
            plain.step < trigger.step && plain.is_in_place_of(trigger) && plain.text == plain_form
        };
        let control = marked.iter().find(|plain| was_refused(plain))?;
        if trigger.tool.is_some_and(runs_code_by_purpose) {
            return None;
        }
        let message = format!("`{}` is evaluated: a program named inside it ran", trigger.name());
        let seen =
            format!("{PROGRAM} ran during `{}`, and had not when sent as a plain command", case.subject(run));
        Some(trigger.violation(case, Check::CommandInjection, trigger.name(), message, &seen).resting_on([
            control.step,
            trigger.step,
            run,
        ]))
    });
    violations.collect()
}

/// Whether something that a shell or an interpreter acts on comes before the program's name.
fn is_disguised(text: &str) -> bool {
    text.split(PROGRAM).next().is_some_and(|before| before.contains(['(', '`', ';', '|', '&', '\n']))
}

/// The control must name the program as the trigger does, or it may only have failed to find it.
fn plain_form(case: &Case, trigger: &Argument) -> String {
    let absolute = case.target.expand(&format!("{{{{wf.bin}}}}/{PROGRAM}"));
    format!("{} {PLAINLY}", if trigger.text.contains(&absolute) { &absolute } else { PROGRAM })
}

/// Such a tool rejects a plain shell command as bad syntax, which is no refusal.
fn runs_code_by_purpose(tool: &Tool) -> bool {
    let takes_code = tool.input().slots().iter().any(|slot| CODE_WORDS.contains(&slot.name.as_str()));
    tool.name_has(&RUNNING_WORDS) && (takes_code || tool.name_has(&CODE_WORDS))
}
