use serde_json::json;

use super::*;
use crate::model::catalog::Catalog;
use crate::target::Target;

fn knowledge(mode: Mode) -> Knowledge {
    let tool = |name: &str, required: &[&str], properties: Value| json!({"name": name, "inputSchema": {"type": "object", "required": required, "properties": properties}});
    let (text, count) =
        (json!({"type": "string"}), json!({"type": "integer", "minimum": 1, "maximum": 5000}));
    let address =
        json!({"type": "object", "required": ["street"], "properties": {"street": text, "floor": count}});
    let catalog = Catalog::of_tools([
        tool("order", &["item", "count"], json!({"item": text, "count": count, "note": text, "to": address})),
        tool(
            "label",
            &["code"],
            json!({"code": {"type": "string", "pattern": "^[A-Z]{3}$"}, "caption": text}),
        ),
        tool(
            "tag",
            &["words"],
            json!({"words": {"type": "array", "items": text}, "size": {"enum": ["s", "l"]}}),
        ),
        tool("run", &["command"], json!({"command": text, "remark": text})),
    ]);
    let (mut knowledge, _) = Knowledge::new(catalog, Target::default(), |_| true, &[]);
    knowledge.mode = mode;
    knowledge
}

fn inputs() -> impl Iterator<Item = Vec<u8>> {
    (0..300).map(|seed| seeded_bytes(seed, seed as usize))
}

#[test]
fn any_bytes_decode_and_a_conforming_mode_keeps_to_the_schemas() {
    let invalid_calls = |mode| {
        let knowledge = knowledge(mode);
        let programs: Vec<Program> = inputs().map(|bytes| decode(&bytes, &knowledge)).collect();
        assert!(programs.iter().all(|program| Program::parse(&program.encode()).as_ref() == Ok(program)));
        let is_invalid = |step: &&Step| {
            let (tool, arguments) =
                (knowledge.catalog.tool(step.subject()).unwrap(), step.payload().unwrap());
            step.references().is_empty() && !tool.input().is_valid(arguments)
        };
        programs.iter().flat_map(|program| &program.steps).filter(is_invalid).count()
    };
    assert_eq!(invalid_calls(Mode::Conform), 0);
    assert!(invalid_calls(Mode::Mixed) > 20);
}

#[test]
fn one_changed_byte_changes_one_step_in_four_cases_of_five() {
    let (knowledge, mut random) = (knowledge(Mode::Mixed), fastrand::Rng::with_seed(1));
    let mut cases_by_steps_changed = [0; 3];
    for mut bytes in inputs().skip(1).flat_map(|bytes| std::iter::repeat_n(bytes, 2)) {
        let before = decode(&bytes, &knowledge).steps;
        let position = random.usize(..bytes.len());
        bytes[position] ^= random.u8(1..);
        let after = decode(&bytes, &knowledge).steps;
        let start = before.iter().zip(&after).take_while(|(old, new)| old == new).count();
        let ends = before[start..].iter().rev().zip(after[start..].iter().rev());
        let end = ends.take_while(|(old, new)| old == new).count();
        cases_by_steps_changed[(before.len().max(after.len()) - start - end).min(2)] += 1;
    }
    let [none, one, more] = cases_by_steps_changed;
    assert!(one >= 4 * more && one > none, "{cases_by_steps_changed:?}");
}

#[test]
fn a_program_comes_back_from_its_bytes_and_a_word_put_into_them_lands_in_its_string() {
    let knowledge = knowledge(Mode::Mixed);
    let program = |item| {
        Program::new(vec![
            Step::call("order", json!({"item": item, "count": 7, "to": {"street": "High", "floor": 2}})),
            Step::call("label", json!({"code": {"$result": {"step": 0, "path": "/code"}}})),
        ])
    };
    let mut bytes = encode(&program("green tea"), &knowledge);
    assert_eq!(decode(&bytes, &knowledge), program("green tea"));
    let place = bytes.windows(3).position(|window| window == b"tea").unwrap();
    bytes.splice(place..place, *b"MAGIC ");
    assert_eq!(decode(&bytes, &knowledge), program("green MAGIC tea"));
}

#[test]
fn bytes_never_spell_a_command_or_a_path_of_the_system() {
    let knowledge = knowledge(Mode::Mixed);
    let comes_back = |name: &str, text: &str| {
        let mut arguments = json!({"command": "true"});
        arguments[name] = text.into();
        let program = decode(&encode(&Step::call("run", arguments).into(), &knowledge), &knowledge);
        program.steps[0].payload().unwrap()[name] == text
    };
    assert!(comes_back("remark", "frobnicate"));
    assert!(!comes_back("command", "frobnicate") && !comes_back("remark", "/var/lib"));
}
