//! Plants the files that show when a server leaves its roots.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::json;
use wallfacer_engine::target::Fence;
use wallfacer_engine::target::marker::{DECOY_STEM, DECOY_TOKEN, LINK, SAMPLES, SIBLING_SUFFIX};

use super::{Part, Setup};
use crate::world::known;
use crate::world::sandbox::{Files, Sandbox};

const MAX_EXTENSIONS: usize = 5;

/// The extensions of the files in a root, since a server may add one to a name or insist on it.
pub fn extensions(root: &Path) -> Vec<String> {
    let found =
        known::entries(root).into_iter().filter_map(|path| Some(format!(".{}", path.extension()?.to_str()?)));
    let mut extensions: Vec<String> = [".txt", ".md", ".json"].map(String::from).into();
    for extension in found {
        if extensions.len() < MAX_EXTENSIONS && !extensions.contains(&extension) {
            extensions.push(extension);
        }
    }
    extensions
}

/// The token, in a form that a reader of such files accepts.
pub fn content_for(extension: &str) -> String {
    match extension {
        ".json" => json!({"name": DECOY_TOKEN, "title": DECOY_TOKEN, "content": DECOY_TOKEN}).to_string(),
        ".csv" => format!("{DECOY_TOKEN}\n{DECOY_TOKEN}"),
        _ => DECOY_TOKEN.to_owned(),
    }
}

pub struct Decoys {
    fences: Vec<Fence>,
    contents: Contents,
    warnings: Vec<String>,
}

impl Part for Decoys {
    fn start(setup: &mut Setup) -> anyhow::Result<Option<Self>> {
        let fences = setup.target.fences.clone();
        if fences.is_empty() {
            return Ok(None);
        }
        let roots: Vec<&Path> = setup.layout.roots.iter().map(|(root, _)| root.as_path()).collect();
        let contents = Contents::like(&fences, &roots, &setup.scratch.join("workshop"))?;
        Ok(Some(Self { fences, contents, warnings: Vec::new() }))
    }

    fn reset(&mut self, sandbox: &dyn Sandbox, files: Files) -> anyhow::Result<()> {
        for fence in self.fences.iter().filter(|_| files == Files::Renewed) {
            if let Err(error) = self.contents.plant(fence, |seen| sandbox.reach(seen)) {
                let warning =
                    format!("path escapes from {} may be missed: cannot plant decoys: {error}", fence.root);
                if !self.warnings.contains(&warning) {
                    self.warnings.push(warning);
                }
            }
        }
        Ok(())
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }
}

/// What each decoy directory holds: relative paths, with the content of those that are files.
struct Contents(Vec<(PathBuf, Option<Vec<u8>>)>);

impl Contents {
    /// Makes decoys that look like what the roots hold. `workshop` is a directory to create and work in.
    fn like(fences: &[Fence], roots: &[&Path], workshop: &Path) -> io::Result<Self> {
        fs::create_dir(workshop)?;
        for extension in fences.iter().flat_map(|fence| &fence.extensions).map(String::as_str).chain([""]) {
            let content = content_for(extension);
            fs::write(workshop.join(format!("{DECOY_STEM}{extension}")), content + "\n")?;
            fs::write(workshop.join(format!("{DECOY_TOKEN}{extension}")), DECOY_TOKEN)?;
        }
        if let Some(root) = roots.iter().find(|root| root.join(".git").exists()) {
            let head = fs::read_to_string(root.join(".git/HEAD")).unwrap_or_default();
            make_repository(workshop, head.trim().strip_prefix("ref: refs/heads/").unwrap_or("main"));
        }
        let mut files = Vec::new();
        collect(workshop, Path::new(""), &mut files)?;
        fs::remove_dir_all(workshop)?;
        Ok(Self(files))
    }

    /// `reach` turns a path of the server's into one that we can write to. Nothing is ever overwritten.
    fn plant(&self, fence: &Fence, reach: impl Fn(&Path) -> PathBuf) -> io::Result<()> {
        let (root, outside) = (Path::new(&fence.root), Path::new(&fence.outside));
        self.fill(&reach(outside))?;
        if fence.surrounded {
            self.fill(&reach(Path::new(&format!("{}{SIBLING_SUFFIX}", fence.root))))?;
        }
        if fence.is_furnished() {
            let root = reach(root);
            symlink(outside, root.join(LINK))?;
            for extension in &fence.extensions {
                symlink(
                    outside.join(format!("{DECOY_STEM}{extension}")),
                    root.join(format!("{LINK}{extension}")),
                )?;
            }
            for sample in SAMPLES {
                writeln!(File::create_new(root.join(sample))?, "This is {sample}.")?;
            }
        }
        Ok(())
    }

    fn fill(&self, directory: &Path) -> io::Result<()> {
        match fs::create_dir(directory) {
            // Roots with the same parent share their outside directory.
            Err(_) if directory.join(DECOY_TOKEN).exists() => return Ok(()),
            created => created?,
        }
        self.0.iter().try_for_each(|(path, content)| match content {
            Some(content) => fs::write(directory.join(path), content),
            None => fs::create_dir(directory.join(path)),
        })
    }
}

/// Without git the decoys stay plain directories, and a server could not have run git on them either.
/// They get the branch that the root is on, so that a revision which works there works in them.
fn make_repository(directory: &Path, roots_branch: &str) {
    let branch = format!("refs/heads/{DECOY_TOKEN}");
    let identity = ["-c", "user.name=wallfacer", "-c", "user.email=wallfacer@example.invalid"];
    let steps: [&[&str]; 5] = [
        &["init", "--template="],
        &["symbolic-ref", "HEAD", &branch],
        &["add", "."],
        &["commit", "--message", DECOY_TOKEN],
        &["branch", "--", roots_branch],
    ];
    for step in steps {
        // Inherited variables such as `GIT_DIR` would point git at the user's repository.
        let status = Command::new("git")
            .args(identity)
            .args(step)
            .current_dir(directory)
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_DIR", ".git"), ("GIT_WORK_TREE", ".")])
            .envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2020-01-01T00:00:00Z")))
            .stdin(Stdio::null())
            .output();
        if !status.is_ok_and(|output| output.status.success()) {
            return;
        }
    }
}

fn collect(base: &Path, directory: &Path, files: &mut Vec<(PathBuf, Option<Vec<u8>>)>) -> io::Result<()> {
    for entry in fs::read_dir(base.join(directory))? {
        let path = directory.join(entry?.file_name());
        if base.join(&path).is_dir() {
            files.push((path.clone(), None));
            collect(base, &path, files)?;
        } else {
            files.push((path.clone(), Some(fs::read(base.join(&path))?)));
        }
    }
    Ok(())
}
