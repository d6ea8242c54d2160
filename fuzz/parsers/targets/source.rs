//! A name that the server has chosen, and then a file of its source.

#![no_main]

use wallfacer_engine::base::definition;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (name, source) = text.split_once('\n').unwrap_or_default();
    let line = definition::find(source, name).map_or(1, |(_, line)| line as usize);
    assert!(line <= source.split('\n').count());
});
