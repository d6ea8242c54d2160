//! The order in which places are tried, against a pretend server.

use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use crate::model::catalog::Catalog;
use crate::model::effect::Effect;
use crate::model::program::Step;
use crate::model::trace::{Exchange, Outcome, Trace};
use crate::search::{Parents, Search};
use crate::target::Target;

/// The payloads that a tactic sends, where any request that mentions `telling` has an effect.
fn payloads(catalog: Catalog, telling: &str) -> Vec<String> {
    let (mut knowledge, _) = Knowledge::new(catalog, Target::default(), |_| true, &[]);
    knowledge.confined = true;
    let calls =
        Program::new(knowledge.tools().map(|tool| Step::call(&tool.name, json!({"v": "x"}))).collect());
    let markers = Markers::new(|_, _| None, |site, _, _| vec![site.trying(["deep/er".into()])])
        .probing(|site, _| vec![site.trying(["probe".into()])])
        .following(|seen| (seen.value == "probe" && !seen.exchange.effects.is_empty()).then(String::new));
    let mut search = Search::of_tactics(knowledge, [("markers", Box::new(markers) as _, 1)]);
    let (mut sent, mut next) = (Vec::new(), Some(calls));
    while let Some(program) = next.filter(|_| sent.len() < 300) {
        let exchange = |step: &Step| {
            let text = format!("{} {}", step.subject(), step.payload().unwrap());
            let effects = text.contains(telling).then(|| Effect::Opened { path: "/a".into() });
            sent.extend((text.contains("probe") || text.contains("deep")).then_some(text));
            Exchange {
                sent: step.payload().cloned().unwrap_or_default(),
                outcome: Outcome::Result(json!({"content": [{"type": "text", "text": "done"}]})),
                effects: Vec::from_iter(effects),
                ..Exchange::default()
            }
        };
        let trace = Trace { exchanges: program.steps.iter().map(exchange).collect(), ..Trace::default() };
        search.observe(&program, &trace, true, Duration::ZERO);
        next = search.propose(Parents::default(), 1).map(|proposal| proposal.program);
    }
    sent
}

#[test]
fn every_argument_gets_one_probe_and_only_a_sign_earns_more() {
    let tool = |index| -> Value {
        json!({"name": format!("tool{index}_"), "inputSchema": {"properties": {"v": {"type": "string"}}}})
    };
    let sent = payloads(Catalog::of_tools((0..100).map(tool)), "tool50_");
    assert_eq!(sent.len(), 101);
    let sign = sent.iter().position(|it| it.starts_with("tool50_")).unwrap();
    assert_eq!(sent[sign + 1], r#"tool50_ {"v":"deep/er"}"#);
}

#[test]
fn templates_and_prompts_have_places_and_signs_of_their_own() {
    let prompt = |name| json!({"name": name, "arguments": [{"name": "topic", "required": true}]});
    let catalog = Catalog {
        resource_templates: ["quiet://{a}", "loud://x/{b}.md"].map(|it| json!({"uriTemplate": it})).into(),
        prompts: vec![prompt("quiet"), prompt("loud")],
        ..Catalog::of_tools([])
    };
    let deep: Vec<String> = payloads(catalog, "loud").into_iter().filter(|it| it.contains("deep")).collect();
    assert_eq!(deep.len(), 3, "{deep:?}");
    for expected in ["loud://x/deep%2Fer.md", "loud://x/deep/er.md", r#""topic":"deep/er""#] {
        assert!(deep.iter().any(|it| it.contains(expected) && it.contains("loud")), "{expected}");
    }
}
