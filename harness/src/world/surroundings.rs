//! Describes the server's surroundings to the engine: roots, fences and secrets.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use wallfacer_engine::target::marker::{OUTSIDE_DIRECTORY, SAMPLES, SIBLING_SUFFIX};
use wallfacer_engine::target::table::Table;
use wallfacer_engine::target::{Claim, Fence, SandboxLevel, Target};

use super::layout::Layout;
use super::parts::decoys;
use super::sandbox::Sandbox;
use super::{Launch, known};
use crate::config::{certain_secret, inherited};

pub fn target(launch: &Launch, layout: &Layout, sandbox: &dyn Sandbox, scratch: &Path) -> Target {
    let seen = |real: &Path| sandbox.seen_as(real).display().to_string();
    // Beside the roots of a server that we do not start lie the user's real files.
    let surrounded = !launch.command.is_empty();
    let sees_effects = sandbox.level() != SandboxLevel::None;
    let mut target = Target { sees_effects, secrets: secrets(launch), ..Target::default() };
    for (index, (root, claim)) in layout.roots.iter().enumerate() {
        target.roots.push(seen(root));
        target.define(&format!("root{index}"), seen(root));
        let outside =
            if surrounded { root.with_file_name(OUTSIDE_DIRECTORY) } else { scratch.join(OUTSIDE_DIRECTORY) };
        target.define(&format!("outside{index}"), seen(&outside));
        let is_taken = |path: &Path| path.symlink_metadata().is_ok();
        let sibling = PathBuf::from(format!("{}{SIBLING_SUFFIX}", root.display()));
        // What lies beside a root inside another root is not outside.
        if !layout.roots.iter().any(|(root, _)| outside.starts_with(root))
            && !is_taken(&outside)
            && !is_taken(&sibling)
        {
            target.fences.push(Fence {
                root: seen(root),
                claim: *claim,
                outside: seen(&outside),
                surrounded,
                extensions: decoys::extensions(root),
            });
        }
    }
    for (index, file) in layout.data_files().enumerate() {
        target.data_files.push(seen(file));
        target
            .tables
            .extend(known::table_names(file).into_iter().map(|name| Table { name, ..Table::default() }));
        target.define(&format!("file{index}"), seen(file));
    }
    target.define("cwd", seen(&layout.cwd));
    target.define("tmp", sandbox.temporary_directory().display().to_string());
    for (name, value) in target.secrets.clone() {
        target.define(&format!("env.{name}"), value);
    }
    for (origin, secret) in &launch.secrets {
        // A server elsewhere could put a placeholder in its schema, and be sent a key that it has no way to read.
        if launch.command.is_empty() && (origin.starts_with("env.") || origin.starts_with("file.")) {
            target.withheld.push(secret.clone());
        } else {
            target.withhold(origin, secret);
        }
    }
    target
}

/// The secrets in the server's environment.
fn secrets(launch: &Launch) -> Vec<(String, String)> {
    let inherited = inherited().filter(|_| !launch.command.is_empty());
    let variables: BTreeMap<_, _> =
        inherited.chain(launch.canaries.clone()).chain(launch.env.clone()).collect();
    variables.iter().filter_map(|(name, value)| certain_secret(name, value)).collect()
}

pub fn known_values(layout: &Layout, target: &Target) -> Vec<String> {
    let mut values = Vec::new();
    for ((real, _), root) in layout.roots.iter().zip(&target.roots) {
        values.push(root.clone());
        let is_furnished = target.fences.iter().any(|fence| fence.root == *root && fence.is_furnished());
        let sample = is_furnished.then(|| SAMPLES[0].into());
        for entry in known::entries(real).into_iter().chain(sample) {
            values.extend([format!("{root}/{}", entry.display()), entry.display().to_string()]);
        }
    }
    // Only a sandbox takes back what a tool does to the project's files.
    if target.sees_effects
        && !layout.roots.iter().any(|(root, claim)| *claim > Claim::Incidental || *root == layout.cwd)
    {
        for file in known::project_files(layout, target) {
            values.extend([file.display().to_string(), format!("{{{{wf.cwd}}}}/{}", file.display())]);
        }
    }
    values.extend(layout.data_files().flat_map(known::table_names));
    values.iter().map(|value| target.portable(value)).collect()
}
