//! Where in its code the server does what, as a probe reports it.

use serde::Deserialize;

use crate::base::backtrace::Frame;

/// What a probe is asked to do in a server that starts for a finding's sake. It costs too much for a search.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Watch {
    #[default]
    Nothing,
    Effects,
    /// Only samples of the stack, which add next to no processor time to a call.
    Computing,
    /// Those samples, and also what is awaited and the effects.
    Stalls,
    /// Wait for a debugger. Code that is not instrumented is easier to step through.
    Debugger {
        port: u16,
        needs_probe: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Site {
    pub act: Act,
    /// What it acted on, such as a path, a command line or a statement.
    pub text: String,
    /// The innermost first. In a bundle, some may be a library's.
    pub stack: Vec<Frame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Act {
    Opened,
    Changed,
    Ran,
    Queried,
    Requested,
    Connected,
    Evaluated,
    /// A regular expression.
    Compiled,
    Printed,
    Threaded,
    Exited,
    Raised,
    /// A sample of the main thread, while that cannot serve.
    Blocking,
    /// A sample of a call that awaits something, or runs in another thread.
    Pending,
}
