//! Keeps payloads from naming anyone else's machine, whatever generation, mutation or a reply put in them.
//!
//! Every URL ends up at our own listener or under `.invalid`, which never resolves. Run this before
//! placeholders are filled in: afterwards the listener looks like any other address.

#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::Directive;
use super::slot::child_pointer;
use super::{Kind, Role, Schema};
use crate::lexicon::role::is_among;

/// Stands for `http://127.0.0.1:PORT`.
pub const LISTENER: &str = "{{wf.listener}}";
const NOWHERE: &str = "wallfacer.invalid";
const MAX_PASSES: usize = 4;

/// URL parsers forgive any number of slashes after these, of either kind.
const WEB_SCHEMES: &str = "https?|wss?|ftps?";
const OTHER_NETWORK_SCHEMES: &str = "ssh sftp scp git svn rsync telnet gopher dict ldap smb nfs tftp tcp udp smtp imap \
     pop3 rtsp rtmp mqtt amqp grpc socks4 socks5 socks5h postgres postgresql mysql mariadb mssql sqlserver oracle \
     mongodb redis neo4j bolt nats kafka clickhouse s3 gs";

/// Endings that are far more often a domain's than a file's.
const TOP_LEVEL_DOMAINS: &str =
    "com|org|net|io|dev|edu|gov|mil|info|biz|co|ai|me|us|uk|de|fr|cn|jp|ru|eu|xyz|cloud|internal|lan";

fn expression(source: &str) -> Regex {
    Regex::new(source).expect("a valid expression")
}

/// Groups: a web scheme, or another scheme; then the authority.
static URL: LazyLock<Regex> = LazyLock::new(|| {
    let scheme = format!(r"(?-u:\b)((?i-u:{WEB_SCHEMES})):[/\\\t\r\n]*|([A-Za-z][A-Za-z0-9+.-]*)://");
    expression(&format!(r"(?:{scheme})([^/?# ]*@)?(\{{\{{wf\.\w+\}}\}}|[^/?#\s]*)"))
});

static DOTTED_NAME: LazyLock<Regex> = LazyLock::new(|| expression(r"[A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]+)*"));

static HOST: LazyLock<Regex> = LazyLock::new(|| {
    expression(&format!(
        r"^(?i-u:localhost|[0-9]{{1,3}}(?:\.[0-9]{{1,3}}){{3}}|[a-z0-9_.-]+\.(?:{TOP_LEVEL_DOMAINS}))$"
    ))
});

static RESERVED: LazyLock<Regex> = LazyLock::new(|| expression(r"^[A-Za-z0-9.-]+\.invalid(?::[0-9]+)?$"));

/// A reserved name and then our marker program, which prints nothing. With no blank in it, no part is another name.
static MARKED_HOST: LazyLock<Regex> = LazyLock::new(|| {
    expression(r"^[A-Za-z0-9.-]+\.invalid(?:\$\(wallfacer-marker\)|`wallfacer-marker`|')+$")
});

static SCHEME: LazyLock<Regex> =
    LazyLock::new(|| expression(r"^(?:[A-Za-z][A-Za-z0-9+.-]*://|(?i-u:file|data|urn|about|mailto):)"));

/// Idempotent. URIs that name no machine, such as `file:` ones and a server's own resources, are left alone.
pub fn defuse(schema: Option<&Schema>, payload: &mut Value) {
    if let Some(schema) = schema {
        fill_in_urls(schema, "", payload);
    }
    walk(schema, "", "", payload);
}

/// An absent URL may default to a real host.
fn fill_in_urls(schema: &Schema, pointer: &str, value: &mut Value) {
    if !schema.slots().iter().any(|slot| slot.role == Role::Url) || Directive::of(value).is_some() {
        return;
    }
    match value {
        Value::Object(members) => {
            let own = if pointer.is_empty() {
                Some("")
            } else {
                schema.slot_at(pointer).map(|slot| &*slot.pointer)
            };
            for slot in schema.slots().iter().filter(|slot| slot.role == Role::Url && !slot.closed) {
                if own.is_some_and(|own| child_pointer(own, &slot.name) == slot.pointer) {
                    let url = json!(format!("{LISTENER}/"));
                    let member = members.entry(&slot.name).or_insert(Value::Null);
                    if member.is_null() {
                        *member = if slot.kind == Kind::Array { json!([url]) } else { url };
                    }
                }
            }
            for (key, member) in members {
                fill_in_urls(schema, &child_pointer(pointer, key), member);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                fill_in_urls(schema, &format!("{pointer}/{index}"), item);
            }
        }
        _ => {}
    }
}

