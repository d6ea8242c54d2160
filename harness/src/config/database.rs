//! The settings of the throwaway database and of services, and where the server expects PostgreSQL.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::secrets::inherited;
use super::{Settings, secret_files};

pub const POSTGRES_PORT: u16 = 5432;
const OFF: &str = "off";
/// Of the variables that name a database in pieces. `PG` is libpq's own.
const PREFIXES: [&str; 4] = ["PG", "PG_", "POSTGRES_", "POSTGRESQL_"];
/// These say nothing of the kind of database, so they count only with PostgreSQL's port.
const VAGUE_PREFIXES: [&str; 2] = ["DB_", "DATABASE_"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DatabaseConfig {
    /// Or `off`.
    pub url: Option<String>,
    pub seed: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Service {
    pub command: String,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    pub ready: Ready,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "a port, or a URL on localhost")]
pub enum Ready {
    Port(u16),
    Url(String),
}

/// The PostgreSQL to put beside the server.
#[derive(Clone, Debug, Default)]
pub struct Database {
    /// Never empty. The first gives the database its name and its owner.
    pub addresses: Vec<DatabaseAddress>,
    pub seed: Option<PathBuf>,
    /// Whether the user asked for it. Else we only came across its address.
    pub is_asked_for: bool,
}

/// The host is left out, since it is never contacted, and so is the password, since any is accepted.
#[derive(Clone, Debug, PartialEq)]
pub struct DatabaseAddress {
    pub port: u16,
    pub user: Option<String>,
    pub name: Option<String>,
}

impl Service {
    pub fn port(&self) -> Result<u16> {
        let port = match &self.ready {
            Ready::Port(port) => Some(*port),
            Ready::Url(text) => text.parse().ok().or_else(|| {
                let url = url::Url::parse(text).ok()?;
                let is_local = matches!(url.host_str()?, "localhost" | "127.0.0.1" | "[::1]");
                url.port_or_known_default().filter(|_| is_local)
            }),
        };
        port.filter(|port| *port > 0).with_context(|| {
            format!(
                "`ready` of the service `{}` must be a port, or a URL on localhost with its port",
                self.command
            )
        })
    }
}

impl Settings {
    /// `None` if nothing names a PostgreSQL, or the user declined.
    pub fn database(&self) -> Result<Option<Database>> {
        let (DatabaseConfig { url, seed }, target) = (&self.config.database, &self.config.target);
        let is_asked_for = url.is_some() || seed.is_some();
        if url.as_deref() == Some(OFF) || (target.command.is_none() && !is_asked_for) {
            return Ok(None);
        }
        let stated = url.iter().flat_map(|url| addresses_in(url));
        let mut addresses: Vec<_> = stated.collect();
        ensure!(
            url.is_none() || !addresses.is_empty(),
            "`--database` takes `off`, or a URL such as postgresql://USER@HOST:PORT/NAME\n  Try: `[[services]]` in the config for any other kind of database"
        );
        let services = &self.config.services;
        let variables: Vec<_> = (target.env.clone().into_iter())
            .chain(services.iter().flat_map(|service| service.env.clone()))
            .chain(inherited())
            .chain(secret_files::read(self).variables)
            .collect();
        let texts = target.args.iter().chain(variables.iter().map(|(_, value)| value));
        addresses.extend(texts.flat_map(|text| addresses_in(text)).chain(address_in_pieces(&variables)));
        // What a URL leaves out, libpq takes from its variables.
        let of_libpq =
            |name: &str| variables.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone());
        if let Some(first) = addresses.first_mut() {
            first.user = first.user.take().or_else(|| of_libpq("PGUSER"));
            first.name = first.name.take().or_else(|| of_libpq("PGDATABASE"));
        }
        let held: Vec<u16> = services.iter().map(Service::port).collect::<Result<_>>()?;
        addresses.retain(|address| !held.contains(&address.port));
        if addresses.is_empty() && seed.is_some() {
            addresses.push(DatabaseAddress { port: POSTGRES_PORT, user: None, name: None });
        }
        Ok((!addresses.is_empty()).then(|| Database { addresses, seed: seed.clone(), is_asked_for }))
    }
}

