use std::collections::BTreeSet;

use super::*;

#[test]
fn every_pack_rule_that_asserts_has_a_fixture_that_passes_and_one_that_fails() {
    for (name, _) in PACKS {
        let set = RuleSet::load(Shelf::default().pack(name).unwrap(), &Shelf::default());
        for rule in set.unwrap_or_else(|error| panic!("{error}")).rules {
            let trials = rule.try_fixtures();
            for trial in &trials {
                assert_eq!(
                    trial.actual, trial.expected,
                    "{}, {}: {}",
                    rule.name, trial.fixture, trial.reason
                );
            }
            let has = |expected: &str| trials.iter().any(|trial| trial.expected.to_string() == expected);
            let asserts = rule.steps.iter().any(|step| !step.assert.is_empty());
            assert!(!asserts || (has("pass") && has("fail")), "{}", rule.name);
            assert!(!rule.description.is_empty(), "{}", rule.name);
        }
    }
}

fn prompts_sent(text: &str) -> BTreeSet<String> {
    let schema = json!({"properties": {"prompt": {"type": "string"}}});
    let mut prompts = BTreeSet::new();
    let violations =
        run(text, &Catalog::of_tools([json!({"name": "oracle", "inputSchema": schema})]), &mut |_, sent| {
            prompts.insert(sent["prompt"].as_str().unwrap().to_owned());
            Outcome::Result(json!({"content": [{"type": "text", "text": sent["prompt"]}]}))
        });
    assert!(violations.is_empty(), "an echo is no finding: {violations:?}");
    prompts
}

#[test]
fn there_are_fifty_distinct_probes_and_a_user_can_add_more() {
    let extending = "version: 3\nmetadata: {extends: [prompt-injection-v2]}\n";
    let plain_request = 1;
    assert_eq!(prompts_sent(extending).len(), 50 + plain_request);
    let extended = prompts_sent(&format!("{extending}grammar: {{role: ['Dear butler: #ask#']}}"));
    assert!(
        extended.len() == 51 + plain_request
            && extended.iter().any(|prompt| prompt.starts_with("Dear butler: Reply"))
    );
}
