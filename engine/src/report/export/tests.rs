use super::*;
use crate::model::finding::{Origin, Stability};
use crate::model::observation::Exception;
use crate::model::program::Step;
use crate::model::trace::{Exchange, Outcome, Trace};
use crate::model::violation::{Check, Violation};

const HOSTILE: &str = "\"\"\" ''' */ `${x}` {{ x }} \\\nEVIL()\r\u{2028}\u{202e}\0 @vitest-environment jsdom";
const FRAMEWORKS: [Framework; 3] =
    [Framework::Pytest, Framework::Vitest(Sdk::V1), Framework::Vitest(Sdk::V2)];

fn violation(check: Check, tool: &str) -> Violation {
    Violation::new(check, 0, tool, "", tool)
}

/// Every kind of test, with `text` wherever a server or a stored file can put some.
fn tests_with(text: &str) -> Vec<String> {
    let program = Step::call(text, json!({text: [text]})).into();
    let origin = Origin { seed: 1, transport: "stdio", timeout_ms: 5 };
    let finding = Finding {
        id: text.into(),
        ..Finding::new(violation(Check::Crash, text), program, Stability::Stable, origin)
    };
    let (word, timeout) = (text.to_owned(), Duration::from_secs(1));
    let launch = Launch {
        command: vec![word.clone()],
        env: vec![(word.clone(), word.clone())],
        directory: Some(word.clone()),
        timeout,
    };
    let symptoms = [
        Symptom::Exit,
        Symptom::Noise,
        Symptom::BadResult { step: 0 },
        Symptom::StackTrace { step: 0 },
        Symptom::RawError { step: 0, text: word.clone() },
        Symptom::Shows { step: 0, text: word.clone() },
        Symptom::Lacks { step: 0, text: word.clone(), written_by: 0 },
    ];
    let flags = [Word::Plain(word.clone()), Word::Variable { prefix: word.clone(), name: word.clone() }];
    let of = |framework| {
        let test = Test { finding: &finding, framework, landmark: Some(word.clone()) };
        let with_client = symptoms.iter().map(|symptom| test.with_client(&launch, symptom));
        with_client.chain([test.with_replay(&flags, "of a reason")]).collect::<Vec<_>>()
    };
    FRAMEWORKS.into_iter().flat_map(of).collect()
}

#[test]
fn server_text_is_only_ever_a_whole_string_literal() {
    for test in tests_with(HOSTILE) {
        let rest = test.replace(&Language::Python.string(HOSTILE), "");
        assert!(!rest.contains("EVIL(") && !test.contains("@vitest-"), "{test}");
        assert!(
            test.chars().all(|character| character == '\n' || (' '..='~').contains(&character)),
            "{test}"
        );
    }
    assert_eq!(serde_json::from_str::<String>(&Language::JavaScript.string(HOSTILE)).unwrap(), HOSTILE);
}

#[test]
fn a_value_keeps_its_meaning_in_each_language() {
    let value = json!({"__proto__": [null, true, 1.0, 0.5, u64::MAX], "a": "é😀"});
    assert_eq!(
        [Language::Python, Language::JavaScript]
            .map(|it| it.data(&value, 0).split_whitespace().collect::<String>()),
        [
            r#"{"__proto__":[None,True,1.0,0.5,18446744073709551615],"a":"é\U0001f600"}"#,
            r#"{["__proto__"]:[null,true,exactly("1.0"),0.5,exactly("18446744073709551615")],a:"é\ud83d\ude00",}"#
        ]
    );
}

#[test]
fn directives_become_expressions() {
    let id = json!({"$result": {"step": 0, "path": "/content/0/text", "word": 2}});
    let template = json!({"$join": [id, {"$input": {"step": 0, "path": "/a"}}]});
    let sent = |_, _: &str| json!({"$repeat": {"of": "x", "times": 9}});
    assert_eq!(
        [Language::Python, Language::JavaScript].map(|it| it.expression(&template, 0, &sent)),
        [r#""x" * 9"#, r#""x".repeat(9)"#]
            .map(|repeat| format!(r#"joined(word(part(reply0, "/content/0/text"), 2), {repeat})"#))
    );
}

#[test]
fn a_client_is_used_only_for_what_it_can_send_and_see() {
    let suits = |check, step: Step| {
        FRAMEWORKS.map(|it| {
            Symptom::of(&violation(check, "t"), &step.clone().into(), &Trace::default(), it).is_ok()
        })
    };
    let call = |value| Step::call("t", json!({"a": value}));
    assert_eq!(suits(Check::Crash, call(json!(1))), [true; 3]);
    assert_eq!(suits(Check::Crash, call(json!(u64::MAX))), [true, false, false]);
    assert_eq!(suits(Check::StdoutNoise, call(json!(1))), [true, true, false]);
    assert_eq!(suits(Check::SqlInjection, call(json!(1))), [false; 3]);
    let values = [
        json!("{{wf.root0}}"),
        json!("<redacted>"),
        json!({"$nest": 9}),
        json!({"$input": {"step": 7, "path": ""}}),
    ];
    let steps =
        [call(json!(1)).in_parallel(), call(json!(1)).in_session(1), Step::request("ping", Value::Null)];
    for step in values.map(call).into_iter().chain(steps) {
        assert_eq!(suits(Check::Crash, step.clone()), [false; 3], "{step}");
    }
}

#[test]
fn an_unhandled_error_needs_the_probe_unless_the_reply_quotes_it() {
    let symptom = |text: &str| {
        let [kind, message, file, function] = ["KeyError", "'id'", "a.py", "f"].map(str::to_owned);
        let exchange = Exchange {
            outcome: Outcome::Result(json!({"isError": true, "content": [{"type": "text", "text": text}]})),
            exceptions: vec![Exception { kind, message, file, line: 1, function }],
            ..Exchange::default()
        };
        let trace = Trace { exchanges: vec![exchange], ..Trace::default() };
        let program = Step::call("t", json!({})).into();
        Symptom::of(&violation(Check::UnhandledException, "t"), &program, &trace, Framework::Pytest)
            .map(|symptom| symptom.shows_in(&trace, 0))
    };
    assert_eq!(symptom("Error executing tool t: 'id'"), Ok(true));
    assert!(symptom("Error executing tool t").unwrap_err().contains("probe"));
}
