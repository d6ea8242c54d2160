//! What a transport can do. Code above the transport asks this, and not which transport it is.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// For display, and for a stored finding.
    pub name: &'static str,
    /// One process serves all sessions and outlives them. Otherwise each session is a process of its own.
    pub shares_process: bool,
    /// A request carries headers, and so credentials, and gets a status of its own.
    pub has_headers: bool,
    /// A session is one ordered stream each way. So overlapping calls are cheap and are written together, and a
    /// message that never ends holds back all that follow it.
    pub is_one_stream: bool,
}

impl Capabilities {
    pub const STDIO: Self =
        Self { name: "stdio", shares_process: false, has_headers: false, is_one_stream: true };
    pub const HTTP: Self =
        Self { name: "http", shares_process: true, has_headers: true, is_one_stream: false };
}
