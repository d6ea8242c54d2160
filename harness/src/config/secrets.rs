//! Every secret that a run could come across, with where it came from.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;
use wallfacer_engine::base::json;
use wallfacer_engine::base::text::name_words;
use wallfacer_engine::redact::{Redactor, Secrecy, canary, is_sensitive_name, secrecy, secrets_within};

use super::{Settings, User, secret_files};

/// A key with one of these in its name may open local data, so a server needs it even with no network.
const LOCAL_KEY_WORDS: [&str; 8] =
    ["cipher", "decryption", "encryption", "fernet", "keystore", "master", "passphrase", "sqlcipher"];

impl Settings {
    /// Each secret under the name that a stored program knows it by, such as `env.API_KEY`. A variable has one
    /// name whether the shell or a `.env` file sets it, so that a finding from a laptop replays in CI.
    pub fn secrets(&self) -> Vec<(String, String)> {
        let given = self.config.target.env.clone().into_iter().chain(self.variables.clone());
        let files = secret_files::read(self);
        let variables = given.chain(inherited()).chain(files.variables);
        let mut found: Vec<_> =
            variables.flat_map(|(name, value)| secrets_of(&format!("env.{name}"), &name, &value)).collect();
        found.extend(files.secrets);
        let logins: BTreeMap<_, _> =
            self.config.users.iter().map(|(name, user)| (name, &user.login)).collect();
        let tables = json!({"examples": self.config.examples, "packs": self.config.packs, "users": logins});
        json::visit(&tables, &mut |pointer, value| {
            let (name, Some(value)) = (json::last_key(pointer), value.as_str()) else { return };
            let origin = pointer[1..].replace('/', ".");
            // An argument that only looks random is an id, and a reproducer is clearer with it.
            match is_sensitive_name(name) || secrecy(name, value) == Secrecy::Certain {
                true => found.extend(secrets_of(&origin, name, value)),
                false => found.extend(parts_of(&origin, value)),
            }
        });
        with_distinct_names(found)
    }

    /// Knows every secret that the user has given us or the server.
    pub fn redactor(&self) -> Redactor {
        let target = &self.config.target;
        let mut redactor = Redactor::default();
        target
            .headers
            .values()
            .chain(target.other_user_headers.values())
            .chain(self.config.users.values().flat_map(User::header_secrets))
            .for_each(|value| redactor.add(value));
        redactor.add_command(&target.command_line());
        target.url.iter().chain(&self.config.database.url).for_each(|url| redactor.add_setting("", url));
        for (name, value) in
            self.config.users.values().flat_map(|user| &user.login).flat_map(|it| &it.arguments)
        {
            value.as_str().into_iter().for_each(|value| redactor.add_setting(name, value));
        }
        target.env.iter().for_each(|(name, value)| redactor.add_setting(name, value));
        self.secrets().iter().for_each(|(_, secret)| redactor.add(secret));
        // A reader could not tell a canary from the key that it stands for.
        self.canaries().iter().for_each(|(name, value)| redactor.add_setting(name, value));
        let for_replay = inherited().filter(|(name, _)| name.starts_with("WALLFACER_REPLAY_"));
        for_replay.for_each(|(_, value)| redactor.add(&value));
        redactor
    }

    /// What a server with no network gets in place of each inherited key. A key that the config or a flag also
    /// gives stays, since the server may compare the two.
    pub fn canaries(&self) -> Vec<(String, String)> {
        let given = json!([self.config, self.variables]);
        let replace = |(name, value): (String, String)| {
            let is_local = name_words(&name).iter().any(|word| LOCAL_KEY_WORDS.contains(&word.as_str()));
            let key = certain_secret(&name, &value)?.1;
            if is_local || self.config.target.env.contains_key(&name) || json::mentions(&given, &key) {
                return None;
            }
            // In a URL the user's name may be the same word as the password.
            let (before, after) = if value == key { ("", "") } else { (":", "@") };
            let [real, made_up] =
                [key.clone(), canary(&name, &key)?].map(|key| [before, &key, after].concat());
            Some((name, value.replacen(&real, &made_up, 1)))
        };
        inherited().filter_map(replace).collect()
    }
}

