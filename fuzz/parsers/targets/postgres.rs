//! Both directions of a connection to PostgreSQL, taking turns at each byte 0xfe.

#![no_main]

#[allow(dead_code)]
#[path = "../../../harness/src/world/parts/postgres/transcript.rs"]
mod transcript;
#[allow(dead_code)]
#[path = "../../../harness/src/world/parts/postgres/wire.rs"]
mod wire;

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    let log = transcript::Log::default();
    let mut transcript = transcript::Transcript::new(log.clone());
    let (mut requests, mut responses) = (wire::Framer::default(), wire::Framer::default());
    for (turn, bytes) in stream.split(|byte| *byte == 0xfe).enumerate() {
        match turn % 2 {
            0 => requests.feed(bytes, |kind, fields| transcript.note_request(kind, fields)),
            _ => responses.feed(bytes, |kind, fields| transcript.note_response(kind, fields)),
        }
    }
    log.take();
});
