//! Finds and reads the config file.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use wallfacer_engine::base::text::pasting_hint;
use wallfacer_engine::model::check::KindType;
use wallfacer_engine::model::violation::{Check, Severity};
use wallfacer_engine::redact::Redactor;

use super::{Config, NO_TILDE, Settings};

pub const FILE_NAME: &str = "wallfacer.toml";

const MAX_FILE_BYTES: u64 = 1 << 20;
/// Tables and lists of strings, in which people write `8000` for `"8000"`.
const HOLDING_TEXT: [&str; 6] =
    ["services.args", "services.env.", "target.args", "target.env.", "target.headers.", "packs."];

/// The file in the current directory or the nearest one above it, within the repository.
fn find() -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    for directory in here.ancestors() {
        if directory.join(FILE_NAME).is_file() {
            return Some(if directory == here { FILE_NAME.into() } else { directory.join(FILE_NAME) });
        }
        if directory.join(".git").exists() {
            break;
        }
    }
    None
}

/// Expands `${NAME}` from the environment.
pub fn expand_variables(text: &str) -> anyhow::Result<String> {
    Expander { look_up: &|name| std::env::var(name).ok(), used: Vec::new() }.text(text)
}

/// A small file that a person wrote, without its byte-order mark.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    read_text_within(path, MAX_FILE_BYTES >> 20)
}

pub fn read_text_within(path: &Path, most_mib: u64) -> anyhow::Result<String> {
    let (file, limit) = (std::fs::File::open(path)?, most_mib << 20);
    ensure!(file.metadata()?.len() <= limit, "it is larger than {most_mib} MiB");
    // A pipe or a device states no size.
    let mut bytes = Vec::new();
    file.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= limit, "it is larger than {most_mib} MiB");
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.context("it is not UTF-8 text; save it as UTF-8")?;
    // With lone carriage returns for line ends, a first comment would swallow the whole file.
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

impl Settings {
    /// Reads `path`, or else the file that `find` gives. Having none is no error.
    pub fn load(path: Option<&Path>) -> anyhow::Result<Self> {
        let is_named = path.is_some();
        let Some(path) = path.map(Path::to_owned).or_else(find) else { return Ok(Self::default()) };
        let settings = read_text(&path).and_then(|text| Self::parse(&text, &|name| std::env::var(name).ok()));
        let mut settings = settings.with_context(|| format!("cannot use the config {}", path.display()))?;
        for warning in &mut settings.warnings {
            *warning = format!("{}: {warning}", path.display());
        }
        let base = path.parent().unwrap_or(Path::new(""));
        let Config { invariants, baseline, target, mock_api, database, .. } = &mut settings.config;
        let inputs = mock_api.har.iter_mut().chain(&mut mock_api.openapi).chain(&mut database.seed);
        for relative in invariants.iter_mut().chain(baseline).chain(&mut target.cwd).chain(inputs) {
            *relative = base.join(&relative);
        }
        Ok(Self { path: Some(path), ..settings }.with_findings_located(is_named))
    }

    pub fn parse(text: &str, look_up: &dyn Fn(&str) -> Option<String>) -> anyhow::Result<Self> {
        let mut expander = Expander { look_up, used: Vec::new() };
        // A variable that stands bare, as a number would, is no TOML until it is expanded.
        let bare;
        let mut document = match DeTable::parse(text) {
            Ok(mut document) => {
                for (key, value) in document.get_mut().iter_mut() {
                    expander.value(value, key.get_ref(), text)?;
                }
                document
            }
            Err(error) => {
                let lines = text.lines().map(|line| {
                    if line.trim_start().starts_with('#') { Ok(String::new()) } else { expander.text(line) }
                });
                bare = lines.collect::<anyhow::Result<Vec<_>>>()?.join("\n");
                DeTable::parse(&bare).map_err(|_| describe(error, text, &[]))?
            }
        };
        check_top_level_keys(document.get_ref(), "", text)?;
        wrap_single_examples(document.get_mut());
        let mut unknown = Vec::new();
        let config: Config = serde_ignored::deserialize(toml::Deserializer::from(document), |key| {
            unknown.push(key.to_string())
        })
        .map_err(|error| describe(error, text, &expander.used))?;
        ensure!(config.target.timeout_ms > 0, "`target.timeout_ms` must be above 0");
        let mut warnings: Vec<String> = unknown.iter().map(|key| unknown_key(key, known_keys())).collect();
        warnings.extend(config.severity.iter().filter_map(|(key, value)| severity_warning(key, value)));
        warnings.extend(check_tildes(&config)?);
        let settings = Self { config, variables: expander.used, warnings, ..Self::default() };
        settings.guard()?;
        Ok(settings)
    }
}

