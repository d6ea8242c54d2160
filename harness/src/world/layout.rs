//! The places that matter to a server, worked out from its command line and environment.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use wallfacer_engine::base::path::file_name;
use wallfacer_engine::base::text::name_words;
use wallfacer_engine::target::Claim;

use super::Launch;

/// Options and subcommands of launchers and interpreters whose value is code.
const CODE_LABELS: &[&str] = &["-m", "-r", "-I", "-cp", "--from", "--with", "--with-editable", "--prefix"];
/// The same, but a server may have an option of that name too, so they count only before its own name.
const LAUNCHER_LABELS: &[&str] = &["--directory", "--project", "--package", "--cwd", "--dir", "-C", "-p"];
/// Words that come before the server's own name in a command.
const LAUNCHER_WORDS: &[&str] = &[
    "bun", "bunx", "cargo", "deno", "dotnet", "env", "exec", "go", "node", "npm", "npx", "pipx", "pnpm",
    "poetry", "python", "run", "tool", "tsx", "uv", "uvx", "yarn",
];
const SYSTEM_VARIABLES: &[&str] = &[
    "CLASSPATH",
    "GOPATH",
    "HOME",
    "JAVA_HOME",
    "LD_LIBRARY_PATH",
    "NODE_PATH",
    "PATH",
    "PWD",
    "PYTHONHOME",
    "PYTHONPATH",
    "TEMP",
    "TMP",
    "TMPDIR",
    "VIRTUAL_ENV",
];
/// Words that give a directory a purpose other than holding what the tools work on.
const INCIDENTAL_WORDS: &[&str] = &[
    "backup", "cache", "cert", "conf", "config", "download", "lib", "log", "logging", "model", "out",
    "output", "plugin", "state", "static", "temp", "template", "tmp", "xdg",
];
/// The last word of an option or variable that names a record of the run, which the server writes for the user.
const LOG_WORDS: &[&str] = &["audit", "debug", "log", "logfile", "logs", "trace", "tracefile", "transcript"];
/// These may follow such a word.
const PLACE_WORDS: &[&str] = &["dir", "directory", "file", "filename", "out", "output", "path", "to"];
/// These tell a bare file name from a setting such as `LOG=app.server`.
const LOG_EXTENSIONS: &[&str] = &["json", "jsonl", "log", "ndjson", "out", "trace", "txt"];
const CODE_EXTENSIONS: &[&str] = &[
    "cjs", "dll", "go", "jar", "js", "jsx", "mjs", "mts", "php", "py", "pyz", "rb", "rs", "sh", "ts", "tsx",
];

/// All paths are real and canonical.
#[derive(Debug)]
pub struct Layout {
    pub cwd: PathBuf,
    pub home: Option<PathBuf>,
    pub roots: Vec<(PathBuf, Claim)>,
    pub mentions: Vec<Mention>,
    pub shared: Vec<PathBuf>,
}

/// A path in the command or in the user's additions to the environment.
#[derive(Debug)]
pub struct Mention {
    /// As it was written.
    pub text: String,
    pub path: PathBuf,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Code,
    Root(Claim),
    /// A file that is not code, or that does not exist yet.
    Data,
    /// A log or the like that does not exist yet. It may be mentioned as [`Self::Data`] as well.
    NewLog,
}

impl Layout {
    pub fn of(launch: &Launch) -> Result<Self> {
        let cwd = directory(&std::env::current_dir()?.join(&launch.cwd), "working directory")?;
        let mentions = mentions(launch, &cwd);
        let mut roots = Vec::new();
        for root in &launch.roots {
            add_root(&mut roots, directory(&cwd.join(root), "root")?, Claim::Stated);
        }
        for mention in &mentions {
            if let Role::Root(claim) = mention.role {
                add_root(&mut roots, mention.path.clone(), claim);
            }
        }
        Ok(Self {
            home: launch.variable("HOME").and_then(|home| Path::new(&home).canonicalize().ok()),
            shared: launch
                .shared
                .iter()
                .map(|path| directory(path, "shared directory"))
                .collect::<Result<_>>()?,
            cwd,
            roots,
            mentions,
        })
    }

