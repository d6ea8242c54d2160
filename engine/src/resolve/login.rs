//! What a login returned, and the arguments that want it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::base::json;
use crate::base::text::name_words;
use crate::lexicon::failure::regex;
use crate::lexicon::purpose::Verb;
use crate::model::catalog::{Catalog, Tool};
use crate::model::program::template::words;
use crate::model::program::{Credential, Program};
use crate::model::trace::Exchange;
use crate::schema::{Kind, Slot};

const TOKEN_WORDS: [&str; 9] =
    ["token", "jwt", "bearer", "auth", "authorization", "credential", "credentials", "apikey", "api"];
/// These also name things that have nothing to do with a login, such as a chat.
const SESSION_WORDS: [&str; 5] = ["session", "sessionid", "sid", "cookie", "ticket"];
/// Any other word makes it another kind of token, as in `page_token` or `refresh_token`.
const NEUTRAL_WORDS: [&str; 9] =
    ["access", "authentication", "handle", "id", "key", "login", "secret", "user", "your"];
/// Whose id a login returns.
const HOLDERS: [&str; 9] =
    ["user", "account", "customer", "member", "client", "tenant", "org", "organization", "workspace"];
const SHORTEST_BARE_TOKEN: usize = 8;
const LONGEST_READ_TEXT: usize = 16 << 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grant {
    /// Named values, each with the words of its name. The likeliest token is the first.
    tokens: Vec<(Vec<String>, String)>,
    ids: Vec<(Vec<String>, Value)>,
}

/// A value of a [`Grant`], in the type of the argument that wants it.
#[derive(Debug, PartialEq)]
pub enum Granted {
    Token(String),
    Id(Value),
}

fn has_any(name: &[String], listed: &[&str]) -> bool {
    name.iter().any(|word| listed.contains(&word.as_str()))
}

fn names_a_token(name: &[String]) -> bool {
    let is_known = |word: &String| {
        [&TOKEN_WORDS[..], &SESSION_WORDS, &NEUTRAL_WORDS].iter().any(|list| list.contains(&word.as_str()))
    };
    let is_a_key = name.len() > 1 && has_any(name, &["key"]);
    name.iter().all(is_known) && (has_any(name, &TOKEN_WORDS) || has_any(name, &SESSION_WORDS) || is_a_key)
}

fn names_a_holder(name: &[String]) -> bool {
    matches!(name, [holder, id] if HOLDERS.contains(&holder.as_str()) && id == "id")
}

/// Whether an argument of this name holds a secret, and not an id, when a login supplies it.
pub fn is_token_argument(name: &str) -> bool {
    !names_a_holder(&name_words(name))
}

impl Grant {
    /// Empty for a login that only marks the session.
    pub fn read(login: &Exchange) -> Self {
        let (mut grant, mut texts) = (Self::default(), Vec::new());
        json::visit_embedded(login.result().unwrap_or(&Value::Null), &mut |pointer, value| {
            let mut keys = pointer.rsplit('/');
            let (key, parent) = (keys.next().unwrap_or_default(), keys.next().unwrap_or_default());
            match value.as_str() {
                Some(text) if matches!(key, "text" | "result" | "message") => {
                    if json::embedded(value).is_none() && text.len() <= LONGEST_READ_TEXT {
                        texts.push(text.to_owned());
                    }
                }
                // As in `{"session": {"id": …}}`.
                _ if key == "id" => grant.add(&format!("{parent} id"), value),
                _ => grant.add(key, value),
            }
        });
        for text in &texts {
            grant.read_text(text, &login.sent);
        }
        grant.tokens.sort_by_key(|(name, _)| !has_any(name, &TOKEN_WORDS));
        grant
    }

    fn add(&mut self, name: &str, value: &Value) {
        let name = name_words(name);
        if !(value.is_string() || value.is_number()) || *value == "" {
        } else if names_a_holder(&name) {
            self.ids.push((name, value.clone()));
        } else if names_a_token(&name) {
            self.tokens.push((name, json::as_text(value).into_owned()));
        }
    }

    fn read_text(&mut self, text: &str, sent: &Value) {
        static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r#"(?i)(\w+(?: id| key)?)[*"']*(?: is:?\s|\s*[:=])[\s*]*["'`]?([^\s"'`,;)*]*[^\s"'`,;)*.!])"#,
            )
        });
        for found in LABELLED.captures_iter(text) {
            // "The session is active" gives no token.
            if !found[2].bytes().all(|byte| byte.is_ascii_alphabetic()) || found[2].len() >= 16 {
                self.add(&found[1], &found[2].into());
            }
        }
        let is_one_word = !text.trim().contains(char::is_whitespace);
        let could_be_one = |word: &&str| {
            let is_odd = word.contains(|character: char| character.is_ascii_digit() || character == '_');
            (is_one_word || (is_odd && word.len() >= SHORTEST_BARE_TOKEN)) && !json::mentions(sent, word)
        };
        if self.tokens.is_empty() {
            let longest = words(text).filter(could_be_one).max_by_key(|word| word.len());
            self.tokens.extend(longest.map(|word| (Vec::new(), word.to_owned())));
        }
    }

    pub fn tokens(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().map(|(_, token)| token.as_str())
    }

    /// The tool's arguments that it has a value for.
    pub fn arguments_for(&self, tool: &Tool) -> Vec<(String, Granted)> {
        let slots = tool.declared_input().slots().iter();
        let slots: Vec<(&Slot, Vec<String>)> = slots
            .filter(|slot| slot.pointer.rfind('/') == Some(0) && !slot.closed)
            .map(|slot| (slot, name_words(&slot.name)))
            .collect();
        let takes_a_token = slots.iter().any(|(_, name)| names_a_token(name) && has_any(name, &TOKEN_WORDS));
        let value_for = |slot: &Slot, name: &Vec<String>| {
            if let Some((_, id)) = self.ids.iter().find(|(known, _)| known == name && slot.required) {
                return Some(Granted::Id(match slot.kind {
                    Kind::String => json::as_text(id).into(),
                    Kind::Integer | Kind::Number => Value::Number(json::as_text(id).parse().ok()?),
                    _ => id.clone(),
                }));
            }
            let means_the_token = names_a_token(name) && (has_any(name, &TOKEN_WORDS) || !takes_a_token);
            let named = self.tokens.iter().find(|(known, _)| known == name);
            let (_, token) = named.or(self.tokens.first().filter(|_| means_the_token))?;
            matches!(slot.kind, Kind::String | Kind::Any).then(|| Granted::Token(token.clone()))
        };
        slots.iter().filter_map(|(slot, name)| Some((slot.name.clone(), value_for(slot, name)?))).collect()
    }
}

