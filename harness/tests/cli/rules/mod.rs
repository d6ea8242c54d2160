//! Live tests of rule files, packs and the commands around them.

mod commands;
mod differential;
mod flags;
mod invariants;
mod packs;

use crate::support::{Project, Run, python, repository};

impl Project {
    /// Runs a command on `servers/pack_twins.py` with these arguments, such as `buggy pages`.
    fn on_twin(&self, flags: &str, twin: &str) -> Run {
        let script = repository("harness/tests/servers/pack_twins.py");
        self.run(flags, &[python(), &script].into_iter().chain(twin.split(' ')).collect::<Vec<_>>())
    }

    /// Writes a server with these tools, and a config that starts it.
    fn serving(tools: &str, config: &str) -> Self {
        let project = Self::new();
        project.serve(tools);
        let target = format!("[target]\nkind = 'stdio'\ncommand = '{}'\nargs = ['server.py']\n", python());
        project.write("wallfacer.toml", format!("{config}\n{target}"));
        project
    }

    fn serve(&self, tools: &str) {
        let header = "from mcp_stdlib import *\nserver = Server('test')\nTEXT = {'type': 'string'}";
        self.write("server.py", format!("{header}\n{tools}\nserver.serve_stdio()\n"));
    }
}

impl Run {
    /// The rule, else the check, of each finding at `medium` or above, sorted.
    fn broken(&self) -> Vec<String> {
        let grave = self.findings().into_iter().filter(|finding| finding["severity"] != "low");
        let name = |finding: serde_json::Value| {
            finding["repro"]["rule"]["name"].as_str().or(finding["check"].as_str()).unwrap().to_owned()
        };
        let mut names: Vec<_> = grave.map(name).collect();
        names.sort();
        names.dedup();
        names
    }

    fn reason_for_skipping(&self, name: &str) -> String {
        let skipped = self.json()["skipped"].as_array().unwrap().clone();
        let entry = skipped.iter().find(|entry| entry["tool"] == name);
        entry.unwrap_or_else(|| panic!("{name} is not among {skipped:?}"))["reason"]
            .as_str()
            .unwrap()
            .to_owned()
    }
}
