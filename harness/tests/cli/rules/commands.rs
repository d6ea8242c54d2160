//! `pack`, `suggest` and `coverage`.

use std::fs;

use serde_json::json;

use crate::support::Project;

fn line_with<'a>(text: &'a str, start: &str) -> Vec<&'a str> {
    text.lines().find(|line| line.starts_with(start)).unwrap().split_whitespace().collect()
}

#[test]
fn a_copy_shadows_its_pack_and_its_fixtures_are_tried() {
    let project = Project::new();
    assert!(project.run("pack test --all", &[]).exits(0).stderr.contains("fixtures passed"));
    project.run("pack init unicode", &[]).exits(0);
    let copy = fs::read_to_string(project.path("packs/unicode.yaml")).unwrap();
    project.write("packs/unicode.yaml", copy.replacen("expect: pass", "expect: fail", 1));
    project.write("packs/mine.yml", "version: 3\nmetadata: {description: Mine., extends: [unicode]}");

    let list = project.run("pack list", &[]).exits(0).stdout;
    assert_eq!(list.lines().count(), 1 + 21);
    assert_eq!(line_with(&list, "mine "), ["mine", "workspace", "Mine.", "2"]);
    assert_eq!([line_with(&list, "unicode ")[1], line_with(&list, "auth ")[1]], ["workspace", "embedded"]);
    assert!(
        project
            .run("pack test mine", &[])
            .exits(1)
            .stdout
            .contains("fixture `kept`: expected fail, got pass")
    );

    assert!(project.run("pack init unicode", &[]).exits(2).stderr.contains("--force"));
    project.run("pack init unicode --force", &[]).exits(0);
    project.run("pack test unicode", &[]).exits(0);
}

#[test]
fn a_parameter_comes_from_the_flag_then_the_config_then_its_default() {
    let project = Project::new();
    project.write(
        "wallfacer.toml",
        "[packs.rate-limit]\nquota_tool = 'a'\nburst = 7\n[packs.security]\nshell_tool = 'c'",
    );
    let listed = project.run("pack params rate-limit --param quota_tool=b", &[]).exits(0).stdout;
    assert_eq!(line_with(&listed, "quota_tool")[2..4], ["b", "cli"]);
    assert_eq!(line_with(&listed, "burst")[1..5], ["integer", "120", "7", "config"]);
    assert_eq!(line_with(&listed, "limited_tool")[2], "default");
    assert_eq!(
        line_with(&project.run("pack params security", &[]).stdout, "shell_tool")[2..4],
        ["c", "config"]
    );
    assert!(project.run("pack show rate-limit --param burst=9", &[]).exits(0).stdout.contains("times: '9'"));
    let shown = project.run("pack show auth-flow --param password=open-sesame", &[]).exits(0).stdout;
    assert!(shown.contains("password: '<redacted>'") && !shown.contains("open-sesame"));

    project.write("wallfacer.toml", "[packs.rate-limit]\nbrust = 7");
    assert!(project.run("pack show rate-limit", &[]).exits(2).stderr.contains("did you mean `burst`?"));
}

#[test]
fn suggestions_name_their_tool_and_can_be_pasted_into_the_config() {
    let project = Project::new();
    let suggest = |flags| project.on_twin(flags, "correct pages,quota").exits(0);
    let suggestions = suggest("suggest --format json").json();
    let of = |pack: &str| suggestions.as_array().unwrap().iter().find(|found| found["pack"] == pack).cloned();
    assert_eq!(of("pagination").unwrap()["witness_tool"], "browse_birds");
    assert_eq!(of("rate-limit").unwrap()["reason"], "`get_usage` reports a quota");
    assert_eq!(of("error-shape").unwrap()["witness_tool"], json!(null));
    assert_eq!([of("auth-flow"), of("prompt-injection")], [None, None]);

    assert_eq!(of("pagination").unwrap()["param_overrides"], json!({"paginate_tool": "browse_birds"}));
    assert_eq!(
        of("injection-sql").unwrap()["param_overrides"],
        json!({"query_field": "after", "query_tool": "browse_birds"})
    );
    assert_eq!(of("error-shape").unwrap().get("param_overrides"), None);

    // Two tools have pages, and naming one would leave the other untested.
    let config = suggest("suggest --format toml").stdout;
    assert!(config.contains("\n# paginate_tool = \"browse_birds\""), "{config}");
    assert!(config.contains("\nquota_tool = \"get_usage\""), "{config}");
    project.write("wallfacer.toml", config);
    assert!(suggest("suggest").stdout.contains("wallfacer property --pack "));
}

#[test]
fn coverage_tells_covered_from_blocked_and_strict_fails_on_a_gap() {
    let project = Project::new();
    let coverage =
        |flags: &str| project.on_twin(&format!("coverage --sandbox none {flags}"), "correct pages,letters");
    let matrix = coverage("--pack pagination --pack unicode --format json").exits(0).json();
    assert_eq!(matrix["cells"]["list_nests"], json!({"pagination": "covered", "unicode": "uncovered"}));
    assert_eq!(matrix["cells"]["print_banner"], json!({"pagination": "uncovered", "unicode": "blocked"}));
    assert_eq!(matrix["uncovered_tools"], json!([]));

    assert!(coverage("--pack pagination --strict").exits(2).stderr.contains("print_banner"));
    assert!(coverage("--pack-all --strict").exits(0).stdout.contains('●'));
}
