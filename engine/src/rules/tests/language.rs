use std::time::Duration;

use super::*;

fn holds(assertion: &str, outcome: Outcome) -> bool {
    let text = format!(
        "version: 1\ninvariants:\n- {{name: a, tool: t, fixed: {{n: 2}}, cases: 1, assert: [{assertion}]}}"
    );
    run(&text, &catalog(&["t"]), &mut |_, _| outcome.clone()).is_empty()
}

#[test]
fn each_assertion_has_a_case_that_holds_and_one_that_does_not() {
    let data =
        json!({"n": 2, "word": "été", "big": 9007199254740993_u64, "rows": [[1, 2], [3]], "none": null});
    let table = [
        ("equals, lhs: $.data.n, rhs: @", "$.input.n", "2.0"),
        ("equals, lhs: {path: $.data.word}, rhs: {value: @}", "été", "$.data.word"),
        ("not_equals, lhs: $.data.n, rhs: @", "3", "$.data.missing"),
        ("contains, lhs: $.data.word, rhs: @", "té", "x"),
        ("starts_with, lhs: {all: '$.data.rows[*][*]'}, rhs: @", "[1, 2]", "[2]"),
        ("at_most, path: $.data.big, value: @", "9007199254740993", "9007199254740992"),
        ("at_least, path: $.data.n, value: @", "'1.5'", "{value: 3}"),
        ("length_eq, path: $.data.word, value: @", "3", "5"),
        ("length_at_most, path: $.data.rows, value: @", "$.input.n", "1"),
        ("length_at_least, path: @, value: 0", "$.data.rows", "$.data.n"),
        ("exists, path: @", "$.data.none", "$.data.missing"),
        ("unique, path: [$.data.n, '@']", "$.data.rows[1][*]", "$.data.rows[0][*]"),
        ("is_type, path: $.data.n, type: @", "number", "string"),
        ("is_type, path: @, type: null", "$.data.none", "$.data.missing"),
        ("matches_regex, path: @, pattern: '.'", "$.tool.name", "$.data.n"),
        ("matches_schema, path: $.data, schema: {required: [@]}", "n", "m"),
        ("all_of, assert: [@]", "", "{kind: any_of, assert: []}"),
        ("any_of, assert: [{kind: exists, path: $.error}, {kind: exists, path: @}]", "$.data", "$.error"),
        ("not, assertion: {kind: equals, lhs: @, rhs: 2}", "$.data.missing", "$.data.n"),
        ("for_each, path: '$.data.@[*]', assert: [{kind: exists, path: $.error}]", "missing", "rows"),
        (
            "for_each, path: '$.data.rows[*]', assert: [\
             {kind: for_each, path: '$.item[*]', assert: [{kind: at_most, path: $.index, value: @}]},\
             {kind: is_type, path: $.item, type: array}]",
            "1",
            "0",
        ),
    ];
    for (pattern, good, bad) in table {
        let with =
            |value| holds(&format!("{{kind: {}}}", pattern.replace('@', value)), structured(data.clone()));
        assert!(with(good), "{pattern} with {good}");
        assert!(!with(bad), "{pattern} with {bad}");
    }
}

#[test]
fn a_crash_or_hang_satisfies_nothing_and_an_error_reply_is_a_refusal() {
    let is_error = "{kind: equals, lhs: $.response.isError, rhs: true}";
    assert!(holds(is_error, Outcome::Error(json!({"code": -32602, "message": "no"}))));
    for assertion in [is_error, "{kind: not, assertion: {kind: exists, path: $.data}}"] {
        assert!(!holds(assertion, Outcome::Lost));
        assert!(!holds(assertion, Outcome::Silence(Duration::from_secs(1))));
    }
}

const PAGE_FITS: &str = r#"
version: 3
metadata:
  parameters:
    lister: { default: list_books }
