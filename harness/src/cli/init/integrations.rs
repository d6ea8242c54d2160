//! The files that connect a project to GitHub Actions, cargo-fuzz and ClusterFuzzLite.
//!
//! A runner has no wallfacer, and wallfacer is on no registry. So the binary carries its own workspace, as `build.rs`
//! lists it, and writes it as one archive, which no linter, packager or pattern in a `.gitignore` looks into.

use std::io::{Cursor, Write};

use anyhow::{Context, ensure};
use zip::write::{SimpleFileOptions, ZipWriter};

use super::{cargo_fuzz, create_and_tell};

static WORKSPACE: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/workspace.rs"));

/// `action.yml` and `build.sh` look for this beside themselves.
const ARCHIVE: &str = "wallfacer-source.zip";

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

    fn needs_source(&self) -> bool {
        self.ci || self.clusterfuzzlite
    }

    fn needs_fuzz_project(&self) -> bool {
        self.cargo_fuzz || self.clusterfuzzlite
    }

    /// Fails before anything is written.
    pub fn check(&self) -> anyhow::Result<()> {
        ensure!(
            !self.needs_source() || !WORKSPACE.is_empty(),
            "this binary was built outside wallfacer's workspace, and so has no source to copy\n  \
             Try: `cargo install --locked --path harness` in a checkout"
        );
        if self.needs_fuzz_project() { cargo_fuzz::check_folder() } else { Ok(()) }
    }

    pub fn write(&self) -> anyhow::Result<()> {
        let source = if self.needs_source() { archive()? } else { Vec::new() };
        if self.ci {
            create_and_tell(".github/workflows/wallfacer.yml", include_bytes!("templates/workflow.yml"))?;
            create_and_tell(".github/actions/wallfacer/action.yml", built_in("action.yml")?)?;
            write_source(".github/actions/wallfacer", &source)?;
        }
        if self.clusterfuzzlite {
            for (name, path) in CLUSTERFUZZLITE {
                create_and_tell(path, built_in(&format!("examples/clusterfuzzlite/{name}"))?)?;
            }
            // Its own copy, since a `.dockerignore` often names `.github`.
            write_source(".clusterfuzzlite", &source)?;
        }
        if self.needs_fuzz_project() { cargo_fuzz::write_project() } else { Ok(()) }
    }
}

fn built_in(name: &str) -> anyhow::Result<&'static [u8]> {
    let file = WORKSPACE.iter().find(|(embedded, _)| *embedded == name);
    Ok(file.with_context(|| format!("{name} is not built in"))?.1)
}

fn archive() -> anyhow::Result<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in WORKSPACE {
        archive.start_file(*name, SimpleFileOptions::default())?;
        archive.write_all(content)?;
    }
    Ok(archive.finish()?.into_inner())
}

fn write_source(folder: &str, archive: &[u8]) -> anyhow::Result<()> {
    create_and_tell(&format!("{folder}/{ARCHIVE}"), archive)?;
    // It outweighs a `*.zip` further up.
    create_and_tell(&format!("{folder}/.gitignore"), format!("!{ARCHIVE}\n").as_bytes())
}
