//! The `wallfacer` binary against live servers. One test binary, since each takes seconds to link.

mod campaigns;
mod coverage;
mod databases;
mod fuzzing;
mod http;
mod layers;
#[cfg(target_os = "linux")]
mod limits;
mod locations;
mod mock_api;
mod protocol;
mod rules;
mod sandbox;
mod support;
mod users;
