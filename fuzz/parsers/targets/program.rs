//! A corpus file decodes, mutates and renders, whatever it holds.

#![no_main]

use serde_json::json;
use wallfacer_engine::model::catalog::Catalog;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::resolve::{Scope, render};
use wallfacer_engine::search::{Focus, Knowledge, Parents, Search};
use wallfacer_engine::target::Target;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let schema = json!({"properties": {"url": {"type": "string"}, "items": {"type": "array"}}});
    let catalog = Catalog::of_tools([json!({"name": "add", "inputSchema": schema})]);
    let (knowledge, _) = Knowledge::new(catalog, Target::default(), |_| true, &[]);
    let mut search = Search::new(knowledge, Focus::Tools, 1.0);
    let program = search.decode(bytes);
    let scope = Scope { target: &Target::default(), earlier: &[] };
    for payload in program.steps.iter().filter_map(|step| scope.resolve(step.payload()?).ok()) {
        render(&payload, &mut Vec::new());
    }
    assert_eq!(Program::parse(&program.encode()).map(|again| again.steps.len()), Ok(program.steps.len()));
    for seed in 0..6 {
        let proposal = search.propose(
            Parents { first: bytes.to_vec(), second: Some(bytes.to_vec()), ..Parents::default() },
            seed,
        );
        proposal.iter().for_each(|proposal| {
            search.observe(&proposal.program, &Default::default(), false, Default::default())
        });
    }
});
