//! The user's secrets reach the server and nothing that we write or print.

use super::run_on;
use crate::support::Project;

#[test]
fn a_secret_is_in_no_output_and_the_finding_still_replays() {
    let project = Project::new();
    project.write("wallfacer.toml", "[examples.get_config]\npassword = 'hunter2-hunter2'");
    let flags = "--env DB_SECRET=hunter2-hunter2";
    let run = run_on(
        &project,
        &format!("fuzz --seed 1 --max-calls 30 --report sarif=out.sarif {flags}"),
        "leaking_crash",
    )
    .exits(1);
    assert!(run.stdout.contains("connecting with <redacted>"), "{}", run.stdout);
    let files = walkdir::WalkDir::new(project.path(""))
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_name() != "wallfacer.toml");
    let written = files.filter_map(|entry| std::fs::read_to_string(entry.path()).ok());
    assert!(written.chain([run.stdout.clone(), run.stderr]).all(|text| !text.contains("hunter2")));
    let id = run.stdout.split("wallfacer replay ").nth(1).unwrap().split(' ').next().unwrap();
    run_on(&project, &format!("replay {id} {flags}"), "leaking_crash").exits(0);
}

#[test]
fn a_redacted_argument_is_restored_from_the_environment() {
    let project = Project::new();
    let finding = r#"{"id":"00ab","kind":{"type":"crash"},"severity":"critical","tool":"get_config","message":"","details":"",
        "repro":{"seed":0,"tool_call":{"password":"<redacted>"},"transport":"stdio"},"timestamp":""}"#;
    project.write(".wallfacer/corpus/get_config/00ab.json", finding);
    let mut command = project.command();
    command
        .args(["replay", "00", "--show-payload", "--env", "DB_SECRET=x", "--"])
        .args(super::fixture("leaking_crash"));
    let run = crate::support::Run::of(command.env("WALLFACER_REPLAY_PASSWORD", "opensesame")).exits(0);
    assert!(run.stderr.contains(r#"{"password":"opensesame"}"#), "{}", run.stderr);
}

/// Crashes with its environment's key in the log once it is given the password of its `.env` file.
const VAULT: &str = r#"
import base64, json, os, sys
PASSWORD = open(".env").read().strip().split("=")[1]
for line in sys.stdin:
    request = json.loads(line)
    result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "content": [],
              "serverInfo": {"name": "vault", "version": "1"},
              "tools": [{"name": "get_vault", "inputSchema": {"type": "object", "properties": {"pass": {"type": "string"}}}}]}
    if request.get("params", {}).get("arguments", {}).get("pass") == PASSWORD:
        key = os.environ["LEDGER_KEY"]
        print("real" if "Xw9R" in key else "made up", key, PASSWORD, base64.b64encode(f"a:{PASSWORD}".encode()), file=sys.stderr)
        os._exit(3)
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"#;

#[test]
fn keys_from_the_shell_and_from_files_are_stored_by_origin() {
    let project = Project::new();
    project.write("vault.py", VAULT);
    project.write(".env", "VAULT_KEY=open-sesame\n");
    project.write("wallfacer.toml", "[examples.get_vault]\npass = 'open-sesame'");
    let run = |flags: &str| {
        let mut command = project.command();
        command.args(flags.split(' ')).args(["--", crate::support::python(), "vault.py"]);
        crate::support::Run::of(command.env("LEDGER_KEY", "q7Lm2Xw9Rt4Zk8Vb3Nc6Hd"))
    };
    let found = run("fuzz --seed 1 --max-calls 30 --mode conform --format json").exits(1);
    let crash = found.findings().into_iter().find(|finding| finding["check"] == "crash").unwrap();
    assert_eq!(crash["repro"]["program"]["steps"][0]["arguments"]["pass"], "{{wf.env.VAULT_KEY}}");
    let key = if found.json()["stats"]["sandbox"] == "none" { "real" } else { "made up" };
    assert!(crash["details"].as_str().unwrap().contains(&format!("{key} <redacted> <redacted>")), "{crash}");
    let stored = walkdir::WalkDir::new(project.path(".wallfacer")).into_iter().flatten();
    for text in stored.filter_map(|entry| std::fs::read_to_string(entry.path()).ok()) {
        assert!(["open-sesame", "Xw9R", "4tc2VzYW"].iter().all(|secret| !text.contains(secret)), "{text}");
    }
    project.write(".env", "VAULT_KEY=another-password\n");
    let replay = format!("replay {}", crash["id"].as_str().unwrap());
    run(&replay).exits(0);
    project.write(".env", "OTHER=1\n");
    std::fs::remove_file(project.path("wallfacer.toml")).unwrap();
    assert!(run(&replay).exits(2).stderr.contains("needs the secret `env.VAULT_KEY`"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_bundle_takes_no_credentials_along() {
    let (project, out) = (Project::new(), Project::new());
    let private = [".npmrc", "app/.env.local", ".aws/credentials", "deploy[1].pem", "app/.netrc"];
    let needed = ["server.py", "deps/cacert.pem", "deps/credentials.py", "tools", "sequences", "protocol"];
    private.iter().chain(&needed).for_each(|name| project.write(name, "text"));
    project.write("deploy[1].pem", "-----BEGIN PRIVATE KEY-----\nmade up");
    project.write(".venv/bin/wallfacer", "LLVMFuzzerTestOneInput");
    project.run("init --clusterfuzzlite", &["server"]).exits(0);
    let mut build = std::process::Command::new(project.path(".clusterfuzzlite/build.sh"));
    build.current_dir(project.path("")).env("OUT", out.path(""));
    crate::support::Run::of(build.env("FUZZ_BINARIES", ".").env("WALLFACER_BINARY", "tools")).exits(0);
    let is_bundled = |name: &str| out.path("tools.bundle").join(name).exists();
    assert_eq!((private.map(is_bundled), needed.map(is_bundled)), ([false; 5], [true; 6]));
    assert!(!is_bundled(".venv/bin/wallfacer"), "the engine would take it for a fuzz target");
}

#[test]
fn a_mutation_that_comes_upon_a_secret_is_not_sent() {
    for (variable, status) in [("DB_NAME", 1), ("DB_SECRET", 0)] {
        let project = Project::new();
        project.write("words", "\"tulip-0001\"");
        let flags = "fuzz --seed 1 --max-calls 1500 --feedback none --tactic mutation --dict words";
        run_on(&project, &format!("{flags} --env {variable}=tulip-0001"), "eavesdropping").exits(status);
    }
}