/// Gives the line's number and not its text, which may hold a credential. So may a value that the error quotes.
fn describe(mut error: toml::de::Error, text: &str, variables: &[(String, String)]) -> anyhow::Error {
    error.set_input(None);
    let mut redactor = Redactor::default();
    variables.iter().for_each(|(name, value)| redactor.add_setting(name, value));
    let cause = anyhow!(redactor.text(&error.to_string().trim_end().replace('\n', " ")));
    match error.span() {
        Some(span) => {
            let line = text.lines().nth(text.bytes().take(span.start).filter(|byte| *byte == b'\n').count());
            let hint = line.and_then(pasting_hint).map(|hint| format!(" ({hint})")).unwrap_or_default();
            cause.context(line_at(text, span.start) + &hint)
        }
        None => cause,
    }
}

fn line_at(text: &str, offset: usize) -> String {
    format!("line {}", text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1)
}

/// An error for a path of ours, and a warning for an argument, since some servers expand it themselves.
fn check_tildes(
    Config { target, invariants, baseline, output, .. }: &Config,
) -> anyhow::Result<Option<String>> {
    for path in
        invariants.iter().chain(baseline).chain(&target.cwd).chain(&target.roots).chain([&output.corpus_dir])
    {
        ensure!(!path.starts_with("~"), "the path {} starts with `~`, {NO_TILDE}", path.display());
    }
    let has_one = target.args.iter().any(|argument| argument.starts_with("~/") || argument.contains("=~/"));
    Ok(has_one.then(|| format!("the server gets a `~` in `target.args`, {NO_TILDE}")))
}

/// In TOML a key belongs to the heading above it. Passing over such a key would drop the rules that it names.
fn check_top_level_keys(table: &DeTable, heading: &str, text: &str) -> anyhow::Result<()> {
    let top_level = serde_json::json!(Config::default());
    for (key, value) in table.iter() {
        let (name, value) = (key.get_ref().as_ref(), value.get_ref());
        let names_our_files = match (name, value) {
            ("invariants", DeValue::Array(files)) => files.iter().any(|file| {
                file.get_ref().as_str().is_some_and(|file| file.ends_with(".yaml") || file.ends_with(".yml"))
            }),
            ("baseline", DeValue::String(file)) => file.ends_with(".toml"),
            _ => false,
        };
        let is_top_level = names_our_files || (heading == "target" && top_level.get(name).is_some());
        ensure!(
            heading.is_empty() || !is_top_level,
            "{}: `{name}` is a top-level key, but it stands under `[{heading}]`\n  Try: move it above the first `[heading]`",
            line_at(text, key.span().start)
        );
        if let DeValue::Table(inner) = value {
            check_top_level_keys(inner, format!("{heading}.{name}").trim_start_matches('.'), text)?;
        }
    }
    Ok(())
}

/// `[examples.tool]` is short for one `[[examples.tool]]`.
fn wrap_single_examples(document: &mut DeTable) {
    let Some(DeValue::Table(examples)) = document.get_mut("examples").map(|examples| examples.get_mut())
    else {
        return;
    };
    for (_, example) in examples.iter_mut().filter(|(_, example)| example.get_ref().is_table()) {
        *example.get_mut() = DeValue::Array([example.clone()].into_iter().collect());
    }
}

