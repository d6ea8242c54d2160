//! `wallfacer corpus replay`: a table of which stored findings still happen.

use anyhow::ensure;
use wallfacer_engine::model::check::KindType;

use crate::cli::target::TargetArgs;
use crate::cli::{Global, stored, table, terminal};
use crate::run::Runner;
use crate::sources::replay::replay;
use crate::store::{Contents, Store};

#[derive(clap::Args)]
pub struct Args {
    /// The finding's id, or the start of it
    #[arg(required_unless_present = "all")]
    id: Option<String>,
    /// Every stored finding
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    let settings = args.target.settings(global)?;
    let directory = settings.config.output.corpus_dir.clone();
    let store = Store::new(&directory);
    let Contents { findings, warnings: unreadable } = match args.id.filter(|_| !args.all) {
        Some(id) => Contents { findings: vec![store.find(&id)?], warnings: Vec::new() },
        None => store.load(),
    };
    unreadable.iter().for_each(|warning| stored::warn(warning));
    if findings.is_empty() && unreadable.is_empty() {
        say!("no findings in {}", directory.display());
        return Ok(0);
    }
    let mut runner = Runner::start(settings, Box::new(terminal::print_notes))?;
    let (total, mut tried, mut rows) = (findings.len() + unreadable.len(), 0, Vec::new());
    for finding in findings.into_iter().take_while(|_| !crate::interrupt::requested()) {
        let outcome = replay(&mut runner, &finding);
        tried += usize::from(outcome.is_ok());
        let unjudged = outcome.as_ref().ok().and_then(|replayed| replayed.why_unjudged(&finding));
        let other = outcome.as_ref().ok().and_then(|replayed| Some(replayed.others.first()?.check));
        let status = match outcome.map(|replayed| replayed.violation.map(|violation| violation.check)) {
            Ok(Some(check)) if check.is_crash_or_hang() => format!("same {check}"),
            Ok(Some(check)) if check.row().kind == KindType::ProtocolError => {
                "same protocol error".to_owned()
            }
            Ok(Some(check)) => format!("replayed: same {check}"),
            Ok(None) if unjudged.is_some() => "replayed: its rule is unknown".to_owned(),
            Ok(None) => {
                let instead = other.map(|check| format!(", but shows another bug ({check})"));
                format!("replayed: did not reproduce{}", instead.unwrap_or_default())
            }
            Err(error) => {
                runner.warn(format!("{}: {error:#}", finding.id));
                "could not be run".to_owned()
            }
        };
        rows.push([finding.id, finding.tool, status]);
    }
    table::print(&["ID", "Tool", "Replay"], rows);
    ensure!(tried == total, "{} of {total} findings were not replayed", total - tried);
    Ok(0)
}