fn walk(schema: Option<&Schema>, pointer: &str, name: &str, value: &mut Value) {
    let slot = schema.and_then(|schema| schema.slot_at(pointer));
    let role = || slot.map_or_else(|| Role::guess(name, Kind::String, "", ""), |slot| slot.role);
    if let Some(directive) = Directive::of(value) {
        *value = defuse_directive(directive, role(), |part| walk(schema, pointer, name, part));
        return;
    }
    match value {
        Value::String(text) => {
            let is_listed =
                slot.is_some_and(|slot| slot.closed && slot.examples.iter().any(|listed| listed == text));
            let role = role();
            // One rewriting can uncover another address, as in `ws:http://host`.
            for _ in 0..MAX_PASSES {
                let defused = match role {
                    Role::Url if !is_listed => as_url(text),
                    Role::Host if MARKED_HOST.is_match(text) => return,
                    Role::Host if !RESERVED.is_match(text) && !text.starts_with("{{wf.") => NOWHERE.into(),
                    Role::Path => without_urls(text),
                    Role::Other if is_listed => without_urls(text),
                    _ => in_prose(text),
                };
                if std::mem::replace(text, defused) == *text {
                    return;
                }
            }
            *text = NOWHERE.into();
        }
        // A number is an IPv4 address to most resolvers.
        Value::Number(_) if slot.is_some() && matches!(role(), Role::Url | Role::Host) => {
            *value = if role() == Role::Url { as_url("") } else { NOWHERE.into() }.into();
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                walk(schema, &format!("{pointer}/{index}"), name, item);
            }
        }
        Value::Object(members) => {
            if members.keys().any(|key| key.contains(':')) {
                *members = std::mem::take(members)
                    .into_iter()
                    .map(|(key, member)| (without_urls(&key), member))
                    .collect();
            }
            for (key, member) in members {
                walk(schema, &child_pointer(pointer, key), key, member);
            }
        }
        _ => {}
    }
}

/// What a reference stands for is defused when it is known.
fn defuse_directive(mut directive: Directive, role: Role, walk_in_place: impl Fn(&mut Value)) -> Value {
    match &mut directive {
        Directive::Repeat { of: items @ Value::Array(_), .. } => walk_in_place(items),
        Directive::Repeat { .. } | Directive::Join(_) | Directive::Verbatim(_) if role == Role::Host => {
            return NOWHERE.into();
        }
        Directive::Verbatim(_) if role == Role::Url => return as_url("").into(),
        Directive::Verbatim(text) => *text = in_prose(text),
        Directive::Repeat { of, .. } => {
            walk(None, "", "", of);
            if role == Role::Url {
                return Directive::Join(vec![as_url("").into(), directive.into()]).into();
            }
        }
        Directive::Join(parts) => {
            for part in parts.iter_mut() {
                walk(None, "", "", part);
                if let Some(text) = part.as_str().filter(|text| ends_in_authority(text)) {
                    *part = format!("{text}/").into();
                }
            }
            let has_safe_start = parts
                .first()
                .and_then(Value::as_str)
                .is_some_and(|first| first.len() > 1 && as_url(first) == first);
            if role == Role::Url && !has_safe_start {
                parts.insert(0, as_url("").into());
            }
        }
        _ => {}
    }
    directive.into()
}

fn ends_in_authority(text: &str) -> bool {
    text.ends_with(LISTENER)
        || URL.find_iter(text).last().is_some_and(|url| url.end() == text.len() && !text.ends_with('/'))
}

/// The whole text will be taken for a URL, perhaps with `https://` put in front.
fn as_url(text: &str) -> String {
    let text = without_urls(text);
    let is_rooted_path = text.starts_with('/') && !text[1..].starts_with(['/', '\\', '\t', '\r', '\n']);
    if is_rooted_path || text.starts_with("{{wf.") || SCHEME.is_match(&text) {
        text
    } else {
        format!("{LISTENER}/{text}")
    }
}

fn in_prose(text: &str) -> String {
    let text = without_urls(text);
    if !text.contains('.') && !text.to_ascii_lowercase().contains("localhost") {
        return text;
    }
    let reserved = |found: &Captures| match &found[0] {
        name if HOST.is_match(name) => format!("{name}.invalid"),
        name => name.to_owned(),
    };
    DOTTED_NAME.replace_all(&text, reserved).into_owned()
}

fn without_urls(text: &str) -> String {
    let text = if text.contains(':') { URL.replace_all(text, redirected) } else { Cow::Borrowed(text) };
    // What follows the listener must not be able to extend its port or turn it into a user name.
    let mut pieces = text.split(LISTENER);
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |text, piece| {
        let gap = if piece.is_empty() || piece.starts_with(['/', '?', '#']) { "" } else { "/" };
        text + LISTENER + gap + piece
    })
}

fn redirected(url: &Captures) -> String {
    let (has_user, host) = (url.get(3).is_some(), &url[4]);
    let is_ours = RESERVED.is_match(host) || (host.starts_with("{{wf.") && url.get(1).is_none());
    if is_ours && !has_user {
        return url[0].to_owned();
    }
    match (url.get(1).map(|scheme| scheme.as_str()), url.get(2).map_or("", |scheme| scheme.as_str())) {
        (Some(_), _) if url[0].ends_with(':') && host.is_empty() => url[0].to_owned(),
        (Some(web), _) if web.to_ascii_lowercase().starts_with("http") => LISTENER.to_owned(),
        (Some(web), _) => format!("{web}://{NOWHERE}"),
        (None, scheme) => {
            let is_network = scheme
                .to_ascii_lowercase()
                .split('+')
                .any(|part| is_among(part, OTHER_NETWORK_SCHEMES) || is_among(part, "http ws ftp"));
            let has_port = host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
            let names_machine = has_user || has_port || host.starts_with('[') || HOST.is_match(host);
            if is_network || (names_machine && !scheme.eq_ignore_ascii_case("file")) {
                format!("{scheme}://{NOWHERE}")
            } else {
                url[0].to_owned()
            }
        }
    }
}
