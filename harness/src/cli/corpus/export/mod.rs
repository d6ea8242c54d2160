//! `wallfacer corpus export`: prints a test that fails while a finding's bug is there.
//!
//! The finding is replayed first, since only that shows what the test can go by and whether it is safe to run unconfined.

mod flags;

use std::path::Path;

use anyhow::{Result, bail};
use wallfacer_engine::base::text::printable;
use wallfacer_engine::model::finding::{Facility, Finding, Stability};
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::trace::Exchange;
use wallfacer_engine::redact::Redactor;
use wallfacer_engine::report::export::{Framework, Launch, Sdk, Symptom, Test, Word};

use crate::cli::target::TargetArgs;
use crate::cli::{Global, stored};
use crate::config::{FeedbackChoice, Settings};
use crate::run::Runner;
use crate::sources::rehearsal;
use crate::sources::replay::{Replayed, has, replay};
use crate::store::Store;
use crate::store::programs::files_in;

#[derive(Clone, Copy, clap::ValueEnum)]
enum To {
    Pytest,
    Vitest,
}

#[derive(clap::Args)]
pub struct Args {
    /// The finding's id, or the start of it
    id: String,
    /// The test framework
    #[arg(long, value_enum)]
    to: To,
    #[command(flatten)]
    target: TargetArgs,
}

/// One replay of the finding, and how the server was named for it.
struct Trial {
    target: TargetArgs,
    settings: Settings,
    replayed: Replayed,
    /// What the replay made use of.
    needs: Vec<Facility>,
}

pub fn run(args: Args, global: &Global) -> Result<u8> {
    let settings = args.target.settings(global)?;
    let redactor = settings.redactor();
    let mut finding = Store::new(&settings.config.output.corpus_dir).find(&args.id)?;
    // A made-up key will do if the bug shows with it.
    let made_up = flags::with_made_up_secrets(&args.target, &settings)
        .and_then(|target| Trial::run(target, global, &finding).ok())
        .filter(|trial| trial.replayed.violation.is_some());
    let trial = made_up.map_or_else(|| Trial::run(args.target, global, &finding), Ok)?;
    if trial.replayed.violation.is_none() {
        stored::warn("the bug does not show on this server, so the test has not been seen to fail");
    }
    let framework = match args.to {
        To::Pytest => Framework::Pytest,
        To::Vitest => Framework::Vitest(installed_sdk().unwrap_or(Sdk::V2)),
    };
    redactor.finding(&mut finding);
    finding.repro.needs.clone_from(&trial.needs);
    let test = Test { finding: &finding, framework, landmark: landmark(&trial.settings, &redactor) };
    match trial.plan(&finding, framework, &redactor)? {
        Ok(symptom) => {
            say!("{}", test.with_client(&launch(&trial.settings, &symptom)?, &symptom));
            note!("The test uses the official MCP client.");
            if framework != Framework::Pytest && installed_sdk().is_none() {
                note!("  Install it: npm install --save-dev @modelcontextprotocol/client");
            }
        }
        Err(why) => {
            let config =
                global.config.iter().flat_map(|path| ["--config".to_owned(), path.display().to_string()]);
            let words = flags::for_a_test(&config.chain(trial.target.words()).collect::<Vec<_>>(), &redactor);
            say!("{}", test.with_replay(&words, &why));
            note!("The test calls `wallfacer replay`, because {why}.");
            for word in words {
                if let Word::Variable { name, .. } = word {
                    note!("  It takes a secret of the command line from the variable {}.", printable(&name));
                }
            }
        }
    }
    Ok(0)
}

impl Trial {
    fn run(target: TargetArgs, global: &Global, finding: &Finding) -> Result<Self> {
        let settings = target.settings(global)?;
        let mut runner = Runner::start(settings.clone(), Box::new(drop))?;
        let replayed = replay(&mut runner, finding)?;
        if let Some(why) = replayed.why_unjudged(finding) {
            bail!(why);
        }
        let any = |test: fn(&Exchange) -> bool| replayed.trace.exchanges.iter().any(test);
        let used = [
            (Facility::Sandbox, any(|it| !it.effects.is_empty())),
            (Facility::MockApi, any(|it| !it.api.is_empty())),
            (Facility::Database, true),
        ];
        let needs = used.into_iter().filter(|(facility, is_used)| *is_used && has(&runner, *facility));
        Ok(Self { needs: needs.map(|(facility, _)| facility).collect(), target, settings, replayed })
    }

