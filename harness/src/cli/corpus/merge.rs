//! `wallfacer corpus merge`: joins the programs and findings of other runs to ours. It needs no server.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use sha2::{Digest, Sha256};
use wallfacer_engine::finding::Finding;

use super::programs::{File, NAME_LENGTH, files_in};
use crate::cli::{Global, stored};
use crate::store::{Store, write_private};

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
    let length = |finding: &Finding| finding.repro.program.encode().len();
    let mut shortest: HashMap<String, usize> =
        stored::findings(findings_dir).iter().map(|finding| (finding.id.clone(), length(finding))).collect();
    let (programs_before, findings_before, mut others) = (programs.len(), shortest.len(), 0);

    for file in incoming.into_iter().flatten() {
        if let Ok(finding) = Finding::parse(&file.bytes) {
            if shortest.get(&finding.id).is_none_or(|known| length(&finding) < *known) {
                Store::new(findings_dir).save(&finding)?;
                shortest.insert(finding.id.clone(), length(&finding));
            }
        } else if !file.is_input() {
            others += 1;
        } else if !programs.contains(&file.bytes) {
            write_private(&corpus.join(name_for(&file)), &file.bytes)?;
            programs.insert(file.bytes);
        }
    }
    say!("programs: {} added, {} in {}", programs.len() - programs_before, programs.len(), corpus.display());
    say!(
        "findings: {} added, {} in {}",
        shortest.len() - findings_before,
        shortest.len(),
        findings_dir.display()
    );
    if others > 0 {
        say!("other files, passed over: {others}");
    }
    Ok(0)
}

/// Named by content, so that no file takes the place of another.
fn name_for(file: &File) -> String {
    Sha256::digest(&file.bytes)[..NAME_LENGTH / 2].iter().map(|byte| format!("{byte:02x}")).collect()
}