invariants:
  - name: shelf.page_fits
    tool: "{{lister}}"
    generate:
      count: { type: integer, min: 1, max: 9 }
    cases: 12
    assert:
      - { kind: length_at_most, path: "$.response.structuredContent.books", value: "$.input.count" }
"#;

#[test]
fn an_invariant_is_tried_on_its_boundary_and_then_at_random() {
    let mut counts = Vec::new();
    let violations = run(PAGE_FITS, &catalog(&["list_books"]), &mut |_, sent| {
        counts.push(sent["count"].as_u64().unwrap());
        structured(json!({"books": [1]}))
    });
    assert!(violations.is_empty());
    assert_eq!((counts.len(), counts[0]), (12, 9));
    assert!(counts.iter().any(|count| *count < 9));
    let reason = bind(&rules(PAGE_FITS)[0], &catalog(&["other"])).reason;
    assert_eq!(reason.unwrap(), "the server lists no tool `list_books`");
}

#[test]
fn a_fuzzers_call_is_judged_only_if_it_is_an_instance_of_the_rule() {
    let refusal = "- {name: b, tool: list_books, fixed: {pin: hush}, expect: error}";
    let mut oracle = every_call_oracle(rules(&format!("{PAGE_FITS}  {refusal}")));
    let mut judge = |arguments| {
        let program = Program::new(vec![Step::call("list_books", arguments), Step::call("other", json!({}))]);
        let builder =
            play(&program, &catalog(&["list_books"]), &mut |_, _| structured(json!({"books": [1, 2]})));
        let violation = oracle.judge(&builder.case()).pop()?;
        let stored = violation.rule.unwrap();
        assert_eq!(oracle_for(&stored).unwrap().judge(&builder.case()).len(), 1);
        assert!(!stored.definition.to_string().contains("hush"));
        Some((stored.name, violation.reducible))
    };
    assert_eq!(judge(json!({"count": 1})), Some(("shelf.page_fits".into(), true)));
    assert_eq!(judge(json!({"pin": "hush"})), Some(("b".into(), false)));
    for other in [json!({"count": 0}), json!({}), json!({"count": 1, "all": true}), json!({"pin": ""})] {
        assert_eq!(judge(other), None);
    }
}

#[test]
fn a_block_binds_to_each_tool_that_states_the_hint() {
    let text = r#"
version: 3
invariants: []
for_each_tool:
  - name: "shelf.says_something.{{tool_name}}"
    where: { name_matches: "^find_", annotations: { readOnlyHint: true } }
    apply:
      input: schema_valid
      assert:
        - { kind: equals, lhs: $.tool.name, rhs: "{{tool_name}}" }
        - { kind: length_at_least, path: "$.response.content", value: 1 }
"#;
    let tool = |name, hints| json!({"name": name, "inputSchema": {}, "annotations": hints});
    let reads = json!({"readOnlyHint": true});
    let catalog =
        Catalog::of_tools([tool("find_a", &reads), tool("find_b", &json!({})), tool("get_c", &reads)]);
    let violations = run(text, &catalog, &mut |_, _| structured(json!({})));
    let messages: Vec<_> = violations.iter().map(|violation| &violation.message).collect();
    assert_eq!(
        messages,
        ["shelf.says_something.find_a: expected the length of $.response.content (0) to be at least 1"]
    );
}

#[test]
fn a_sequence_passes_values_on_and_cleans_up_after_a_failure() {
    let text = r#"
version: 3
sequences:
  - name: shelf.no_double_loan
    severity: low
    steps:
      - { call: add_book, with: { title: Dune }, bind: b }
      - call: lend_book
        with: { id: "{{steps.b.response.structuredContent.id}}", note: ["{{steps.b.input.title}} #{{ steps.b.data.id }}"] }
        assert: [{ kind: equals, lhs: $.data.id, rhs: $.steps.b.data.id }]
      - { call: lend_book, with: { id: "{{steps.b.response.structuredContent.id}}" }, expect: error }
    cleanup:
      - { call: burn_book, with: { id: "{{steps.b.data.id}}" } }
"#;
    let catalog = catalog(&["add_book", "lend_book", "burn_book"]);
    let mut calls = Vec::new();
    let violations = run(text, &catalog, &mut |_, sent| {
        calls.push(sent.clone());
        structured(json!({"id": 7}))
    });
    assert_eq!(calls[1..], [json!({"id": 7, "note": ["Dune #7"]}), json!({"id": 7}), json!({"id": 7})]);
    assert_eq!((violations[0].step, violations[0].severity.to_string().as_str()), (2, "low"));

    let unresolved = run(text, &catalog, &mut |_, _| structured(json!({})));
    assert_eq!(unresolved[0].step, 1);
}

