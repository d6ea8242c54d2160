//! The HTTP transport. To the executor it looks like a pair of pipes: messages in, messages out.
//!
//! It is one `poll` loop that runs on the executor's own thread, inside `send`, `receive` and `close`. So
//! requests leave in the order they were given, and a flooding server is held back by TCP instead of filling
//! our memory. Only dialling, which can block, happens elsewhere. The client is our own because a fuzzer must
//! tell apart the ways in which an exchange can fail, and must be able to send a wrong request.

mod client;
mod connection;
mod fetch;
mod headers;
mod oauth;
mod pace;
mod pool;
mod replies;
mod request;
mod resource;
mod response;
pub mod sse;
#[cfg(test)]
mod tests;

pub use client::HttpTransport;
pub use oauth::OAuthClient;
pub use resource::Resource;

use crate::transport::Dialer;

/// Fails for a header that cannot be sent.
pub fn check_headers(pairs: &[(String, String)]) -> anyhow::Result<()> {
    headers::Headers::checked(pairs.to_vec()).map(drop)
}

#[derive(Clone)]
pub struct Endpoint {
    pub url: String,
    /// Sent with every request that is not anonymous, and only ever to the URL's own origin.
    pub headers: Vec<(String, String)>,
    /// Laid over `headers` in the sessions of the second user.
    pub other_user_headers: Vec<(String, String)>,
    /// Requests a second.
    pub rate: Option<f64>,
    pub dialer: Dialer,
}
