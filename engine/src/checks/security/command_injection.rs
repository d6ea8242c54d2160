//! `command-injection`: the marker program ran from inside an argument, in a tool that does not run it when
//! plainly asked to.

use arbitrary::Unstructured;
use serde_json::Value;

use super::argument::{Argument, arguments, file_name};
use crate::checks::{Case, Detector, distinct};
use crate::model::catalog::Tool;
use crate::model::effect::Effect;
use crate::model::program::Program;
use crate::model::violation::{Check, Violation};
use crate::schema::Role;
use crate::search::{Entry, Focus};
use crate::tactics::markers::{Context, Markers, Site};
use crate::target::marker::{PLAINLY, PROGRAM};

pub const DETECTOR: Detector = Detector {
    oracle: |case| distinct(judge(case)),
    tactics: &[&TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

static TACTIC: Entry = Entry {
    name: "command-injection",
    order: 10,
    weight: 40,
    focus: Focus::Tools,
    start: || Box::new(Markers::new(rank, plan)),
};

/// Added to a working value, with the program in place of `@`. What follows in the command becomes its arguments.
const SHELL_ENDINGS: [&str; 10] = [
    "$(@)", "'$(@)'", "`@`", "; @ ", "'; @ '", "\"; @ \"", " | @ ", " && @ ", "\n@ ",
    // Some filters hand a command to the shell only when it has an operator, and then check each part's first word.
    " $(@);",
];
const COMMON_COMMANDS: [&str; 4] = ["ls", "pwd", "echo a", "git status"];
/// Whole values for an interpreter's `eval`, bare and inside a string.
const CODE: [&str; 4] = [
    "__import__('os').system('@')",
    "'+str(__import__('os').system('@'))+'",
    "process.getBuiltinModule('child_process').execSync('@')",
    "'+process.getBuiltinModule('child_process').execSync('@')+'",
];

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

/// A tool that exists to run code rejects a plain shell command as bad syntax, which does not show that it
/// forbids commands.
fn runs_code_by_purpose(tool: &Tool) -> bool {
    let takes_code = tool.input().slots().iter().any(|slot| CODE_WORDS.contains(&slot.name.as_str()));
    tool.name_has(&RUNNING_WORDS) && (takes_code || tool.name_has(&CODE_WORDS))
}

fn rank(site: &Site, context: &Context) -> Option<u8> {
    let behavior = context.behavior(site.subject);
    if site.slot.role == Role::Command || behavior.forwarded.contains(&site.slot.pointer) {
        Some(0)
    } else {
        Some(if behavior.runs_programs() { 2 } else { 3 })
    }
}

fn plan(site: &Site, context: &Context, u: &mut Unstructured) -> Vec<Program> {
    let absolute = format!("{{{{wf.bin}}}}/{PROGRAM}");
    let plain = |program: &str| Value::from(format!("{program} {PLAINLY}"));
    let in_shell = |program: &str, ending: &str| site.ending_in(&ending.replace('@', program));
    let mut values = vec![plain(PROGRAM), plain(&absolute)];
    values.extend(SHELL_ENDINGS.map(|ending| in_shell(PROGRAM, ending)));
    // The server may run its commands with a `PATH` of its own.
    values.extend(SHELL_ENDINGS[..2].iter().map(|ending| in_shell(&absolute, ending)));
    values.extend(CODE.map(|code| code.replace('@', PROGRAM).into()));
    let mut direct = site.trying(values);
    // If the tool runs any command that it is asked to, nothing is gained through its other arguments.
    if let Some(schema) = site.tool.map(Tool::input) {
        for command in schema.slots().iter().filter(|slot| slot.role == Role::Command && **slot != *site.slot)
        {
            for program in [PROGRAM, &absolute] {
                let mut step = site.step_with(site.value());
                step.payload_mut()
                    .into_iter()
                    .for_each(|arguments| schema.set(arguments, &command.pointer, plain(program)));
                direct.steps.insert(site.call.steps.len() - 1, step);
            }
        }
    }
    // Until one of its commands has been seen to run, the usual ones are the best guess at what a filter allows.
    let is_guessing = site.slot.role == Role::Command && !context.behavior(site.subject).runs_programs();
    let common_commands =
        COMMON_COMMANDS.iter().filter(|_| is_guessing).map(|command| site.trying([Value::from(*command)]));
    let runs_programs = |tool: &Tool| context.behavior(&tool.name).runs_programs();
    let stored = SHELL_ENDINGS[..2].iter().filter_map(|ending| {
        site.following(plain(PROGRAM), in_shell(PROGRAM, ending), context.knowledge, runs_programs, u)
    });
    [direct].into_iter().chain(common_commands).chain(stored).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::checks::security::test_server::{call, causes, ran, server};
    use crate::target::Claim;

    pub fn examples() -> Examples {
        let running = |plain_effects: &[Effect]| {
            let builder =
                call(server(Claim::Named, json!({})), &format!("{PROGRAM} {PLAINLY}"), "", plain_effects);
            call(builder, &format!("a$({PROGRAM})"), "", &[ran(PROGRAM, &[])])
        };
        Examples { fires: running(&[]), near_miss: running(&[ran(PROGRAM, &[PLAINLY])]) }
    }

    #[test]
    fn a_plain_command_that_runs_late_is_no_injection() {
        for (arguments, expected) in [(&[][..], 1), (&[PLAINLY], 0)] {
            let builder =
                call(server(Claim::Named, json!({})), &format!("{PROGRAM} {PLAINLY}"), "queued", &[]);
            let builder = call(builder, &format!("a$({PROGRAM})"), "queued", &[ran(PROGRAM, arguments)]);
            assert_eq!(causes(&builder).len(), expected);
        }
    }
}
