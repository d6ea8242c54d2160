//! Properties of the search as a whole, and proof that it still finds its way.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::model::catalog::Catalog;
use crate::model::program::Step;
use crate::model::trace::{Exchange, HttpReply, Outcome};
use crate::resolve::Scope;
use crate::target::Target;

fn search() -> Search {
    let object = |properties: Value| json!({"type": "object", "required": properties.as_object().unwrap().keys().collect::<Vec<_>>(), "properties": properties});
    let catalog = Catalog::of_tools([
        json!({"name": "open_ticket", "inputSchema": object(json!({"tags": {"type": "array", "items": {"type": "string"}}}))}),
        json!({"name": "close_ticket", "inputSchema": object(json!({"ticket_id": {"type": "string"}}))}),
        json!({"name": "paint", "inputSchema": object(json!({"finish": {"type": "string"}}))}),
        json!({"name": "fetch", "inputSchema": object(json!({"url": {"type": "string"}}))}),
        json!({"name": "impossible", "inputSchema": object(json!({"a": {"enum": []}}))}),
    ]);
    let (knowledge, skipped) = Knowledge::new(catalog, Target::default(), |_| true, &[]);
    assert_eq!(skipped.iter().map(|skipped| skipped.tool.as_str()).collect::<Vec<_>>(), ["impossible"]);
    Search::new(knowledge, Focus::All, 0.9)
}

/// A server whose ticket ids cannot be guessed, and which names the finishes that it knows when it refuses.
fn run(program: &Program, next_ticket: &mut u64) -> Trace {
    let (mut exchanges, mut open) = (Vec::<Exchange>::new(), Vec::new());
    for step in &program.steps {
        let scope = Scope { target: &Target::default(), earlier: &exchanges };
        let sent = step.payload().and_then(|payload| scope.resolve(payload).ok()).unwrap_or_default();
        let answer = match step.subject() {
            "open_ticket" => {
                *next_ticket += 7919;
                open.push(json!(format!("T-{next_ticket}")));
                Ok(format!("Opened ticket T-{next_ticket} for you to work on."))
            }
            "close_ticket" if open.contains(&sent["ticket_id"]) => Ok("Closed.".into()),
            "paint" if sent["finish"] == "eggshell" => Ok("Painted.".into()),
            "paint" => Err("Unknown finish. Choose one of: eggshell"),
            _ => Err("No."),
        };
        let result = json!({"isError": answer.is_err(), "content": [{"type": "text", "text": answer.unwrap_or_else(String::from)}]});
        exchanges.push(Exchange { sent, outcome: Outcome::Result(result), ..Exchange::default() });
    }
    Trace { exchanges, ..Trace::default() }
}

fn explore(search: &mut Search, seed: u64, programs: u64, mut inspect: impl FnMut(&Program)) {
    let (mut corpus, mut next_ticket) = (vec![Vec::new()], 0);
    for turn in 0..programs {
        let (first, second) = (corpus[turn as usize % corpus.len()].clone(), corpus.last().cloned());
        let proposal =
            search.propose(Parents { first, second, ..Parents::default() }, seed.wrapping_add(turn)).unwrap();
        inspect(&proposal.program);
        search.prepare();
        search.observe(
            &proposal.program,
            &run(&proposal.program, &mut next_ticket),
            turn % 5 == 0,
            Duration::ZERO,
        );
        corpus.push(proposal.program.encode());
    }
}

fn assert_well_formed(program: &Program) {
    assert!(!program.steps.is_empty());
    assert_eq!(Program::parse(&program.encode()).as_ref(), Ok(program));
    for (index, step) in program.steps.iter().enumerate() {
        assert!(step.references().iter().all(|target| *target < index), "{program}");
    }
}

#[test]
fn minted_ids_and_hints_in_errors_lead_to_calls_that_work() {
    let mut search = search();
    explore(&mut search, 1, 300, |_| {});
    assert!(!search.knowledge.working("paint").is_empty());
    let closing = &search.knowledge.working("close_ticket")[0];
    assert_eq!(closing.steps[0].subject(), "open_ticket");
    assert!(!closing.to_string().contains("T-"), "a reply's value is stored as a reference: {closing}");
}