/// Our own environment.
pub fn inherited() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

/// The name and the value of what is beyond doubt a secret in a variable: all of it, or the password in a URL.
pub fn certain_secret(name: &str, value: &str) -> Option<(String, String)> {
    /// Shorter values turn up in replies by chance.
    const SHORTEST: usize = 8;
    let address = url::Url::parse(value).ok().filter(url::Url::has_host);
    let secret = match &address {
        Some(address) => (format!("{name}.password"), address.password().filter(|it| value.contains(it))?),
        None => (name.to_owned(), value),
    };
    let is_secret = secret.1.len() >= SHORTEST && secrecy(&secret.0, secret.1) == Secrecy::Certain;
    (is_secret && !Path::new(value).exists()).then(|| (secret.0, secret.1.to_owned()))
}

fn secrets_of(origin: &str, name: &str, value: &str) -> Vec<(String, String)> {
    let whole = (secrecy(name, value) > Secrecy::Open).then(|| (origin.to_owned(), value.to_owned()));
    whole.into_iter().chain(parts_of(origin, value)).collect()
}

/// The secrets inside a URL, a connection string or JSON.
pub(super) fn parts_of(origin: &str, value: &str) -> Vec<(String, String)> {
    let parts = secrets_within(value).into_iter().filter(|part| *part != value);
    parts.map(|part| (format!("{origin}.password"), part.to_owned())).collect()
}

/// Where one name has several values, as in `.env` and `.env.local`, the later ones are numbered from 2.
fn with_distinct_names(secrets: Vec<(String, String)>) -> Vec<(String, String)> {
    let mut values_by_name: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let distinct = secrets.into_iter().filter_map(|(name, value)| {
        let values = values_by_name.entry(name.clone()).or_default();
        (!values.contains(&value)).then(|| {
            values.push(value.clone());
            (if values.len() == 1 { name } else { format!("{name}.{}", values.len()) }, value)
        })
    });
    distinct.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_known_wherever_the_config_or_a_file_has_it() {
        let project = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| std::fs::write(project.path().join(name), text).unwrap();
        write(
            ".env",
            "\u{feff}export SHOP_KEY='hidden one' # live\r\nLEVEL=kept-1\r\nDB=db://me:hidden-2@localhost/a\r\n",
        );
        write(
            ".env.local",
            "SHOP_KEY = hidden-3 # mine\n# OLD_TOKEN=hidden-4\nAPP_SECRET=\"hidden-5\nhidden-5\"",
        );
        write(".env.example", "SHOP_KEY=kept-2");
        write("config.json", r#"{"db":{"password":"hidden-6","host":"kept-3"},"token":"a kept 4 word"}"#);
        write("pass.txt", "hidden-7\n");
        let config = "target = { command = 'x', args = ['--password-file', 'pass.txt'] }
            examples.login = [{ user = { name = 'kept-5', password = 'hidden-8' }, dsn = 'db://a:hidden-9@b' }]";
        let mut settings = Settings { config: toml::from_str(config).unwrap(), ..Settings::default() };
        settings.config.target.cwd = Some(project.path().into());
        let secrets = settings.secrets();
        for (origin, value) in [
            ("env.SHOP_KEY", "hidden one"),
            ("env.DB.password", "hidden-2"),
            ("env.SHOP_KEY.2", "hidden-3"),
            ("env.OLD_TOKEN", "hidden-4"),
            ("env.APP_SECRET", "hidden-5\nhidden-5"),
            ("file.config.json.password", "hidden-6"),
            ("file.pass.txt", "hidden-7"),
            ("examples.login.0.user.password", "hidden-8"),
            ("examples.login.0.dsn.password", "hidden-9"),
        ] {
            assert!(secrets.contains(&(origin.into(), value.into())), "{origin}");
        }
        assert!(!secrets.iter().any(|(_, value)| value.contains("kept")));
    }
}
