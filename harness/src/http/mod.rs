//! The HTTP shim.