    pub fn data_files(&self) -> impl Iterator<Item = &Path> {
        self.mentions.iter().filter(|mention| mention.role == Role::Data).map(|mention| &*mention.path)
    }

    /// The paths at which the server is likely to write.
    pub fn landmarks(&self) -> Vec<PathBuf> {
        let roots = self.roots.iter().map(|(root, _)| root);
        let mentioned = self.mentions.iter().map(|mention| &mention.path);
        [&self.cwd].into_iter().chain(&self.home).chain(roots).chain(mentioned).cloned().collect()
    }
}

pub fn is_code(path: &Path) -> bool {
    path.extension().and_then(|extension| extension.to_str()).is_some_and(|it| CODE_EXTENSIONS.contains(&it))
}

/// The pieces of a word that may each be a path or the label of the next: `--allow=/a,/b` has three.
pub fn pieces(word: &str) -> impl Iterator<Item = &str> {
    word.split(is_separator).filter(|piece| !piece.is_empty()).map(|piece| {
        // `sqlite:////data/x.db` and `file:///data` name `/data`.
        let slashes = piece.len() - piece.trim_start_matches('/').len();
        &piece[slashes.saturating_sub(1)..]
    })
}

pub fn is_separator(character: char) -> bool {
    character.is_whitespace() || "=,:;\"'".contains(character)
}

fn directory(path: &Path, what: &str) -> Result<PathBuf> {
    let canonical =
        path.canonicalize().with_context(|| format!("cannot use the {what} {}", path.display()))?;
    ensure!(canonical.is_dir(), "the {what} {} is not a directory", path.display());
    Ok(canonical)
}

fn add_root(roots: &mut Vec<(PathBuf, Claim)>, root: PathBuf, claim: Claim) {
    match roots.iter_mut().find(|(known, _)| *known == root) {
        Some((_, known_claim)) => *known_claim = claim.max(*known_claim),
        None => roots.push((root, claim)),
    }
}

fn mentions(launch: &Launch, cwd: &Path) -> Vec<Mention> {
    let mut mentions = Vec::new();
    let mut in_launcher = true;
    let mut previous = "";
    for word in &launch.command {
        let (label, value) = match word.split_once('=') {
            Some((label, value)) if !label.contains(is_separator) && !label.contains('/') => (label, value),
            _ => (previous, word.as_str()),
        };
        let is_code = in_launcher || CODE_LABELS.contains(&label) || SYSTEM_VARIABLES.contains(&label);
        let is_script = label == "-c";
        mentions.extend(paths_in(value, cwd).map(|(text, path)| {
            let role = role(label, &path, is_code && !is_script);
            Mention { text: text.to_owned(), path, role }
        }));
        mentions.extend(new_log(label, value, cwd));
        let name = file_name(word).trim_end_matches(|it| "0123456789.".contains(it));
        in_launcher &= word.starts_with('-')
            || value != word
            || LAUNCHER_WORDS.contains(&name)
            || LAUNCHER_LABELS.contains(&label)
            || (label != "-m" && CODE_LABELS.contains(&label));
        previous = if word.starts_with('-') && value == word { word } else { "" };
    }
    for (name, value) in launch.env.iter().filter(|(name, _)| !SYSTEM_VARIABLES.contains(&name.as_str())) {
        mentions.extend(paths_in(value, cwd).map(|(text, path)| {
            let role = role(name, &path, false);
            Mention { text: text.to_owned(), path, role }
        }));
        mentions.extend(new_log(name, value, cwd));
    }
    mentions
}

