//! The files that connect a project to GitHub Actions, cargo-fuzz and ClusterFuzzLite.
//!
//! All three build wallfacer from source, and wallfacer is on no registry. So the binary carries its own
//! workspace, as `build.rs` lists it, and writes a copy into the project.

use std::path::Path;

use anyhow::{Context, ensure};

use super::{create, create_and_tell};

static WORKSPACE: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/workspace.rs"));

/// The workflow and `build.sh` name this folder too.
const COPY: &str = "third_party/wallfacer";

/// Each file of the template, and where it goes.
const CLUSTERFUZZLITE: [(&str, &str); 4] = [
    ("project.yaml", ".clusterfuzzlite/project.yaml"),
    ("Dockerfile", ".clusterfuzzlite/Dockerfile"),
    ("build.sh", ".clusterfuzzlite/build.sh"),
    ("workflow.yml", ".github/workflows/clusterfuzzlite.yml"),
];

#[derive(clap::Args)]
pub struct Integrations {
    /// Add a GitHub workflow that runs `wallfacer ci`
    #[arg(long)]
    ci: bool,
    /// Add a cargo-fuzz project in fuzz/
    #[arg(long)]
    cargo_fuzz: bool,
    /// Add that, and what ClusterFuzzLite needs to run it
    #[arg(long)]
    clusterfuzzlite: bool,
}

impl Integrations {
    pub fn any(&self) -> bool {
        self.ci || self.needs_fuzz_project()
    }

    fn needs_fuzz_project(&self) -> bool {
        self.cargo_fuzz || self.clusterfuzzlite
    }

    /// Fails before anything is written.
    pub fn check(&self) -> anyhow::Result<()> {
        ensure!(
            !self.any() || !WORKSPACE.is_empty(),
            "this binary was built outside wallfacer's workspace, and so has no source to copy\n  \
             Try: `cargo install --locked --path harness` in a checkout"
        );
        let manifest = std::fs::read_to_string("fuzz/Cargo.toml").ok().filter(|_| self.needs_fuzz_project());
        ensure!(
            manifest.is_none_or(|manifest| manifest.contains("wallfacer")),
            "fuzz/ is already a cargo project\n  Try: move it aside, run this again, and merge the two"
        );
        Ok(())
    }

    pub fn write(&self) -> anyhow::Result<()> {
        if self.any() {
            copy_workspace()?;
        }
        if self.ci {
            create_and_tell(".github/workflows/wallfacer.yml", include_bytes!("templates/workflow.yml"))?;
        }
        if self.needs_fuzz_project() {
            write_fuzz_project()?;
        }
        for (name, path) in CLUSTERFUZZLITE.into_iter().filter(|_| self.clusterfuzzlite) {
            let name = format!("examples/clusterfuzzlite/{name}");
            let file = WORKSPACE.iter().find(|(embedded, _)| *embedded == name);
            create_and_tell(path, file.with_context(|| format!("{name} is not built in"))?.1)?;
        }
        Ok(())
    }
}

/// Whole or not at all, since files of two releases would not build together.
fn copy_workspace() -> anyhow::Result<()> {
    if Path::new(COPY).exists() {
        say!("kept {COPY}/");
        return Ok(());
    }
    let staging = tempfile::tempdir_in(".").context("cannot write in this directory")?;
    for (name, content) in WORKSPACE {
        create(&staging.path().join(COPY).join(name), content)?;
    }
    Path::new(COPY).parent().into_iter().try_for_each(std::fs::create_dir_all)?;
    std::fs::rename(staging.path().join(COPY), COPY).with_context(|| format!("cannot write {COPY}"))?;
    say!("created {COPY}/");
    Ok(())
}

/// Our own `fuzz/`, pointed at the copy.
fn write_fuzz_project() -> anyhow::Result<()> {
    for (name, content) in WORKSPACE.iter().filter(|(name, _)| name.starts_with("fuzz/")) {
        let text =
            String::from_utf8_lossy(content).replace("\"../harness\"", &format!("\"../{COPY}/harness\""));
        create_and_tell(name, text.as_bytes())?;
    }
    create_and_tell("fuzz/.gitignore", b"/artifacts\n/corpus\n/coverage\n/target\n")
}
