//! `secret-leak`: a reply holds one of the server's secrets, which we never sent.

use crate::base::json;
use crate::checks::argument::{replied_with, was_sent};
use crate::checks::{Case, Detector, distinct};
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Violation};
use crate::schema::Role;
use crate::tactics::api_failures;

pub const DETECTOR: Detector = Detector {
    oracle: |case| distinct(judge(case)),
    tactics: &[&api_failures::TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

/// A value of letters alone that is shorter than this may be an ordinary word, such as `postgres`.
const LONGEST_WORD: usize = 16;

pub fn judge(case: &Case) -> Vec<Violation> {
    let violations = case.steps().filter_map(|(index, step, exchange)| {
        let leaked = case
            .target
            .secrets
            .iter()
            .filter(|(name, value)| shows(exchange, name, value) && !was_sent(case, value));
        let names: Vec<&str> = leaked.map(|(name, _)| name.as_str()).collect();
        if names.is_empty() {
            return None;
        }
        let is_spelled_out = step.tool().is_none() && step.subject() == "tools/call";
        let name = if is_spelled_out {
            exchange.sent["name"].as_str().or(exchange.sent["params"]["name"].as_str())
        } else {
            step.tool()
        };
        let tool = name.and_then(|name| case.catalog.tool(name));
        let runs_commands =
            tool.is_some_and(|tool| tool.input().slots().iter().any(|slot| slot.role == Role::Command));
        (!runs_commands).then(|| {
            let message = "a reply holds a secret from the server's environment";
            let details = format!("it holds the value of {}", names.join(", "));
            let subject = tool.map_or(case.subject(index), |tool| &tool.name);
            Violation::new(Check::SecretLeak, index, subject, "environment", message)
                .akin_by(names.join(" "))
                .with_details(details)
                .resting_on([index])
        })
    });
    violations.collect()
}

fn shows(exchange: &Exchange, name: &str, value: &str) -> bool {
    let may_be_a_word = || value.len() < LONGEST_WORD && value.chars().all(char::is_alphabetic);
    let in_json = json::escaped(value);
    (replied_with(exchange, value) || (in_json != value && replied_with(exchange, &in_json)))
        && (!may_be_a_word() || replied_with(exchange, name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::checks::Examples;
    use crate::checks::security::test_server::{call, causes, server};
    use crate::target::Claim;

    pub fn examples() -> Examples {
        let sending = |value| {
            let mut builder = call(server(Claim::Named, json!({})), value, "using s3cret-value", &[]);
            builder.target.secrets.push(("PASSWORD".into(), "s3cret-value".into()));
            builder
        };
        Examples { fires: sending("a"), near_miss: sending("s3cret-value") }
    }

    #[test]
    fn a_secret_that_we_sent_or_that_is_a_word_has_not_leaked() {
        for (secret, sent, expected) in
            [("s3cret-value", "a", 1), ("s3cret-value", "s3cret-value", 0), ("postgres", "a", 0)]
        {
            let mut builder = call(server(Claim::Named, json!({})), sent, &format!("using {secret}"), &[]);
            builder.target.secrets.push(("PASSWORD".into(), secret.into()));
            assert_eq!(causes(&builder).len(), expected, "{secret} {sent}");
        }
    }
}
