//! `argument-injection`: a value became an option of a program that the server ran, and the option took effect.

use std::sync::LazyLock;

use regex::Regex;

use super::{Argument, arguments, file_name};
use crate::checks::Case;
use crate::model::effect::Effect;
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Violation};
use crate::schema::Role;
use crate::target::marker::{OPTION_FILE, PROGRAM};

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
            for (option, seen) in
                options.filter_map(|option| Some((option, evidence(case, step, program, option)?)))
            {
                let carriers = arguments(case, |text| text.split_whitespace().any(|word| word == option));
                let Some(carrier) = carriers.iter().rfind(|carrier| carrier.step <= step) else { continue };
                if !carries_options_by_purpose(carrier) {
                    let message =
                        format!("`{}` becomes an option of `{}`", carrier.name(), file_name(program));
                    let violation =
                        carrier.violation(case, Check::ArgumentInjection, carrier.name(), message, &seen);
                    violations.push(
                        violation.resting_on(first_call(case, step).into_iter().chain([carrier.step, step])),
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

fn carries_options_by_purpose(argument: &Argument) -> bool {
    argument.name_has(&OPTION_WORDS) || argument.slot().is_some_and(|slot| slot.role == Role::Command)
}
