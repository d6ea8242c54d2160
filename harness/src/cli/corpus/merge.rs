//! `wallfacer corpus merge`: joins the programs and findings of other runs to ours. It needs no server.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::ensure;
use wallfacer_engine::model::finding::{Finding, Stability};
use wallfacer_engine::model::program::Program;

use crate::cli::{Global, stored};
use crate::store::programs::{File, files_in};
use crate::store::{Store, later_program, name_by_content, write_private};

#[derive(clap::Args)]
pub struct Args {
    /// Folders of programs or findings, such as another run's .wallfacer
    #[arg(required = true, value_name = "DIR")]
    sources: Vec<PathBuf>,
    /// Where the programs go [default: .wallfacer/fuzz_corpus]
    #[arg(long, value_name = "DIR")]
    corpus_dir: Option<PathBuf>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    let settings = stored::settings(global);
    let corpus = args.corpus_dir.unwrap_or_else(|| settings.fuzz_corpus_dir());
    let findings_dir = &settings.config.output.corpus_dir;
    // All is read first, so that a mistyped folder changes nothing.
    let incoming = args.sources.iter().map(|source| files_in(source)).collect::<anyhow::Result<Vec<_>>>()?;
    let ours = if corpus.exists() { files_in(&corpus)? } else { Vec::new() };
    let mut programs: HashSet<Vec<u8>> = ours.into_iter().map(|file| file.bytes).collect();
    let mut best: HashMap<String, _> =
        stored::findings(findings_dir).iter().map(|finding| (finding.id.clone(), rank(finding))).collect();
    let (programs_before, findings_before, mut others) = (programs.len(), best.len(), 0);
    let mut refused = Vec::new();

    for file in incoming.into_iter().flatten() {
        let parsed = Finding::parse(&file.bytes);
        if let Ok(finding) = parsed {
            if best.get(&finding.id).is_none_or(|known| rank(&finding) < *known) {
                match Store::new(findings_dir).save(&finding) {
                    Ok(_) => _ = best.insert(finding.id.clone(), rank(&finding)),
                    Err(error) => refused.push(format!("{}: {error:#}", file.path.display())),
                }
            }
        } else if let Some(why) = later_program(&file.bytes) {
            refused.push(format!("{}: {why}", file.path.display()));
        } else if let Some(why) = parsed.err().filter(|_| is_named_as_a_finding(&file)) {
            refused.push(format!("{}: {why}", file.path.display()));
        } else if !file.is_input() {
            others += 1;
        } else if !programs.contains(&file.bytes) {
            write_private(&corpus.join(name_by_content(&file.bytes)), &file.bytes)?;
            programs.insert(file.bytes);
        }
    }
    say!("programs: {} added, {} in {}", programs.len() - programs_before, programs.len(), corpus.display());
    say!("findings: {} added, {} in {}", best.len() - findings_before, best.len(), findings_dir.display());
    if others > 0 {
        say!("other files, passed over: {others}");
    }
    ensure!(refused.is_empty(), "these files were not merged:\n  {}", refused.join("\n  "));
    Ok(0)
}

/// The least is the best: the most reliable reproducer, and then the shortest.
fn rank(finding: &Finding) -> (Stability, usize) {
    (finding.stability, finding.repro.program.encode().len())
}

fn is_named_as_a_finding(file: &File) -> bool {
    let id = file.path.file_name().and_then(|name| name.to_str()?.strip_suffix(".json"));
    id.is_some_and(|id| id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
        && Program::parse(&file.bytes).is_err()
}
