//! What a URL says about where a server is. Errors never repeat the URL, which may hold a key.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, ensure};
use url::{Host, Url};

pub fn parse(text: &str) -> anyhow::Result<Url> {
    let url =
        Url::parse(text).context("the URL is not valid (it should look like http://localhost:8000/mcp)")?;
    ensure!(matches!(url.scheme(), "http" | "https"), "the URL must start with http:// or https://");
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "the URL holds a user name or password; give credentials in an Authorization header instead"
    );
    Ok(url)
}

/// Whether the URL names this machine, by its text alone.
pub fn is_loopback(url: &str) -> anyhow::Result<bool> {
    Ok(match parse(url)?.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        Some(Host::Domain(name)) => is_localhost(name),
        None => false,
    })
}

pub fn port(url: &str) -> anyhow::Result<u16> {
    parse(url)?.port_or_known_default().context("the URL has no port")
}

/// `localhost` is never looked up, so what [`is_loopback`] promises does not depend on a resolver.
pub fn resolve(url: &Url) -> io::Result<Vec<SocketAddr>> {
    match (url.domain(), url.port_or_known_default()) {
        (Some(name), Some(port)) if is_localhost(name) => {
            let addresses = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()];
            Ok(addresses.map(|address| SocketAddr::new(address, port)).into())
        }
        _ => url.socket_addrs(|| None),
    }
}

fn is_localhost(name: &str) -> bool {
    name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_is_told_by_the_text() {
        for host in ["localhost:1", "LOCALHOST.", "api.localhost", "127.8.0.1", "[::1]", "[::ffff:127.0.0.1]"]
        {
            assert!(is_loopback(&format!("http://{host}/mcp")).unwrap(), "{host}");
        }
        for host in ["localhost.example.invalid", "127.0.0.1.example.invalid", "notlocalhost", "192.0.2.1"] {
            assert!(!is_loopback(&format!("https://{host}/mcp")).unwrap(), "{host}");
        }
    }

    #[test]
    fn a_bad_url_is_explained_and_not_repeated() {
        for url in
            ["localhost:8000/hunter2", "hunter2", "ftp://localhost/hunter2", "http://me:hunter2@localhost"]
        {
            let error = format!("{:#}", is_loopback(url).unwrap_err());
            assert!(error.contains("URL") && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn ports_have_defaults() {
        assert_eq!(port("https://localhost/mcp").unwrap(), 443);
        assert_eq!(port("http://localhost:81").unwrap(), 81);
    }
}
