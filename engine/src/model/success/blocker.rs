//! What kept a call from working, and what the user can do about it.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{refused_addresses, was_cut_off};
use crate::lexicon::failure::regex;
use crate::model::statement::SqlError;
use crate::model::trace::{Exchange, Outcome};

const INVALID_PARAMS: i64 = -32602;

/// Ordered by how far into the server a call has come when it meets each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Blocker {
    Unknown,
    Guard,
    Arguments,
    Login,
    Sandbox,
    Api,
    Database,
}

impl Blocker {
    /// What the sandbox saw a failed call run into.
    pub(super) fn seen_in(exchange: &Exchange) -> Option<Self> {
        // PostgreSQL, MySQL, SQL Server, Oracle, Redis, MongoDB, Cassandra and Neo4j.
        static DATABASE: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"[:.](5432|3306|1433|1521|6379|27017|9042|7687)$|mysqld?\.sock$|^PostgreSQL at |\.s\.PGSQL\.",
            )
        });
        let lacks_a_table = exchange.statements().filter_map(|it| it.error.as_ref()).any(|error| {
            // One that we named is our own mistake.
            let table = error.message.split('"').nth(1).and_then(|name| name.rsplit('.').next());
            let sent = exchange.sent.to_string().to_lowercase();
            error.code == SqlError::NO_SUCH_TABLE
                && table.is_some_and(|table| !sent.contains(&table.to_lowercase()))
        });
        if lacks_a_table || refused_addresses(exchange).any(|address| DATABASE.is_match(address)) {
            Some(Self::Database)
        } else {
            (was_cut_off(exchange) || !exchange.api.is_empty()).then_some(Self::Api)
        }
    }

    /// What a failed call's reply blames. `text` is the reply without what it echoes of the arguments.
    pub(super) fn named_by(exchange: &Exchange, text: &str) -> Self {
        // The first that fits, since a failed connection is often worded as "not found" or "denied".
        static WORDS: LazyLock<[(Blocker, Regex); 5]> = LazyLock::new(|| {
            [
                (
                    Blocker::Database,
                    r"(database|postgres|psycopg|mysql|mariadb|mongo|redis|neo4j|\bdb\b).{0,80}
                      (connect|unavailable|locked|down|refused|resolve|getaddrinfo)
                    | connect.{0,80}(database|postgres|mysql|mariadb|mongo|redis|neo4j|\bdb\b|:(5432|3306|6379|27017))",
                ),
                (
                    Blocker::Api,
                    r"getaddrinfo|ENOTFOUND|EAI_AGAIN|ECONNRE|ENETUNREACH|name\ ?resolution|name\ or\ service|no\ such\ host
                    | fetch\ failed|dial\ (tcp|udp)|unreachable|network\ error|max\ retries|bad\ gateway|service\ unavailable
                    | connect(ion)?\ ?(error|refused|reset|failed|attempts)|(not|to)\ (connect|resolve\ host)",
                ),
                (
                    Blocker::Sandbox,
                    r"read-only\ file\ system|EROFS|EACCES|EPERM|operation\ not\ permitted|errno\ 13|os\ error\ 13",
                ),
                (
                    Blocker::Login,
                    r"unauthori[sz]ed|authenticat|credential|forbidden|\b40[13]\b|\b(log|sign)(ged|ed)?[\ -]?in\b
                    | api[\ _-]?key|\b(access|auth|api|bearer|invalid|expired|missing)[\ _]token|invalid_auth|access\ denied\W*$",
                ),
                (
                    Blocker::Arguments,
                    r"invalid|validation|required|missing|must|provide|expected|not\ found|no\ such|not\ exist|ENOENT
                    | unknown|unsupported|outside|not\ allowed|already\ exists|not\ a\ ",
                ),
            ]
            .map(|(blocker, words)| (blocker, regex(&format!("(?xis){words}"))))
        });
        let is_bad_params =
            matches!(&exchange.outcome, Outcome::Error(error) if error["code"] == INVALID_PARAMS);
        let named = WORDS.iter().find(|(_, words)| words.is_match(text)).map(|(blocker, _)| *blocker);
        match (named, exchange.http.as_ref().and_then(|http| http.status)) {
            (_, Some(401 | 403)) => Self::Login,
            (Some(named), _) => named,
            _ if is_bad_params => Self::Arguments,
            _ if refused_addresses(exchange).next().is_some() => Self::Sandbox,
            _ => Self::Unknown,
        }
    }

    /// Completes "3 of 8 tools never succeeded".
    pub fn advice(self) -> &'static str {
        match self {
            Self::Arguments => {
                "for want of arguments that they accept. Give some under `[examples.TOOL]` in the config."
            }
            Self::Login => {
                "for want of a login. Give credentials for a test account with `--env` or `--header`, or \
                 under `[users.NAME]` in the config."
            }
            Self::Api => {
                "because a service that they call was out of reach, or the mock API found no reply that they accept. \
                 Give it real ones with `--har FILE` or `--openapi FILE`."
            }
            Self::Database => {
                "because their database could not be used. For PostgreSQL, install it, name it with `--database URL` \
                 and give its tables with `--database-seed FILE`. Start any other under `[[services]]` in the config."
            }
            Self::Sandbox => {
                "because they were refused a file or a socket. If they need a folder to write to, name it with \
                 `--root DIR`."
            }
            Self::Guard => {
                "because they may not be called on a server that is not confined. `--allow-tool NAME` allows one."
            }
            Self::Unknown => "for no cause that their replies show. `-v` shows the server's log.",
        }
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