/// For a rule's program. One that logs in gets no login from us, and one that logs out gets none after that.
pub fn leave_logins_to(program: &mut Program, catalog: &Catalog) {
    let calls = |verb| {
        program.steps.iter().position(|step| catalog.tool(step.subject()).and_then(Tool::verb) == Some(verb))
    };
    let Some(start) = calls(Verb::Login).map(|_| 0).or(calls(Verb::Logout).map(|index| index + 1)) else {
        return;
    };
    program.steps[start..].iter_mut().for_each(|step| step.credential = Some(Credential::Missing));
}

/// A token of the same shape that nobody was given. A signed one keeps its claims, and so has a forged signature.
pub fn forged(token: &str) -> String {
    let (claims, signature) = token.split_at(token.rfind('.').map_or(0, |dot| dot + 1));
    let others = signature.chars().map(|character| match character {
        'a' => 'b',
        'A' => 'B',
        '7' => '8',
        'b'..='z' => 'a',
        'B'..='Z' => 'A',
        '0'..='9' => '7',
        other => other,
    });
    claims.chars().chain(others).collect()
}

/// The first half of a token.
pub fn cut(token: &str) -> String {
    token.chars().take(token.chars().count() / 2).collect()
}

/// Whether a failed call may have failed because its login has run out.
pub fn asks_for_a_login(exchange: &Exchange) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?i)expired|unauthori[sz]ed|authenticat|\b(log|sign)(ged|ed)?[ -]?in\b|\b401\b|token|session|credential",
        )
    });
    let is_unauthorized = exchange.http.as_ref().is_some_and(|http| http.status == Some(401));
    is_unauthorized || (!exchange.worked() && WORDS.is_match(&exchange.reply_text()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::target::case_builder::CaseBuilder;

    /// What a tool with these required strings gets from a login that said this.
    fn filled(reply: &str, arguments: &[&str]) -> Value {
        let properties: serde_json::Map<_, _> =
            arguments.iter().map(|name| (name.to_string(), json!({"type": "string"}))).collect();
        let schema = json!({"type": "object", "properties": properties, "required": arguments});
        let built = CaseBuilder::default().with_tool(json!({"name": "get", "inputSchema": schema}));
        let built = built.saying("login", json!({"user": "alice_2024"}), reply);
        let granted = Grant::read(&built.trace.exchanges[0]).arguments_for(&built.catalog.tools[0]);
        let plain = |(name, granted)| match granted {
            Granted::Token(token) => (name, Value::from(token)),
            Granted::Id(id) => (name, id),
        };
        Value::Object(granted.into_iter().map(plain).collect())
    }

    #[test]
    fn a_token_is_found_however_the_reply_puts_it() {
        for reply in [
            r#"{"refresh_token": "r", "token_type": "Bearer", "accessToken": "k-12345678"}"#,
            r#"{"data": {"session": {"id": "k-12345678"}}}"#,
            "Welcome, alice_2024! Your token is k-12345678.",
            "Logged in.\n**Session ID:** `k-12345678`",
            "Hello alice_2024, pass k-12345678 from now on",
            "k-12345678",
        ] {
            assert_eq!(filled(reply, &["auth_token"]), json!({"auth_token": "k-12345678"}), "{reply}");
        }
        assert_eq!(filled("Welcome, alice_2024. The session is active", &["token"]), json!({}));
    }

    #[test]
    fn only_the_arguments_that_mean_it_get_it() {
        let reply = r#"{"token": "t1", "user": {"id": 7}}"#;
        let arguments = ["token", "page_token", "session_id", "user_id", "to_user_id", "id", "key"];
        assert_eq!(filled(reply, &arguments), json!({"token": "t1", "user_id": "7"}));
        assert_eq!(filled(reply, &["session_id"]), json!({"session_id": "t1"}));
    }

    #[test]
    fn a_forged_token_keeps_only_its_shape_and_claims() {
        assert_eq!(forged("head.claims.aZ-70"), "head.claims.bA-87");
        assert_eq!(cut("abcdé"), "ab");
    }
}
