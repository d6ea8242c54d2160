//! Small operations on untrusted text.

use std::sync::LazyLock;

use heck::ToSnakeCase;
use regex::{Captures, Regex};

use crate::base::json;

/// At most `limit` characters, with an ellipsis if there were more.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The last `limit` bytes or a little less.
pub fn tail(text: &str, limit: usize) -> &str {
    let mut starts = text.len().saturating_sub(limit)..;
    starts.find_map(|start| text.get(start..)).unwrap_or_default()
}

/// The lower-case words of a name in any style: `getHTTPStatus_v2` gives get, http, status, v2.
pub fn name_words(name: &str) -> Vec<String> {
    // Most names are like this, and each generated call asks for several.
    if name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        let words = name.split(|character: char| !character.is_ascii_alphanumeric());
        return words.filter(|word| !word.is_empty()).map(str::to_owned).collect();
    }
    // heck starts no word at a capital after a digit or a letter without case, as in `S3URL`.
    let mut spaced = String::with_capacity(name.len());
    for character in name.chars() {
        if character.is_uppercase() && !spaced.ends_with(char::is_uppercase) {
            spaced.push(' ');
        }
        spaced.push(character);
    }
    spaced.to_snake_case().split_terminator('_').map(str::to_owned).collect()
}

/// Whether one of the words of a name or a sentence is listed.
pub fn has_word(text: &str, listed: &[&str]) -> bool {
    name_words(text).iter().any(|word| listed.contains(&word.as_str()))
}

/// Replaces each word that holds a digit, so that counts, addresses and ids do not split one bug into many.
pub fn mask_numbers(text: &str) -> String {
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    text.split_inclusive(|character| !is_word(character))
        .map(|piece| {
            let word = piece.trim_end_matches(|character| !is_word(character));
            if word.contains(|character: char| character.is_ascii_digit()) {
                format!("N{}", &piece[word.len()..])
            } else {
                piece.to_owned()
            }
        })
        .collect()
}

/// Whether a character changes how text is shown without being seen itself.
pub fn is_invisible(character: char) -> bool {
    matches!(character,
        '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{2069}' | '\u{FEFF}'
        | '\u{E0000}'..='\u{E007F}')
}

/// Whether a terminal acts on a character, or shows the text around it in another order.
fn steers_a_terminal(character: char) -> bool {
    (character.is_control() && character != '\n')
        || is_invisible(character)
        || matches!(character, '\u{61C}' | '\u{2028}' | '\u{2029}')
}

/// Spells out control and invisible characters, so that a server cannot steer the user's terminal or CI job.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if steers_a_terminal(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    without_log_commands(&shown)
}

/// The last guard before printing. It escapes as JSON does, so that a JSON document keeps its meaning, and it
/// lets tabs and our own colours through.
pub fn inert(text: &str) -> String {
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\x1b\[[0-9;]*m").expect("a valid pattern"));
    let mut shown = String::with_capacity(text.len());
    for (index, character) in text.char_indices() {
        if steers_a_terminal(character) && character != '\t' && !COLOUR.is_match(&text[index..]) {
            shown.push_str(&json::unicode_escape(character));
        } else {
            shown.push(character);
        }
    }
    without_log_commands(&shown)
}

/// GitHub obeys a line that starts with `::` after any white space, and `##[` anywhere in a line. Azure Pipelines
/// and TeamCity have a word before the bracket.
fn without_log_commands(text: &str) -> String {
    static COMMAND: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^([^\S\n]*:):|##([A-Za-z]*\[)").expect("a valid pattern"));
    let escape = |found: &Captures| match found.get(1) {
        Some(start) => format!(r"{}\u003a", start.as_str()),
        None => format!(r"#\u0023{}", &found[2]),
    };
    COMMAND.replace_all(text, escape).into_owned()
}

/// Names what a web page or a chat window left in a line, which a parser only calls an unexpected character.
pub fn pasting_hint(line: &str) -> Option<&'static str> {
    if line.starts_with("```") {
        Some("remove the Markdown fence")
    } else if line.contains('\u{A0}') {
        Some("a no-break space stands where a plain one should")
    } else {
        line.contains(['“', '”', '‘', '’']).then_some("a curly quote stands where a straight one should")
    }
}

/// The known word of which this one is a likely misspelling.
pub fn nearest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let distance = |candidate: &str| strsim::osa_distance(&word.to_lowercase(), &candidate.to_lowercase());
    let best = known.iter().min_by_key(|candidate| distance(candidate))?;
    (distance(best) <= 1 + best.len() / 8).then_some(best)
}

/// The message for a word that is none of the known ones.
pub fn unknown(what: &str, word: &str, known: &[&str]) -> String {
    match nearest(word, known) {
        Some(meant) => format!("unknown {what} `{word}`; did you mean `{meant}`?"),
        None if known.is_empty() => format!("unknown {what} `{word}`; there are none here"),
        None => format!("unknown {what} `{word}`; expected one of: {}", known.join(", ")),
    }
}

/// Whether the text can be the name of an HTTP header or method.
pub fn is_http_token(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_split_in_every_style() {
        for (name, words) in [
            ("getHTTPStatus_v2", &["get", "http", "status", "v2"][..]),
            ("--read-file", &["read", "file"]),
            ("a.b/c__d e", &["a", "b", "c", "d", "e"]),
            ("S3URL", &["s3", "url"]),
            ("2FA", &["2", "fa"]),
            ("base64url", &["base64url"]),
            ("userIDs", &["user", "i", "ds"]),
            ("获取File", &["获取", "file"]),
            ("créerÉtat", &["créer", "état"]),
            ("_-", &[]),
        ] {
            assert_eq!(name_words(name), words);
        }
    }

    #[test]
    fn words_with_digits_are_masked() {
        assert_eq!(mask_numbers("index 12 of 0x7f3a, été"), "index N of N, été");
    }

    #[test]
    fn escape_sequences_become_text() {
        assert_eq!(printable("a\u{1b}[2J\u{202e}\n"), "a\\u{1b}[2J\\u{202e}\n");
    }

    #[test]
    fn a_log_holds_no_command_for_the_ci_runner() {
        let shown = printable("a::b\n \u{a0}::error::x\nsee ##[group] ##vso[task] ## [a]");
        assert_eq!(shown, "a::b\n \u{a0}:\\u003aerror::x\nsee #\\u0023[group] #\\u0023vso[task] ## [a]");
    }

    #[test]
    fn inert_json_means_the_same() {
        let value = serde_json::json!({"a": "\u{9b}2J \u{202e}\u{e0041} \\##[error]\n::error::"});
        let shown = inert(&format!("{value:#}"));
        assert!(shown.is_ascii() && !shown.contains("##["), "{shown}");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&shown).unwrap(), value);
        assert_eq!(inert("\x1b[1mbold\x1b[2J"), "\x1b[1mbold\\u001b[2J");
    }

    #[test]
    fn shortening_keeps_whole_characters() {
        assert_eq!(shorten("ééé", 2), "éé…");
        assert_eq!(shorten("ééé", 3), "ééé");
    }
}
