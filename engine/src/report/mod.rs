//! A summary as SARIF, JUnit and HTML, and a finding as a test.
//!
//! Findings arrive redacted, but full of text that a server chose. Each format keeps that text as text.

pub mod export;
mod html;
mod junit;
mod sarif;
#[cfg(test)]
mod tests;

pub use html::html;
pub use junit::junit;
pub use sarif::{Checkout, sarif};

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, escape_formatter};

use crate::base::text::printable;
use crate::model::finding::Finding;

/// Fills a built-in template, escaping every value for the markup that `name` ends in.
fn render(name: &str, template: &str, context: &serde_json::Value) -> String {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    // What a macro gives is markup, whose values have been through here already.
    environment.set_formatter(|output, state, value| match value.as_str().filter(|_| !value.is_safe()) {
        Some(text) => escape_formatter(output, state, &markup_characters(text).into()),
        None => escape_formatter(output, state, value),
    });
    let page = environment.render_named_str(name, template, Serde(context));
    page.expect("a built-in template fits its context") + "\n"
}

/// XML cannot hold control characters or these two, even as references.
fn markup_characters(text: &str) -> String {
    printable(text).replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}")
}

/// The calls of a finding, and how to make them again.
fn reproduction(finding: &Finding) -> String {
    format!("{}\n\nReplay: wallfacer replay {}", finding.repro.program.to_string().trim_end(), finding.id)
}