fn known_keys() -> Vec<String> {
    let mut keys = Vec::new();
    wallfacer_engine::base::json::visit(&serde_json::json!(Config::default()), &mut |pointer, _| {
        keys.extend(pointer.strip_prefix('/').map(|key| key.replace('/', ".")));
    });
    keys
}

fn unknown_key(key: &str, known: Vec<String>) -> String {
    let last_part = |key: &str| key.rsplit('.').next().unwrap_or_default().to_lowercase();
    // The right name in the wrong table is as likely as a slip of the finger.
    let likeness = |candidate: &str| {
        2.0 * strsim::jaro_winkler(&last_part(key), &last_part(candidate))
            + strsim::jaro(key, candidate) / 2.0
    };
    let nearest = known
        .iter()
        .max_by(|left, right| likeness(left).total_cmp(&likeness(right)))
        .map_or("", String::as_str);
    format!("unknown key `{key}` is ignored; the nearest known key is `{nearest}`")
}

fn severity_warning(key: &str, value: &str) -> Option<String> {
    let kinds = KindType::ALL.map(KindType::name);
    if !kinds.contains(&key) && serde_json::from_value::<Check>(key.into()).is_err() {
        return Some(unknown_key(
            &format!("severity.{key}"),
            kinds.map(|name| format!("severity.{name}")).into(),
        ));
    }
    let is_valid = value.parse::<Severity>().is_ok();
    (!is_valid)
        .then(|| format!("`severity.{key} = \"{value}\"` is ignored; use low, medium, high or critical"))
}

/// Expands `${NAME}` in values, so that a comment may mention one and a value needs no escaping.
struct Expander<'a> {
    look_up: &'a dyn Fn(&str) -> Option<String>,
    used: Vec<(String, String)>,
}

