//! Turns bytes into JSON values shaped by a JSON Schema.
