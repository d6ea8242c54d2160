//! Keeps secrets out of everything that is stored or printed.
//!
//! A secret is known by where it came from (the config, a header, the environment, a server's reply) or, in
//! free text, by the key before it. What we generated ourselves is no secret and is left alone, so that it replays.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::finding::Finding;
use crate::json;
use crate::text::name_words;

pub const PLACEHOLDER: &str = "<redacted>";

/// Shorter values turn up everywhere by chance, and replacing them would garble the evidence.
const SHORTEST_SECRET: usize = 6;
const MAX_SECRETS_FROM_REPLIES: usize = 256;

static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    let key = r"(?:authorization|cookie|secret|passw(?:or)?d|token|(?:api|access|private|secret)[-_]?key)";
    let after_key = format!(r#"{key}\\?["']?\s*[:=]\s*\\?["']?(?:(?:bearer|basic)\s+)?"#);
    let pattern = format!(r#"(?i)({after_key}|\bbearer\s+)([^\s"'\\,;)\]}}<]{{4,}})"#);
    Regex::new(&pattern).expect("a valid pattern")
});
static URL_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(://[^\s/:@]*:)([^\s/@]+)@").expect("a valid pattern"));

/// Whether the name of an argument, variable, flag or header says that its value is a secret.
pub fn is_sensitive_name(name: &str) -> bool {
    const WORDS: [&str; 13] = [
        "token",
        "secret",
        "password",
        "passwd",
        "passphrase",
        "bearer",
        "apikey",
        "auth",
        "authorization",
        "cookie",
        "credential",
        "credentials",
        "pat",
    ];
    let words = name_words(name);
    let is_page_token =
        words.iter().any(|word| matches!(word.as_str(), "page" | "progress" | "continuation"));
    let qualified_key = words.windows(2).any(|pair| {
        pair[1] == "key"
            && matches!(pair[0].as_str(), "api" | "private" | "access" | "signing" | "encryption")
    });
    qualified_key || (!is_page_token && words.iter().any(|word| WORDS.contains(&word.as_str())))
}

/// Whether a value looks minted, not typed: long, unbroken, and a mix of letters and digits.
pub fn looks_like_a_token(value: &str) -> bool {
    value.len() >= 20
        && value.chars().all(|character| character.is_ascii_alphanumeric() || "-_+=".contains(character))
        && value.contains(|character: char| character.is_ascii_digit())
        && value.contains(|character: char| character.is_ascii_alphabetic())
}

#[derive(Clone, Debug, Default)]
pub struct Redactor {
    /// Longest first, so that a secret which holds another goes whole.
    given: Vec<String>,
    from_replies: VecDeque<String>,
}

impl Redactor {
    /// Adds a value that is secret whatever its name, such as a header's.
    pub fn add(&mut self, secret: &str) {
        let after_scheme = secret.split_once(' ').map(|(_, credentials)| credentials.trim());
        for secret in [Some(secret), after_scheme].into_iter().flatten() {
            if secret.len() >= SHORTEST_SECRET && !self.given.iter().any(|known| known == secret) {
                let place = self.given.partition_point(|known| known.len() >= secret.len());
                self.given.insert(place, secret.to_owned());
            }
        }
    }

    /// Adds whatever is secret in a variable, a flag or a URL's parameter.
    pub fn add_setting(&mut self, name: &str, value: &str) {
        let is_path = value.starts_with(['/', '.', '~']);
        if !is_path && (is_sensitive_name(name) || looks_like_a_token(value)) {
            self.add(value);
        }
        for found in URL_PASSWORD.captures_iter(value).chain(LABELLED.captures_iter(value)) {
            self.add(&found[2]);
        }
    }

    /// Adds the secrets of a command line: `--token VALUE`, `--token=VALUE`, a password in a URL.
    pub fn add_command(&mut self, command: &[String]) {
        for (previous, argument) in command.iter().zip(command.iter().skip(1)) {
            match argument.split_once('=') {
                Some((name, value)) if !name.contains("://") => self.add_setting(name, value),
                _ if previous.starts_with('-') && !argument.starts_with('-') => {
                    self.add_setting(previous, argument)
                }
                _ => self.add_setting("", argument),
            }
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

    /// Whether the text holds a secret that the user gave us.
    pub fn holds_secret(&self, text: &str) -> bool {
        self.given.iter().any(|secret| text.contains(secret))
    }

    /// For text that is only read: known secrets go, and whatever follows a sensitive key.
    pub fn text(&self, text: &str) -> String {
        let text = hide(text, self.given.iter().chain(&self.from_replies));
        let text = LABELLED.replace_all(&text, format!("${{1}}{PLACEHOLDER}"));
        URL_PASSWORD.replace_all(&text, format!("${{1}}{PLACEHOLDER}@")).into_owned()
    }

    /// For values that are replayed: only the user's secrets go.
    pub fn value(&self, value: &mut Value) {
        json::edit_strings(value, &mut |text| {
            if self.holds_secret(text) {
                *text = hide(text, self.given.iter());
            }
        });
    }

    pub fn finding(&self, finding: &mut Finding) {
        finding.message = self.text(&finding.message);
        finding.details = self.text(&finding.details);
        let repro = &mut finding.repro;
        self.value(&mut repro.tool_call);
        repro
            .program
            .steps
            .iter_mut()
            .flat_map(|step| step.templates_mut())
            .for_each(|value| self.value(value));
        if let Some(rule) = &mut repro.rule {
            self.value(&mut rule.definition);
        }
    }
}

fn hide<'a>(text: &str, secrets: impl Iterator<Item = &'a String>) -> String {
    secrets.fold(text.to_owned(), |text, secret| {
        let quoted = Value::from(secret.as_str()).to_string();
        text.replace(secret, PLACEHOLDER).replace(&quoted[1..quoted.len() - 1], PLACEHOLDER)
    })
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_are_judged_by_whole_words() {
        for name in ["GITHUB_TOKEN", "db_password", "apiKey", "X-Api-Key", "--auth", "Authorization"] {
            assert!(is_sensitive_name(name), "{name}");
        }
        for name in ["max_tokens", "author", "key", "next_page_token", "PATH"] {
            assert!(!is_sensitive_name(name), "{name}");
        }
    }

    #[test]
    fn secrets_go_by_origin_under_any_name() {
        let mut redactor = Redactor::default();
        redactor.add("Bearer open-sesame");
        redactor.add_setting("DSN", "postgres://app:hunter22@db.invalid/app");
        redactor.add_command(&["serve", "--token", "swordfish", "--name", "shelves"].map(String::from));
        assert_eq!(
            redactor.text("open-sesame hunter22 swordfish shelves"),
            "<redacted> <redacted> <redacted> shelves"
        );
    }

    #[test]
    fn text_loses_what_follows_a_sensitive_key() {
        let text =
            Redactor::default().text(r#"db_password=abcd1 {"token": "efgh2"} Bearer ijkl3 count=5555"#);
        assert_eq!(text, r#"db_password=<redacted> {"token": "<redacted>"} Bearer <redacted> count=5555"#);
    }

    #[test]
    fn a_reply_s_secret_goes_and_an_echo_stays() {
        let mut redactor = Redactor::default();
        let reply = json!({"content": [{"text": r#"{"session_token": "minted", "password": "echoed"}"#}]});
        redactor.add_reply(&reply, &json!({"password": "echoed"}));
        assert_eq!(redactor.text("minted echoed"), "<redacted> echoed");
    }

    #[test]
    fn a_generated_password_replays_and_the_user_s_is_restored() {
        let mut redactor = Redactor::default();
        redactor.add("the-real-one");
        let original = json!({"password": "generated", "login": {"api-key": "the-real-one"}});
        let mut value = original.clone();
        redactor.value(&mut value);
        assert_eq!(value, json!({"password": "generated", "login": {"api-key": PLACEHOLDER}}));
        restore(&mut value, &mut |key| (key == "API-KEY").then(|| "the-real-one".into()));
        assert_eq!(value, original);
    }
}
