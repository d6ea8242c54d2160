//! Starts and confines the server.
