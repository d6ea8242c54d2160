//! Keeps secrets out of everything that is stored or printed.
//!
//! A secret is known by where it came from (the config, a header, the environment, a server's reply) or, in
//! free text, by the key before it. What we generated ourselves is no secret and is left alone, so that it replays.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde_json::Value;

use crate::finding::Finding;
use crate::json;
use crate::text::{name_words, percent_decoded};

pub const PLACEHOLDER: &str = "<redacted>";

/// Shorter values turn up everywhere by chance, and replacing them would garble the evidence.
const SHORTEST_SECRET: usize = 6;
/// Less than this of a secret's start gives nothing away.
const SHORTEST_PIECE: usize = 4;
const MAX_SECRETS_FROM_REPLIES: usize = 256;

/// The places in free text where the words around it show a secret, which is the only group of each.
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

/// Whether the name of an argument, variable, flag or header says that its value is a secret.
pub fn is_sensitive_name(name: &str) -> bool {
    const WORDS: [&str; 7] =
        ["bearer", "auth", "authorization", "cookie", "credential", "credentials", "pat"];
    /// These are often run together with what they are for, as in `PGPASSWORD`.
    const ENDINGS: [&str; 7] =
        ["secret", "password", "passwd", "passphrase", "apikey", "accesstoken", "authtoken"];
    let words = name_words(name);
    let previous_words = std::iter::once("").chain(words.iter().map(String::as_str));
    previous_words.zip(&words).any(|(previous, word)| match word.as_str() {
        "token" => !matches!(previous, "page" | "progress" | "continuation"),
        "key" => matches!(previous, "api" | "private" | "access" | "signing" | "encryption"),
        "pass" | "pwd" => !previous.is_empty() && words.last() == Some(word),
        word => WORDS.contains(&word) || ENDINGS.iter().any(|ending| word.ends_with(ending)),
    })
}

/// Whether a value looks minted, not typed: long, unbroken, and a mix of letters and digits.
pub fn looks_like_a_token(value: &str) -> bool {
    value.len() >= 20
        && value.chars().all(|character| character.is_ascii_alphanumeric() || "-_+=".contains(character))
        && value.contains(|character: char| character.is_ascii_digit())
        && value.contains(|character: char| character.is_ascii_alphabetic())
}

/// One key in 64 that is written in base64 starts with a slash, and it has far more capitals than a path.
fn looks_like_a_path(value: &str) -> bool {
    let is_base64 = value.len() >= 24
        && BASE64_STANDARD.decode(value).is_ok()
        && value.bytes().filter(u8::is_ascii_uppercase).count() * 5 >= value.len();
    ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start)) && !is_base64
}

#[derive(Clone, Debug, Default)]
pub struct Redactor {
    /// Each secret of the user's, in all its [`spellings`].
    given: Vec<String>,
    from_replies: VecDeque<String>,
}

impl Redactor {
    /// Adds a value that is secret whatever its name, such as a header's, and the parts that may show alone.
    pub fn add(&mut self, secret: &str) {
        let after_scheme = secret.split_once(' ').map(|(_, credentials)| credentials.trim());
        let cookies = secret.split(';').filter_map(|cookie| Some(cookie.split_once('=')?.1.trim()));
        let basic =
            after_scheme.and_then(|encoded| String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok());
        let password = basic.as_deref().and_then(|basic| Some(basic.split_once(':')?.1));
        let parts = [secret].into_iter().chain(after_scheme).chain(cookies).chain(password);
        for spelling in parts.filter(|part| part.len() >= SHORTEST_SECRET).flat_map(spellings) {
            if spelling.len() >= SHORTEST_SECRET && !self.given.contains(&spelling) {
                self.given.push(spelling);
            }
        }
    }

