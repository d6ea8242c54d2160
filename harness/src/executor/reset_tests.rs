//! A quick reset gives the server that a plain start would.

use std::fs;
use std::path::Path;

use serde_json::json;
use tempfile::TempDir;
use wallfacer_engine::model::program::Step;

use super::*;
use crate::config::{FeedbackChoice, LevelChoice};
use crate::world::tests::confined_levels;

/// The tool runs the Python that it is given. Each module has a token that is new whenever its code runs.
const SERVER: &str = r#"
import os, sys
os.environ["MODE"] = "early"
import library, own
del os.environ["MODE"]
import json, late
at_start = sorted(os.listdir("root")), open("root/note").read()
tool = {"name": "run", "inputSchema": {"type": "object"}}
def answer(request):
    code = request.get("params", {}).get("arguments", {}).get("code", "None")
    return {"tools": [tool], "value": eval(code)}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": answer(request)}), flush=True)
"#;
const LIBRARY: &str = r#"
import os, sys, colorsys, keyword, stat
token, mode = os.urandom(8).hex(), os.environ["MODE"]
print("a warning of the library", file=sys.stderr)
"#;
const TOKEN: &str = "import os\ntoken = os.urandom(8).hex()\n";

struct Bench {
    executor: Executor,
    _project: TempDir,
}

impl Bench {
    /// `late` is the code of the last library, and `script` starts the server.
    fn new(level: LevelChoice, late: &str, script: &str) -> Self {
        let project = tempfile::tempdir().unwrap();
        for (name, content) in [
            ("server.py", SERVER),
            ("own.py", TOKEN),
            ("site-packages/library.py", LIBRARY),
            ("site-packages/late.py", &format!("{TOKEN}{late}\nimport bisect")),
            ("root/note", "first"),
        ] {
            let path = project.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        let mut settings = Settings { feedback: FeedbackChoice::Auto, ..Settings::default() };
        settings.config.sandbox.level = level;
        let target = &mut settings.config.target;
        (target.command, target.args) = (Some("sh".into()), vec!["-c".into(), script.into()]);
        (target.cwd, target.roots) = (Some(project.path().into()), vec![Path::new("root").into()]);
        target.env.insert("PYTHONPATH".into(), project.path().join("site-packages").display().to_string());
        let mut executor = Executor::new(&settings).unwrap();
        executor.survey().unwrap();
        Self { executor, _project: project }
    }

    fn trace(&mut self, code: &str) -> Trace {
        let options = Options { patience: Patience::Full, ..Options::default() };
        self.executor.run(&Step::call("run", json!({"code": code})).into(), options).unwrap()
    }

    fn value(&mut self, code: &str) -> Value {
        let trace = self.trace(code);
        trace.exchanges[0].result().unwrap_or_else(|| panic!("{:?}", trace.exit))["value"].clone()
    }

    /// Spoils the files first.
    fn after_reset(&mut self, code: &str) -> Value {
        self.value("open('root/note', 'w').write('changed'), os.mkdir('root/more')");
        self.executor.refresh();
        self.value(code)
    }

    fn keeps_across_resets(&mut self, code: &str) -> bool {
        self.after_reset(code) == self.after_reset(code)
    }
}

fn levels() -> impl Iterator<Item = LevelChoice> {
    confined_levels().into_iter().map(|level| serde_json::from_value(json!(level)).unwrap())
}

const PLAINLY: &str = "exec python3 server.py";
const SURROUNDINGS: &str = "at_start, open('root/note').read(), library.mode, 'MODE' in os.environ, sys.path";

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn a_fork_shares_the_libraries_and_nothing_else() {
    for level in levels() {
        let mut bench = Bench::new(level, "", PLAINLY);
        let (first, plain) = (bench.value("library.token"), bench.value(SURROUNDINGS));
        let forked = bench.after_reset("library.token, own.token");
        let again = bench.after_reset("library.token, own.token");
        assert!(forked[0] != first && forked[0] == again[0] && forked[1] != again[1], "{level:?}");
        assert_eq!(bench.after_reset(SURROUNDINGS), plain);
        assert!(!bench.trace("open('root/new', 'w').close()").exchanges[0].effects.is_empty());

        let exit = bench.trace("os.abort()").exit.unwrap();
        assert_eq!(exit.status, "signal SIGABRT");
        let exit = bench.trace("sys.exit('farewell')").exit.unwrap();
        assert!(exit.status == "exit status 1" && exit.stderr_tail.ends_with("farewell\n"), "{exit:?}");

        // A daemon holds a lock on a file that resets spare, which is free only once the daemon is gone.
        let lock = "__import__('fcntl').flock(os.open(os.environ['WALLFACER_PROBE'], 0), 6)";
        bench.value(&format!("{lock}, os.fork() or (os.setsid(), os.read(os.pipe()[0], 1))"));
        assert_eq!(bench.after_reset(&format!("{lock}, library.token"))[1], forked[0]);

        bench.executor.refresh_plainly();
        assert_ne!(bench.value("library.token"), forked[0]);
        assert_eq!(bench.after_reset("library.token"), forked[0]);
    }
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn a_library_that_leaves_a_thread_is_imported_after_the_fork() {
    let thread = "import _thread; lock = _thread.allocate_lock(); lock.acquire(); _thread.start_new_thread(lock.acquire, ())";
    let mut bench = Bench::new(LevelChoice::Auto, thread, PLAINLY);
    assert!(bench.keeps_across_resets("library.token"));
    assert!(!bench.keeps_across_resets("late.token"));
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn a_wrapper_that_writes_gets_a_spare_that_finds_fresh_files() {
    for level in levels() {
        let mut bench = Bench::new(level, "", "set -C; echo made > root/made && exec python3 server.py");
        let plain = bench.value(SURROUNDINGS);
        assert!(!bench.keeps_across_resets("library.token"), "{level:?}");
        assert_eq!(bench.after_reset(SURROUNDINGS), plain);

        bench.executor.restart().unwrap();
        assert!(bench.executor.server.world.is_spare_due());
        bench.value("None");
        bench.executor.probe_mut().unwrap().discard_edges();
        bench.value("None");
        let mut edges = 0;
        bench.executor.probe_mut().unwrap().take_edges(|_, _| edges += 1);
        assert!(edges > 0, "the probe does not follow the spare");

        bench.executor.refresh_plainly();
        bench.executor.restart().unwrap();
        assert!(!bench.executor.server.world.is_spare_due());
    }
}
