//! `argument-injection`: a value became an option of a program that the server ran.

use std::sync::LazyLock;

use arbitrary::Unstructured;
use regex::Regex;
use serde_json::Value;

use crate::base::json;
use crate::base::path::file_name;
use crate::base::text::has_word;
use crate::checks::argument::{Argument, arguments};
use crate::checks::{Case, Detector, distinct};
use crate::lexicon::failure::regex;
use crate::model::catalog::Tool;
use crate::model::effect::Effect;
use crate::model::program::Program;
use crate::model::program::Step;
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Severity, Violation};
use crate::schema::{Kind, Role, Slot};
use crate::search::{Entry, Focus};
use crate::tactics::markers::{Context, Markers, SOUNDING, Sighting, Site};
use crate::target::marker::{OPTION_FILE, PROGRAM, stand_in_at};

pub const DETECTOR: Detector = Detector {
    oracle: |case| distinct(judge(case)),
    tactics: &[&SOUNDING, &TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

static TACTIC: Entry = Entry {
    name: "argument-injection",
    order: 9,
    weight: 100,
    focus: Focus::Tools,
    start: || {
        let markers = Markers::new(|_, _| None, plan).probing(probe).following(reaches_a_program);
        Box::new(markers.until(judge).hurrying_to_slow_programs())
    },
};

/// Options that many programs take, to be followed by a file to write or a program to run.
const WRITING_OPTIONS: [&str; 2] = ["--output=", "-o"];
const RUNNING_OPTIONS: [&str; 5] =
    ["--upload-pack=", "--exec=", "--pre=", "--use-compress-program=", "--open-files-in-pager="];

/// Options that a program answers by describing itself.
const QUESTIONS: [&str; 2] = ["--version", "--help"];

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
            let options =
                words.iter().take_while(|word| *word != "--").enumerate().filter(|(_, it)| is_ours(it));
            for (position, option) in options {
                let carriers = arguments(case, |text| carries(text, option));
                let Some(carrier) = carriers.iter().rfind(|carrier| carrier.step <= step) else { continue };
                if carrier.slot().is_some_and(|slot| carries_options_by_purpose(slot, carrier.tool)) {
                    continue;
                }
                let heeded = evidence(case, step, program, option);
                let shown = heeded.or_else(|| split_off(exchange, carrier, &words[..position], option));
                let is_proven = shown.is_some() && stand_in_at(program).is_none();
                let hinted =
                    || unheeded(program, words, option).or_else(|| complaint(exchange, program, option));
                let Some(seen) = shown.or_else(hinted) else { continue };
                let message = format!("`{}` becomes an option of `{}`", carrier.name(), file_name(program));
                let violation =
                    carrier.violation(case, Check::ArgumentInjection, carrier.name(), message, &seen);
                let severity = if is_proven { violation.severity } else { Severity::Medium };
                let grounds = first_call(case, step).into_iter().chain([carrier.step, step]);
                violations.push(violation.with_severity(severity).resting_on(grounds));
            }
        }
    }
    violations.sort_by_key(|violation| std::cmp::Reverse(violation.severity));
    violations
}

fn is_ours(word: &str) -> bool {
    word.starts_with('-')
        && (word.contains(OPTION_FILE) || word.ends_with(PROGRAM) || QUESTIONS.contains(&word))
}

fn pieces(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| it.is_whitespace() || it == ',').filter(|piece| !piece.is_empty())
}

/// An option with a name of ours is known wherever it stands. `--help` may be part of another word.
fn carries(text: &str, option: &str) -> bool {
    if QUESTIONS.contains(&option) { pieces(text).any(|word| word == option) } else { text.contains(option) }
}

/// What stands before and after the first joint of a value with several parts, such as `v1..v2` or `user@host`.
fn halves(value: &str) -> Option<[&str; 3]> {
    static JOINT: LazyLock<Regex> = LazyLock::new(|| regex(r"^([^{]+?)(\.{2,3}|[:;|@#=]+)([^/].*)$"));
    Some(JOINT.captures(value)?.extract().1)
}

