//! `wallfacer replay`: does a stored finding still happen?

use wallfacer_engine::base::text::printable;
use wallfacer_engine::model::violation::Violation;

use super::Global;
use super::target::TargetArgs;
use crate::run::Runner;
use crate::sources::replay::replay;
use crate::store::Store;

#[derive(clap::Args)]
pub struct Args {
    /// The finding's id, or the start of it
    id: String,
    /// Print the calls on stderr as they were sent, secrets included
    #[arg(long)]
    show_payload: bool,
    /// Wait for a debugger on 127.0.0.1, with timeouts off [default: 9229 for Node, 5678 for debugpy]
    #[arg(long, value_name = "PORT", require_equals = true, value_parser = clap::value_parser!(u16).range(1..))]
    debug: Option<Option<u16>>,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    let settings = args.target.settings(global)?;
    let finding = Store::new(&settings.config.output.corpus_dir).find(&args.id)?;
    let mut runner = Runner::start(settings, Box::new(super::terminal::print_notes))?;
    if let Some(port) = args.debug {
        super::debugger::prepare(runner.executor_mut(), port, finding.check)?;
    }
    let replayed = replay(&mut runner, &finding)?;
    if args.show_payload {
        for (step, exchange) in replayed.program.steps.iter().zip(&replayed.trace.exchanges) {
            note!("{}", printable(&format!("{} {}", step.subject(), exchange.sent)));
        }
    }
    if let Some(why) = replayed.why_unjudged(&finding) {
        anyhow::bail!(printable(&why));
    }
    let line = match &replayed.violation {
        Some(violation) => {
            let Violation { check, subject, message, place, .. } = violation;
            let place = place.as_ref().map(|place| format!("\n{place}")).unwrap_or_default();
            format!("reproduced: {check} in {subject}: {message}{}", place.trim_end())
        }
        None => {
            let others: String = replayed
                .others
                .iter()
                .map(|other| format!("\n  seen instead: {}: {}", other.check, other.message))
                .collect();
            format!("did not reproduce: {} in {}{others}", finding.check, finding.tool)
        }
    };
    say!("{}", printable(&runner.redactor().text(&line)));
    Ok(u8::from(replayed.violation.is_none()))
}
