//! The flags that name a server, shared by every command that needs one.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};

use super::Global;
use crate::config::{LevelChoice, Settings, Switch, TargetConfig, expand_variables, shell_words};

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Server")]
pub struct TargetArgs {
    /// The server's URL. With a command, that is started first
    #[arg(long)]
    url: Option<String>,
    /// A variable for the server (repeatable)
    #[arg(long, value_name = "KEY=VALUE")]
    env: Vec<String>,
    /// An HTTP header; ${VAR} is expanded (repeatable)
    #[arg(long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// A directory that the server is meant to stay inside (repeatable)
    #[arg(long, value_name = "DIR")]
    root: Vec<PathBuf>,
    /// How the server is confined [default: auto]
    #[arg(long, value_name = "LEVEL")]
    sandbox: Option<LevelChoice>,
    /// Let the server reach the network. Only tools that read are then called
    #[arg(long)]
    allow_network: bool,
    /// Whether a confined server's HTTP requests are answered by a mock, or refused [default: on]
    #[arg(long, value_name = "on|off", hide_possible_values = true)]
    mock_api: Option<Switch>,
    /// Recorded traffic for the mock API to answer from (repeatable)
    #[arg(long, value_name = "FILE")]
    har: Vec<PathBuf>,
    /// An OpenAPI 3 document for the mock API to answer from (repeatable)
    #[arg(long, value_name = "FILE")]
    openapi: Vec<PathBuf>,
    /// The PostgreSQL to stand in for, or `off` [default: any that the server's arguments or variables name]
    #[arg(long, value_name = "URL|off")]
    database: Option<String>,
    /// SQL that fills the throwaway database
    #[arg(long, value_name = "FILE")]
    database_seed: Option<PathBuf>,
    /// Call these tools even where the server is not confined (repeatable)
    #[arg(long, value_name = "GLOB")]
    allow_tool: Vec<String>,
    /// How long to wait for each reply [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = super::parse_duration)]
    pub timeout: Option<Duration>,
    /// Requests a second [default: 5 for another host, else no limit]
    #[arg(long, value_name = "N")]
    rate: Option<f64>,
    /// State that a server on another host is yours to test
    #[arg(long)]
    authorized: bool,
    /// The file of accepted findings [default: wallfacer-baseline.toml]
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// The command that starts the server
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl TargetArgs {
    /// The config with these flags laid over it, and a random seed.
    pub fn settings(&self, global: &Global) -> anyhow::Result<Settings> {
        let mut settings = Settings::load(global.config.as_deref())?;
        // Small enough for any JSON reader, and for a person to type.
        (settings.seed, settings.verbose) = (fastrand::u64(..1 << 31), global.verbose > 0);
        let config = &mut settings.config;
        if self.url.is_some() || !self.command.is_empty() {
            settings
                .warnings
                .extend(config.drop_users_unfit_for(self.url.as_deref(), !self.command.is_empty()));
        }
        let target = &mut config.target;
        if self.url.is_some() || !self.command.is_empty() {
            // The file's credentials are for the file's server.
            let (command, args) =
                (self.command.first().cloned(), self.command.iter().skip(1).cloned().collect());
            let TargetConfig { timeout_ms, start_timeout_ms, revision, .. } = *target;
            *target = TargetConfig {
                command,
                args,
                url: self.url.clone(),
                timeout_ms,
                start_timeout_ms,
                revision,
                ..TargetConfig::default()
            };
        }
        for variable in &self.env {
            let (name, value) = variable
                .split_once('=')
                .filter(|(name, _)| !name.is_empty())
                .context("`--env` takes KEY=VALUE")?;
            target.env.insert(name.to_owned(), value.to_owned());
        }
        for header in &self.header {
            let (name, value) = header.split_once([':', '=']).context("`--header` takes 'Name: value'")?;
            let value = expand_variables(value.trim()).with_context(|| format!("in the header {name}"))?;
            target.headers.insert(name.trim().to_owned(), value);
        }
        target.roots.extend(self.root.iter().cloned());
        target.rate = self.rate.or(target.rate);
        target.authorized |= self.authorized;
        target.timeout_ms = self.timeout.map_or(target.timeout_ms, |timeout| timeout.as_millis() as u64);
        ensure!(target.timeout_ms > 0, "`--timeout` must be above 0");
        config.sandbox.level = self.sandbox.unwrap_or(config.sandbox.level);
        config.sandbox.allow_network |= self.allow_network;
        config.mock_api.mode = self.mock_api.unwrap_or(config.mock_api.mode);
        config.mock_api.har.extend(self.har.iter().cloned());
        config.mock_api.openapi.extend(self.openapi.iter().cloned());
        config.database.url = self.database.clone().or(config.database.url.take());
        config.database.seed = self.database_seed.clone().or(config.database.seed.take());
        config.baseline = self.baseline.clone().or(config.baseline.take());
        for glob in &self.allow_tool {
            let glob = globset::Glob::new(glob).context("bad `--allow-tool`")?;
            config.allow_destructive.tools.push(glob.regex().trim_start_matches("(?-u)").to_owned());
        }
        global.redactor.get_or_init(|| settings.redactor());
        Ok(settings)
    }

    /// These flags as they would be typed after `wallfacer replay ID`, with no secret among them.
    pub fn as_typed(&self, global: &Global, settings: &Settings) -> String {
        let config =
            global.config.iter().flat_map(|path| ["--config".to_owned(), path.display().to_string()]);
        let redactor = settings.redactor();
        let hide = |word: String| if redactor.holds_secret(&word) { redactor.text(&word) } else { word };
        shell_words(&config.chain(self.words()).map(hide).collect::<Vec<_>>())
    }

    /// The flags that bear on a replay, secrets included.
    pub fn words(&self) -> Vec<String> {
        let mut words: Vec<String> = Vec::new();
        let mut add = |flag: &str, value: String| words.extend([flag.to_owned(), value]);
        self.url.iter().for_each(|url| add("--url", url.clone()));
        self.env.iter().for_each(|variable| add("--env", variable.clone()));
        self.header.iter().for_each(|header| add("--header", header.clone()));
        self.root.iter().for_each(|root| add("--root", root.display().to_string()));
        self.sandbox.iter().for_each(|level| add("--sandbox", format!("{level:?}").to_lowercase()));
        self.mock_api.iter().for_each(|mode| add("--mock-api", format!("{mode:?}").to_lowercase()));
        self.har.iter().for_each(|file| add("--har", file.display().to_string()));
        self.openapi.iter().for_each(|file| add("--openapi", file.display().to_string()));
        self.database.iter().for_each(|url| add("--database", url.clone()));
        self.database_seed.iter().for_each(|seed| add("--database-seed", seed.display().to_string()));
        self.allow_tool.iter().for_each(|glob| add("--allow-tool", glob.clone()));
        self.timeout.iter().for_each(|timeout| add("--timeout", format!("{}ms", timeout.as_millis())));
        self.rate.iter().for_each(|rate| add("--rate", rate.to_string()));
        let switches = [
            ("--allow-network", self.allow_network),
            ("--authorized", self.authorized),
            ("--", !self.command.is_empty()),
        ];
        words.extend(switches.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.to_owned()));
        words.extend(self.command.iter().cloned());
        words
    }
}
