use super::*;

const FILE: &str = "\
version: 3
metadata:
  parameters:
    most: { default: 5 }
invariants:
  - name: first
    tool: echo
    fixed: { text: hello }
    assert:
      - kind: at_most
        path: $.response.structuredContent.count
        value: {{most}}
      - kind: matches_regex
        path: $.text
        pattern: hello
sequences:
  - name: second
    steps:
      - { call: echo, bind: a }
      - call: echo
        with:
          text: '{{steps.a.text}}'
";

fn error(text: &str) -> String {
    Shelf::default().load(text).err().expect("the file must not load").to_string()
}

#[test]
fn a_mistake_is_reported_with_its_line() {
    let table = [
        ("version: 3", "version: 4", 1, "1, 2 or 3"),
        ("invariants:", "invariant:", 5, "did you mean `invariants`"),
        ("    assert:", "    asert:", 9, "did you mean `assert`"),
        ("    fixed: { text: hello }\n", "", 6, "exactly one of"),
        ("at_most", "atmost", 10, "did you mean `at_most`"),
        ("$.response.", "$.respnse.", 11, "did you mean `response`"),
        ("structuredContent", "structuredcontent", 11, "did you mean `structuredContent`"),
        ("$.text", "$.text[", 14, "is no JSONPath"),
        ("$.text", "$.item", 14, "unknown name `item`"),
        ("$.text", "$.list[?@ == $.inptu]", 14, "did you mean `input`"),
        ("{{most}}", "{{least}}", 12, "`{{least}}` uses a parameter"),
        ("{{most}}", "many", 12, "expected a number"),
        ("pattern: hello", "pattern: (", 15, "unclosed group"),
        ("pattern: hello", "pattern: 1.10", 15, "put it in quotes"),
        ("steps.a.text", "steps.b.text", 22, "earlier step `b`"),
        ("steps.a.text", "a.text", 22, "begins no reference"),
        ("tool: echo", "tool: '{{tool_name}}'", 6, "needs `for_each_tool`"),
        ("    tool: echo\n", "    tool: echo\n    tool: add\n", 6, "`tool` is given twice"),
        ("    tool: echo", "\ttool: echo", 7, "spaces, not tabs"),
        ("version: 3", "version:\u{A0}3", 2, "no-break space"),
        ("version: 3", "```yaml\nversion: 3", 1, "Markdown fence"),
    ];
    for (right, wrong, line, cause) in table {
        let error = error(&FILE.replacen(right, wrong, 1));
        assert!(
            error.starts_with(&format!("rules.yaml:{line}: ")) && error.contains(cause),
            "{wrong}: {error}"
        );
    }
    assert!(error("# nothing\n").contains("empty"));
}

#[test]
fn an_assertion_that_no_reply_can_change_is_a_mistake() {
    let file = |key: &str, sides: &str| {
        let assertion = format!("{{kind: not, assertion: {{kind: equals, {sides}}}}}");
        format!(
            "version: 3\ninvariants: [{{name: a, tool: b, input: any, expect: ok, {key}: [{assertion}]}}]"
        )
    };
    assert!(error(&file("assert", "lhs: data.id, rhs: 1")).contains(r#""data.id" and 1 are both constants"#));
    assert!(error(&file("assert", "lhs: $.text, rhs: $.text")).contains("with itself"));
    assert_eq!(rules(&file("assert", "lhs: data.id, rhs: $.text")).len(), 1);
    assert_eq!(rules(&file("assume", "lhs: strict, rhs: lax")).len(), 1);
}

#[test]
fn a_file_loads_the_same_however_it_was_saved() {
    let sources = |text: &str| rules(text).into_iter().map(|rule| rule.source).collect::<Vec<_>>();
    let with_anchor = FILE
        .replace("invariants:", "shared:\n  call: &call { tool: echo, name: other }\ninvariants:")
        .replace("    tool: echo", "    <<: *call");
    let variants = [
        format!("\u{FEFF}{FILE}"),
        FILE.replace('\n', "\r\n"),
        format!("---\n# about {{{{nothing}}}}\n{FILE}...\n"),
        FILE.replace("version: 3", "version: '3'"),
        with_anchor,
    ];
    for variant in variants {
        assert_eq!(sources(&variant), sources(FILE), "{variant}");
    }
    assert_eq!(rules(&FILE.replace("name: first", "name: 404"))[0].name, "404");
}

#[test]
fn files_that_would_exhaust_us_are_refused() {
    let level = |n: usize| format!("x-{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    let bomb = format!("version: 3\nx-0: &a0 [x]\n{}", (1..12).map(level).collect::<String>());
    assert!(["aliases expand", "repetition limit"].iter().any(|cause| error(&bomb).contains(cause)));
    let wide = format!("version: 3\nx-0: &a {}\nx-1: [{}]", "x".repeat(100_000), "*a, ".repeat(1000));
    assert!(error(&wide).contains("aliases expand"));
    assert!(error(&"[".repeat(500_000)).contains("nested too deep"));
    assert!(error(&"#".repeat(MAX_FILE_BYTES + 1)).contains("1 MiB"));
    assert!(error(&format!("version: 3\nx-0: {}a{}", "{".repeat(60), "}".repeat(60))).contains("16 MiB"));
    let long_default = FILE.replace("default: 5", &format!("default: {}", "5".repeat(300_000) + "x"));
    assert!(error(&format!("{long_default}# {}", "{{most}}".repeat(50_000))).contains("1 MiB"));
    for (open, close, depth) in [("[?@", "]", 60), ("(", ")", 100_000)] {
        let path = format!("$.data[?@{}{}]", open.repeat(depth), close.repeat(depth));
        assert!(error(&FILE.replace("$.text", &path)).contains("nest at most"));
    }
}

#[test]
fn parents_come_first_with_their_sequences_and_a_circle_is_refused() {
    let extending = |parents: &str| format!("version: 3\nmetadata: {{extends: [{parents}]}}\n");
    let (left, right, back) = (extending("base"), extending("base"), extending("ring"));
    let packs =
        [("base", FILE), ("left", &left), ("right", &right), ("ring", &extending("back")), ("back", &back)];
    let shelf = Shelf { packs: &packs, given: &[("most", "9")] };

    let own = "sequences: [{name: own, steps: [{call: a}]}]";
    let set = shelf.load(&(extending("left, right") + own)).unwrap();
    assert_eq!(
        set.rules.iter().map(|rule| rule.name.as_str()).collect::<Vec<_>>(),
        ["first", "second", "own"]
    );
    assert_eq!(set.rules[0].source["assert"][0]["value"], 9);
    let circle = shelf.load(&extending("ring")).err().unwrap().to_string();
    assert_eq!(circle, "back.yaml:2: `extends` goes in a circle: ring > back > ring");
}

#[test]
fn a_value_in_single_quotes_may_hold_one() {
    let text = FILE.replace("value: {{most}}", "value: 1").replace("pattern: hello", "pattern: '{{most}}'");
    let set = Shelf { given: &[("most", r"it's \d")], ..Shelf::default() }.load(&text).unwrap();
    assert_eq!(set.rules[0].source["assert"][1]["pattern"], r"it's \d");
}

#[test]
fn a_secret_parameter_is_a_secret_under_any_argument() {
    let text = FILE.replace("most", "api_token").replace("at_api_token", "at_most");
    let secrets = |given| Shelf { given, ..Shelf::default() }.load(&text).unwrap().rules[0].secrets();
    assert_eq!(secrets(&[("api_token", "12345678")]), ["12345678"]);
    assert!(secrets(&[]).is_empty());
}
