//! What a probe reports is in a file that the server can overwrite.

#![no_main]

#[allow(dead_code)]
#[path = "../../../harness/src/probe/records.rs"]
mod records;

libfuzzer_sys::fuzz_target!(|lines: &[u8]| records::Records::default().absorb(lines));
