use std::fs;

use serde_json::{Value, json};

use crate::support::Project;

const SHOP: &str = "
import uuid
pears = []

@server.tool()
def add_pear(arguments):
    pears.append({'ripe': True, 'grams': 150})
    return 'Added'

@server.tool()
def list_pears(arguments):
    return {'pears': pears, 'by_id': {str(uuid.uuid4()): 1}}
";
const STORED: &str = ".wallfacer/inferred_schemas/list_pears.json";

#[test]
fn a_learned_shape_holds_until_the_server_changes_it() {
    let project = Project::serving(SHOP, "");
    let run = |flags: &str| {
        project.run(&format!("differential --format json --seed 1 --iterations 3 {flags}"), &[])
    };
    assert!(run("").exits(2).reason_for_skipping("list_pears").contains("--learn"));

    assert!(run("--learn").exits(0).reason_for_skipping("add_pear").contains("no JSON"));
    let stored: Value = serde_json::from_slice(&fs::read(project.path(STORED)).unwrap()).unwrap();
    assert_eq!(stored["schema"]["properties"]["pears"]["items"]["required"], json!(["grams", "ripe"]));
    project.serve(&SHOP.replace("'grams': 150", "'grams': 1.5, 'new': 1"));
    run("").exits(0);

    project.serve(&SHOP.replace("150", "'150'"));
    let drift = run("").exits(1).findings().remove(0);
    assert_eq!([&drift["kind"]["type"], &drift["tool"]], ["schema_violation", "list_pears"]);
    fs::remove_file(project.path(STORED)).unwrap();
    project.run(&format!("replay {}", drift["id"].as_str().unwrap()), &[]).exits(0);

    project.write(STORED, "{");
    assert!(run("").exits(2).stderr.contains("list_pears.json"));
}

#[test]
fn a_learned_tool_that_is_dead_or_gone_is_no_pass() {
    let project = Project::serving(SHOP, "");
    let run = |flags: &str| project.run(&format!("differential --seed 1 --iterations 1 {flags}"), &[]);
    run("--learn").exits(0);
    project.serve(&SHOP.replace("'Added'", "'Error: the shelf is full'"));
    assert!(run("").exits(2).stderr.contains("add_pear now fails every stored call"));
    project.serve(&SHOP.replace("add_pear", "add_plum"));
    assert!(run("").exits(2).stderr.contains("add_pear is gone"));
}

#[test]
fn declared_schemas_and_those_of_the_older_store_are_checked() {
    let project = Project::new();
    let run = |twin| project.on_twin("differential --format json --iterations 2", twin);
    assert_eq!(run("buggy protocol").exits(1).bugs(), ["output-schema get_warmth"]);
    run("correct protocol").exits(0);
    project.write(".wallfacer/inferred_schemas/get_warmth.json", r#"{"required": ["kelvin"]}"#);
    assert_eq!(run("correct protocol").exits(1).bugs(), ["output-schema get_warmth"]);
}

#[test]
fn a_run_that_got_no_result_to_compare_does_not_pass() {
    let closed =
        "@server.tool(output_schema=object_schema(name=TEXT))\ndef get_name(_): raise ToolError('closed')";
    let run = Project::serving(closed, "").run("differential --format json --iterations 1", &[]).exits(2);
    assert_eq!(run.reason_for_skipping("get_name"), "no call succeeded");
}