/// URLs, and libpq's `key=value` strings. Both may hold what a URL parser refuses: no host, or several.
fn addresses_in(text: &str) -> Vec<DatabaseAddress> {
    static URL: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?i)\bpostgres(?:ql)?(?:\+\w+)?://(?:([^:@/\s]*)(?::\S*?)?@)?([^/?\s"']*)(?:/([^?\s"']*))?(\?[^\s"']*)?"#;
        Regex::new(pattern).expect("a valid pattern")
    });
    static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:^|[\s?&='"])(port|user|dbname) ?= ?'?([^\s&'"]+)"#).expect("a valid pattern")
    });
    let decoded = |text: &str| {
        let pair = format!("={}", text.replace('+', "%2B").replace('&', "%26"));
        url::form_urlencoded::parse(pair.as_bytes())
            .next()
            .map(|(_, it)| it.into_owned())
            .filter(|it| !it.is_empty())
    };
    let keyword = |text: &str, key: &str| {
        KEYWORD.captures_iter(text).find(|it| &it[1] == key).and_then(|it| decoded(&it[2]))
    };
    let mut found = Vec::new();
    for url in URL.captures_iter(text) {
        let part = |index| url.get(index).map_or("", |part| part.as_str());
        let user = keyword(part(4), "user").or_else(|| decoded(part(1)));
        let name = keyword(part(4), "dbname").or_else(|| decoded(part(3)));
        found.extend(part(2).split(',').map(|host| {
            let port = keyword(part(4), "port").or_else(|| Some(host.rsplit_once(':')?.1.to_owned()));
            let port = port.and_then(|port| port.parse().ok()).unwrap_or(POSTGRES_PORT);
            DatabaseAddress { port, user: user.clone(), name: name.clone() }
        }));
    }
    // MySQL's strings in Go and PHP have a `dbname` too, but no spaces.
    if let Some(name) = keyword(text, "dbname").filter(|_| found.is_empty() && !text.contains([';', '?'])) {
        let port = keyword(text, "port").and_then(|port| port.parse().ok()).unwrap_or(POSTGRES_PORT);
        found.push(DatabaseAddress { port, user: keyword(text, "user"), name: Some(name) });
    }
    found
}

fn address_in_pieces(variables: &[(String, String)]) -> impl Iterator<Item = DatabaseAddress> {
    PREFIXES.iter().chain(&VAGUE_PREFIXES).filter_map(|prefix| {
        let piece = |endings: &[&str]| {
            let is_it =
                |name: &str| name.strip_prefix(prefix).is_some_and(|ending| endings.contains(&ending));
            variables
                .iter()
                .find(|(name, value)| is_it(name) && !value.is_empty())
                .map(|(_, value)| value.clone())
        };
        let port = piece(&["PORT"]).and_then(|port| port.parse().ok());
        let (user, name) = (piece(&["USER", "USERNAME"]), piece(&["DATABASE", "DB", "DBNAME", "NAME"]));
        let is_named = match VAGUE_PREFIXES.contains(prefix) {
            true => port == Some(POSTGRES_PORT),
            false => port.is_some() || name.is_some() || user.is_some() || piece(&["HOST"]).is_some(),
        };
        is_named.then(|| DatabaseAddress { port: port.unwrap_or(POSTGRES_PORT), user, name })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(addresses: impl IntoIterator<Item = DatabaseAddress>) -> String {
        let show = |it: DatabaseAddress| {
            format!("{}@{}/{}", it.user.unwrap_or_default(), it.port, it.name.unwrap_or_default())
        };
        addresses.into_iter().map(show).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn an_address_is_found_in_each_of_its_spellings() {
        for (text, expected) in [
            (
                "--db=postgresql+asyncpg://app:p%40ss@db.invalid:6543/my%20shop?sslmode=require",
                "app@6543/my shop",
            ),
            ("postgres://app:a/b#c@[::1]/shop", "app@5432/shop"),
            ("postgresql:///shop?host=/run/postgresql&port=5433&user=me", "me@5433/shop"),
            (r#"{"url": "jdbc:postgresql://a.invalid:1,b.invalid:2/shop"}"#, "@1/shop @2/shop"),
            ("host=db.invalid port=7000 dbname=shop user=app", "app@7000/shop"),
            ("mysql://app@db.invalid/shop", ""),
        ] {
            assert_eq!(shown(addresses_in(text)), expected, "{text}");
        }
    }

    #[test]
    fn vague_variables_count_only_with_the_port_of_postgresql() {
        let found =
            |pairs: [(&str, &str); 2]| shown(address_in_pieces(&pairs.map(|(a, b)| (a.into(), b.into()))));
        assert_eq!(found([("PGUSER", "app"), ("PGDATABASE", "shop")]), "app@5432/shop");
        assert_eq!(found([("DB_PORT", "5432"), ("DB_NAME", "shop")]), "@5432/shop");
        assert_eq!(found([("DB_PORT", "3306"), ("DB_NAME", "shop")]), "");
    }
}
