//! `[users.NAME]`: the test accounts that calls are made with.

use std::collections::BTreeMap;

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use wallfacer_engine::redact::is_sensitive_name;

use super::Config;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct User {
    pub login: Option<Login>,
    /// Laid over `target.headers`.
    pub headers: BTreeMap<String, String>,
    pub oauth: Option<OAuth>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Login {
    pub tool: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OAuth {
    /// The only authorization server that may be given the secrets below.
    pub issuer: Option<String>,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub refresh_token: Option<String>,
    pub scope: Option<String>,
}

impl User {
    pub fn has_credential_header(&self) -> bool {
        self.oauth.is_some() || self.headers.keys().any(|name| is_sensitive_name(name))
    }

    /// The values that are secret whatever they are called and however they look.
    pub(super) fn header_secrets(&self) -> impl Iterator<Item = &String> {
        let oauth =
            self.oauth.iter().flat_map(|oauth| oauth.client_secret.iter().chain(&oauth.refresh_token));
        self.headers.values().chain(oauth)
    }
}

impl Config {
    /// In the order of their names. With no `[users]`, `target.other_user_headers` makes two.
    pub fn all_users(&self) -> Vec<(String, User)> {
        let other = &self.target.other_user_headers;
        if self.users.is_empty() && !other.is_empty() && self.target.http_url().is_some() {
            let second = User { headers: other.clone(), ..User::default() };
            return vec![("first".into(), User::default()), ("other".into(), second)];
        }
        self.users.clone().into_iter().collect()
    }

    /// Before the command line names another server: drops the users whose credentials are not meant for it. A
    /// login stays for a server that we start, which could read the password from the config or the environment.
    pub fn drop_users_unfit_for(&mut self, url: Option<&str>, is_started_by_us: bool) -> Option<String> {
        let names_no_server = self.target.command.is_none() && self.target.url.is_none();
        if names_no_server || (url.is_some() && url == self.target.http_url()) {
            return None;
        }
        let is_fit = |user: &User| is_started_by_us && user.headers.is_empty() && user.oauth.is_none();
        let unfit = self.users.iter().filter(|(_, user)| !is_fit(user));
        let dropped: Vec<_> = unfit.map(|(name, _)| name.clone()).collect();
        self.users.retain(|_, user| is_fit(user));
        (!dropped.is_empty()).then(|| {
            format!("the config's users {} are for its own `[target]`, and are not used", dropped.join(", "))
        })
    }

    pub(super) fn check_users(&self) -> anyhow::Result<()> {
        for (name, user) in &self.users {
            let uses_http = user.oauth.is_some() || !user.headers.is_empty();
            ensure!(
                uses_http || user.login.is_some(),
                "`[users.{name}]` needs `login`, `headers` or `oauth`"
            );
            ensure!(
                !uses_http || self.target.http_url().is_some(),
                "`[users.{name}]` has `headers` or `oauth`, which need a server with a URL\n  Try: `login` for a server on stdio"
            );
            ensure!(
                user.oauth.as_ref().is_none_or(|it| it.client_secret.is_some() || it.refresh_token.is_some()),
                "`users.{name}.oauth` needs `client_secret` or `refresh_token`"
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_servers_users_do_not_go_to_another() {
        let config =
            "target.url = 'http://localhost:1'\nusers.a.login.tool = 'login'\nusers.b.headers.Key = 'k'";
        let kept = |url, is_started_by_us| {
            let mut config: Config = toml::from_str(config).unwrap();
            config.drop_users_unfit_for(url, is_started_by_us);
            config.users.into_keys().collect::<String>()
        };
        assert_eq!(kept(Some("http://localhost:1"), false), "ab");
        assert_eq!(kept(Some("http://localhost:2"), false), "");
        assert_eq!(kept(None, true), "a");
    }
}