/// One value, a text or a list, became several words of the program, and a later one of them is our option.
fn split_off(exchange: &Exchange, carrier: &Argument, before: &[String], option: &str) -> Option<String> {
    // A shell that splits a value would also run it, and that is `command-injection`.
    let by_a_shell =
        exchange.effects.iter().filter_map(Effect::shell_line).any(|line| line.contains(&carrier.text));
    let earlier_item = || {
        let (list, index) = carrier.pointer.rsplit_once('/')?;
        carrier.values().pointer(list)?.get(index.parse::<usize>().ok()?.checked_sub(1)?)?.as_str()
    };
    let earlier = match pieces(&carrier.text).take_while(|piece| *piece != option).last() {
        Some(piece) => Some(piece).filter(|_| !by_a_shell),
        None => earlier_item(),
    }?;
    (option.contains(OPTION_FILE) && !earlier.starts_with('-') && before.last()?.ends_with(earlier))
        .then(|| format!("the program got {option:?} as an argument of its own, after {earlier:?}"))
}

/// The program's own parser says that it took our word for an option.
fn complaint(exchange: &Exchange, program: &str, option: &str) -> Option<String> {
    static UNKNOWN: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?i-u)(unknown|unrecognized|invalid|illegal|no such|bad) (option|flag|switch)[[:punct:] ]{1,8}wallfacer-option",
        )
    });
    let text = exchange.reply_text();
    let said = UNKNOWN.find(&text).filter(|_| option.starts_with(&unknown_option()))?;
    Some(format!("`{}` answers {:?}", file_name(program), said.as_str()))
}

fn unknown_option() -> String {
    format!("--{OPTION_FILE}")
}

/// The first call to the same tool before this step, in which the argument has its ordinary value.
fn first_call(case: &Case, step: usize) -> Option<usize> {
    (0..step).find(|other| case.subject(*other) == case.subject(step))
}

fn evidence(case: &Case, step: usize, program: &str, option: &str) -> Option<String> {
    let exchange = &case.trace.exchanges[step];
    if QUESTIONS.contains(&option) {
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

fn carries_options_by_purpose(slot: &Slot, tool: Option<&Tool>) -> bool {
    static OFFER: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r#"(?i-u)\bflags\b|\bswitches\b|(line|cli|extra|additional|further|raw) (\w+ )?(options|arguments|args|parameters)|[\s'"`(\[]--?[a-z]"#,
        )
    });
    // A docstring describes its arguments line by line.
    let mut lines =
        tool.map_or("", Tool::description).lines().filter(|line| line.contains(&format!("{}:", slot.name)));
    has_word(&slot.name, &OPTION_WORDS)
        || slot.role == Role::Command
        || slot
            .examples
            .iter()
            .filter_map(Value::as_str)
            .any(|it| it.starts_with('-') && it.contains(char::is_alphabetic))
        || OFFER.is_match(&slot.description)
        || lines.any(|line| OFFER.is_match(line))
}

fn is_worth_trying(slot: &Slot, tool: Option<&Tool>) -> bool {
    !slot.closed && !matches!(slot.role, Role::Url | Role::Host) && !carries_options_by_purpose(slot, tool)
}

/// Whether the value, its last piece or one of its halves is a word of a program. Glued to other text, it cannot be an option.
fn reaches_a_program(Sighting { slot, value, exchange, .. }: &Sighting) -> Option<String> {
    let last = pieces(value).last().filter(|_| !slot.closed)?;
    let [head, _, tail] = halves(value).unwrap_or([last; 3]);
    let is_a_part = |word: &String| [value, last, head, tail].contains(&word.as_str());
    let is_passed =
        |effect: &Effect| matches!(effect, Effect::Ran { arguments, .. } if arguments.iter().any(is_a_part));
    exchange.effects.iter().any(is_passed).then(String::new)
}

/// The place's value, with the option as the list's next item, or else after the separator.
fn with_option(site: &Site, separator: &str, option: &str) -> Step {
    let (Some(tool), Some(list)) =
        (site.tool, site.slot.pointer.strip_suffix("/0").filter(|_| separator == " "))
    else {
        return site.step_with(site.ending_in(&format!("{separator}{option}")));
    };
    let mut step = site.step_with(site.value());
    let items = || Value::from(vec![site.value(), option.into()]);
    step.payload_mut().into_iter().for_each(|arguments| tool.input().set(arguments, list, items()));
    step
}

fn ending_in(site: &Site, step: Step) -> Program {
    let mut program = site.trying([]);
    program.steps.push(step);
    program
}

