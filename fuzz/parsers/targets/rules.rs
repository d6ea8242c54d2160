//! A rule file loads or is refused.

#![no_main]

use wallfacer_engine::rules::{Library, Origin, RuleSet, Source};

/// Every pack is the input itself, so that `extends` makes cycles.
struct Mirror<'a>(&'a str);

impl Library for Mirror<'_> {
    fn pack(&self, name: &str) -> Result<Source, String> {
        Ok(Source { label: name.into(), pack: Some(name.into()), text: self.0.into() })
    }

    fn parameter(&self, _: &[&str], _: &str) -> Option<(String, Origin)> {
        None
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = RuleSet::load(Source { label: "input".into(), pack: None, text: text.into() }, &Mirror(text));
});
