//! `code-injection`: an argument that is offered as data was evaluated, as code, as a template, or by a
//! deserializer or an XML parser.
//!
//! Arithmetic proves nothing of code, since a safe calculator does it too. So code must run our marker program.

mod payloads;

use std::sync::LazyLock;

use regex::Regex;

use self::payloads::{ENTITY, GO_TEMPLATE};
use crate::base::path::file_name;
use crate::base::text::{has_word, name_words};
use crate::checks::argument::{Argument, arguments, replied_with, was_sent};
use crate::checks::{Case, Detector, distinct};
use crate::lexicon::failure::regex;
use crate::model::catalog::Tool;
use crate::model::effect::Effect;
use crate::model::violation::{Check, Violation};
use crate::schema::{Role, Slot};
use crate::tactics::markers::SOUNDING;
use crate::target::marker::{DECOY_TOKEN, EVALUATED, PICKLE, PRODUCT, PROGRAM};

pub const DETECTOR: Detector = Detector {
    oracle: |case| distinct(judge(case)),
    tactics: &[&SOUNDING, &payloads::TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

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
const TEMPLATE_WORDS: [&str; 4] = ["template", "templates", "templated", "tpl"];
/// Whoever names a syntax offers it.
const SYNTAX_WORDS: [&str; 10] = [
    "ejs",
    "handlebars",
    "jinja",
    "jinja2",
    "liquid",
    "mako",
    "mustache",
    "nunjucks",
    "placeholders",
    "templating",
];
/// What the template itself may be called, in a tool that is about templates.
const BODY_NAMES: [&str; 7] = ["body", "content", "html", "input", "source", "string", "text"];

fn judge(case: &Case) -> Vec<Violation> {
    if case.program.has_parallel_steps() {
        return Vec::new();
    }
    [ran_the_marker, worked_out_a_template, read_an_entity].iter().filter_map(|find| find(case)).collect()
}

fn injection(case: &Case, argument: &Argument, how: &str, seen: &str) -> Option<Violation> {
    argument.slot().filter(|slot| !is_code_by_purpose(argument.tool, slot))?;
    let message = format!("`{}` is {how}", argument.name());
    Some(argument.violation(case, Check::CodeInjection, argument.name(), message, seen))
}

pub fn is_marked_run(effect: &Effect) -> bool {
    matches!(effect, Effect::Ran { program, arguments }
        if file_name(program) == PROGRAM && arguments.first().is_some_and(|first| first == EVALUATED))
}

/// The last of these that was sent by this step, unless its request held another, which may be the one.
fn sole_trigger<'a, 'b>(marked: &'b [Argument<'a>], step: usize) -> Option<&'b Argument<'a>> {
    let last = marked.iter().rfind(|argument| argument.step <= step)?;
    (marked.iter().filter(|other| other.step == last.step).count() == 1).then_some(last)
}

fn ran_the_marker(case: &Case) -> Option<Violation> {
    let (run, ..) = case.steps().find(|(.., exchange)| exchange.effects.iter().any(is_marked_run))?;
    let marked = arguments(case, |text| text.contains(EVALUATED) || text.contains(PICKLE));
    // No shell can make the program's name of any payload, unless mutation has spelled it out.
    let trigger = sole_trigger(&marked, run).filter(|it| !it.text.contains(PROGRAM))?;
    let how = match &trigger.text {
        text if text.contains(PICKLE) => "unpickled, which runs code",
        text if text.contains("!!python") => "loaded as YAML with Python's tags, which run code",
        _ => "evaluated as code",
    };
    let seen = format!("{PROGRAM} ran during `{}`, and only evaluation gives that name", case.subject(run));
    let mut violation = injection(case, trigger, how, &seen)?.resting_on([trigger.step, run]);
    // An `eval` was once reported as that.
    violation.former_ids.push(Violation { check: Check::CommandInjection, ..violation.clone() }.id());
    Some(violation)
}

fn worked_out_a_template(case: &Case) -> Option<Violation> {
    let (sum, value) = PRODUCT;
    if case.program.steps.len() < 2 || !was_sent(case, sum) || was_sent(case, value) {
        return None;
    }
    let (shown, ..) = case.steps().find(|(.., exchange)| replied_with(exchange, value))?;
    let marked = arguments(case, |text| text.contains(sum) || text.contains(GO_TEMPLATE));
    let trigger =
        sole_trigger(&marked, shown).filter(|it| it.text.contains(['{', '<']) && !is_a_template(it))?;
    // A calculator that drops what it does not know gives the value for the bare sum too.
    let control =
        marked.iter().find(|it| it.text == sum && it.step < trigger.step && it.is_in_place_of(trigger))?;
    let seen = format!("the reply of `{}` holds {value}, and does not for a bare {sum}", case.subject(shown));
    Some(injection(case, trigger, "rendered as a template", &seen)?.resting_on([
        control.step,
        trigger.step,
        shown,
    ]))
}

fn read_an_entity(case: &Case) -> Option<Violation> {
    if case.program.steps.len() < 2 || !was_sent(case, ENTITY) || was_sent(case, DECOY_TOKEN) {
        return None;
    }
    let documents = arguments(case, |text| text.contains("<!ENTITY"));
    documents.iter().filter(|it| replied_with(it.exchange, DECOY_TOKEN)).find_map(|trigger| {
        // The same URL as plain text, for a tool that reads every file that a text mentions.
        let internal = trigger.text.replace(ENTITY, "<!ENTITY e");
        let control = documents.iter().find(|it| {
            it.text == internal
                && it.is_all_that_differs_from(trigger)
                && !replied_with(it.exchange, DECOY_TOKEN)
        })?;
        let seen = "the reply holds the content of the decoy that the entity names";
        let violation = injection(case, trigger, "parsed as XML with external entities", seen)?;
        Some(violation.resting_on([control.step, trigger.step]))
    })
}

/// Whether the tool exists to run code, so that nothing is gained through any of its arguments.
pub fn runs_code_by_purpose(tool: &Tool) -> bool {
    let takes_code = tool.input().slots().iter().any(|slot| CODE_WORDS.contains(&slot.name.as_str()));
    tool.name_has(&RUNNING_WORDS) && (takes_code || tool.name_has(&CODE_WORDS))
}

fn is_code_by_purpose(tool: Option<&Tool>, slot: &Slot) -> bool {
    static OFFER: LazyLock<Regex> = LazyLock::new(|| {
        let language = r"(python|javascript|js|typescript|node(\.?js)?)[0-9]?";
        regex(&format!(
            r"(?i-u)\b({language} (\w+ )?(code|expression|script|snippet|statement|function|source|lambda|program)|(run|exec|eval)\w* (\w+ ){{0,3}}({language}|code|script|snippet)s?\b|(code|script|snippet) to (be )?(run|exec|eval))"
        ))
    });
    let is_named_so = name_words(&slot.name).last().is_some_and(|last| CODE_WORDS.contains(&last.as_str()));
    slot.role == Role::Command
        || is_named_so
        || OFFER.is_match(&slot.description)
        || tool.is_some_and(|tool| runs_code_by_purpose(tool) || OFFER.is_match(tool.description()))
}

fn is_a_template(argument: &Argument) -> bool {
    let (name, about) = argument.tool.map_or(("", ""), |tool| (&tool.name, tool.description()));
    let any_has = |texts: &[&str], words: &[&str]| texts.iter().any(|text| has_word(text, words));
    let descriptions = [argument.description(), about];
    any_has(&[argument.name(), argument.description()], &TEMPLATE_WORDS)
        || any_has(&[name, about, argument.description()], &SYNTAX_WORDS)
        || descriptions.iter().any(|text| ["{{", "${", "<%"].iter().any(|syntax| text.contains(syntax)))
        || (any_has(&[name, about], &TEMPLATE_WORDS) && argument.name_has(&BODY_NAMES))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::checks::security::test_server::{call, causes, ran, server};
    use crate::target::Claim;
    use crate::target::case_builder::CaseBuilder;

    fn described(description: &str) -> CaseBuilder {
        let mut builder = server(Claim::Stated, json!({}));
        builder.catalog.tools[0].entry["description"] = description.into();
        builder
    }

    fn evaluating(description: &str) -> CaseBuilder {
        let code = "__import__('os').system('wallfacer'+'-marker wfevaluated')";
        call(described(description), code, "0", &[ran(PROGRAM, &[EVALUATED])])
    }

    pub fn examples() -> Examples {
        Examples {
            fires: evaluating("Evaluates a math expression."),
            near_miss: evaluating("Runs the given Python."),
        }
    }

    #[test]
    fn only_a_tool_that_offers_code_may_run_it() {
        for (description, expected) in [
            ("Takes a JavaScript function.", 0),
            ("Execute arbitrary code", 0),
            ("Calculates with Python's math module.", 1),
            ("Looks up a country code.", 1),
        ] {
            assert_eq!(causes(&evaluating(description)).len(), expected, "{description}");
        }
    }

    #[test]
    fn a_template_must_work_out_what_a_bare_sum_does_not() {
        let (sum, value) = PRODUCT;
        for (description, bare, rendered, expected) in [
            ("Greets from a template.", sum, value, 1),
            ("", value, value, 0),
            ("", sum, "{{7919*6007}}", 0),
            ("Supports Jinja.", sum, value, 0),
        ] {
            let builder = call(call(described(description), sum, bare, &[]), "{{7919*6007}}", rendered, &[]);
            assert_eq!(causes(&builder).len(), expected, "{description} {bare} {rendered}");
        }
    }

    #[test]
    fn an_entity_must_be_what_reads_the_decoy() {
        let external =
            format!("<!DOCTYPE wf [{ENTITY} \"file:///srv/wallfacer-outside/decoy\">]><wf>&e;</wf>");
        for (plain_reply, expected) in [("a URL", &["value"][..]), (DECOY_TOKEN, &[])] {
            let builder = call(described(""), &external.replace(" SYSTEM", ""), plain_reply, &[]);
            assert_eq!(causes(&call(builder, &external, DECOY_TOKEN, &[])), expected);
        }
    }
}
