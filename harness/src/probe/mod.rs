//! Probes inside the server.
