//! Reads SQL just far enough to tell code from literals, quoted names and comments.

use std::sync::LazyLock;

use regex::Regex;

use crate::lexicon::failure::regex;

/// Whether `marker` stands where PostgreSQL would parse it. An unclosed quote runs to the end.
pub fn is_code(sql: &str, marker: &str) -> bool {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r#"(?s)[eE]'(?:[^'\\]|\\.|'')*'?|'[^']*'?|"[^"]*"?|--[^\n\r]*|/\*.*?(?:\*/|$)|\$\w*\$|\w[\w$]*|."#,
        )
    });
    let mut rest = sql;
    while let Some(token) = TOKEN.find(rest).map(|token| token.as_str()) {
        if rest.starts_with(marker) {
            return true;
        }
        rest = &rest[token.len()..];
        if token.len() > 1 && token.starts_with('$') {
            rest = rest.split_once(token).map_or("", |(_, after)| after);
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_outside_every_quote_is_code() {
        for sql in
            ["a (m)", "'a' (m) ''", r"'a\' (m)", r#""a" (m)"#, "$1 $x$ ' $x$ (m)", r"date'\' (m)", "--\n(m)"]
        {
            assert!(is_code(sql, "(m)"), "{sql}");
        }
        for sql in ["'a'' (m) '''", r#""a"" (m)""#, r"E'a\' (m)'", "$$ (m) $$", "-- (m)", "/* (m) */", "'(m)"]
        {
            assert!(!is_code(sql, "(m)"), "{sql}");
        }
    }
}
