//! `wallfacer.toml`, and the settings of one run: that file with the command line laid over it.

pub mod address;
mod database;
#[cfg(test)]
mod editor_schema;
mod findings_folder;
mod load;
mod secret_files;
mod secrets;
mod users;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use regex::RegexSet;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wallfacer_engine::guard::Guard;
use wallfacer_engine::model::revision::Revision;
use wallfacer_engine::model::verdict::Share;
use wallfacer_engine::redact::is_sensitive_name;
use wallfacer_engine::target::{SandboxLevel, Tenancy};

pub use self::database::{Database, DatabaseConfig, POSTGRES_PORT, Ready, Service};
pub use self::findings_folder::is_same_file;
pub use self::load::{FILE_NAME, expand_variables, read_text, read_text_within};
pub use self::secrets::{certain_secret, inherited};
pub use self::users::{Login, OAuth, User};

/// Requests a second to a server on another host, unless the user says otherwise.
const REMOTE_RATE: f64 = 5.0;
const NO_TILDE: &str = "which only a shell expands\n  Try: `${HOME}` in its place";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Config {
    pub target: TargetConfig,
    pub sandbox: Confinement,
    pub mock_api: MockApi,
    pub database: DatabaseConfig,
    pub services: Vec<Service>,
    pub sessions: Sessions,
    pub users: BTreeMap<String, User>,
    pub output: Output,
    pub gate: Gate,
    /// By kind or check. Values are checked on loading.
    pub severity: BTreeMap<String, String>,
    pub allow_destructive: Allowed,
    pub destructive: Destructive,
    pub packs: BTreeMap<String, BTreeMap<String, String>>,
    /// Rule files that judge every call of a fuzzing run.
    pub invariants: Vec<PathBuf>,
    /// Arguments that are known to work, by tool.
    pub examples: BTreeMap<String, Vec<Value>>,
    pub baseline: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct TargetConfig {
    pub kind: Option<TransportKind>,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The server's working directory, if not ours.
    pub cwd: Option<PathBuf>,
    pub roots: Vec<PathBuf>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// Laid over `headers` for a second user, who should not see the first one's data.
    pub other_user_headers: BTreeMap<String, String>,
    pub rate: Option<f64>,
    /// The user's word that a server on another host is theirs to test.
    pub authorized: bool,
    pub revision: Option<Revision>,
    pub timeout_ms: u64,
    pub start_timeout_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TransportKind {
    Stdio,
    Http,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Confinement {
    pub level: LevelChoice,
    pub allow_network: bool,
    /// Makes `outbound-request` a high finding.
    pub forbid_outbound: bool,
    pub resets: Resets,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Resets {
    /// By a fork or a spare, where that is safe.
    #[default]
    Quick,
    Plain,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum LevelChoice {
    #[default]
    Auto,
    Namespaces,
    Landlock,
    None,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MockApi {
    pub mode: Switch,
    pub har: Vec<PathBuf>,
    pub openapi: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Switch {
    #[default]
    On,
    Off,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Output {
    pub corpus_dir: PathBuf,
    /// Accepted and unused: files are written atomically, with no lock.
    pub lock_timeout_ms: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Gate {
    /// A run in which a smaller share of the tools worked is no pass.
    pub min_tools: Option<Share>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sessions {
    /// Regexes for the tools whose data no other session should see.
    pub private_tools: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Allowed {
    pub tools: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Destructive {
    pub patterns: Vec<String>,
    pub replace_defaults: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum FeedbackChoice {
    /// Edges from inside the server where a probe applies, and the shape of replies
    #[default]
    Auto,
    /// Only the shape of replies
    Response,
    /// Blind
    None,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    pub config: Config,
    /// The file that `config` came from.
    pub path: Option<PathBuf>,
    /// The variables that the file names, with their values.
    pub variables: Vec<(String, String)>,
    pub warnings: Vec<String>,
    pub feedback: FeedbackChoice,
    /// The run's `--seed`, which all its jobs report.
    pub seed: u64,
    /// Which of the run's jobs this is, from 0.
    pub job: usize,
    /// Copies the server's stderr to ours.
    pub verbose: bool,
}

impl Default for TargetConfig {
    fn default() -> Self {
        Self {
            kind: None,
            command: None,
            args: Vec::new(),
            env: BTreeMap::new(),
            cwd: None,
            roots: Vec::new(),
            url: None,
            headers: BTreeMap::new(),
            other_user_headers: BTreeMap::new(),
            rate: None,
            authorized: false,
            revision: None,
            timeout_ms: 5000,
            start_timeout_ms: 20_000,
        }
    }
}

impl Default for Output {
    fn default() -> Self {
        Self { corpus_dir: ".wallfacer/corpus".into(), lock_timeout_ms: None }
    }
}

impl LevelChoice {
    pub fn level(self) -> Option<SandboxLevel> {
        match self {
            Self::Auto => None,
            Self::Namespaces => Some(SandboxLevel::Namespaces),
            Self::Landlock => Some(SandboxLevel::Landlock),
            Self::None => Some(SandboxLevel::None),
        }
    }
}

impl TargetConfig {
    /// The program and its arguments. Empty for a server that we do not start.
    pub fn command_line(&self) -> Vec<String> {
        self.command.iter().flat_map(|program| [program].into_iter().chain(&self.args)).cloned().collect()
    }

    pub fn http_url(&self) -> Option<&str> {
        self.url.as_deref().filter(|_| self.kind != Some(TransportKind::Stdio))
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms)
    }

    pub fn start_timeout(&self) -> Duration {
        Duration::from_millis(self.start_timeout_ms)
    }

    /// Fails for a command that only a shell would understand.
    fn check_command(&self) -> anyhow::Result<()> {
        let exists = |program: &&str| self.cwd.clone().unwrap_or_default().join(program).exists();
        let Some(program) = self.command.as_deref().filter(|program| !exists(program)) else { return Ok(()) };
        ensure!(!program.trim().is_empty(), "the server's command is empty");
        ensure!(!program.starts_with('~'), "the server's command starts with `~`, {NO_TILDE}");
        let words = shlex::split(program).unwrap_or_default();
        if let [first, rest @ ..] = &words[..]
            && !rest.is_empty()
        {
            let rest = serde_json::json!([rest, &self.args].concat());
            let advice = match first.contains('=') {
                true => "set variables with `--env` or under `[target.env]`".to_owned(),
                false => format!(
                    "`command = {first:?}` and `args = {rest}` in the config, or no quotes after `--`"
                ),
            };
            bail!(
                "there is no program `{program}`: the command is run without a shell, so it is not split at spaces\n  Try: {advice}"
            );
        }
        Ok(())
    }

    /// The rate to keep to. Fails unless the target is one that we may test.
    pub fn permitted_rate(&self) -> anyhow::Result<Option<f64>> {
        self.check_command()?;
        let Some(url) = self.http_url() else {
            ensure!(
                self.kind != Some(TransportKind::Http),
                "`target.kind` is \"http\", but there is no `target.url`"
            );
            ensure!(
                self.command.is_some(),
                "no server to test\n  Try: add `-- COMMAND ARGS...` or `--url URL`, or run `wallfacer init` to write a {FILE_NAME}"
            );
            return Ok(None);
        };
        ensure!(
            self.rate.is_none_or(|rate| rate > 0.0 && rate.is_finite()),
            "the rate must be above 0 requests a second"
        );
        if address::is_loopback(url)? {
            return Ok(self.rate);
        }
        ensure!(
            self.authorized,
            "the URL is not on this machine\n  Try: if that server is yours to test, say so with `--authorized` or `target.authorized = true`"
        );
        Ok(self.rate.or(Some(REMOTE_RATE)))
    }
}

impl Settings {
    /// The config file's directory, or else the current one.
    pub fn base(&self) -> &Path {
        self.path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    /// The seed of this job's search.
    pub fn job_seed(&self) -> u64 {
        self.seed.wrapping_add((self.job as u64) << 20)
    }

    /// The directory that holds the findings' folder, the corpus and the last run's summary.
    pub fn state_dir(&self) -> &Path {
        self.config.output.corpus_dir.parent().unwrap_or(Path::new(""))
    }

    /// Where libFuzzer keeps its programs.
    pub fn fuzz_corpus_dir(&self) -> PathBuf {
        self.state_dir().join("fuzz_corpus")
    }

    pub fn api_replies_path(&self) -> PathBuf {
        self.state_dir().join("api-replies.json")
    }

    pub fn last_run_path(&self) -> PathBuf {
        self.state_dir().join("last-run.json")
    }

    pub fn guard(&self) -> anyhow::Result<Guard> {
        let Config { allow_destructive, destructive, .. } = &self.config;
        Ok(Guard {
            allowed: RegexSet::new(&allow_destructive.tools)
                .context("`allow_destructive.tools` has a bad regex")?,
            destructive: RegexSet::new(&destructive.patterns)
                .context("`destructive.patterns` has a bad regex")?,
            replace_defaults: destructive.replace_defaults,
        })
    }

    pub fn tenancy(&self) -> anyhow::Result<Tenancy> {
        let Config { target, sessions, .. } = &self.config;
        let is_http = target.http_url().is_some();
        self.config.check_users()?;
        let users = self.config.all_users();
        let first = users.first().map(|(_, user)| user);
        Ok(Tenancy {
            logs_in: first.is_some_and(|user| user.login.is_some()),
            users: users.iter().map(|(name, _)| name.clone()).collect(),
            private_tools: RegexSet::new(&sessions.private_tools)
                .context("`sessions.private_tools` has a bad regex")?,
            has_credentials: is_http
                && (target.headers.keys().any(|name| is_sensitive_name(name))
                    || first.is_some_and(User::has_credential_header)),
            is_local: (target.http_url())
                .is_some_and(|url| url.starts_with("http:") && address::is_loopback(url).unwrap_or(false)),
            has_other_user: is_http && !target.other_user_headers.is_empty(),
        })
    }

    /// The command or URL, fit to show.
    pub fn target_label(&self) -> String {
        let target = &self.config.target;
        let command = target.command_line();
        let parts = [shell_words(&command), target.http_url().unwrap_or_default().to_owned()];
        self.redactor()
            .text(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" at "))
    }
}

/// The words as they would be typed in a shell.
pub fn shell_words(words: &[String]) -> String {
    let is_plain = |word: &str| {
        !word.is_empty()
            && word.chars().all(|character| character.is_alphanumeric() || "-_./=:@,+".contains(character))
    };
    let quoted = words
        .iter()
        .map(|word| if is_plain(word) { word.into() } else { shlex::try_quote(word).unwrap_or_default() });
    quoted.collect::<Vec<_>>().join(" ")
}
