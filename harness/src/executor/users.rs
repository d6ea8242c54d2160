//! The configured users, and the credentials that each presents.

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde_json::Value;
use wallfacer_engine::model::catalog::Tool;
use wallfacer_engine::model::program::{Credential, HttpOptions, Step};
use wallfacer_engine::model::trace::{HttpReply, ResourceMetadata};
use wallfacer_engine::redact::is_sensitive_name;
use wallfacer_engine::resolve::login::{Grant, Granted, cut, forged};

use crate::config::{Login, Settings, address};
use crate::transport::Dialer;
use crate::transport::http::{OAuthClient, Resource, check_headers};

/// Tokens wait here only until the run asks for them, which one that runs aside never does.
const MAX_UNCLAIMED_TOKENS: usize = 256;

type Headers = Vec<(String, String)>;

pub struct Users {
    /// A step that names none is made by the first.
    users: Vec<User>,
    common_headers: Headers,
    resource: Option<Resource>,
    /// Looked up at the first 401.
    metadata: Option<Option<ResourceMetadata>>,
    issued: Vec<String>,
    /// How often each tool has asked for a login since it last worked.
    complaints: HashMap<String, u32>,
    /// A login that fails has been seen to end the one before it.
    pub failure_logs_out: bool,
}

pub struct User {
    pub name: String,
    pub login: Option<Login>,
    headers: Headers,
    oauth: Option<OAuthClient>,
    /// From the latest login, in any session.
    grant: Grant,
}

/// What logging in has shown, for another executor.
pub struct KnownLogins {
    grants: Vec<Grant>,
    failure_logs_out: bool,
}

/// Who a session is.
#[derive(Default)]
pub struct Identity {
    /// The user whose headers it was opened with.
    pub opened_by: usize,
    /// The user who logged in last.
    pub login: Option<(usize, Grant)>,
    /// The login may have ended, and is made again before it is next needed.
    pub is_stale: bool,
    pub failures_in_a_row: u32,
    /// Its last call was a login that failed.
    pub has_failed_a_login: bool,
}

impl Users {
    pub fn new(settings: &Settings, dialer: Dialer) -> Result<Self> {
        let target = &settings.config.target;
        let resource = target.http_url().map(address::parse).transpose()?.map(|url| Resource { url, dialer });
        let mut users = Vec::new();
        for (name, user) in settings.config.all_users() {
            let headers: Headers = user.headers.into_iter().collect();
            check_headers(&headers).with_context(|| format!("cannot use `users.{name}.headers`"))?;
            let oauth = user.oauth.zip(resource.clone()).map(|(config, at)| OAuthClient::new(config, at));
            users.push(User { name, login: user.login, headers, oauth, grant: Grant::default() });
        }
        let common_headers = target.headers.clone().into_iter().collect();
        Ok(Self {
            users,
            common_headers,
            resource,
            metadata: None,
            issued: Vec::new(),
            complaints: HashMap::new(),
            failure_logs_out: false,
        })
    }

    pub fn all(&self) -> &[User] {
        &self.users
    }

    /// The position of the step's user. The error is the reason to skip the step.
    pub fn of(&self, step: &Step) -> Result<usize, String> {
        step.user.as_deref().map_or(Ok(0), |name| self.position(name))
    }

    fn position(&self, name: &str) -> Result<usize, String> {
        let found = self.users.iter().position(|user| user.name == name);
        found.ok_or_else(|| format!("the config has no `[users.{name}]`"))
    }

    pub fn note_login(&mut self, user: usize, grant: &Grant) {
        grant.tokens().for_each(|token| self.note_issued(token));
        self.users[user].grant = grant.clone();
    }

    pub fn known_logins(&self) -> KnownLogins {
        let grants = self.users.iter().map(|user| user.grant.clone()).collect();
        KnownLogins { grants, failure_logs_out: self.failure_logs_out }
    }

    /// A step may need the ids of a user who has not logged in here.
    pub fn recall_logins(&mut self, known: KnownLogins) {
        self.failure_logs_out |= known.failure_logs_out;
        let strangers =
            self.users.iter_mut().zip(known.grants).filter(|(user, _)| user.grant == Grant::default());
        strangers.for_each(|(user, grant)| user.grant = grant);
    }

    fn note_issued(&mut self, token: &str) {
        if self.issued.len() == MAX_UNCLAIMED_TOKENS {
            self.issued.remove(0);
        }
        self.issued.push(token.to_owned());
    }

    pub fn take_issued(&mut self) -> Vec<String> {
        std::mem::take(&mut self.issued)
    }

    /// Keeps the arguments that the first user's login fills out of every source's hands.
    pub fn claim_arguments(&self, tool: &mut Tool) {
        if let Some(first) = self.users.first().filter(|_| !self.is_login(&tool.name)) {
            tool.supply(first.grant.arguments_for(tool).into_iter().map(|(name, _)| name).collect());
        }
    }

    pub fn is_login(&self, tool: &str) -> bool {
        self.users.iter().any(|user| user.login.as_ref().is_some_and(|login| login.tool == tool))
    }

    /// Counts a refusal that asks for a login, and says whether to try a new one. A tool that this user may never
    /// call asks every time, and is heeded ever more rarely.
    pub fn heeds_complaint(&mut self, subject: &str) -> bool {
        let count = self.complaints.entry(subject.to_owned()).or_default();
        *count = count.saturating_add(1);
        count.is_power_of_two()
    }

