//! An MCP server as an OAuth protected resource: its challenge, and its metadata (RFC 9728).

use std::sync::LazyLock;

use anyhow::{Context, bail};
use regex::Regex;
use serde_json::Value;
use url::Url;
use wallfacer_engine::model::trace::{HttpReply, ResourceMetadata};

use super::fetch::fetch;
use crate::config::address;
use crate::transport::Dialer;

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

#[derive(Clone)]
pub struct Resource {
    pub url: Url,
    pub dialer: Dialer,
}

/// A parameter of a 401's `WWW-Authenticate`.
pub fn challenge_parameter(refusal: &HttpReply, name: &str) -> Option<String> {
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))"#).expect("a valid pattern")
    });
    let challenges = refusal.headers.iter().filter(|(header, _)| header == "www-authenticate");
    let mut parameters = challenges.flat_map(|(_, value)| PARAMETER.captures_iter(value));
    let found = parameters.find(|found| found[1].eq_ignore_ascii_case(name))?;
    Some(found.get(2).or(found.get(3))?.as_str().to_owned())
}

/// `localhost` and `127.0.0.1` are one place, and a server often knows itself by only one of them.
pub fn is_same_place(one: &Url, other: &Url) -> bool {
    let is_local = |url: &Url| matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    one.origin() == other.origin()
        || (is_local(one)
            && is_local(other)
            && (one.scheme(), one.port_or_known_default()) == (other.scheme(), other.port_or_known_default()))
}

pub fn authorization_servers(metadata: &Value) -> Vec<&str> {
    metadata["authorization_servers"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

impl Resource {
    /// What the server says to a request with no credentials.
    pub fn knock(&self) -> anyhow::Result<HttpReply> {
        let headers =
            [("Content-Type", "application/json"), ("Accept", "application/json, text/event-stream")];
        let ping = r#"{"jsonrpc":"2.0","id":0,"method":"ping"}"#;
        Ok(fetch(&self.url, &self.dialer, &headers, Some(ping)).context("cannot reach the server")?.head)
    }

    /// Only the server itself is asked, whatever address its challenge names.
    pub fn metadata(&self, refusal: &HttpReply) -> anyhow::Result<Option<Value>> {
        let path = self.url.path().trim_end_matches('/');
        let paths = match self.named_metadata(refusal) {
            Some(named) => vec![named.path().to_owned()],
            None => vec![format!("{WELL_KNOWN}{path}"), WELL_KNOWN.to_owned()],
        };
        for path in paths {
            let mut url = self.url.clone();
            url.set_path(&path);
            url.set_query(None);
            let fetched = fetch(&url, &self.dialer, &[], None)?;
            match fetched.head.status {
                Some(200) if fetched.json.is_object() => return Ok(Some(fetched.json)),
                Some(status @ (300..400 | 429)) => bail!("the resource metadata gets HTTP {status}"),
                _ => {}
            }
        }
        Ok(None)
    }

    fn named_metadata(&self, refusal: &HttpReply) -> Option<Url> {
        address::parse(&challenge_parameter(refusal, "resource_metadata")?).ok()
    }

    /// `None` if we cannot tell, as when a proxy in front of the server may serve the document.
    pub fn inspect(&self, refusal: &HttpReply) -> Option<ResourceMetadata> {
        if self.named_metadata(refusal).is_some_and(|named| !is_same_place(&named, &self.url)) {
            return None;
        }
        Some(match self.metadata(refusal).ok()? {
            None => ResourceMetadata::Absent,
            Some(found) if found["resource"].is_string() && !authorization_servers(&found).is_empty() => {
                ResourceMetadata::Complete
            }
            Some(_) => ResourceMetadata::Incomplete,
        })
    }
}
