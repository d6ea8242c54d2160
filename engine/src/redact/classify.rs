//! Tells a secret from a setting, by its name and by the look of its value.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;

use crate::base::text::name_words;

/// Keys that services issue with a mark of their own, and signed web tokens. The only group is the whole key.
pub(super) static ISSUED_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = [
        r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
        r"sk-(?:[a-z0-9]{2,8}-){0,2}[A-Za-z0-9_-]{0,16}[A-Za-z0-9]{20}[A-Za-z0-9_-]*",
        r"(?:gh[pousr]|github_pat|npm|hf|whsec)_[A-Za-z0-9]{20}[A-Za-z0-9_]*",
        r"(?:glpat-|xox[abeprs]-|AIza)[A-Za-z0-9_-]{20,}",
        r"A[KS]IA[A-Z0-9]{16}",
        r"eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{20,}",
    ];
    Regex::new(&format!(r"(?-u:\b)({})", kinds.join("|"))).expect("a valid pattern")
});

/// A name that ends in one of these holds a setting and not a secret, such as `AUTH_MODE` or `TOKEN_URL`.
const SETTING_WORDS: &str = "algorithm audience commit dir domain email enabled encoding endpoint expiry file \
    format hash header host id issuer length limit method mode model name path policy prefix provider ref \
    region scheme scope scopes sha sock strategy timeout ttl type uri url user username version";
/// A name that starts with one of these is a switch or a bound.
const SWITCH_WORDS: &str = "allow disable enable has is max min no require skip use";
/// The keys and tokens that anyone may see: those of data, of a tokenizer, and the public half of a pair.
const OPEN_WORDS: &str = "anon bos cache eos foreign gpg idempotency issue mask pad partition project public \
    publishable routing sep sort space stop unk";
/// A name with one of these holds the login method as often as it holds the credential.
const METHOD_WORDS: &str = "auth authorization bearer cookie credential credentials";
/// Defaults and stand-ins that hide nothing, and that are all over ordinary text.
const STOCK_VALUES: &str = "changeme default disabled enabled example false optional password postgres \
    required secret string true undefined";

/// How sure it is that a value is a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secrecy {
    Open,
    /// Enough to keep it out of what we store.
    Possible,
    /// Enough to fault a server that gives it away.
    Certain,
}

/// Judges a variable, a flag, or an entry in a file of settings.
pub fn secrecy(name: &str, value: &str) -> Secrecy {
    let words = name_words(name);
    let (first, last) = (words.first().map_or("", String::as_str), words.last().map_or("", String::as_str));
    let is_random = looks_random(value);
    if value.is_empty() || is_stock_value(value) || looks_like_a_path(value) {
        return Secrecy::Open;
    }
    if is_among(last, SETTING_WORDS) || words.iter().any(|word| is_among(word, OPEN_WORDS)) {
        let is_about_a_secret = is_random && is_sensitive_name(name);
        let is_doubtful = is_about_a_secret || ISSUED_KEY.is_match(value) || is_password(last);
        return if is_doubtful { Secrecy::Possible } else { Secrecy::Open };
    }
    let is_key = matches!(last, "key" | "keys" | "tokens" | "secrets" | "salt" | "pw" | "pin" | "passcode");
    // The last words say what a thing is: `TOKEN_BUDGET` is a budget.
    let ending = words[words.len().saturating_sub(2)..].join("_");
    let is_named_one = is_sensitive_name(&ending)
        && (is_key || is_sensitive_name(&format!("a_{last}")))
        && (!is_among(last, METHOD_WORDS) || value.contains([':', '=']));
    let is_suggestive = is_key || is_sensitive_name(name);
    if is_among(first, SWITCH_WORDS) && !is_random && !is_password(last) {
        Secrecy::Open
    } else if is_named_one || (is_suggestive && is_random) || ISSUED_KEY.is_match(value) {
        Secrecy::Certain
    } else if is_suggestive || is_random {
        Secrecy::Possible
    } else {
        Secrecy::Open
    }
}

