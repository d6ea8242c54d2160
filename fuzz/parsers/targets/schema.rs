//! Any schema gives values or a reason. The first line is the schema, and the rest drives the generator.

#![no_main]

use libfuzzer_sys::arbitrary::Unstructured;
use wallfacer_engine::schema::{Mode, Schema, harmless};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (first_line, choices) =
        bytes.split_at(bytes.iter().position(|byte| *byte == b'\n').unwrap_or(bytes.len()));
    let Ok(schema) = serde_json::from_slice(first_line).map(|schema| Schema::lenient(&schema)) else {
        return;
    };
    for mode in [Mode::Conform, Mode::Adversarial] {
        if let Ok(mut value) = schema.generate(&mut Unstructured::new(choices), mode, &mut ()) {
            harmless::defuse(Some(&schema), &mut value);
        }
    }
});
