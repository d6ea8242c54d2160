//! An event stream gives the same events however it is cut into reads.

#![no_main]

#[allow(dead_code)]
#[path = "../../../harness/src/transport/http/sse.rs"]
mod sse;

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let (size, stream) = (usize::from(input.0) + 1, input.1);
    let mut parser = sse::Parser::new(256);
    let in_pieces: Vec<_> = stream.chunks(size).flat_map(|piece| parser.feed(piece)).collect();
    assert_eq!(in_pieces, sse::Parser::new(256).feed(stream));
});
