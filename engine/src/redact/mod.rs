//! Keeps secrets out of everything that is stored or printed.
//!
//! A secret is known by where it came from (the config, a header, the environment, a server's reply) or, in
//! free text, by the key before it. What we generated ourselves is no secret and is left alone, so that it replays.

mod canary;
mod classify;
mod spelling;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde_json::Value;

pub use self::canary::canary;
use self::classify::{ISSUED_KEY, is_stock_value};
pub use self::classify::{
    Secrecy, holds_issued_key, is_sensitive_name, looks_like_a_token, looks_random, secrecy,
};
use self::spelling::Spellings;
use crate::base::json;
use crate::model::finding::Finding;

pub const PLACEHOLDER: &str = "<redacted>";

/// A shorter value that a server returns under a sensitive key is a flag or a count, not a secret.
const SHORTEST_SECRET: usize = 6;
const MAX_SECRETS_FROM_REPLIES: usize = 256;

/// Patterns that recognise a secret in free text by the words around it. Each captures only the secret.
static LABELLED: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    let key =
        "authorization|cookie|secret|passw(?:or)?d|passphrase|token|(?:api|access|private|secret)[-_]?key";
    let is = r#"\\?["']?\s*[:=]\s*\\?"#;
    let scheme = r"(?:(?:bearer|basic|token)\s+)?";
    let pair = r#"[^\s;="'\\<]+=[^\s;"'\\]*"#;
    [
        format!(r#"(?:(?:{key}){is}["']?{scheme}|\bbearer\s+)([^\s"'\\,;)\]}}<]{{4,}})"#),
        format!(r#"(?:{key}){is}["']{scheme}([^\s"'\\<][^\n"'\\<]{{3,}})\\?["']"#),
        format!(r#"cookie{is}["']?({pair}(?:; *{pair})+)"#),
        r#"://[^\s/:@]*:([^\s/"]+)@"#.to_owned(),
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----([^-<]{20,})".to_owned(),
    ]
    .map(|pattern| Regex::new(&format!("(?i){pattern}")).expect("a valid pattern"))
});

/// The secrets that stand inside a longer value, such as a URL or a connection string.
pub fn secrets_within(value: &str) -> Vec<&str> {
    let mut secrets: Vec<_> = labelled(value).map(|place| &value[place]).collect();
    if let Some((_, address)) = value.split_once("://") {
        let parts =
            address.split(['/', '?', '&', '#', '@']).map(|part| part.split_once('=').unwrap_or(("", part)));
        // A host's name has dots.
        let is_secret =
            |(name, part): &(&str, &str)| !part.contains('.') && secrecy(name, part) > Secrecy::Open;
        secrets.extend(parts.filter(is_secret).map(|(_, part)| part));
    }
    secrets.retain(|secret| !is_stock_value(secret));
    secrets
}

#[derive(Clone, Debug, Default)]
pub struct Redactor {
    /// The user's secrets.
    given: Spellings,
    from_replies: VecDeque<String>,
    /// The latest tokens of the configured users.
    issued: VecDeque<String>,
}

impl Redactor {
    /// Adds a value that is secret whatever its name, such as a header's, and the parts that may show alone.
    pub fn add(&mut self, secret: &str) {
        let after_scheme = secret.split_once(' ').map(|(_, credentials)| credentials.trim());
        let cookies = secret.split(';').filter_map(|cookie| Some(cookie.split_once('=')?.1.trim()));
        let basic =
            after_scheme.and_then(|encoded| String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok());
        let password = basic.as_deref().and_then(|basic| Some(basic.split_once(':')?.1));
        let parts = after_scheme.into_iter().chain(cookies).chain(password);
        let parts = parts.filter(|part| part.len() >= SHORTEST_SECRET);
        parts.chain([secret]).filter(|part| !is_stock_value(part)).for_each(|part| self.given.add(part));
    }

    /// Adds whatever is secret in a variable, a flag or a URL.
    pub fn add_setting(&mut self, name: &str, value: &str) {
        if secrecy(name, value) > Secrecy::Open || looks_like_a_token(value) {
            self.add(value);
        }
        secrets_within(value).into_iter().for_each(|secret| self.add(secret));
        if let Some(address) = value.strip_prefix("https://").or_else(|| value.strip_prefix("http://")) {
            address.split(['/', '?', '&', '#', '@']).for_each(|part| self.add_word(part));
        }
    }

    /// Adds the secrets of a command line: `--token VALUE`, `--token=VALUE`, a password in a URL.
    pub fn add_command(&mut self, command: &[String]) {
        for (previous, argument) in command.iter().zip(command.iter().skip(1)) {
            let is_flag = previous.starts_with('-') && !previous.contains('=');
            if is_flag && is_sensitive_name(previous) && !argument.starts_with("--") {
                self.add_setting(previous, argument);
            }
            self.add_word(argument);
            // What follows `sh -c` is a command line too.
            let words = argument.split_whitespace().map(|word| word.trim_matches(['"', '\'']).to_owned());
            self.add_command(&words.collect::<Vec<_>>());
        }
    }

    /// `NAME=VALUE`, or a bare value, which may end in the padding of base64.
    fn add_word(&mut self, word: &str) {
        match word.split_once('=') {
            Some((name, value)) if !name.contains("://") && !matches!(value, "" | "=") => {
                self.add_setting(name, value)
            }
            _ => self.add_setting("", word),
        }
    }

    /// Remembers what a server returned under a sensitive key, unless it only echoes `sent`.
    pub fn add_reply(&mut self, reply: &Value, sent: &Value) {
        json::visit_embedded(reply, &mut |pointer, value| {
            let Some(text) = value.as_str().filter(|text| text.len() >= SHORTEST_SECRET) else { return };
            if is_sensitive_name(json::last_key(pointer))
                && !json::mentions(sent, text)
                && !self.from_replies.iter().any(|known| known == text)
            {
                if self.from_replies.len() == MAX_SECRETS_FROM_REPLIES {
                    self.from_replies.pop_front();
                }
                self.from_replies.push_back(text.to_owned());
            }
        });
    }

    /// Remembers a token that a user's login has just returned.
    pub fn add_issued(&mut self, token: &str) {
        if token.len() >= SHORTEST_SECRET && !self.issued.iter().any(|known| known == token) {
            self.issued.truncate(MAX_SECRETS_FROM_REPLIES - 1);
            self.issued.push_front(token.to_owned());
        }
    }

    /// Whether the text holds a secret that the user gave us, or a token that one was exchanged for.
    pub fn holds_secret(&self, text: &str) -> bool {
        !self.given.find(text).is_empty() || self.issued.iter().any(|token| text.contains(token))
    }

    /// For text that is only read: known secrets go, and whatever follows a sensitive key.
    pub fn text(&self, text: &str) -> String {
        let mut from_replies = Spellings::default();
        self.from_replies.iter().chain(&self.issued).for_each(|secret| from_replies.add(secret));
        let text = hide(text, self.given.find(text).into_iter().chain(from_replies.find(text)));
        hide(&text, labelled(&text))
    }

    /// For values that are replayed: only the user's secrets go.
    pub fn value(&self, value: &mut Value) {
        json::edit_strings(value, &mut |text| {
            let issued = self.issued.iter().flat_map(|token| text.match_indices(token));
            let issued = issued.map(|(start, token)| start..start + token.len());
            *text = hide(text, self.given.find(text).into_iter().chain(issued));
        });
    }

    pub fn finding(&self, finding: &mut Finding) {
        finding.message = self.text(&finding.message);
        finding.details = self.text(&finding.details);
        finding.location.iter_mut().for_each(|location| location.file = self.text(&location.file));
        for frame in &mut finding.stack {
            (frame.file, frame.function) = (self.text(&frame.file), self.text(&frame.function));
        }
        let repro = &mut finding.repro;
        self.value(&mut repro.tool_call);
        repro
            .program
            .steps
            .iter_mut()
            .flat_map(|step| step.templates_mut())
            .for_each(|value| self.value(value));
        repro.program.steps.iter_mut().for_each(|step| self.value(&mut step.extra));
        let replies = repro.program.steps.iter_mut().flat_map(|step| &mut step.api);
        replies.filter_map(|reply| reply.json.as_mut()).for_each(|body| self.value(body));
        if let Some(rule) = &mut repro.rule {
            self.value(&mut rule.definition);
        }
    }
}

fn labelled(text: &str) -> impl Iterator<Item = Range<usize>> + '_ {
    let found = LABELLED.iter().chain([&*ISSUED_KEY]).flat_map(|pattern| pattern.captures_iter(text));
    let is_scheme =
        |word: &str| ["bearer", "basic", "token"].iter().any(|scheme| word.eq_ignore_ascii_case(scheme));
    let is_reference = |word: &str| word.starts_with("${") || word.starts_with("{{");
    let secrets = found.filter_map(|found| found.get(1));
    secrets.filter(move |it| !is_scheme(it.as_str()) && !is_reference(it.as_str())).map(|it| it.range())
}

/// Places that overlap get one placeholder, so that no part of either is left.
fn hide(text: &str, places: impl Iterator<Item = Range<usize>>) -> String {
    let mut places: Vec<_> = places.collect();
    places.sort_by_key(|place| place.start);
    let (mut hidden, mut done) = (String::new(), 0);
    for place in places {
        if place.start >= done {
            hidden.extend([&text[done..place.start], PLACEHOLDER]);
        }
        done = done.max(place.end);
    }
    hidden + &text[done..]
}

/// Puts back what was redacted from a payload. `look_up` gets each such member's key in upper case.
pub fn restore(value: &mut Value, look_up: &mut dyn FnMut(&str) -> Option<String>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| restore(item, look_up)),
        Value::Object(members) => {
            for (key, member) in members {
                match member {
                    Value::String(text) if text.contains(PLACEHOLDER) => {
                        if let Some(secret) = look_up(&key.to_ascii_uppercase()) {
                            *text = text.replace(PLACEHOLDER, &secret);
                        }
                    }
                    _ => restore(member, look_up),
                }
            }
        }
        _ => {}
    }
}
