//! Where programs come from. Each is a [`Source`](crate::run::Source), and none calls the server itself.

pub mod accepted;
pub mod campaign;
pub mod cmin;
pub mod differential;
pub mod list;
mod other_era;
pub mod rehearsal;
pub mod replay;
pub mod rules;
pub mod search;
pub mod torture;
mod watch;
