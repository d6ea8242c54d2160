//! `wallfacer pack`: looks at rule packs, with no server.

use std::fs;

use anyhow::{Context, ensure};
use wallfacer_engine::base::text::printable;
use wallfacer_engine::base::text::unknown;
use wallfacer_engine::redact::PLACEHOLDER;
use wallfacer_engine::rules::{Origin, PACKS, RuleSet};

use super::{Global, table};
use crate::config::Settings;
use crate::sources::rules::{Rulebook, distinct_rules};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the built-in packs and those in packs/
    List,
    /// Print a pack with its parameters filled in
    Show {
        name: String,
        #[command(flatten)]
        parameters: Parameters,
    },
    /// Copy a built-in pack to packs/, where it shadows the original
    Init {
        name: String,
        /// Overwrite an earlier copy
        #[arg(long)]
        force: bool,
    },
    /// Try a pack's rules on their fixtures
    Test {
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        name: Option<String>,
        /// Every pack
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        parameters: Parameters,
    },
    /// List a pack's parameters, and where their values come from
    Params {
        name: String,
        #[command(flatten)]
        parameters: Parameters,
    },
}

#[derive(clap::Args)]
pub struct Parameters {
    /// A value for a parameter, in every pack that has it (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_parameter)]
    pub param: Vec<(String, String)>,
}

#[derive(clap::Args)]
pub struct PackChoice {
    /// A pack, built in or from packs/ (repeatable)
    #[arg(long, value_name = "NAME")]
    pack: Vec<String>,
    /// Every pack
    #[arg(long, conflicts_with = "pack")]
    pack_all: bool,
}

impl PackChoice {
    pub fn names(&self, rulebook: &Rulebook) -> Vec<String> {
        if self.pack_all { rulebook.pack_names() } else { self.pack.clone() }
    }
}

fn parse_parameter(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(key, value)| (key.trim().to_owned(), value.to_owned()))
        .ok_or("write KEY=VALUE")
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    let settings = Settings::load(global.config.as_deref())?;
    let load = |name: String, parameters: Parameters| {
        Rulebook::new(&settings, &parameters.param).load(&[], &[name]).map(|mut sets| sets.remove(0))
    };
    match args.command {
        Command::List => list(&Rulebook::new(&settings, &[]))?,
        Command::Show { name, parameters } => say!("{}", load(name, parameters)?.text.trim_end()),
        Command::Init { name, force } => copy(&Rulebook::new(&settings, &[]), &name, force)?,
        Command::Params { name, parameters } => list_parameters(&load(name, parameters)?),
        Command::Test { name, parameters, .. } => {
            let rulebook = Rulebook::new(&settings, &parameters.param);
            let names = name.map_or_else(|| rulebook.pack_names(), |name| vec![name]);
            return Ok(try_fixtures(&rulebook.load(&[], &names)?));
        }
    }
    Ok(0)
}

fn list(rulebook: &Rulebook) -> anyhow::Result<()> {
    let names = rulebook.pack_names();
    let sets = rulebook.load(&[], &names)?;
    let rows = names.into_iter().zip(sets).map(|(name, set)| {
        let source = if rulebook.own_copy(&name).is_some() { "workspace" } else { "embedded" };
        [name, source.to_owned(), set.description, set.rules.len().to_string()]
    });
    table::print(&["Name", "Source", "Description", "#"], rows);
    Ok(())
}

fn copy(rulebook: &Rulebook, name: &str, force: bool) -> anyhow::Result<()> {
    let (_, text) = (PACKS.iter().find(|(built_in, _)| *built_in == name))
        .with_context(|| unknown("built-in pack", name, &PACKS.map(|(name, _)| name)))?;
    let path = rulebook.own_copy(name).unwrap_or_else(|| rulebook.directory.join(format!("{name}.yaml")));
    ensure!(force || !path.exists(), "{} exists\n  Try: `--force` to overwrite it", path.display());
    (fs::create_dir_all(&rulebook.directory).and_then(|()| fs::write(&path, text)))
        .with_context(|| format!("cannot write {}", path.display()))?;
    say!("created {}", path.display());
    Ok(())
}

fn list_parameters(set: &RuleSet) {
    if set.parameters.is_empty() {
        return say!("This pack has no parameters.");
    }
    let rows = set.parameters.iter().map(|(_, parameter)| {
        let source = match parameter.origin {
            Origin::CommandLine => "cli",
            Origin::Config => "config",
            Origin::Default => "default",
        };
        let value = if parameter.is_secret() { PLACEHOLDER } else { &parameter.value };
        [&parameter.name, parameter.kind, &parameter.default, value, source, &parameter.description]
            .map(str::to_owned)
    });
    table::print(&["Param", "Type", "Default", "Effective", "Source", "Description"], rows);
}

fn try_fixtures(sets: &[RuleSet]) -> u8 {
    let (mut tried, mut mismatches) = (0, 0);
    for rule in distinct_rules(sets) {
        for trial in rule.try_fixtures() {
            tried += 1;
            if trial.actual != trial.expected {
                mismatches += 1;
                let outcome = format!("expected {}, got {}: {}", trial.expected, trial.actual, trial.reason);
                say!("{}", printable(&format!("{}, fixture `{}`: {outcome}", rule.title(), trial.fixture)));
            }
        }
    }
    match tried {
        0 => note!("There are no fixtures."),
        _ => note!("{} of {tried} fixtures passed.", tried - mismatches),
    }
    u8::from(mismatches > 0)
}