/// A page goes into a book on a shelf. Each id is told only in prose, and only the right pair is accepted.
#[test]
fn a_chain_of_producers_is_found_at_the_first_try() {
    let tool = |name: &str, keys: &[&str]| {
        let properties: Value = keys.iter().map(|key| (*key, json!({"type": "string"}))).collect();
        json!({"name": name, "inputSchema": {"type": "object", "required": keys, "properties": properties}})
    };
    let catalog = Catalog::of_tools([
        tool("print_page", &["shelf_id", "book_id", "page_id"]),
        tool("add_page", &["shelf_id", "book_id"]),
        tool("add_book", &["shelf_id"]),
        tool("create_shelf", &[]),
    ]);
    let mut search = Search::warm_up(Knowledge::new(catalog, Target::default(), |_| true, &[]).0);
    let mut made = vec![Vec::<Value>::new()];
    for seed in 0..4 {
        let program = search.propose(Parents::default(), seed).unwrap().program;
        let mut exchanges = Vec::<Exchange>::new();
        for step in &program.steps {
            let scope = Scope { target: &Target::default(), earlier: &exchanges };
            let sent = scope.resolve(step.payload().unwrap()).unwrap();
            let mut ids: Vec<Value> =
                ["shelf_id", "book_id", "page_id"].iter().filter_map(|key| sent.get(key).cloned()).collect();
            assert!(made.contains(&ids), "{program}");
            let (noun, id) = (step.subject().split('_').nth(1).unwrap(), format!("x{}", 7919 * made.len()));
            let text = format!("All went well, and there is now a {noun} with ID: {id}");
            ids.push(id.into());
            made.push(ids);
            let outcome = Outcome::Result(json!({"content": [{"type": "text", "text": text}]}));
            exchanges.push(Exchange { sent, outcome, ..Exchange::default() });
        }
        search.observe(&program, &Trace { exchanges, ..Trace::default() }, true, Duration::ZERO);
    }
    assert_eq!(search.knowledge.working("print_page")[0].steps.len(), 4);
}

#[test]
fn a_program_that_an_expired_token_spoiled_is_tried_again_a_few_times() {
    let programs_after = |status| {
        let mut search = search();
        search.knowledge.target.tenancy.has_credentials = true;
        let take_turn = |seed| {
            let program = search.propose(Parents::default(), seed).unwrap().program;
            let mut trace = run(&program, &mut 0);
            trace.exchanges[0].http = Some(HttpReply { status: Some(status), ..HttpReply::default() });
            search.observe(&program, &trace, false, Duration::ZERO);
            program
        };
        (0..5).map(take_turn).collect::<Vec<_>>()
    };
    let repeats = |programs: Vec<Program>| programs.iter().filter(|it| **it == programs[0]).count();
    assert_eq!([401, 200].map(programs_after).map(repeats), [4, 1]);
}

#[test]
fn a_stored_program_is_fitted_to_the_catalog_and_defused() {
    let stored = Program::new(vec![
        Step::call("retired", json!({})),
        Step::call("close_ticket", json!({"ticket_id": {"$result": {"step": 0, "path": "/id"}}})),
        Step::call("fetch", json!({"url": "https://example.com/a"})),
    ]);
    let program = search().decode(&stored.encode());
    assert_eq!(program.steps.iter().map(Step::subject).collect::<Vec<_>>(), ["fetch"]);
    assert!(!program.to_string().contains("example.com/"), "{program}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_bytes_decode(inputs in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..200), 20)) {
        let search = search();
        inputs.iter().for_each(|bytes| assert_well_formed(&search.decode(bytes)));
    }

    #[test]
    fn mutation_keeps_a_program_well_formed(seed: u64) {
        explore(&mut search(), seed, 150, assert_well_formed);
    }
}
