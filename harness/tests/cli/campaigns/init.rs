use std::process::Command;

use serde_json::json;

use super::read;
use crate::support::{Project, Run, python, repository};

#[test]
fn a_clients_entry_becomes_a_config_that_works_and_holds_no_secret() {
    let project = Project::new();
    let server = repository("harness/tests/cli/campaigns/shop.py");
    let entry = json!({"command": python(), "args": [server], "env": {"SHOP_TOKEN": "do-not-copy"}});
    project.write("client.json", json!({"mcpServers": {"shop": entry}}).to_string());
    let run = project.run("init --from client.json", &[]).exits(0);
    assert_eq!(run.stdout, "created wallfacer.toml\ncreated invariants.yaml\n");
    assert!(run.stderr.contains("set SHOP_TOKEN"), "{}", run.stderr);
    assert!(!(read(&project, "wallfacer.toml") + &run.stderr).contains("do-not-copy"));
    let doctor = Run::of(project.command().arg("doctor").env("SHOP_TOKEN", "anything")).exits(0);
    assert!(doctor.stdout.contains("hang_sign") && !doctor.stderr.contains("unknown key"));
}

#[test]
fn the_sample_rules_hold_on_a_sound_echo_tool() {
    let project = Project::new();
    let server = "from mcp_stdlib import Server, object_schema
server = Server('echo')
server.tool(object_schema(text={'type': 'string'}), name='echo')(lambda given: given['text'])
server.serve_stdio()";
    project.write("server.py", server);
    project.run("init", &[python(), "server.py"]).exits(0);
    let run = project.run("property invariants.yaml --cases 3 --allow-tool echo --format json", &[]).exits(0);
    assert!(run.json()["stats"]["tools"]["echo"]["successes"].as_u64() >= Some(6), "{}", run.stdout);
}

#[test]
fn nothing_is_overwritten() {
    let project = Project::new();
    project.write("invariants.yaml", "mine");
    project.write(".github/workflows/wallfacer.yml", "mine");
    project.run("init --http", &[]).exits(0);
    let config = read(&project, "wallfacer.toml");
    project.run("init", &[]).exits(2);
    project.run("init --ci", &["another", "server"]).exits(2);
    assert!(project.run("init --ci", &[]).exits(0).stdout.contains("kept .github/workflows/wallfacer.yml"));
    project.write("fuzz/Cargo.toml", "mine");
    project.run("init --cargo-fuzz", &[]).exits(2);
    for name in ["invariants.yaml", ".github/workflows/wallfacer.yml", "fuzz/Cargo.toml"] {
        assert_eq!(read(&project, name), "mine");
    }
    assert_eq!(read(&project, "wallfacer.toml"), config);
}

#[test]
fn the_copied_source_has_every_file_that_it_names() {
    let project = Project::new();
    project.run("init --ci --clusterfuzzlite --skip-invariants", &["server"]).exits(0);
    assert!(!project.path("invariants.yaml").exists());
    let archive = |folder: &str| std::fs::read(project.path(folder).join("wallfacer-source.zip")).unwrap();
    assert!(archive(".github/actions/wallfacer") == archive(".clusterfuzzlite"));

    let copy = project.path("unpacked");
    zip::ZipArchive::new(std::io::Cursor::new(archive(".clusterfuzzlite"))).unwrap().extract(&copy).unwrap();
    let manifests = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    Run::of(Command::new(env!("CARGO")).args(manifests).current_dir(&copy)).exits(0);
    let include = regex::Regex::new(r#"include_(?:str|bytes)!\(\s*"([^"]+)""#).unwrap();
    let mut checked = 0;
    for entry in walkdir::WalkDir::new(&copy).into_iter().flatten() {
        if entry.path().extension().is_some_and(|extension| extension == "rs") {
            for found in include.captures_iter(&std::fs::read_to_string(entry.path()).unwrap()) {
                let included = entry.path().with_file_name(&found[1]);
                assert!(included.exists(), "{} is not in the list of build.rs", included.display());
                checked += 1;
            }
        }
    }
    assert!(checked > 0);
}

#[test]
fn the_integrations_are_hidden_from_packagers_and_survive_a_gitignore() {
    let project = Project::new();
    project.write(".gitignore", "*.zip\nlib/\ntarget/\nbuild/\ndist/\ncoverage\n");
    project.write("pyproject.toml", "[project]\nname = 'shop'\n");
    let created = project.run("init --ci --clusterfuzzlite", &["server"]).exits(0).stdout;
    let git =
        |words: &[&str]| Run::of(Command::new("git").args(words).current_dir(project.path(""))).exits(0);
    git(&["init", "--quiet"]);
    let committed = git(&["ls-files", "--others", "--exclude-standard"]).stdout;
    for name in created.lines().map(|line| line.strip_prefix("created ").unwrap()) {
        assert!(committed.lines().any(|line| line == name), "{name} is ignored");
        assert!(name.starts_with('.') || !name.contains('/'), "{name} is in a visible folder");
    }
    assert_eq!(read(&project, ".fuzz/wallfacer-path"), env!("CARGO_BIN_EXE_wallfacer"));
    assert!(!committed.contains("wallfacer-path"));
}

#[test]
fn completions_know_the_subcommands() {
    let script = Project::new().run("completions bash", &[]).exits(0).stdout;
    assert!(script.contains("cmin") && script.contains("--max-calls"));
}
