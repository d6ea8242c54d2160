//! Reads from a refusal what the server would rather have had.

use std::sync::LazyLock;

use regex::Regex;

use crate::lexicon::failure::regex;
use crate::lexicon::notation::{extensions_in, values_in_formats};

const MAX_CHOICES: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub enum Demand {
    /// A file with this extension.
    Ending(String),
    /// This very value: an allowed one, an example, or one in the format that was asked for.
    Value(String),
    Json,
    AbsolutePath,
    RelativePath,
    Directory,
    /// An argument that was left out.
    Presence,
    /// Fewer of the arguments that were given.
    Absence,
    /// More items in a list.
    Length,
    /// A name that is not taken.
    Novelty,
    /// Something that exists.
    Existence,
    /// The same value in an argument and in the one that confirms it.
    Agreement,
}

const PHRASES: [(Demand, &str); 10] = [
    (Demand::Agreement, r"(must|not|n't)\ match|mismatch|differ|confirm"),
    (Demand::Length, r"(at\ least|needs?|requires?|exactly)\ ([2-4]|two|three)\b"),
    (
        Demand::Absence,
        r"not\ both|mutually\ exclusive|only\ one\ of|exactly\ one|(cannot|can't)\ .{0,30}(both|together)",
    ),
    (
        Demand::Presence,
        r"required|requires|missing|must\ (be\ )?(provide|specif|suppl|give|set|pass|include)|either|at\ least\ one|one\ of
        | \b(provide|specify|pass|give|needs?)\b|no\ .{1,30}\ (provided|specified|given)|(not|cannot)\ be\ empty",
    ),
    (Demand::Json, r"json|expecting\ value|unexpected\ token|looking\ for\ beginning\ of\ value"),
    (Demand::AbsolutePath, r"(be|an|not)\ absolute"),
    (Demand::RelativePath, r"(be|a)\ relative|absolute\ paths?\ (is|are)\ not"),
    (Demand::Directory, r"not\ a\ (directory|folder)|be\ a\ (directory|folder)|ENOTDIR"),
    (Demand::Novelty, r"already|exists\b|duplicate|EEXIST|is\ taken"),
    (
        Demand::Existence,
        r"not\ found|no\ such|n[o']t\ exist|unknown|ENOENT|(not|n't)\ find|is\ a\ directory|EISDIR|not\ a\ file|no\ \w+\ (named|with|called)",
    ),
];

/// The most specific first.
pub fn demands_in(text: &str) -> Vec<Demand> {
    static COMPILED: LazyLock<[(Demand, Regex); 10]> = LazyLock::new(|| {
        PHRASES.map(|(demand, phrase)| (demand, regex(&format!("(?xi-u){}", phrase.replace(".{", "[ -~]{")))))
    });
    let endings = extensions_in(text).into_iter().take(MAX_CHOICES).map(Demand::Ending);
    let values = choices_in(text).into_iter().chain(values_in_formats(text)).map(Demand::Value);
    let phrased = COMPILED.iter().filter(|(_, phrase)| phrase.is_match(text)).map(|(it, _)| it.clone());
    endings.chain(values).chain(phrased).collect()
}

/// The items after words such as "one of" and "Available sheets:".
fn choices_in(text: &str) -> Vec<String> {
    static CUE: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r#"(?xi-u) \b(?: (?:one\ of|choose\ from|did\ you\ mean|e\.g\.,?|for\ example,?|such\ as|like|examples?:)[a-z\ ]{0,16}:
                | one\ of|choose\ from|did\ you\ mean|e\.g\.,?|for\ example,?|such\ as|like\b|examples?:
                | (?:valid|allowed|available|supported|accepted|possible|known|existing|expected|options|choices)
                  [a-z_\ ]{0,24}(?:"?:|\ are\b:?|\ is\b:?)
                | (?:must\ be|should\ be|expected|use)(?:\ either)?\ (?<bare>['"`]|\w+(?:,|\ or\ )|(?:at\ least|>=)\ \d)
            )"#,
        )
    });
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| regex(r#"['"`]([^'"`]{1,80})['"`]"#));
    let mut choices = Vec::new();
    for cue in CUE.captures_iter(text) {
        let start = cue.name("bare").map_or_else(|| cue.get(0).map_or(0, |it| it.end()), |it| it.start());
        let rest = text[start..].trim_start_matches([' ', '\n', '[', '(', '{', '-']);
        let list = rest.split(['\n', ']', ')', ';']).next().unwrap_or_default();
        let list = list.split(". ").next().unwrap_or_default().trim_end_matches(['.', '?']);
        if list.starts_with(['\'', '"', '`']) {
            choices.extend(QUOTED.captures_iter(list).take(MAX_CHOICES).map(|found| found[1].to_owned()));
        } else {
            let items = list.split([',', '|']).flat_map(|item| item.split(" or "));
            let items =
                items.map(|item| item.trim().trim_start_matches("at least ").trim_start_matches(">= "));
            let items = items.filter(|item| !item.is_empty() && item.split(' ').count() <= 2);
            choices.extend(items.take(MAX_CHOICES).map(|item| item.trim_matches(['"', '}']).to_owned()));
        }
    }
    choices.retain(|choice| !choice.starts_with('.') && choice != "none");
    choices
}
