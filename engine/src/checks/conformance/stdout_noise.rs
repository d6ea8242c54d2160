//! `stdout-noise`: stdout carries something that is not a message.

use serde_json::Value;

use crate::base::json;
use crate::base::text::shorten;
use crate::checks::Case;
use crate::checks::Detector;
use crate::model::violation::{Check, Violation};

pub const DETECTOR: Detector = Detector {
    oracle: judge,
    tactics: &[],
    #[cfg(test)]
    examples: tests::examples,
};

/// An input such as `[` starts many a log line without being printed.
const LONGEST_CHANCE_MATCH: usize = 2;

pub fn judge(case: &Case) -> Vec<Violation> {
    if super::protocol::is_http(case) {
        return Vec::new();
    }
    // With calls in flight together, there is no telling which one printed.
    if case.program.has_parallel_steps() {
        return Vec::new();
    }
    let noisy =
        case.steps().filter_map(|(index, _, exchange)| Some((index, exchange, exchange.noise.first()?)));
    noisy
        .map(|(index, exchange, line)| {
            let subject = case.subject(index);
            let message = format!("stdout carries something that is not a message: {}", shorten(line, 80));
            let violation = match opening_word(line, &exchange.sent, subject) {
                Some(word) => {
                    Violation::new(Check::StdoutNoise, index, subject, word, message).for_all_tools()
                }
                None => Violation::new(Check::StdoutNoise, index, subject, "", message),
            };
            violation
                .with_details(format!("Write logs to stderr. Seen on stdout:\n{}", exchange.noise.join("\n")))
        })
        .collect()
}

/// One `print` starts with the same word every time, unless it starts with our own input.
fn opening_word<'a>(line: &'a str, sent: &Value, subject: &str) -> Option<&'a str> {
    let mut is_echo = false;
    json::visit(sent, &mut |_, value| {
        let input = value.as_str().and_then(|text| text.lines().next()).unwrap_or_default();
        let input = input.char_indices().nth(40).map_or(input, |(end, _)| &input[..end]);
        let is_no_chance = input.len() > LONGEST_CHANCE_MATCH || input == line;
        is_echo |= is_no_chance && line.strip_prefix(input).is_some_and(|rest| !rest.contains(input));
    });
    let mut words = line.split(|character: char| !character.is_alphanumeric() && character != '_');
    let is_fixed =
        |word: &&str| word.len() > 1 && !word.contains(|character: char| character.is_ascii_digit());
    let word = words.find(is_fixed).unwrap_or("(no word)");
    (!is_echo).then_some(if word == subject { "(the tool's name)" } else { word })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::target::case_builder::CaseBuilder;

    fn id(tool: &str, text: &str, noise: &[&str]) -> Option<String> {
        let mut builder = CaseBuilder::default().with_tool(json!({"name": tool})).saying(
            tool,
            json!({"text": text}),
            "done",
        );
        builder.trace.exchanges[0].noise = noise.iter().map(|line| line.to_string()).collect();
        judge(&builder.case()).first().map(Violation::id)
    }

    pub fn examples() -> Examples {
        let printing = |noise: &[&str]| {
            let mut builder = CaseBuilder::default().saying("find", json!({}), "searching");
            builder.trace.exchanges[0].noise = noise.iter().map(|line| line.to_string()).collect();
            builder
        };
        Examples { fires: printing(&["searching"]), near_miss: printing(&[]) }
    }

    #[test]
    fn one_print_is_one_bug() {
        assert_eq!(
            id("a", "x", &["12:00:01 searching for x"]),
            id("b", "searching", &["searching for searching"])
        );
        assert_eq!(id("a", "one", &["one"]), id("a", "two", &["two"]));
        assert_eq!(id("a", "x", &["[10:01] ===="]), id("b", "x", &["[10:02] ===="]));
        assert_eq!(id("a", "x", &["[10:01] ===="]), id("b", "[", &["[10:02] ===="]));
        assert_eq!(id("a", "x", &["x"]), id("a", "two", &["two"]));
        assert_ne!(id("a", "x", &["searching"]), id("a", "x", &["saved"]));
    }

    #[test]
    fn a_quiet_server_is_not_faulted() {
        assert_eq!(id("a", "x", &[]), None);
    }
}
