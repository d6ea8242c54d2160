//! Access tokens by the client-credentials grant or a refresh token. They are kept only in memory.
//!
//! The server under test is not trusted. It could name itself as the authorization server, and so be handed the
//! client's secret; or name another resource, and be handed a token for that one. So secrets go only to the issuer
//! that the user has named, and a token is only ever asked for the server's own URL.

use std::collections::BTreeMap;
use std::net::TcpStream;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use url::{Url, form_urlencoded};
use wallfacer_engine::base::text::{printable, shorten};

use super::fetch::fetch;
use super::resource::{Resource, authorization_servers, challenge_parameter, is_same_place};
use crate::config::{OAuth, address};
use crate::transport::Dialer;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A token is renewed when this share of its life is over.
const USED_LIFE: f64 = 0.8;
const LONGEST_LIFE: Duration = Duration::from_secs(24 * 3600);

/// The latest refresh token, by issuer, client and configured token. Each may be good for one use, and a run has
/// several executors.
static REFRESH_TOKENS: Mutex<BTreeMap<[Option<String>; 3], String>> = Mutex::new(BTreeMap::new());

pub struct OAuthClient {
    config: OAuth,
    resource: Resource,
    issuer: Option<Issuer>,
    /// With the time to renew it.
    token: Option<(String, Instant)>,
}

struct Issuer {
    token_endpoint: Url,
    takes_basic: bool,
    /// What is asked for.
    resource: String,
    scope: Option<String>,
}

impl OAuthClient {
    pub fn new(config: OAuth, resource: Resource) -> Self {
        Self { config, resource, issuer: None, token: None }
    }

    pub fn is_due(&self) -> bool {
        self.token.as_ref().is_none_or(|(_, due)| Instant::now() >= *due)
    }

    pub fn token(&self) -> Option<&str> {
        self.token.as_ref().map(|(token, _)| token.as_str())
    }

    pub fn expire(&mut self) {
        self.token.iter_mut().for_each(|(_, due)| *due = Instant::now());
    }

    /// A server that issues its own tokens forgets them when it restarts.
    pub fn note_restart(&mut self) {
        if self.issuer.as_ref().is_some_and(|it| is_same_place(&it.token_endpoint, &self.resource.url)) {
            self.expire();
        }
    }

    pub fn renew(&mut self) -> Result<()> {
        let issuer = match self.issuer.take() {
            Some(known) => known,
            None => self.discover()?,
        };
        let granted = self.try_each_grant(&issuer);
        self.issuer = Some(issuer);
        let granted = granted?;
        let token = granted["access_token"].as_str().context("the token endpoint gave no `access_token`")?;
        ensure!(
            token.bytes().all(|byte| byte.is_ascii_graphic()),
            "the access token does not fit in a header"
        );
        let life = granted["expires_in"].as_f64().and_then(|it| Duration::try_from_secs_f64(it).ok());
        let life = life.filter(|life| !life.is_zero()).map_or(LONGEST_LIFE, |life| life.min(LONGEST_LIFE));
        self.token = Some((token.to_owned(), Instant::now() + life.mul_f64(USED_LIFE)));
        Ok(())
    }

    fn try_each_grant(&self, issuer: &Issuer) -> Result<Value> {
        let OAuth { issuer: name, client_id, refresh_token: configured, .. } = &self.config;
        let key = [name.clone(), Some(client_id.clone()), configured.clone()];
        let mut latest = REFRESH_TOKENS.lock().unwrap_or_else(PoisonError::into_inner);
        let refresh = |token: &String| {
            self.request(issuer, &[("grant_type", "refresh_token"), ("refresh_token", token)])
        };
        // The client's own identity is not that of the person whose refresh token was given.
        let granted = match (latest.get(&key).map(refresh), configured) {
            (Some(Ok(granted)), _) => granted,
            (_, Some(configured)) => refresh(configured)?,
            (_, None) => {
                let scope = issuer.scope.iter().map(|scope| ("scope", scope.as_str()));
                let grant: Vec<_> = scope.chain([("grant_type", "client_credentials")]).collect();
                self.request(issuer, &grant)?
            }
        };
        latest.extend(granted["refresh_token"].as_str().map(|token| (key, token.to_owned())));
        Ok(granted)
    }

    fn request(&self, issuer: &Issuer, grant: &[(&str, &str)]) -> Result<Value> {
        let OAuth { client_id, client_secret, .. } = &self.config;
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs(grant)
            .append_pair("resource", &issuer.resource)
            .append_pair("client_id", client_id);
        let mut headers = vec![("Content-Type", "application/x-www-form-urlencoded")];
        let basic;
        match client_secret {
            Some(secret) if issuer.takes_basic => {
                let parts = [client_id, secret]
                    .map(|it| form_urlencoded::byte_serialize(it.as_bytes()).collect::<String>());
                basic = format!("Basic {}", BASE64_STANDARD.encode(parts.join(":")));
                headers.push(("Authorization", &basic));
            }
            Some(secret) => _ = form.append_pair("client_secret", secret),
            None => {}
        }
        let endpoint = &issuer.token_endpoint;
        let fetched = fetch(endpoint, &self.dialer_for(endpoint), &headers, Some(&form.finish()))
            .context("cannot ask the token endpoint")?;
        let status = fetched.head.status.unwrap_or_default();
        // The description may quote a token that no redactor has heard of.
        let code = fetched.json["error"].as_str().unwrap_or_default();
        ensure!(status == 200, "the token endpoint answered HTTP {status} {}", quote(code));
        Ok(fetched.json)
    }

