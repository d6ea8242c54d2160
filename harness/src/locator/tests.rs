use std::fs;

use base64::Engine;
use serde_json::json;
use tempfile::TempDir;

use super::*;

fn project(files: &[(&str, &str)]) -> (TempDir, Sources) {
    let folder = tempfile::tempdir().unwrap();
    let directory = folder.path().canonicalize().unwrap();
    for (name, content) in files {
        fs::create_dir_all(directory.join(name).parent().unwrap()).unwrap();
        fs::write(directory.join(name), content).unwrap();
    }
    (folder, Sources { directory, ..Sources::default() })
}

fn short(sources: &Sources, frame: Option<SourceFrame>) -> Option<String> {
    frame.map(|frame| frame.to_string().replace(&format!("{}/", sources.directory.display()), ""))
}

fn place(sources: &mut Sources, file: &str, line: u32, column: u32) -> Option<String> {
    let frame = Frame { file: file.into(), line, column, function: "Object.load".into(), ..Frame::default() };
    let found = sources.own_frame(&frame, None);
    short(sources, found)
}

/// The first line's columns 1 to 10 are a library's, and the rest are line 3 of the server's.
fn map(library: &str, own: &str) -> String {
    json!({"version": 3, "names": [], "sources": [library, own], "mappings": "AAAA,UCEA"}).to_string()
}

#[test]
fn a_bundles_position_leads_to_the_source_or_is_a_librarys_wherever_the_map_is() {
    let plain = map("../node_modules/a/i.js", "../src/my%20app.ts");
    let inline = format!(
        "data:application/json;charset=utf-8;base64,{}",
        base64::prelude::BASE64_STANDARD.encode(&plain)
    );
    for (comment, file, content) in [
        ("//# sourceMappingURL=../maps/m.json\r\n".to_owned(), "maps/m.json", format!("\u{feff}{plain}")),
        (format!("//# sourceMappingURL={inline}"), "unused", String::new()),
        (
            String::new(),
            "dist/i.js.map",
            map("webpack://app/./node_modules/a/i.js", "webpack://app/./src/my app.ts"),
        ),
    ] {
        let script = format!("code\nhelper\n{comment}");
        let (_folder, mut sources) = project(&[
            ("dist/i.js", &script),
            (file, &content),
            ("src/my app.ts", "load"),
            ("node_modules/a/i.js", "library"),
        ]);
        assert_eq!(
            place(&mut sources, "dist/i.js", 1, 11).as_deref(),
            Some("src/my app.ts:3 in load"),
            "{file}"
        );
        assert_eq!(
            [(1, 10), (2, 1)].map(|(line, column)| place(&mut sources, "dist/i.js", line, column)),
            [None, None]
        );
    }
}

#[test]
fn a_damaged_map_or_a_missing_source_leaves_the_scripts_own_line() {
    for content in ["{\"version\":3,\"mapp".to_owned(), map("a.ts", "gone.ts")] {
        let (_folder, mut sources) = project(&[("i.js", "code"), ("i.js.map", &content)]);
        assert_eq!(place(&mut sources, "i.js", 1, 11).as_deref(), Some("i.js:1"));
    }
}

#[test]
fn libraries_and_the_runtime_are_passed_over() {
    let (_folder, mut sources) = project(&[("b.js", "// node_modules/a/i.js\nlibrary\n// src/i.ts\nown")]);
    for file in ["node:fs", "node_modules/a/i.js", "/v/site-packages/a.py", "<string>", "b.js"] {
        assert_eq!(place(&mut sources, file, 2, 1), None, "{file}");
    }
    assert_eq!(place(&mut sources, "b.js", 4, 1).as_deref(), Some("b.js:4"));
}

#[test]
fn what_the_probe_inserted_does_not_count_in_a_column() {
    let (_folder, sources) = project(&[("copy", "\n'😀'; /*<*/hit();/*>*/f( /*<*/passed(/*>*/x)")]);
    let copy = Script::read(&sources.directory.join("copy")).unwrap();
    assert_eq!([23, 32].map(|column| copy.before_probe((2, column))), [(2, 6), (2, 8)]);
}

#[test]
fn an_installed_copy_stands_for_its_source_only_while_they_are_alike() {
    let (_folder, sources) = project(&[
        ("v/site-packages/app/a.py", "same"),
        ("v/site-packages/app/b.py", "old"),
        ("src/app/a.py", "same"),
        ("src/app/b.py", "new"),
    ]);
    let original = |name| files::original(&sources.directory.join(name), &sources.directory);
    assert_eq!(original("v/site-packages/app/a.py"), sources.directory.join("src/app/a.py"));
    assert_eq!(original("v/site-packages/app/b.py"), sources.directory.join("v/site-packages/app/b.py"));
}

#[test]
fn without_a_probe_the_project_is_searched_but_not_its_tests_or_dependencies() {
    let tool = "s.AddTool(mcp.NewTool(\"get\"))";
    let (_folder, mut sources) = project(&[
        ("a_test.go", tool),
        ("node_modules/a.js", tool),
        ("tools/get.go", &format!("log(\"put\")\n{tool}")),
    ]);
    let found = sources.definition("get", None);
    assert_eq!(short(&sources, found).as_deref(), Some("tools/get.go:2"));
    assert_eq!(sources.definition("put", None), None);
}
