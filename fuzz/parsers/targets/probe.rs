//! What a probe reports is in a file that the server can overwrite.

#![no_main]

#[allow(dead_code)]
#[path = "../../../harness/src/probe/records.rs"]
mod records;
#[path = "../../../harness/src/probe/thread_dump.rs"]
mod thread_dump;

libfuzzer_sys::fuzz_target!(|lines: &[u8]| {
    let mut records = records::Records::default();
    records.absorb(lines);
    records.take_sites();
});
