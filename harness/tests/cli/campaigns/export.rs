use super::{id_of, shop, store_finding};
use crate::support::{Project, Run, python, repository};

/// Runs an exported replay test as pytest would, with just the part of pytest that it uses.
fn run_test(project: &Project, variables: &[(&str, &str)]) -> Run {
    project.write("pytest.py", "def fail(reason, pytrace=True):\n    raise AssertionError(reason)\n");
    let mut command = std::process::Command::new(python());
    command.args(["-Bc", "import pathlib, exported; exported.test_no_crash_in_order(pathlib.Path.cwd())"]);
    command.current_dir(project.path("")).env("PYTHONPATH", repository("examples/python_server"));
    Run::of(command.env("WALLFACER_BIN", env!("CARGO_BIN_EXE_wallfacer")).envs(variables.iter().copied()))
}

#[test]
fn a_harmless_server_gets_the_official_client_and_no_secret() {
    let project = shop();
    let finding = store_finding(&project, "boom");
    project.write("node_modules/@modelcontextprotocol/sdk/package.json", "{}");
    let export = format!("corpus export {} --to vitest --env API_KEY=q7Lm2Xw9Rt4Zk8Vb", id_of(&finding));
    let test = project.run(&export, &[]).exits(0).stdout;
    assert!(test.contains(r#"await server.call("order", { item: "boom" });"#), "{test}");
    assert!(test.contains("@modelcontextprotocol/sdk/client") && !test.contains("q7Lm"), "{test}");
    project.write("exported.mjs", test);
    Run::of(std::process::Command::new("node").arg("--check").arg(project.path("exported.mjs"))).exits(0);
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn a_tool_that_writes_once_it_is_fixed_stays_in_the_sandbox() {
    let project = shop();
    let finding = store_finding(&project, "boom");
    let export = format!("corpus export {} --to pytest --env LEDGER=ledger.txt", id_of(&finding));
    let test = project.run(&export, &[]).exits(0).stdout;
    assert!(test.contains("order writes to files"), "{test}");
    project.write("exported.py", test);
    std::fs::remove_dir_all(project.path(".wallfacer")).unwrap();
    assert!(run_test(&project, &[]).exits(1).stderr.contains("reproduced: crash"));
    run_test(&project, &[("FIXED", "1")]).exits(0);
    assert!(!project.path("ledger.txt").exists());
    project.write("wallfacer.toml", "[target]\ncommand = 'false'");
    assert!(run_test(&project, &[("FIXED", "1")]).exits(1).stderr.contains("could not run"));
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn a_server_that_keeps_its_database_open_stays_in_the_sandbox() {
    let project = shop();
    let finding = store_finding(&project, "boom");
    project.write("stock.db", "");
    let export = format!("corpus export {} --to pytest --env STOCK=stock.db", id_of(&finding));
    let run = project.run(&export, &[]).exits(0);
    assert!(run.stderr.contains("keeps a file open for writing"), "{}", run.stderr);
}

#[test]
fn a_replay_without_what_the_bug_needs_is_no_verdict() {
    let project = shop();
    let mut finding = store_finding(&project, "boom");
    finding["repro"]["needs"] = ["sandbox"].into();
    project.write("finding.json", finding.to_string());
    let run = project.run("replay finding.json --sandbox none --env FIXED=1", &[]).exits(2);
    assert!(run.stderr.contains("needs the sandbox"), "{}", run.stderr);
}
