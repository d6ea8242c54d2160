//! The flags that name the server, in a form that can be committed: with no secret, and no path of this checkout.

use std::path::{Component, Path, PathBuf};

use clap::Parser;
use wallfacer_engine::redact::{PLACEHOLDER, Redactor};
use wallfacer_engine::report::export::Word;

use crate::cli::target::TargetArgs;
use crate::config::Settings;

/// Stands in for a secret. Unlike a canary it looks like no real key, so no scanner stops the commit.
const MADE_UP: &str = "made-up-for-this-test";

#[derive(Parser)]
#[command(no_binary_name = true)]
struct Flags {
    #[command(flatten)]
    target: TargetArgs,
}

/// The same server with a made-up value for each secret in the flags or the config's `env`, if there is any.
pub fn with_made_up_secrets(target: &TargetArgs, settings: &Settings) -> Option<TargetArgs> {
    let (redactor, typed) = (settings.redactor(), target.words());
    let configured = settings.config.target.env.iter().map(|(name, value)| format!("{name}={value}"));
    let secret = configured.filter(|variable| redactor.holds_secret(variable) && !typed.contains(variable));
    let words: Vec<String> =
        secret.flat_map(|variable| ["--env".to_owned(), variable]).chain(typed.clone()).collect();
    let made_up = |word: &String| {
        let mut value = word.as_str().into();
        redactor.value(&mut value);
        value.as_str().unwrap_or_default().replace(PLACEHOLDER, MADE_UP)
    };
    // A server that we do not start knows only the real ones.
    let is_worth_a_try =
        settings.config.target.command.is_some() && words.iter().any(|word| redactor.holds_secret(word));
    is_worth_a_try.then(|| Flags::try_parse_from(words.iter().map(made_up)).ok().map(|flags| flags.target))?
}

/// Each word that holds a secret comes from a variable: that of `--env`, or else a numbered one.
pub fn for_a_test(words: &[String], redactor: &Redactor) -> Vec<Word> {
    let mut count = 0;
    let word = |(index, word): (usize, &String)| match word.split_once('=') {
        _ if !redactor.holds_secret(word) => Word::Plain(portable(word)),
        Some((name, _)) if index > 0 && words[index - 1] == "--env" => {
            Word::Variable { prefix: format!("{name}="), name: name.to_owned() }
        }
        _ => {
            count += 1;
            Word::Variable { prefix: String::new(), name: format!("WALLFACER_SECRET_{count}") }
        }
    };
    words.iter().enumerate().map(word).collect()
}

/// A path under the current directory, as one that starts from it.
pub fn portable(word: &str) -> String {
    let here = std::env::current_dir().ok().filter(|here| here.parent().is_some());
    let inside = here.and_then(|here| Path::new(word).strip_prefix(here).ok());
    inside.map_or_else(|| word.to_owned(), |path| format!("./{}", path.display()))
}

/// The way from the current directory to another.
pub fn way_to(directory: &Path) -> std::io::Result<String> {
    let (here, there) = (std::env::current_dir()?, Path::new(".").join(directory).canonicalize()?);
    let shared = here.components().zip(there.components()).take_while(|(left, right)| left == right).count();
    let up = here.components().skip(shared).map(|_| Component::ParentDir);
    Ok(up.chain(there.components().skip(shared)).collect::<PathBuf>().display().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_made_up_or_comes_from_a_variable() {
        let words =
            ["--env", "API_KEY=q7Lm2Xw9Rt4Z", "--env", "LEVEL=2", "--", "serve", "--token", "Zk8Vb3Nc6Hd1"];
        let target = Flags::parse_from(words).target;
        let mut settings = Settings::default();
        settings.config.target.env.insert("API_KEY".into(), "q7Lm2Xw9Rt4Z".into());
        settings.config.target.env.insert("DB".into(), "db://me:hidden-word@localhost/a".into());
        settings.config.target.command = Some("serve".into());
        settings.config.target.args = words[6..].iter().map(|word| (*word).to_owned()).collect();
        assert_eq!(
            with_made_up_secrets(&target, &settings).unwrap().words().join(" ").replace(MADE_UP, "*"),
            "--env DB=db://me:*@localhost/a --env API_KEY=* --env LEVEL=2 -- serve --token *"
        );
        let variable = |prefix: &str, name: &str| Word::Variable { prefix: prefix.into(), name: name.into() };
        let flags = for_a_test(&target.words(), &settings.redactor());
        assert_eq!(
            [&flags[1], &flags[7]],
            [&variable("API_KEY=", "API_KEY"), &variable("", "WALLFACER_SECRET_1")]
        );
    }
}
