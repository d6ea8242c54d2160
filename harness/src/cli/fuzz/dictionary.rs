//! Checks a libFuzzer dictionary, since libFuzzer itself would only exit.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use regex::Regex;

pub fn check(path: &Path) -> anyhow::Result<()> {
    ensure!(path.is_file(), "the dictionary {} is not a file", path.display());
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(!bytes.is_empty(), "the dictionary {} is empty", path.display());
    match first_bad_line(&String::from_utf8_lossy(&bytes)) {
        Some(line) => bail!(
            r#"{}:{line}: a dictionary has one word to a line, as "word" or name="word", with the escapes \\, \" and \xNN"#,
            path.display()
        ),
        None => Ok(()),
    }
}

fn first_bad_line(text: &str) -> Option<usize> {
    let entry =
        Regex::new(r#"^(#.*|[^"]*"([^\\]|\\[\\"]|\\x[[:xdigit:]]{2})*")?$"#).expect("a valid pattern");
    text.lines().position(|line| !entry.is_match(line.trim_ascii())).map(|index| index + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_needs_quotes_and_known_escapes() {
        assert_eq!(first_bad_line("# note\r\n\r\n \"a\" \nname=\"\\x00\\\"\"\n"), None);
        assert_eq!(["\"a\"\nword", "\"\\n\""].map(first_bad_line), [Some(2), Some(1)]);
    }
}