fn new_log(label: &str, value: &str, cwd: &Path) -> Option<Mention> {
    let subject = name_words(label).into_iter().rfind(|word| !PLACE_WORDS.contains(&word.as_str()))?;
    let is_a_path =
        value.contains('/') || value.rsplit_once('.').is_some_and(|(_, end)| LOG_EXTENSIONS.contains(&end));
    let path = cwd.join(value);
    let path = path.parent()?.canonicalize().ok()?.join(path.file_name()?);
    let is_new_log = LOG_WORDS.contains(&subject.as_str())
        && is_a_path
        && !value.starts_with('-')
        && path.symlink_metadata().is_err();
    is_new_log.then(|| Mention { text: value.to_owned(), path, role: Role::NewLog })
}

/// The whole value if it is a path, else those of its pieces that look like one.
fn paths_in<'a>(value: &'a str, cwd: &Path) -> impl Iterator<Item = (&'a str, PathBuf)> {
    let texts: Vec<&str> = if !value.is_empty() && cwd.join(value).exists() {
        vec![value]
    } else {
        pieces(value).filter(|piece| piece.contains('/')).collect()
    };
    texts.into_iter().filter_map(|text| {
        let path = cwd.join(text);
        let resolved = path.canonicalize().ok().or_else(|| {
            // A URL's path, such as `/mcp`, is no file that is yet to be made.
            let parent = path.parent()?.canonicalize().ok().filter(|parent| parent.parent().is_some())?;
            Some(parent.join(path.file_name()?))
        })?;
        let is_special = ["/dev", "/proc", "/sys"].iter().any(|special| resolved.starts_with(special));
        (resolved.parent().is_some() && (!is_special || resolved.starts_with("/dev/shm")))
            .then_some((text, resolved))
    })
}

fn role(label: &str, path: &Path, is_launchers: bool) -> Role {
    if is_launchers || is_code(path) {
        return Role::Code;
    }
    if !path.is_dir() {
        return Role::Data;
    }
    let is_incidental = |word: &str| INCIDENTAL_WORDS.contains(&word.strip_suffix('s').unwrap_or(word));
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let incidental =
        name_words(label).iter().any(|word| is_incidental(word)) || is_incidental(name.trim_matches('.'));
    Role::Root(if incidental { Claim::Incidental } else { Claim::Named })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn roots(command: &str, env: &[(&str, &str)]) -> Vec<(String, Claim)> {
        let place = tempfile::tempdir().unwrap();
        for name in ["app", "notes", "more", "logs"] {
            std::fs::create_dir(place.path().join(name)).unwrap();
        }
        let launch = Launch {
            command: shlex::split(command).unwrap(),
            env: env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
            cwd: place.path().into(),
            ..Launch::default()
        };
        let roots = Layout::of(&launch).unwrap().roots.into_iter();
        roots.map(|(root, claim)| (root.file_name().unwrap().to_str().unwrap().to_owned(), claim)).collect()
    }

    #[test]
    fn a_launchers_own_arguments_are_no_roots() {
        for command in [
            "uv --directory app run server notes",
            "uv run --project=app server --directory notes",
            "python3.12 -m app notes",
            "node app notes",
            "npx -y some-server --allow=notes",
            "env PYTHONPATH=app python3 server.py notes",
            "sh -c 'exec server ./notes'",
        ] {
            assert_eq!(
                roots(command, &[("PYTHONPATH", "app")]),
                [("notes".into(), Claim::Named)],
                "{command}"
            );
        }
    }

    #[test]
    fn lists_in_the_environment_name_roots() {
        let expected = [("notes".into(), Claim::Named), ("more".into(), Claim::Named)];
        assert_eq!(roots("server", &[("ALLOWED", "./notes,./more")]), expected);
    }

    #[test]
    fn a_directory_with_another_purpose_is_incidental() {
        let expected = [("more".into(), Claim::Incidental), ("logs".into(), Claim::Incidental)];
        assert_eq!(roots("server --cache-dir more logs --url http://localhost:1/", &[]), expected);
    }

    #[test]
    fn a_missing_stated_root_is_an_error() {
        let launch = Launch { roots: vec!["no-such-root".into()], ..Launch::default() };
        assert!(format!("{:#}", Layout::of(&launch).unwrap_err()).contains("no-such-root"));
    }
}
