//! `wallfacer init`: writes a config for the server in this directory, and the files of each integration.
//!
//! No file is ever overwritten, so it is safe to run again to add an integration.

mod cargo_fuzz;
mod client_file;
mod integrations;
mod lenient_json;
mod target;
mod users;
mod workspace;

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use wallfacer_engine::base::text::printable;

use self::integrations::Integrations;
use self::target::{Target, guess_command};
use super::Global;
use crate::config::{FILE_NAME, read_text_within};

/// Claude Code keeps its history in the same file.
const CLIENT_FILE_MIB: u64 = 32;
const SAMPLE_URL: &str = "http://localhost:8000/mcp";

#[derive(clap::Args)]
pub struct Args {
    /// The server speaks on stdio, as is the default
    #[arg(long, conflicts_with_all = ["http", "url"])]
    stdio: bool,
    /// The server speaks HTTP
    #[arg(long)]
    http: bool,
    /// The server's URL
    #[arg(long)]
    url: Option<String>,
    /// Take the server from the file in which an editor or a client lists its servers
    #[arg(long, value_name = "FILE", conflicts_with_all = ["stdio", "http", "url", "command"])]
    from: Option<PathBuf>,
    /// Which of that file's servers
    #[arg(long, value_name = "NAME", requires = "from")]
    server: Option<String>,
    /// Do not write the sample invariants.yaml
    #[arg(long)]
    skip_invariants: bool,
    #[command(flatten)]
    integrations: Integrations,
    /// The command that starts the server [default: guessed from the files here]
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub fn run(args: Args, _: &Global) -> anyhow::Result<u8> {
    let names_a_server = args.http || args.url.is_some() || args.from.is_some() || !args.command.is_empty();
    let has_config = Path::new(FILE_NAME).exists();
    ensure!(
        !has_config || (args.integrations.any() && !names_a_server),
        "{FILE_NAME} is already here\n  Try: edit it, or remove it to start anew"
    );
    args.integrations.check()?;
    if !has_config {
        let (target, mut notes) = choose_target(&args)?;
        let table = toml::to_string(&std::collections::BTreeMap::from([("target", target)]))?;
        let users = users::proposal(&table);
        notes.extend(
            users.is_some().then(|| format!("the server has a login, so fill in `[users]` in {FILE_NAME}")),
        );
        let config = table + include_str!("templates/settings.toml") + &users.unwrap_or_default();
        create_and_tell(FILE_NAME, config.as_bytes())?;
        if !args.skip_invariants {
            create_and_tell("invariants.yaml", include_bytes!("templates/invariants.yaml"))?;
        }
        notes.iter().for_each(|note| note!("to do: {}", printable(note)));
    }
    args.integrations.write()?;
    note!("Next: `wallfacer doctor` shows what the server offers, and `wallfacer fuzz` tests it.");
    Ok(0)
}

/// The target, and what is left for the user to do.
fn choose_target(args: &Args) -> anyhow::Result<(Target, Vec<String>)> {
    if let Some(path) = &args.from {
        let here = std::env::current_dir()?;
        let read = read_text_within(path, CLIENT_FILE_MIB)
            .and_then(|text| client_file::read(path, &text, args.server.as_deref(), &here));
        return read.with_context(|| format!("cannot use {}", path.display()));
    }
    if args.http && args.url.is_none() {
        let note = format!("put the server's URL in {FILE_NAME}, if it is not {SAMPLE_URL}");
        return Ok((Target::new(&args.command, Some(SAMPLE_URL)), vec![note]));
    }
    if args.url.is_some() || !args.command.is_empty() {
        return Ok((Target::new(&args.command, args.url.as_deref()), Vec::new()));
    }
    let (command, note) = match guess_command(Path::new(".")) {
        Some(command) => (command.clone(), format!("check that `{}` starts the server", command.join(" "))),
        None => (vec!["<command>".into()], format!("put the server's command in {FILE_NAME}")),
    };
    Ok((Target::new(&command, None), vec![note]))
}

/// Returns false, and leaves the file as it is, if there is one already.
fn create(path: &Path, content: &[u8]) -> anyhow::Result<bool> {
    let write = || -> std::io::Result<bool> {
        if path.symlink_metadata().is_ok() {
            return Ok(false);
        }
        let directory = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
        std::fs::create_dir_all(&directory)?;
        let mode = PermissionsExt::from_mode(if content.starts_with(b"#!/") { 0o777 } else { 0o666 });
        // Under another name until it is whole, since the next run would keep half a file.
        let mut draft = tempfile::Builder::new().permissions(mode).tempfile_in(directory)?;
        draft.write_all(content)?;
        draft.persist_noclobber(path)?;
        Ok(true)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn create_and_tell(path: &str, content: &[u8]) -> anyhow::Result<()> {
    let verb = if create(Path::new(path), content)? { "created" } else { "kept" };
    say!("{verb} {path}");
    Ok(())
}
