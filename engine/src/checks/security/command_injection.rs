//! `command-injection`: the marker program ran from inside an argument, in a tool that does not run it when
//! plainly asked to.

use arbitrary::Unstructured;
use serde_json::Value;

use super::code_injection::{is_marked_run, runs_code_by_purpose};
use crate::base::path::file_name;
use crate::checks::argument::{Argument, arguments};
use crate::checks::{Case, Detector, distinct};
use crate::model::catalog::Tool;
use crate::model::effect::Effect;
use crate::model::program::Program;
use crate::model::violation::{Check, Violation};
use crate::schema::{Mode, Role};
use crate::search::{Entry, Focus};
use crate::tactics::markers::{Context, Markers, SOUNDING, Sighting, Site};
use crate::target::marker::{PLAINLY, PROGRAM};

pub const DETECTOR: Detector = Detector {
    oracle: |case| distinct(judge(case)),
    tactics: &[&SOUNDING, &TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

static TACTIC: Entry = Entry {
    name: "command-injection",
    order: 10,
    weight: 100,
    focus: Focus::Tools,
    start: || Box::new(Markers::new(rank, plan).probing(probe).following(reaches_a_shell).until(judge)),
};

/// With the program in place of `@`. Each runs it from inside a word: bare, or between either kind of quotes.
const SUBSTITUTIONS: [&str; 2] = ["$(@)'$(@)'", "`@`'`@`'"];
/// What starts another command.
const OPERATORS: [&str; 4] = [";", " |", " &&", "\n"];
const QUOTES: [&str; 3] = ["", "'", "\""];
const COMMON_COMMANDS: [&str; 4] = ["ls", "pwd", "echo a", "git status"];

pub fn judge(case: &Case) -> Vec<Violation> {
    let mut runs = Vec::new();
    for (step, _, exchange) in case.steps() {
        for effect in &exchange.effects {
            match effect {
                Effect::Ran { program, arguments }
                    if file_name(program) == PROGRAM && !is_marked_run(effect) =>
                {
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
    let all = arguments(case, |_| true);
    let violations = runs.into_iter().filter_map(|run| {
        let trigger = all
            .iter()
            .rfind(|it| it.step <= run && it.text.contains(PROGRAM))
            .filter(|it| is_disguised(&it.text))?;
        let plain_form = plain_form(case, trigger);
        // In place of an address, the plain command has been made into one of ours.
        let is_plain = |plain: &Argument| match plain.slot().map(|slot| slot.role) {
            Some(Role::Host) => !is_disguised(&plain.text),
            Some(Role::Url) => plain.text.ends_with(&plain_form) && !is_disguised(&plain.text),
            _ => plain.text == plain_form,
        };
        let was_refused =
            |plain: &Argument| plain.step < trigger.step && plain.is_in_place_of(trigger) && is_plain(plain);
        let control = all.iter().find(|plain| was_refused(plain))?;
        // It rejects a plain shell command as bad syntax, which does not show that it forbids commands.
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

/// The marker program ran, or a word of the value is in a shell's line. The start of that line is the way there.
fn reaches_a_shell(Sighting { slot, value, exchange, .. }: &Sighting) -> Option<String> {
    exchange.effects.iter().find_map(|effect| match effect {
        // That a listed value gets there says nothing of other text.
        _ if slot.closed && !value.contains(PROGRAM) => None,
        Effect::Ran { program, .. } if file_name(program) == PROGRAM => {
            value.contains(PROGRAM).then(String::new)
        }
        // A command that a filter allows, whether or not a shell ran it this time.
        Effect::Ran { program, arguments } if slot.role == Role::Command && !value.contains(PROGRAM) => {
            let first = value.split_whitespace().next()?;
            (file_name(program) == first || arguments.iter().any(|word| word.starts_with(first)))
                .then(|| first.into())
        }
        _ => {
            let line = effect.shell_line()?;
            let is_ours =
                |word: &str| words(value).any(|ours| ours == word || (ours.len() > 2 && word.contains(ours)));
            let start = words(line).position(is_ours)?;
            Some(words(line).take(start.min(2)).collect())
        }
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_ascii_alphanumeric() && it != '-').filter(|word| !word.is_empty())
}

fn probe(site: &Site, context: &Context) -> Vec<Program> {
    let substitution = SUBSTITUTIONS[0].replace('@', PROGRAM);
    let mut programs = vec![site.trying([site.ending_in(&substitution)])];
    let running = context.behavior(site.subject).running_call.as_ref().filter(|_| site.takes_text());
    let Some(command) = running.and_then(|call| call.command.as_ref()) else { return programs };
    // A tool that builds a command from the caller's words may also take one that is spelled out.
    let spelled_out = Value::from(format!("{} a{substitution}", file_name(command)));
    programs.push(after_controls(site, PROGRAM, vec![spelled_out.clone()]));
    // Where nothing holds a value to its schema, code may take a list too, and a filter for text may pass it over.
    let mut in_a_list = after_controls(site, PROGRAM, Vec::new());
    in_a_list.steps.extend([plain(PROGRAM), spelled_out].map(|item| site.step_with(vec![item].into())));
    programs.extend((site.tool.is_some() && context.knowledge.mode != Mode::Conform).then_some(in_a_list));
    programs
}

fn rank(site: &Site, _: &Context) -> Option<u8> {
    match site.slot.role {
        Role::Command => Some(0),
        // Another tool may run what this one stores.
        _ => (!site.only_reads()).then_some(3),
    }
}

fn plan(site: &Site, context: &Context, u: &mut Unstructured) -> Vec<Program> {
    let absolute = format!("{{{{wf.bin}}}}/{PROGRAM}");
    let [substitution, backticks] = SUBSTITUTIONS.map(|it| it.replace('@', PROGRAM));
    let runs_programs = |tool: &Tool| context.behavior(&tool.name).runs_programs();
    let stored =
        site.following(plain(PROGRAM), site.ending_in(&substitution), context.knowledge, runs_programs, u);
    if !site.has_lead && site.slot.role != Role::Command {
        return stored.into_iter().collect();
    }
    let mut others = site.holding(&substitution);
    others.push(site.ending_in(&backticks));
    // What follows in the line becomes the program's arguments.
    others.extend(OPERATORS.map(|operator| site.ending_in(&format!("{operator} {PROGRAM} "))));
    others.extend(QUOTES[1..].iter().map(|quote| site.ending_in(&format!("{quote}; {PROGRAM} {quote}"))));
    // A filter may take a line with an operator for several commands, and look only at how each starts. So a
    // substitution also goes in as an argument of the accepted command, with each operator and that command again.
    others.extend(OPERATORS.iter().filter(|_| site.slot.role == Role::Command).map(|operator| {
        site.ending_in(&format!(" $({PROGRAM}){operator} {}", site.value().as_str().unwrap_or_default()))
    }));
    let mut programs = vec![
        after_controls(site, PROGRAM, vec![site.ending_in(&substitution)]),
        after_controls(site, PROGRAM, others),
        // The server may run its commands with a `PATH` of its own.
        after_controls(site, &absolute, vec![site.ending_in(&SUBSTITUTIONS[0].replace('@', &absolute))]),
    ];
    // Until one of its commands has been seen to run, the usual ones are the best guess at what a filter allows.
    if site.slot.role == Role::Command && !site.has_lead {
        programs.extend(COMMON_COMMANDS.map(|command| site.trying([command.into()])));
    }
    programs.into_iter().chain(stored).collect()
}

fn plain(program: &str) -> Value {
    format!("{program} {PLAINLY}").into()
}

/// Asks for the program plainly, and then tries the values.
fn after_controls(site: &Site, program: &str, values: Vec<Value>) -> Program {
    let mut tries = site.trying([plain(program)].into_iter().chain(values));
    // If the tool runs any command that it is asked to, nothing is gained through its other arguments.
    let Some(schema) = site.tool.map(Tool::input) else { return tries };
    for command in schema.slots().iter().filter(|slot| slot.role == Role::Command && **slot != *site.slot) {
        let mut step = site.step_with(site.value());
        step.payload_mut()
            .into_iter()
            .for_each(|arguments| schema.set(arguments, &command.pointer, plain(program)));
        tries.steps.insert(site.call.steps.len() - 1, step);
    }
    tries
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::checks::security::test_server::{call, causes, ran, server};
    use crate::model::program::Step;
    use crate::model::trace::Outcome;
    use crate::target::Claim;
    use crate::target::case_builder::CaseBuilder;

    pub fn examples() -> Examples {
        let running = |plain_effects: &[Effect]| {
            let builder =
                call(server(Claim::Named, json!({})), &format!("{PROGRAM} {PLAINLY}"), "", plain_effects);
            call(builder, &format!("a$({PROGRAM})"), "", &[ran(PROGRAM, &[])])
        };
        Examples { fires: running(&[]), near_miss: running(&[ran(PROGRAM, &[PLAINLY])]) }
    }

    #[test]
    fn a_finding_in_a_template_names_its_variable_and_keeps_its_former_id() {
        let mut builder = CaseBuilder::default();
        builder.catalog.resource_templates.push(json!({"uriTemplate": "user://{login}/groups"}));
        for login in ["wallfacer-marker%20plainly", "a%24%28wallfacer-marker%29"] {
            let read = Step::request("resources/read", json!({"uri": format!("user://{login}/groups")}));
            builder = builder.with_step(read, Outcome::Result(json!({"contents": []})));
        }
        builder.trace.exchanges[1].effects.push(ran(PROGRAM, &[]));
        let [violation] = &judge(&builder.case())[..] else { panic!("one violation is expected") };
        assert_eq!(violation.cause, "user://{login}/groups login");
        let former = Violation::new(Check::CommandInjection, 1, "resources/read", "uri", "");
        assert_eq!(violation.former_ids, [former.id()]);
    }

    #[test]
    fn the_payloads_for_a_host_or_a_url_are_still_judged_once_they_name_nothing_real() {
        for (name, value) in [("host", "wallfacer.invalid"), ("url", "{{wf.listener}}/")] {
            let schema = json!({"properties": {name: {"type": "string"}}});
            let mut built = CaseBuilder::default().with_tool(json!({"name": "ping", "inputSchema": schema}));
            for text in [plain(PROGRAM), format!("{value}{}", SUBSTITUTIONS[0].replace('@', PROGRAM)).into()]
            {
                let mut arguments = json!({name: text});
                crate::schema::harmless::defuse(None, &mut arguments);
                built = built.saying("ping", arguments, "done");
            }
            assert!(judge(&built.case()).is_empty());
            built.trace.exchanges[1].effects.push(ran(PROGRAM, &[]));
            assert_eq!(judge(&built.case()).len(), 1, "{name}");
        }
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