    /// Adds whatever is secret in a variable, a flag or a URL.
    pub fn add_setting(&mut self, name: &str, value: &str) {
        if !looks_like_a_path(value) && (is_sensitive_name(name) || looks_like_a_token(value)) {
            self.add(value);
        }
        labelled(value).for_each(|place| self.add(&value[place]));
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

    /// Whether the text holds a secret that the user gave us.
    pub fn holds_secret(&self, text: &str) -> bool {
        self.given.iter().any(|secret| text.contains(secret))
    }

    /// For text that is only read: known secrets go, and whatever follows a sensitive key.
    pub fn text(&self, text: &str) -> String {
        let from_replies: Vec<_> = self.from_replies.iter().flat_map(|secret| spellings(secret)).collect();
        let known = self.given.iter().chain(&from_replies);
        let text = hide(text, known.flat_map(|secret| occurrences(text, secret)));
        hide(&text, labelled(&text))
    }

    /// For values that are replayed: only the user's secrets go.
    pub fn value(&self, value: &mut Value) {
        json::edit_strings(value, &mut |text| {
            if self.holds_secret(text) {
                *text = hide(text, self.given.iter().flat_map(|secret| occurrences(text, secret)));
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

/// A secret as it is, in a JSON string, in JSON inside a JSON string, and on either side of a URL's encoding.
fn spellings(secret: &str) -> [String; 6] {
    let escaped = |text: &str| json::escaped(text).into_owned();
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let encoded: String = secret.bytes().map(encode).collect();
    let as_path = encoded.replace("%2F", "/");
    [secret.to_owned(), escaped(secret), escaped(&escaped(secret)), encoded, as_path, percent_decoded(secret)]
}

/// Evidence is shortened before it gets here, so the start of a secret before an ellipsis counts too.
fn occurrences<'a>(text: &'a str, secret: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let whole = text.match_indices(secret).map(|(start, _)| start..start + secret.len());
    let cut_short = text.match_indices('…').filter_map(|(end, _)| {
        let mut starts = (SHORTEST_PIECE..secret.len()).rev().filter_map(|length| secret.get(..length));
        starts.find(|start| text[..end].ends_with(start)).map(|start| end - start.len()..end)
    });
    whole.chain(cut_short)
}

fn labelled(text: &str) -> impl Iterator<Item = Range<usize>> + '_ {
    let found = LABELLED.iter().flat_map(|pattern| pattern.captures_iter(text));
    let is_scheme =
        |word: &str| ["bearer", "basic", "token"].iter().any(|scheme| word.eq_ignore_ascii_case(scheme));
    found.filter_map(move |found| {
        found.get(1).filter(|secret| !is_scheme(secret.as_str())).map(|secret| secret.range())
    })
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_are_judged_by_their_words() {
        for name in ["GITHUB_TOKEN", "db_password", "apiKey", "X-Api-Key", "--auth", "Authorization"] {
            assert!(is_sensitive_name(name), "{name}");
        }
        for name in ["PGPASSWORD", "MYSQL_PWD", "DB_PASS", "FACEBOOK_PAGE_ACCESS_TOKEN"] {
            assert!(is_sensitive_name(name), "{name}");
        }
        for name in ["max_tokens", "author", "key", "next_page_token", "PATH", "PWD", "first_pass_rate"] {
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

    #[test]
    fn a_secret_is_found_wherever_a_command_line_has_it() {
        let table: [(&[&str], &str); 8] = [
            (&["--password", "tea=4two"], "tea=4two"),
            (&["--password", "-dashing"], "-dashing"),
            (&["--password", ".dotted"], ".dotted"),
            (&["--secret", "/QxTfBwK7MdENGbPxRfiCYzz"], "/QxTfBwK7MdENGbPxRfiCYzz"),
            (&["c2Vjb25kIGJyZWFrZmFzdA=="], "c2Vjb25kIGJyZWFrZmFzdA=="),
            (&["-c", "serve --token 'swordfish'"], "swordfish"),
            (&["https://a.invalid/k3y0f1234567890abcdefgh/mcp"], "k3y0f1234567890abcdefgh"),
            (&["https://a.invalid/mcp?token=swordfish&page=1"], "swordfish"),
        ];
        for (arguments, secret) in table {
            let mut redactor = Redactor::default();
            let command = ["run", "--token-file", "./token.txt"].iter().chain(arguments);
            redactor.add_command(&command.map(|word| word.to_string()).collect::<Vec<_>>());
            assert_eq!(redactor.text(&format!("./token.txt {secret}")), "./token.txt <redacted>");
        }
    }

    #[test]
    fn a_secret_goes_however_it_is_spelled_or_cut() {
        let table = [
            ("open\"sesame", r#"open\"sesame"#),
            ("open\"sesame", r#"open\\\"sesame"#),
            ("open/se+same", "open%2Fse%2Bsame"),
            ("open%40sesame", "open@sesame"),
            ("theme=dark; session=swordfish", "swordfish"),
            ("Basic YWRhOnN3b3JkZmlzaA==", "swordfish"),
        ];
        for (secret, shown) in table {
            let mut redactor = Redactor::default();
            redactor.add(secret);
            assert_eq!(redactor.text(shown), PLACEHOLDER, "{secret}");
        }
        let mut redactor = Redactor::default();
        redactor.add("open-sesame");
        redactor.add("sesame-seeds");
        assert_eq!(redactor.text("open-sesame-seeds, é open-sesam… ope…"), "<redacted>, é <redacted>… ope…");
    }

    #[test]
    fn a_labelled_value_goes_whole() {
        for (text, redacted) in [
            (r#"{"password": "my horse is correct"}"#, r#"{"password": "<redacted>"}"#),
            ("Authorization: Token abcd1", "Authorization: Token <redacted>"),
            ("Cookie: theme=dark; id=abcd1\nnext", "Cookie: <redacted>\nnext"),
            ("db://app:p@ss@db.invalid/a@b", "db://app:<redacted>@db.invalid/a@b"),
        ] {
            assert_eq!(Redactor::default().text(text), redacted);
            assert_eq!(Redactor::default().text(redacted), redacted);
        }
    }
}