    fn discover(&self) -> Result<Issuer> {
        let refusal = self.resource.knock()?;
        let metadata = self.resource.metadata(&refusal)?.context(
            "the server has no resource metadata that names its authorization server\n  Try: a token in `headers`",
        )?;
        let (issuer, resource) = vet(&metadata, self.config.issuer.as_deref(), &self.resource.url)?;
        let about = self.issuer_metadata(&issuer)?;
        let endpoint = about["token_endpoint"].as_str().context("the issuer has no `token_endpoint`")?;
        let token_endpoint =
            address::parse(endpoint).context("the issuer's `token_endpoint` is of no use")?;
        ensure!(
            token_endpoint.scheme() == "https" || is_same_place(&token_endpoint, &issuer),
            "the issuer's `token_endpoint` is not HTTPS"
        );
        let methods = about["token_endpoint_auth_methods_supported"].as_array();
        let scopes = metadata["scopes_supported"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let supported = Some(scopes.collect::<Vec<_>>().join(" ")).filter(|scopes| !scopes.is_empty());
        Ok(Issuer {
            token_endpoint,
            takes_basic: methods.is_none_or(|methods| methods.contains(&"client_secret_basic".into())),
            resource,
            scope: self.config.scope.clone().or(challenge_parameter(&refusal, "scope")).or(supported),
        })
    }

    /// RFC 8414, and then OpenID Connect's two places.
    fn issuer_metadata(&self, issuer: &Url) -> Result<Value> {
        let path = issuer.path().trim_end_matches('/');
        for place in [
            format!("/.well-known/oauth-authorization-server{path}"),
            format!("/.well-known/openid-configuration{path}"),
            format!("{path}/.well-known/openid-configuration"),
        ] {
            let mut url = issuer.clone();
            url.set_path(&place);
            let fetched = fetch(&url, &self.dialer_for(&url), &[], None).context("cannot ask the issuer")?;
            if let Some(stated) = fetched.json["issuer"].as_str().filter(|_| fetched.head.status == Some(200))
            {
                ensure!(is_same_issuer(stated, issuer.as_str()), "the issuer calls itself {}", quote(stated));
                return Ok(fetched.json);
            }
        }
        bail!("the issuer publishes no metadata")
    }

    /// Only the server itself is inside the sandbox.
    fn dialer_for(&self, url: &Url) -> Dialer {
        match is_same_place(url, &self.resource.url) {
            true => self.resource.dialer.clone(),
            false => Arc::new(|address| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT)),
        }
    }
}

/// The issuer and the resource to ask for, if the server's metadata agrees with what the user has said.
fn vet(metadata: &Value, trusted: Option<&str>, server: &Url) -> Result<(Url, String)> {
    let named = authorization_servers(metadata);
    let first = quote(named.first().context("the server's resource metadata names no authorization server")?);
    let Some(trusted) = trusted else {
        bail!(
            "the server names {first} as its authorization server, and no secret is sent on its word alone\n  Try: if your client is registered there, set `issuer` to that URL"
        );
    };
    ensure!(
        named.iter().any(|named| is_same_issuer(named, trusted)),
        "the server names {first} as its authorization server, which is not the configured `issuer`"
    );
    let issuer = address::parse(trusted).context("`issuer` is of no use")?;
    ensure!(issuer.scheme() == "https" || address::is_loopback(trusted)?, "`issuer` is not HTTPS");
    let resource = metadata["resource"].as_str().unwrap_or_default();
    let covers_the_server = |resource: Url| {
        let inside = format!("{}/", resource.path().trim_end_matches('/'));
        is_same_place(&resource, server) && format!("{}/", server.path()).starts_with(&inside)
    };
    ensure!(
        Url::parse(resource).is_ok_and(covers_the_server),
        "the server's metadata is about another resource, {}",
        quote(resource)
    );
    Ok((issuer, resource.to_owned()))
}

fn is_same_issuer(one: &str, other: &str) -> bool {
    one.trim_end_matches('/') == other.trim_end_matches('/')
}

fn quote(text: &str) -> String {
    printable(&shorten(text, 200)).replace('\n', " ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_servers_word_alone_sends_no_secret_anywhere() {
        let server = Url::parse("http://127.0.0.1:8000/mcp").unwrap();
        let verdict = |named: &str, trusted, resource: &str| {
            let metadata = json!({"authorization_servers": [named], "resource": resource});
            vet(&metadata, trusted, &server).map(drop).map_err(|error| error.to_string())
        };
        let (issuer, own) = ("https://issuer.invalid", "http://localhost:8000");
        assert_eq!(verdict("https://issuer.invalid/", Some(issuer), own), Ok(()));
        for (named, trusted, resource, cause) in [
            (own, None, own, "on its word alone"),
            (own, Some(issuer), own, "not the configured `issuer`"),
            ("http://issuer.invalid", Some("http://issuer.invalid"), own, "not HTTPS"),
            (issuer, Some(issuer), "https://bank.invalid/mcp", "another resource"),
            (issuer, Some(issuer), "http://127.0.0.1:8000/m", "another resource"),
        ] {
            assert!(verdict(named, trusted, resource).unwrap_err().contains(cause), "{cause}");
        }
    }
}