    /// What a test with the official client goes by, or else why it has to call `wallfacer replay`.
    fn plan(
        &self,
        finding: &Finding,
        framework: Framework,
        redactor: &Redactor,
    ) -> Result<Result<Symptom, String>> {
        let symptom = match self.symptom(finding, framework, redactor) {
            Ok(symptom) => symptom,
            Err(why) => return Ok(Err(why)),
        };
        let directory = self.settings.fuzz_corpus_dir();
        let files = if directory.is_dir() { files_in(&directory)? } else { Vec::new() };
        let corpus = files.iter().filter_map(|file| Program::parse(&file.bytes).ok()).collect();
        let unprobed = Settings { feedback: FeedbackChoice::None, seed: 0, ..self.settings.clone() };
        let mut runner = Runner::start(unprobed, Box::new(drop))?;
        Ok(rehearsal::objection(&mut runner, &finding.repro.program, &symptom, corpus)?
            .map_or(Ok(symptom), Err))
    }

    fn symptom(
        &self,
        finding: &Finding,
        framework: Framework,
        redactor: &Redactor,
    ) -> Result<Symptom, String> {
        let (Replayed { violation, program, trace, .. }, config) = (&self.replayed, &self.settings.config);
        let violation = violation.as_ref().ok_or("the bug did not show when the test was made")?;
        if let Some(contact) = rehearsal::contact(program, trace) {
            return Err(contact);
        }
        let symptom = Symptom::of(violation, &finding.repro.program, trace, framework)?;
        let target = &config.target;
        let given = target.command_line().into_iter().chain(target.env.values().cloned());
        let obstacles = [
            (target.http_url().is_some(), "the server is reached over HTTP"),
            (config.sandbox.allow_network, "the server was given the real network"),
            (!config.users.is_empty(), "wallfacer logs the users in"),
            (!config.services.is_empty(), "wallfacer starts the services that the server needs"),
            (self.needs.contains(&Facility::Database), "the server needs the throwaway database"),
            (target.revision.is_some(), "the config fixes the protocol's revision"),
            (finding.stability != Stability::Stable, "the bug does not show every time"),
            (*program != finding.repro.program, "wallfacer completes the stored calls"),
            (given.into_iter().any(|word| redactor.holds_secret(&word)), "the server needs a secret"),
            (symptom.text().is_some_and(|text| redactor.text(text) != text), "the reply may hold a secret"),
        ];
        obstacles
            .into_iter()
            .find(|(applies, _)| *applies)
            .map_or(Ok(symptom), |(_, why)| Err(why.to_owned()))
    }
}

fn launch(settings: &Settings, symptom: &Symptom) -> Result<Launch> {
    let target = &settings.config.target;
    let directory = target.cwd.as_deref().map(flags::way_to).transpose()?.filter(|way| !way.is_empty());
    // A relative path would start from the server's own directory.
    let portable = |word: &String| if directory.is_none() { flags::portable(word) } else { word.clone() };
    let mut env: Vec<_> = target.env.iter().map(|(name, value)| (name.clone(), portable(value))).collect();
    // Otherwise Python holds a stray `print` back until the test is over.
    env.extend((*symptom == Symptom::Noise).then(|| ("PYTHONUNBUFFERED".into(), "1".into())));
    Ok(Launch {
        command: target.command_line().iter().map(portable).collect(),
        env,
        directory,
        timeout: target.timeout(),
    })
}

/// A file under the current directory that the server needs: its entry file, or else the config.
fn landmark(settings: &Settings, redactor: &Redactor) -> Option<String> {
    let config = settings.path.iter().map(|path| path.display().to_string());
    let paths = settings.config.target.args.iter().cloned().chain(config).map(|path| flags::portable(&path));
    let is_inside = |path: &String| Path::new(path).is_relative() && !path.contains("..");
    paths
        .filter(|path| !redactor.holds_secret(path))
        .find(|path| is_inside(path) && Path::new(path).is_file())
}

/// The major version of the TypeScript client that a test here could import.
fn installed_sdk() -> Option<Sdk> {
    let here = std::env::current_dir().ok()?;
    here.ancestors().find_map(|folder| {
        let is_installed = |name: &str| folder.join("node_modules/@modelcontextprotocol").join(name).exists();
        [("sdk", Sdk::V1), ("client", Sdk::V2)]
            .into_iter()
            .rfind(|(name, _)| is_installed(name))
            .map(|(_, sdk)| sdk)
    })
}