    pub fn note_success(&mut self, subject: &str) {
        self.complaints.remove(subject);
    }

    pub fn expire_token(&mut self, user: usize) {
        self.users.get_mut(user).into_iter().flat_map(|user| &mut user.oauth).for_each(OAuthClient::expire);
    }

    pub fn note_restart(&mut self) {
        self.users.iter_mut().flat_map(|user| &mut user.oauth).for_each(OAuthClient::note_restart);
    }

    /// Gets a new access token if one is due.
    pub fn renew_token(&mut self, user: usize) -> Result<()> {
        let Some(User { name, oauth: Some(oauth), .. }) = self.users.get_mut(user) else { return Ok(()) };
        if oauth.is_due() {
            oauth.renew().with_context(|| format!("cannot get an OAuth token for the user {name}"))?;
            let token = oauth.token().unwrap_or_default().to_owned();
            self.note_issued(&token);
        }
        Ok(())
    }

    pub fn headers_of(&self, user: usize) -> Headers {
        let Some(user) = self.users.get(user) else { return Vec::new() };
        let token = user.oauth.as_ref().and_then(OAuthClient::token);
        let bearer = token.map(|token| ("Authorization".to_owned(), format!("Bearer {token}")));
        user.headers.iter().cloned().chain(bearer).collect()
    }

    pub fn inspect_metadata(&mut self, refusal: &HttpReply) -> Option<ResourceMetadata> {
        *self.metadata.get_or_insert_with(|| self.resource.as_ref()?.inspect(refusal))
    }

    /// Adds the step's credentials to `arguments`, where the step has not set them itself. Returns the options of its
    /// request. A bad credential replaces the token among the arguments if there is one, and else that in the headers.
    pub fn present(
        &self,
        step: &Step,
        identity: &Identity,
        tool: Option<&Tool>,
        arguments: Option<&mut Value>,
    ) -> Result<HttpOptions, String> {
        let (user, mut http) = (self.of(step)?, step.http.clone());
        if http.anonymous {
            return Ok(http);
        }
        let mut spoil: Option<fn(&str) -> String> = match step.credential {
            Some(Credential::Wrong) => Some(forged),
            Some(Credential::Cut) => Some(cut),
            _ => None,
        };
        let grant = identity.login.as_ref().filter(|(holder, _)| *holder == user).map(|(_, grant)| grant);
        let tool =
            tool.filter(|tool| !tool.supplied().is_empty() && step.credential != Some(Credential::Missing));
        if let (Some(tool), Some(grant), Some(Value::Object(arguments))) = (tool, grant, arguments) {
            let mut granted = grant.arguments_for(tool);
            if let Some(Credential::IdsOf(owner)) = &step.credential {
                let theirs = self.users[self.position(owner)?].grant.arguments_for(tool);
                granted.retain(|(_, value)| matches!(value, Granted::Token(_)));
                granted.extend(theirs.into_iter().filter(|(_, value)| matches!(value, Granted::Id(_))));
            }
            let spoils_here =
                spoil.take_if(|_| granted.iter().any(|(_, it)| matches!(it, Granted::Token(_))));
            for (name, value) in granted {
                arguments.entry(name).or_insert(match value {
                    Granted::Token(token) => spoils_here.map_or(token.clone(), |spoil| spoil(&token)).into(),
                    Granted::Id(id) => id,
                });
            }
        }
        let mut headers = Vec::new();
        if user != identity.opened_by {
            headers.extend(self.headers_of(identity.opened_by).into_iter().map(|(name, _)| (name, None)));
            let own = self.common_headers.iter().cloned().chain(self.headers_of(user));
            headers.extend(own.map(|(name, value)| (name, Some(value))));
        }
        if let Some(spoil) = spoil {
            let own = self.common_headers.iter().cloned().chain(self.headers_of(user));
            let secret: Headers = own.filter(|(name, _)| is_sensitive_name(name)).collect();
            if secret.is_empty() {
                return Err("it has no credential to change".into());
            }
            headers
                .extend(secret.iter().map(|(name, value)| (name.clone(), Some(spoiled(name, value, spoil)))));
        }
        http.headers.splice(0..0, headers);
        Ok(http)
    }
}

/// A header's value with its scheme, or the names of its cookies, left as they are.
fn spoiled(name: &str, value: &str, spoil: fn(&str) -> String) -> String {
    let after = |text: &str, separator: char| match text.split_once(separator) {
        Some((label, secret)) => format!("{label}{separator}{}", spoil(secret)),
        None => spoil(text),
    };
    match name.eq_ignore_ascii_case("cookie") {
        true => value.split(';').map(|cookie| after(cookie, '=')).collect::<Vec<_>>().join(";"),
        false => after(value, ' '),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_secret_part_of_a_header_is_spoiled() {
        assert_eq!(spoiled("Authorization", "Bearer abcd", cut), "Bearer ab");
        assert_eq!(spoiled("X-Api-Key", "abcd", cut), "ab");
        assert_eq!(spoiled("Cookie", "sid=abcd; csrf=12", cut), "sid=ab; csrf=1");
    }
}
