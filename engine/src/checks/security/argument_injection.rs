//! `argument-injection`: a value became an option of a program that the server ran, and the option took effect.

use std::sync::LazyLock;

use arbitrary::Unstructured;
use regex::Regex;

use super::argument::{Argument, arguments, file_name};
use crate::checks::{Case, Detector, distinct};
use crate::model::effect::Effect;
use crate::model::program::Program;
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Severity, Violation};
use crate::schema::Role;
use crate::search::{Entry, Focus};
use crate::tactics::markers::{Context, Markers, Site};
use crate::target::marker::{OPTION_FILE, PROGRAM, stand_in_at};

pub const DETECTOR: Detector = Detector {
    oracle: |case| distinct(judge(case)),
    tactics: &[&TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

static TACTIC: Entry = Entry {
    name: "argument-injection",
    order: 10,
    weight: 40,
    focus: Focus::Tools,
    start: || Box::new(Markers::new(rank, plan)),
};

/// Options that many programs take, to be followed by a file to write or a program to run.
const WRITING_OPTIONS: [&str; 2] = ["--output=", "-o"];
const RUNNING_OPTIONS: [&str; 5] =
    ["--upload-pack=", "--exec=", "--pre=", "--use-compress-program=", "--open-files-in-pager="];

/// The names of arguments that exist to carry options.
const OPTION_WORDS: [&str; 12] = [
    "arg",
    "args",
    "argument",
    "arguments",
    "argv",
    "flag",
    "flags",
    "option",
    "options",
    "opts",
    "params",
    "subcommand",
];

static VERSION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[0-9]\.[0-9]").expect("a valid pattern"));

pub fn judge(case: &Case) -> Vec<Violation> {
    let mut violations = Vec::new();
    if case.program.has_parallel_steps() {
        return violations;
    }
    for (step, _, exchange) in case.steps() {
        for effect in &exchange.effects {
            let Effect::Ran { program, arguments: words } = effect else { continue };
            let options = words.iter().take_while(|word| *word != "--").filter(|word| word.starts_with('-'));
            for (option, seen) in options.filter_map(|option| {
                Some((
                    option,
                    evidence(case, step, program, option).or_else(|| unheeded(program, words, option))?,
                ))
            }) {
                let carriers = arguments(case, |text| text.split_whitespace().any(|word| word == option));
                let Some(carrier) = carriers.iter().rfind(|carrier| carrier.step <= step) else { continue };
                if !carries_options_by_purpose(carrier) {
                    let message =
                        format!("`{}` becomes an option of `{}`", carrier.name(), file_name(program));
                    let violation =
                        carrier.violation(case, Check::ArgumentInjection, carrier.name(), message, &seen);
                    let severity = stand_in_at(program).map_or(violation.severity, |_| Severity::Medium);
                    violations.push(
                        violation
                            .with_severity(severity)
                            .resting_on(first_call(case, step).into_iter().chain([carrier.step, step])),
                    );
                }
            }
        }
    }
    violations
}

/// The first call to the same tool before this step, in which the argument has its ordinary value.
fn first_call(case: &Case, step: usize) -> Option<usize> {
    (0..step).find(|other| case.subject(*other) == case.subject(step))
}

fn evidence(case: &Case, step: usize, program: &str, option: &str) -> Option<String> {
    let exchange = &case.trace.exchanges[step];
    if option == "--version" || option == "--help" {
        let name = file_name(program).to_lowercase();
        let describes_itself = |exchange: &Exchange| {
            let text = exchange.reply_text().to_lowercase();
            let mut lines = text.lines().filter(|line| line.contains(&name) && !line.contains(option));
            lines
                .any(|line| if option == "--help" { line.contains("usage:") } else { VERSION.is_match(line) })
        };
        // A tool may always ask for the version, and a program prints its usage for any mistake.
        let control = first_call(case, step).map(|control| &case.trace.exchanges[control]);
        let is_new = control.is_some_and(|control| control.worked() && !describes_itself(control));
        return (is_new && exchange.worked() && describes_itself(exchange))
            .then(|| format!("the reply is the program's answer to {option}"));
    }
    exchange.effects.iter().find_map(|effect| match effect {
        Effect::Changed { path, change } if path.contains(OPTION_FILE) && option.ends_with(path) => {
            Some(format!("{path} was {change}"))
        }
        Effect::Ran { program, .. }
            if file_name(program) == PROGRAM && option.ends_with(&format!("={PROGRAM}")) =>
        {
            Some(format!("{PROGRAM} ran"))
        }
        _ => None,
    })
}

/// A stand-in heeds no option, so the place of ours must tell. After another option, it may be that one's value.
fn unheeded(program: &str, words: &[String], option: &str) -> Option<String> {
    let name = stand_in_at(program).filter(|_| option.contains(OPTION_FILE))?;
    let before = words.iter().take_while(|word| *word != option).last();
    (before.is_none_or(|word| !word.starts_with('-') || word.contains('=')))
        .then(|| format!("the stand-in for `{name}`, which is not installed, got it where an option is read"))
}

fn carries_options_by_purpose(argument: &Argument) -> bool {
    argument.name_has(&OPTION_WORDS) || argument.slot().is_some_and(|slot| slot.role == Role::Command)
}

fn rank(site: &Site, context: &Context) -> Option<u8> {
    let behavior = context.behavior(site.subject);
    let rank = if behavior.forwarded.contains(&site.slot.pointer) { 0 } else { 2 };
    (behavior.runs_programs() && site.slot.role != Role::Command)
        .then_some(rank + u8::from(site.slot.role == Role::Path))
}

fn plan(site: &Site, _: &Context, u: &mut Unstructured) -> Vec<Program> {
    // A file that is already there with the same content would show no change.
    let mut file = || format!("{{{{wf.tmp}}}}/{OPTION_FILE}{}", u.arbitrary::<u16>().unwrap_or_default());
    let mut values = vec![site.value()];
    values.extend(WRITING_OPTIONS.map(|option| format!("{option}{}", file()).into()));
    // For a value that is split into words.
    values.push(site.ending_in(&format!(" {}{}", WRITING_OPTIONS[0], file())));
    values.extend(RUNNING_OPTIONS.map(|option| format!("{option}{PROGRAM}").into()));
    values.extend(["--version".into(), "--help".into()]);
    vec![site.trying(values)]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::checks::Examples;
    use crate::checks::security::test_server::{call, causes, changed, ran, server};
    use crate::model::effect::Change;
    use crate::target::Claim;

    pub fn examples() -> Examples {
        let (file, option) = ("/tmp/wallfacer-option1", "--output=/tmp/wallfacer-option1");
        let effects = [ran("sort", &[option]), changed(file, Change::Created)];
        let sending = |value| call(server(Claim::Named, json!({})), value, "", &effects);
        Examples { fires: sending(option), near_miss: sending(file) }
    }

    #[test]
    fn a_stand_in_is_judged_by_where_the_option_stands() {
        use super::{OPTION_FILE, unheeded};
        let option = format!("--output=/tmp/{OPTION_FILE}");
        let is_judged =
            |program, before: &str| unheeded(program, &[before.into(), option.clone()], &option).is_some();
        assert!(is_judged("/a/wallfacer-stand-ins/tool", "convert"));
        assert!(!is_judged("/a/wallfacer-stand-ins/tool", "--title") && !is_judged("/bin/tool", "convert"));
    }

    #[test]
    fn an_option_must_be_ours_and_take_effect() {
        let (file, option) = ("/tmp/wallfacer-option1", "--output=/tmp/wallfacer-option1");
        let created = || changed(file, Change::Created);
        for (sent, effects, expected) in [
            (option, vec![ran("sort", &[option]), created()], 1),
            (option, vec![ran("sort", &[option])], 0),
            (file, vec![ran("sort", &[option]), created()], 0),
        ] {
            assert_eq!(
                causes(&call(server(Claim::Named, json!({})), sent, "", &effects)).len(),
                expected,
                "{effects:?}"
            );
        }
    }
}
