//! The probes inside real interpreters and compiled programs, which answer each line of input with one line.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::json;
use tempfile::TempDir;
use wallfacer_engine::model::observation::Relation;

use super::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/probed");

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(str::to_owned).collect()
}

/// A directory with these files. Content that starts with `@` names a fixture to copy.
fn project(files: &[(&str, &str)]) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let fixture = content.strip_prefix('@').map(|name| fs::read_to_string(format!("{FIXTURES}/{name}")));
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, fixture.map_or(content.to_string(), Result::unwrap)).unwrap();
    }
    directory
}

struct Probed {
    probe: Probe,
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Probed {
    fn start(project: &TempDir, line: &str, env: &[(&str, &str)]) -> Self {
        let command = words(line);
        let env: Vec<_> = env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        let mut probe = Probe::new(&command, project.path(), &env).unwrap();
        probe.record_comparisons(true);
        let command = probe.command();
        let mut process = Command::new(&command[0]);
        process.args(&command[1..]).current_dir(project).envs(env).envs(probe.environment());
        let mut child = process.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { probe, output: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn ask(&mut self, line: &str) -> String {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
        let mut reply = String::new();
        self.output.read_line(&mut reply).unwrap();
        assert!(!reply.is_empty(), "no reply to {line}");
        reply
    }

    fn edges_of(&mut self, line: &str) -> Vec<u8> {
        let mut edges = vec![0_u8; EDGE_MAP_LEN];
        self.ask("warm up");
        self.probe.discard_edges();
        self.ask(line);
        self.probe.take_edges(|edge, count| edges[edge] = edges[edge].saturating_add(count));
        edges
    }

    #[track_caller]
    fn assert_compares(&mut self, line: &str, relation: Relation, subject: Value, other: Value) {
        self.probe.take_comparisons();
        self.ask(line);
        let seen = self.probe.take_comparisons();
        let is_it = |comparison: &Comparison| {
            comparison.relation == relation && comparison.counterpart_of(&other) == Some(&subject)
        };
        assert!(seen.iter().any(is_it), "{line}: {seen:?}");
    }

    /// The names of the files that were instrumented.
    fn files(&mut self) -> Vec<&str> {
        self.ask("warm up");
        self.probe.lines().keys().filter_map(|path| path.rsplit('/').next()).collect()
    }
}

impl Drop for Probed {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        self.child.wait().unwrap();
    }
}

const PYTHON: (&str, &str) = ("python3 server.py", "server.py");
const NODE: (&str, &str) = ("node server.mjs", "server.mjs");
const LINES: (&str, &str) = (COUNT_LINES, "1");

/// The same server in both languages, each with an SDK that turns exceptions into replies.
fn servers() -> TempDir {
    project(&[
        ("server.py", "@server.py"),
        ("mcp/__init__.py", "@sdk.py"),
        ("server.mjs", "@server.mjs"),
        ("node_modules/sdk/index.js", "@sdk.cjs"),
    ])
}

#[test]
fn edges_tell_branches_apart_and_agree_between_directories() {
    for ((command, _), kind) in [(PYTHON, Feedback::Python), (NODE, Feedback::Node)] {
        let (here, there) = (servers(), servers());
        let mut probed = Probed::start(&here, command, &[]);
        let closed = probed.edges_of("equal other");
        assert!(closed != probed.edges_of("equal magic"), "{command}");
        assert!(closed == Probed::start(&there, command, &[]).edges_of("equal another"), "{command}");
        assert_eq!(probed.probe.kind(), Some(kind));
        assert!(probed.probe.constants().contains(&json!("magic")));
        assert!(!here.path().join("__pycache__").exists());
    }
}

#[test]
fn comparisons_of_every_kind_are_reported_while_recording() {
    for (command, _) in [PYTHON, NODE] {
        let project = servers();
        let mut probed = Probed::start(&project, command, &[]);
        for (line, relation, subject, other) in [
            ("equal abc", Relation::Equal, json!("abc"), json!("magic")),
            ("order abc", Relation::Order, json!(3), json!(40)),
            ("prefix abc", Relation::Prefix, json!("abc"), json!("head")),
            ("suffix abc", Relation::Suffix, json!("abc"), json!("tail")),
            ("contains abc", Relation::Contains, json!("abc"), json!("part")),
            ("member abc", Relation::Equal, json!("abc"), json!("two")),
            ("choose abc", Relation::Equal, json!("abc"), json!("right")),
            ("look_up abc", Relation::Equal, json!("abc"), json!("key")),
            ("regex abc", Relation::Matches, json!("abc"), json!("^a+$")),
            ("parse abc", Relation::Matches, json!("abc"), json!("^[1-9]{2}$")),
            ("field abc", Relation::Field, json!("debug"), json!("abc")),
        ] {
            probed.assert_compares(line, relation, subject, other);
        }
        probed.probe.record_comparisons(false);
        probed.ask("equal abc");
        probed.probe.record_comparisons(true);
        assert_eq!(probed.probe.take_comparisons(), []);
    }
}

#[test]
fn only_accidents_that_the_server_does_not_catch_are_exceptions() {
    for ((command, file), kind) in [(PYTHON, "KeyError"), (NODE, "TypeError")] {
        let project = servers();
        let source = fs::read_to_string(project.path().join(file)).unwrap();
        let line = source.lines().position(|line| line.contains("the accident")).unwrap() + 1;
        let mut probed = Probed::start(&project, command, &[]);
        for accident in ["look_up", "rethrow"] {
            probed.ask(&format!("{accident} abc"));
            let [exception] = &probed.probe.take_exceptions()[..] else { panic!("{command} {accident}") };
            assert_eq!((&*exception.kind, &*exception.file, exception.line as usize), (kind, file, line));
            assert_eq!(exception.function, "look_up");
        }
        for near_miss in ["deliberate", "handled", "handled_beyond_library", "translated", "refused"] {
            probed.ask(&format!("{near_miss} abc"));
            assert_eq!(probed.probe.take_exceptions(), [], "{command} {near_miss}");
        }
    }
}

#[test]
fn a_program_cannot_tell_that_it_is_probed() {
    let project = project(&[("odd.py", "@odd.py"), ("odd.cjs", "@odd.cjs")]);
    for line in
        ["python3 odd.py", "python3 -E odd.py", "python3 -I odd.py", "python3 -E -m odd", "node odd.cjs"]
    {
        let command = words(line);
        let plain = Command::new(&command[0]).args(&command[1..]).current_dir(&project).output().unwrap();
        for env in [&[][..], &[LINES]] {
            let mut probed = Probed::start(&project, line, env);
            let output = std::io::read_to_string(&mut probed.output).unwrap();
            assert_eq!(output, String::from_utf8_lossy(&plain.stdout));
            assert!(plain.status.success() && probed.probe.kind().is_some(), "{line}");
        }
    }
}

#[test]
fn an_installed_python_server_is_covered_and_its_dependencies_and_helpers_are_not() {
    let project = project(&[
        (
            "site-packages/shop/__init__.py",
            "import library, subprocess, sys\nsubprocess.check_output([sys.executable, 'helper.py'])",
        ),
        ("site-packages/shop/__main__.py", "@server.py"),
        ("site-packages/library.py", "loaded = True"),
        ("site-packages/mcp/__init__.py", "@sdk.py"),
        ("site-packages/sitecustomize.py", "open('customized', 'w').close()"),
        ("bin/shop", "import sys\nfrom shop import __main__\n"),
        ("helper.py", "def work():\n    pass\n"),
    ]);
    let path = project.path().join("site-packages");
    for command in ["python3 -m shop", "python3 bin/shop"] {
        let mut probed = Probed::start(&project, command, &[LINES, ("PYTHONPATH", path.to_str().unwrap())]);
        assert_eq!(probed.files(), ["__init__.py", "__main__.py"], "{command}");
        fs::remove_file(project.path().join("customized")).unwrap();
    }
}

#[test]
fn an_installed_node_server_is_covered_and_its_launcher_and_helpers_are_not() {
    let start = "require('child_process').execFileSync('node', ['helper.js']); import('./server.mjs');";
    let launch =
        "require('child_process').spawnSync('node', ['node_modules/shop/cli.js'], {stdio: 'inherit'})";
    let project = project(&[
        ("node_modules/shop/cli.js", start),
        ("node_modules/shop/server.mjs", "@server.mjs"),
        ("node_modules/sdk/index.js", "@sdk.cjs"),
        ("node_modules/npm/npx.js", launch),
        ("node_modules/theirs/index.js", "require('fs').writeFileSync('preloaded', '')"),
        ("helper.js", "process.exitCode = 0"),
    ]);
    let options = ("NODE_OPTIONS", "--require ./node_modules/theirs/index.js");
    let mut probed = Probed::start(&project, "node node_modules/npm/npx.js", &[LINES, options]);
    assert_eq!(probed.files(), ["cli.js", "server.mjs"]);
    assert!(project.path().join("preloaded").exists());
}

#[test]
fn an_import_hook_of_the_server_s_keeps_its_keywords_and_its_changes() {
    let hook = "import sys
from importlib.machinery import FileFinder, SourceFileLoader
class Loader(SourceFileLoader):
    def get_code(self, fullname):
        return super().get_code(fullname=fullname)
    def source_to_code(self, data, path):
        return super().source_to_code(data=data.replace(b'before', b'after'), path=path)
sys.path_importer_cache[sys.path[0]] = FileFinder(sys.path[0], (Loader, ['.py']))
import changed, server
";
    let project = servers();
    fs::write(project.path().join("hooked.py"), hook).unwrap();
    fs::write(project.path().join("changed.py"), "assert 'before' == 'after'").unwrap();
    assert_eq!(Probed::start(&project, "python3 hooked.py", &[LINES]).files(), ["hooked.py", "server.py"]);
}

/// As pnpm lays them out: a package finds its dependencies only from its real place.
#[test]
fn linked_packages_find_their_dependencies() {
    let project = project(&[
        ("server.mjs", "@server.mjs"),
        (
            "node_modules/.store/node_modules/sdk/index.js",
            "exports.serve = exports.call = 0; module.exports = require('inner')",
        ),
        ("node_modules/.store/node_modules/inner/index.js", "@sdk.cjs"),
    ]);
    std::os::unix::fs::symlink(".store/node_modules/sdk", project.path().join("node_modules/sdk")).unwrap();
    assert_eq!(Probed::start(&project, "node server.mjs", &[LINES]).files(), ["server.mjs"]);
}

#[test]
fn the_probe_causes_no_deprecation_error() {
    let project = servers();
    let command = "node --pending-deprecation --throw-deprecation server.mjs";
    assert_eq!(Probed::start(&project, command, &[LINES]).files(), ["server.mjs"]);
}

#[test]
fn a_promised_sleep_of_node_is_cut_unless_it_may_be_a_deadline() {
    let server = r#"import { setTimeout as pause } from "node:timers/promises";
import { createInterface } from "node:readline";
for await (const line of createInterface(process.stdin)) {
  const options = line === "unreferenced" ? { ref: false } : undefined;
  const witness = new Promise((resolve) => setTimeout(() => resolve("whole"), 300));
  console.log(await Promise.race([pause(line === "long" ? 5000 : 900, "cut", options), witness]));
}
process.exit();"#;
    let project = project(&[("sleeper.mjs", server)]);
    let mut probed = Probed::start(&project, "node sleeper.mjs", &[]);
    assert_eq!(probed.ask("pause").trim(), "whole");
    probed.probe.hurry(Duration::from_secs(60));
    assert_eq!(
        ["pause", "unreferenced", "long"].map(|line| probed.ask(line)).concat(),
        "cut\nwhole\nwhole\n"
    );
}

#[test]
fn lines_are_reached_only_by_the_calls_that_run_them() {
    for (command, file) in [PYTHON, NODE] {
        let project = servers();
        let source = fs::read_to_string(project.path().join(file)).unwrap();
        let line = source.lines().position(|line| line.contains("\"opened\"")).unwrap() as u32 + 1;
        let mut probed = Probed::start(&project, command, &[LINES]);
        for (input, reached) in [("equal other", false), ("equal magic", true)] {
            probed.ask(input);
            assert_eq!(probed.probe.lines().values().next().unwrap()[&line], reached, "{command}");
        }
    }
}

#[test]
fn a_probe_works_again_after_its_files_were_removed() {
    let project = servers();
    let mut probe = Probe::new(&[], project.path(), &[]).unwrap();
    fs::read_dir(probe.directory())
        .unwrap()
        .for_each(|entry| fs::remove_file(entry.unwrap().path()).unwrap());
    probe.restore().unwrap();
    let mut node = Command::new("node");
    node.arg("server.mjs").current_dir(&project).envs(probe.environment()).stdin(Stdio::null());
    assert!(node.status().unwrap().success());
    assert_eq!(probe.kind(), Some(Feedback::Node));
    assert!(probe.constants().contains(&json!("magic")));
}

#[test]
fn compiled_programs_report_edges_and_comparisons() {
    let project = project(&[
        ("server.c", "@server.c"),
        ("server.rs", "@server.rs"),
        ("dependency.rs", "@dependency.rs"),
    ]);
    let mut plain = Command::new("rustc");
    assert!(
        plain
            .args(["--crate-type", "lib", "dependency.rs"])
            .current_dir(&project)
            .status()
            .unwrap()
            .success()
    );
    for build in [
        "cc -O1 server.c -o server",
        "rustc --crate-type bin --crate-name server --out-dir . --edition 2021 --extern dependency -L . server.rs",
    ] {
        let mut compiler =
            native::instrumented(&words(build), &project.path().join("cache"), project.path()).unwrap();
        assert!(compiler.current_dir(&project).status().unwrap().success());
        let server = project.path().join("server");
        let mut probed = Probed::start(&project, server.to_str().unwrap(), &[]);
        assert!(probed.edges_of("other") != probed.edges_of("magic"), "{build}");
        probed.assert_compares("other", Relation::Equal, json!("other"), json!("magic"));
        probed.assert_compares("4321", Relation::Machine, json!(4321), json!(90210));
        probed.ask("other");
        let of_dependency = |comparison: &Comparison| comparison.others.contains(&json!("plumb"));
        assert!(!probed.probe.take_comparisons().iter().any(of_dependency));
        assert_eq!(probed.probe.kind(), Some(Feedback::Native));
        assert!(Command::new(server).stdin(Stdio::null()).status().unwrap().success());
    }
}

#[test]
fn the_library_that_a_server_is_named_after_guides_the_search_and_is_not_its_own_code() {
    let python_library = |word| format!("def test(text):\n    return text == '{word}'\n");
    let node_library = |word| format!("exports.test = (text) => text === '{word}';");
    let project = project(&[
        ("site-packages/pets_api/__init__.py", &python_library("named")),
        ("site-packages/pets_store/__init__.py", &python_library("other")),
        ("site-packages/pets/__init__.py", &(python_library("large") + &"#".repeat(400_000))),
        (
            "site-packages/mcp_pets.py",
            "import sys, pets, pets_api, pets_store\nfor line in sys.stdin:\n    \
             print([it.test(line.strip()) for it in (pets, pets_api, pets_store)], flush=True)",
        ),
        ("node_modules/pets-api/index.js", &node_library("named")),
        ("node_modules/pets-store/index.js", &node_library("other")),
        ("node_modules/pets/index.js", &(node_library("large") + &"/".repeat(400_000))),
        (
            "node_modules/mcp-pets/mcp_pets.js",
            "const all = ['pets', 'pets-api', 'pets-store'].map(require);\n\
             require('readline').createInterface(process.stdin)\
             .on('line', (line) => console.log(all.map((it) => it.test(line))));",
        ),
    ]);
    let packages = project.path().join("site-packages").display().to_string();
    for (command, file) in
        [("python3 -m mcp_pets", "mcp_pets.py"), ("node node_modules/mcp-pets/mcp_pets.js", "mcp_pets.js")]
    {
        let mut probed = Probed::start(&project, command, &[LINES, ("PYTHONPATH", &packages)]);
        assert_eq!(probed.files(), [file]);
        let compared: Vec<_> = probed.probe.take_comparisons().into_iter().flat_map(|it| it.others).collect();
        assert_eq!(compared, [json!("named")], "{command}");
    }
}