fn probe(site: &Site, context: &Context) -> Vec<Program> {
    if !context.behavior(site.subject).runs_programs()
        || !site.takes_text()
        || !is_worth_trying(&site.slot, site.tool)
    {
        return Vec::new();
    }
    let alone = with_option(site, " ", &unknown_option());
    // A program may take seconds, so a tool's first call has an option in each optional text too.
    let mut together = alone.clone();
    if let (Some(tool), Some(arguments)) =
        (site.tool.filter(|_| site.is_first_of_its_subject), together.payload_mut())
    {
        let is_free =
            |slot: &&Slot| slot.kind == Kind::String && slot.role == Role::Other && **slot != *site.slot;
        let slots = tool.input().slots().iter().filter(is_free).filter(|it| is_worth_trying(it, site.tool));
        for (index, slot) in
            slots.filter(|slot| !slot.required && slot.pointer.rfind('/') == Some(0)).enumerate()
        {
            let value = arguments
                .pointer(&slot.pointer)
                .filter(|it| it.is_string())
                .map_or("a".into(), json::as_text);
            let value = format!("{value} {}{index}", unknown_option());
            tool.input().set(arguments, &slot.pointer, value.into());
        }
    }
    // Some code hands on only what starts with a dash.
    let whole = site.step_with(format!("{}{{{{wf.tmp}}}}/{OPTION_FILE}", WRITING_OPTIONS[0]).into());
    let mut steps = vec![together, alone, whole];
    steps.dedup();
    steps.into_iter().map(|step| ending_in(site, step)).collect()
}

fn plan(site: &Site, _: &Context, u: &mut Unstructured) -> Vec<Program> {
    if !is_worth_trying(&site.slot, site.tool) {
        return Vec::new();
    }
    // A file that is already there with the same content would show no change.
    let mut file = || format!("{{{{wf.tmp}}}}/{OPTION_FILE}{}", u.arbitrary::<u16>().unwrap_or_default());
    let mut writing: Vec<Value> = WRITING_OPTIONS.map(|option| format!("{option}{}", file()).into()).into();
    writing.push(site.ending_in(&format!(" {}{}", WRITING_OPTIONS[0], file())));
    if let Some([head, joint, tail]) = site.value().as_str().and_then(halves) {
        let mut option = || format!("{}{}", WRITING_OPTIONS[0], file());
        writing.extend(
            [format!("{head}{joint}{}", option()), format!("{}{joint}{tail}", option())].map(Value::from),
        );
    }
    let running = RUNNING_OPTIONS.map(|option| format!("{option}{PROGRAM}").into());
    vec![
        ending_in(site, with_option(site, " ", &unknown_option())),
        site.trying(writing),
        ending_in(site, with_option(site, ",", &unknown_option())),
        site.trying(running),
        site.trying(
            [site.value()].into_iter().chain(QUESTIONS.map(Value::from)).chain([unknown_option().into()]),
        ),
    ]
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
    fn a_part_of_a_value_must_stand_alone_where_options_are_read() {
        let (value, option) = ("a --wallfacer-option", "--wallfacer-option");
        for (sent, effects, reply, expected) in [
            (value, vec![ran("any", &["--select", "a", option])], "", 1),
            (value, vec![ran("any", &["--select", value])], "", 0),
            (value, vec![ran("any", &["--", "a", option])], "", 0),
            (value, vec![ran("sh", &["-c", &format!("any {value}")]), ran("any", &["a", option])], "", 0),
            (option, vec![ran("any", &["-m", option])], option, 0),
            (option, vec![ran("any", &[option])], "any: unrecognized option '--wallfacer-option'", 1),
        ] {
            let builder = call(server(Claim::Named, json!({})), sent, reply, &effects);
            assert_eq!(causes(&builder).len(), expected, "{effects:?}");
        }
    }

    #[test]
    fn an_option_must_be_ours_and_take_effect() {
        let (file, option) = ("/tmp/wallfacer-option1", "--output=/tmp/wallfacer-option1");
        let created = || changed(file, Change::Created);
        for (sent, effects, expected) in [
            (option, vec![ran("sort", &[option]), created()], 1),
            (option, vec![ran("sort", &[option])], 0),
            (file, vec![ran("sort", &[option]), created()], 0),
            (&format!("v1..{option}"), vec![ran("git", &["log", option, "^v1"]), created()], 1),
            (&format!("v1..{option}"), vec![ran("git", &["log", &format!("v1..{option}")])], 0),
        ] {
            assert_eq!(
                causes(&call(server(Claim::Named, json!({})), sent, "", &effects)).len(),
                expected,
                "{effects:?}"
            );
        }
    }
}