#[test]
fn arguments_are_found_by_role_at_any_depth_and_a_name_overrides_the_guess() {
    let text = "version: 3\nmetadata: {parameters: {field: {default: ''}}}\nfor_each_tool:\n\
                - {name: a, where: {role: create, takes: {where: {name: '{{field}}', role: path}}}, \
                apply: {fixed: {where: here}, assert: []}}";
    let string = json!({"type": "string"});
    let schema =
        json!({"properties": {"title": string, "to": {"type": "object", "properties": {"folder": string}}}});
    let catalog =
        Catalog::of_tools(["saveNote", "getNote"].map(|name| json!({"name": name, "inputSchema": schema})));
    let sent = |given| {
        let instances =
            instances(&Shelf { given, ..Shelf::default() }.load(text).unwrap().rules[0], &catalog);
        assert_eq!(instances.iter().flat_map(Instance::tools).collect::<Vec<_>>(), ["saveNote"]);
        instances[0].program(0, 0, &catalog, &|_, _, _| None).unwrap().steps[0].payload().cloned().unwrap()
    };
    assert_eq!(sent(&[])["to"]["folder"], "here");
    assert_eq!(sent(&[("field", "title")]), json!({"title": "here"}));
}

#[test]
fn a_fixture_whose_path_selects_nothing_matches_no_expectation() {
    let text = "version: 3\ninvariants:\n- {name: a, tool: t, fixed: {n: 1}, \
                assert: [{kind: equals, lhs: $.response.structuredContent.n, rhs: $.input.n}], test_fixtures: [\
                {name: same, response: {structuredContent: {n: 1}}, expect: pass},\
                {name: other, input: {n: 2}, response: {structuredContent: {n: 1}}, expect: fail},\
                {name: absent, response: {}, expect: fail}]}";
    let actual: Vec<_> = rules(text)[0].try_fixtures().iter().map(|trial| trial.actual.to_string()).collect();
    assert_eq!(actual, ["pass", "fail", "a structural error"]);
}

#[test]
fn a_filter_over_a_repeated_step_sees_views_that_no_other_path_reads() {
    let text = "version: 3\nsequences:\n- {name: a, steps: [{call: t, times: 2, bind: all, \
                assert: [{kind: exists, path: '$.steps.all[?@.data.n == 1].text'}]}]}";
    let breaks = |n| !run(text, &catalog(&["t"]), &mut |_, _| structured(json!({"n": n}))).is_empty();
    assert_eq!([breaks(1), breaks(2)], [false, true]);
}

#[test]
fn of_too_many_combinations_each_tool_gets_its_likeliest_partner() {
    let text = "version: 3\nsequences:\n- {name: a, max_tools: 2, tools: {w: {name_matches: '^add'}, r: {name_matches: '^get'}}, \
                steps: [{call: w}, {call: r, assert: [{kind: exists, path: $.text}]}]}";
    let tools = catalog(&["add_book", "add_shelf", "get_time", "get_shelf", "get_book"]);
    let bound = instances(&rules(text)[0], &tools);
    let pairs: Vec<Vec<_>> = bound.iter().map(|instance| instance.tools().collect()).collect();
    assert_eq!(pairs, [["add_book", "get_book"], ["add_shelf", "get_shelf"]]);
}
