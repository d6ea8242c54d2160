//! `wallfacer report`: the stored findings, with the figures of the last run, as one document.

use std::path::PathBuf;

use anyhow::ensure;
use serde_json::json;
use wallfacer_engine::model::summary::{Event, Summary};
use wallfacer_engine::report;

use super::Global;
use super::stored::{self, warn};
use crate::checkout::checkout;
use crate::config::Settings;
use crate::store::{Baseline, last_run, write_shared};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Html,
    Json,
    Sarif,
    Junit,
}

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value = "html")]
    format: Format,
    /// The same as `--format html`
    #[arg(long, conflicts_with = "format")]
    html: bool,
    /// The folder of findings [default: .wallfacer/corpus]
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// The file to write, or - for stdout [default: wallfacer-report.html, .json, .sarif or .xml]
    #[arg(short, long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// The page's heading
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// What to call the server [default: its command or URL]
    #[arg(long, value_name = "TEXT")]
    target: Option<String>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    let mut settings = stored::settings(global);
    if let Some(corpus) = args.corpus {
        ensure!(corpus.is_dir(), "{} is not a folder", corpus.display());
        settings.config.output.corpus_dir = corpus;
    }
    let mut summary = summary(&settings)?;
    let known = [Some(summary.run.target.clone()), Some(settings.target_label())];
    let target = args.target.or(known.into_iter().flatten().find(|label| !label.is_empty()));
    summary.run.target = target.clone().unwrap_or_default();
    let (extension, document) = match args.format {
        Format::Html => ("html", report::html(&summary, args.title.as_deref().unwrap_or("wallfacer report"))),
        Format::Sarif => ("sarif", report::sarif(&summary, &checkout())),
        Format::Junit => ("xml", report::junit(&summary)),
        Format::Json => {
            let mut document = json!(summary);
            (document["title"], document["target"]) = (args.title.into(), target.into());
            document["findings_count"] = summary.findings.len().into();
            ("json", format!("{document:#}\n"))
        }
    };
    let path = args.out.unwrap_or_else(|| format!("wallfacer-report.{extension}").into());
    if path.as_os_str() == "-" {
        say!("{}", document.trim_end());
    } else {
        write_shared(&path, document.as_bytes())?;
        say!("wrote {} (findings: {})", path.display(), summary.findings.len());
    }
    Ok(0)
}

fn summary(settings: &Settings) -> anyhow::Result<Summary> {
    let last_run = last_run::load(&settings.last_run_path());
    let mut summary = last_run.inspect_err(|error| warn(&format!("{error:#}"))).unwrap_or_default();
    let (baseline, redactor) = (Baseline::load(settings)?, settings.redactor());
    summary.findings.clear();
    summary.notes.clear();
    summary.unseen.retain(|unseen| baseline.entries().iter().any(|entry| entry.id == unseen.id));
    for mut finding in stored::findings(&settings.config.output.corpus_dir) {
        redactor.finding(&mut finding);
        match baseline.accepts_finding(&finding) {
            Some(accepted) if summary.accepted.contains(accepted) => {}
            Some(accepted) if summary.unseen.iter().any(|unseen| unseen.id == accepted.id) => {}
            Some(accepted) => summary.accepted.push(accepted.clone()),
            None => _ = summary.absorb(0, &Event::Found(finding.into())),
        }
    }
    Ok(summary)
}