fn is_password(word: &str) -> bool {
    word.ends_with("password") || word.ends_with("secret")
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

pub(super) fn is_stock_value(value: &str) -> bool {
    is_among(value, STOCK_VALUES)
}

/// Whether the name of an argument, variable, flag or header says that its value is a secret.
pub fn is_sensitive_name(name: &str) -> bool {
    /// These are often run together with what they are for, as in `PGPASSWORD`.
    const ENDINGS: [&str; 7] =
        ["secret", "password", "passwd", "passphrase", "apikey", "accesstoken", "authtoken"];
    let words = name_words(name);
    let previous_words = std::iter::once("").chain(words.iter().map(String::as_str));
    previous_words.zip(&words).any(|(previous, word)| match word.as_str() {
        "token" => !matches!(previous, "page" | "progress" | "continuation"),
        "key" => matches!(previous, "api" | "private" | "access" | "signing" | "encryption"),
        "pass" | "pwd" => !previous.is_empty() && words.last() == Some(word),
        "pat" => true,
        word => is_among(word, METHOD_WORDS) || ENDINGS.iter().any(|ending| word.ends_with(ending)),
    })
}

/// Whether a value looks machine-generated: long, unbroken, and a mix of letters and digits.
pub fn looks_like_a_token(value: &str) -> bool {
    value.len() >= 20
        && value.chars().all(|character| character.is_ascii_alphanumeric() || "-_+=".contains(character))
        && value.contains(|character: char| character.is_ascii_digit())
        && value.contains(|character: char| character.is_ascii_alphabetic())
}

/// Whether a value has the mark of a service that issues keys.
pub fn holds_issued_key(text: &str) -> bool {
    ISSUED_KEY.is_match(text)
}

/// Whether a value was drawn at random. Unlike a token, words with a number among them are not.
pub fn looks_random(value: &str) -> bool {
    let count = |text: &str, class: fn(&u8) -> bool| text.bytes().filter(class).count();
    let is_mixed = |run: &str| (1..run.len()).contains(&count(run, u8::is_ascii_digit));
    let has_long_run = value
        .split(|character: char| !character.is_ascii_alphanumeric())
        .any(|run| run.len() >= 16 && is_mixed(run));
    let has_both_cases = value.len() >= 20
        && [u8::is_ascii_uppercase, u8::is_ascii_lowercase]
            .iter()
            .all(|case| count(value, *case) * 4 >= value.len());
    let is_uuid = value.len() == 36 && count(value, u8::is_ascii_hexdigit) == 32;
    value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_+=/.:~|".contains(&byte))
        && !value.contains("://")
        && !looks_like_a_path(value)
        && (has_long_run || has_both_cases || is_uuid)
}

/// One key in 64 that is written in base64 starts with a slash, and it has far more capitals than a path.
fn looks_like_a_path(value: &str) -> bool {
    let is_base64 = || {
        value.len() >= 24
            && BASE64_STANDARD.decode(value).is_ok()
            && value.bytes().filter(u8::is_ascii_uppercase).count() * 5 >= value.len()
    };
    ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start)) && !is_base64()
}

#[cfg(test)]
mod tests {
    use super::Secrecy::{Certain, Open, Possible};
    use super::*;

    #[test]
    fn a_setting_about_a_secret_is_none() {
        let random = "q7Lm2Xw9Rt4Zk8Vb3Nc6Hd";
        for (name, value, expected) in [
            ("SERVICE_TOKEN", "correct-horse", Certain),
            ("PGPASSWORD", "swordfish", Certain),
            ("DB_PASS", "swordfish", Certain),
            ("SHOP_API_KEY", "swordfish", Certain),
            ("SECRET_KEY", "swordfish", Certain),
            ("LEDGER_KEY", random, Certain),
            ("API_KEY_STAGING", random, Certain),
            ("PROXY_AUTH", "ada:swordfish", Certain),
            ("LEDGER", random, Possible),
            ("LEDGER_KEY", "swordfish", Possible),
            ("PASSWORD_ADMIN", "swordfish", Possible),
            ("TOKEN_SPLITTER", "o200k_base", Possible),
            ("MCP_AUTH", "managed_identity", Possible),
            ("TOKEN_ENCODING", "o200k_base", Open),
            ("PASSWORD_HASH_ALGORITHM", "pbkdf2_sha256", Open),
            ("EOS_TOKEN", "<|endoftext|>", Open),
            ("USE_AUTH", "sometimes", Open),
            ("SHOP_PUBLISHABLE_KEY", random, Open),
            ("BUILD_SHA", random, Open),
            ("DB_PASSWORD", "postgres", Open),
            ("TOOLCHAIN", "stable-x86_64-unknown-linux-gnu", Open),
            ("PRIVATE_KEY", "./keys/a.pem", Open),
        ] {
            assert_eq!(secrecy(name, value), expected, "{name}={value}");
        }
    }
}