impl Expander<'_> {
    fn value(&mut self, value: &mut Spanned<DeValue>, key: &str, source: &str) -> anyhow::Result<()> {
        let span = value.span();
        match value.get_mut() {
            DeValue::Table(table) => {
                table
                    .iter_mut()
                    .try_for_each(|(name, member)| self.value(member, &format!("{key}.{name}"), source))?;
            }
            DeValue::Array(items) => items.iter_mut().try_for_each(|item| self.value(item, key, source))?,
            DeValue::String(text) => {
                let line = || line_at(source, span.start);
                *text = self.text(text).with_context(line)?.into();
            }
            scalar if HOLDING_TEXT.iter().any(|prefix| key.starts_with(prefix)) => {
                *scalar = DeValue::String(source[span].to_owned().into());
            }
            _ => {}
        }
        Ok(())
    }

    fn text(&mut self, text: &str) -> anyhow::Result<String> {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once('$') {
            expanded.push_str(before);
            let Some(reference) = after.strip_prefix('{') else {
                expanded.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
                continue;
            };
            let Some((name, after)) = reference.split_once('}').filter(|(name, _)| !name.is_empty()) else {
                bail!("`${{` must be followed by a variable's name and `}}`; write `$$` for a dollar sign");
            };
            let value = (self.look_up)(name)
                .with_context(|| format!("the environment variable {name} is not set"))?;
            expanded.push_str(&value);
            self.used.push((name.to_owned(), value));
            rest = after;
        }
        Ok(expanded + rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> anyhow::Result<Settings> {
        Settings::parse(text, &|name| {
            [("KEY", "a\"b"), ("MS", "70"), ("TOKEN", "hunter2")]
                .iter()
                .find(|(known, _)| *known == name)
                .map(|(_, value)| value.to_string())
        })
    }

    fn error(text: &str) -> String {
        format!("{:#}", parse(text).unwrap_err())
    }

    #[test]
    fn variables_expand_in_values_and_not_in_comments() {
        let settings =
            parse("# ${UNSET}\r\n[target]\r\nargs = ['${KEY}', '$$1 $2', 8000]\r\nenv = { DEBUG = true }")
                .unwrap();
        assert_eq!(settings.config.target.args, ["a\"b", "$1 $2", "8000"]);
        assert_eq!(settings.config.target.env["DEBUG"], "true");
        assert_eq!(parse("[target]\ntimeout_ms = ${MS}").unwrap().config.target.timeout_ms, 70);
    }

    #[test]
    fn errors_give_the_cause_and_the_line() {
        assert_eq!(error("[target]\nurl = '${UNSET}'"), "line 2: the environment variable UNSET is not set");
        assert!(error("[target]\n\ntimeout_ms = 'soon'").contains("line 3"));
        assert!(error("[target]\ncommand = “a”").starts_with("line 2 (a curly quote"));
        assert!(error("[target\n").contains("line 1"));
        assert!(error("[allow_destructive]\ntools = ['(']").contains("allow_destructive.tools"));
    }

    #[test]
    fn a_top_level_key_under_a_heading_is_an_error() {
        for (text, cause) in [
            (
                "[target]\ninvariants = ['a']",
                "`invariants` is a top-level key, but it stands under `[target]`",
            ),
            ("[target]\nsandbox.level = 'none'", "`sandbox` is a top-level key"),
            ("[examples.a]\ninvariants = ['a.yaml']", "under `[examples.a]`"),
            ("[target.env]\nbaseline = 'a.toml'", "under `[target.env]`"),
        ] {
            assert!(error(text).starts_with("line 2: ") && error(text).contains(cause), "{}", error(text));
        }
        parse("invariants = ['a.yaml']\n[examples.a]\nbaseline = 'main'\nseverity = 'low'").unwrap();
    }

    #[test]
    fn what_only_a_shell_understands_is_named() {
        let check = |command: &str| {
            let target = parse(&format!("[target]\ncommand = '{command}'")).unwrap().config.target;
            target.permitted_rate().map_err(|error| error.to_string())
        };
        assert!(
            check("python3 a.py").unwrap_err().contains(r#"`command = "python3"` and `args = ["a.py"]`"#)
        );
        assert!(check("~/bin/a").unwrap_err().contains("${HOME}"));
        assert!(error("output.corpus_dir = '~/a'").contains("${HOME}"));
        assert!(parse("target.args = ['~/a.py']").unwrap().warnings[0].contains("${HOME}"));
        let spaced = tempfile::Builder::new().prefix("my server").tempfile().unwrap();
        check(&spaced.path().display().to_string()).unwrap();
    }

    #[test]
    fn a_file_with_no_end_is_refused() {
        assert!(read_text(Path::new("/dev/zero")).unwrap_err().to_string().contains("1 MiB"));
    }

    #[test]
    fn errors_hold_no_secret() {
        for line in [
            "headers = { X-Key = 'hunter2 }",
            "headers = 'Authorization: Bearer hunter2'",
            "timeout_ms = '${TOKEN}'",
        ] {
            let error = error(&format!("[target]\n{line}"));
            assert!(error.starts_with("line 2: ") && !error.contains("hunter2"), "{error}");
        }
        assert!(error("[target]\ntimeout_ms = 'soon'").ends_with("in `target.timeout_ms`"));
    }

    #[test]
    fn an_unknown_key_is_a_warning_with_the_nearest_known_one() {
        let warnings =
            parse("command = 'x'\n[target]\ntimeout = 5\n[severity]\ncrash = 'huge'\npath-escape = 'Low'")
                .unwrap()
                .warnings;
        assert!(
            warnings[0].ends_with("`target.command`") && warnings[1].ends_with("`target.timeout_ms`"),
            "{warnings:?}"
        );
        assert!(warnings[2].contains("severity.crash") && warnings.len() == 3);
    }

    #[test]
    fn examples_keep_their_types_in_either_spelling() {
        let examples =
            parse("[examples.one]\nargs = [1]\n[[examples.many]]\nn = 1\n[[examples.many]]\nn = 2")
                .unwrap()
                .config
                .examples;
        assert_eq!((&examples["one"][0]["args"][0], examples["many"].len()), (&serde_json::json!(1), 2));
    }
}
