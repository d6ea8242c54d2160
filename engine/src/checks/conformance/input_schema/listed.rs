//! What is wrong with a schema as `tools/list` gives it.

use serde_json::Value;

use crate::base::json;
use crate::base::text::{printable, shorten};
use crate::checks::Case;
use crate::model::violation::{Check, Severity, Violation};
use crate::schema::{Schema, Unusable};

/// A flaw that more tools have comes from the code that writes their schemas, and is one finding.
const MOST_TOOLS_APART: usize = 8;
const SHOWN_NAME: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    Invalid,
    DanglingReference,
    UnknownDialect,
    ForeignPattern,
    NoItems,
    UnionAtTheTop,
    OddName,
}

impl Flaw {
    const ALL: [Self; 7] = [
        Self::Invalid,
        Self::DanglingReference,
        Self::UnknownDialect,
        Self::ForeignPattern,
        Self::NoItems,
        Self::UnionAtTheTop,
        Self::OddName,
    ];

    fn cause(self) -> &'static str {
        match self {
            Self::Invalid => "is not valid JSON Schema",
            Self::DanglingReference => "has a `$ref` that cannot be followed",
            Self::UnknownDialect => "names an unknown dialect in `$schema`",
            Self::ForeignPattern => "has a pattern that is not ECMA-262",
            Self::NoItems => "has an array without `items`, which VS Code refuses",
            Self::UnionAtTheTop => "has `anyOf`, `oneOf` or `allOf` at its top, which the Claude API refuses",
            Self::OddName => "has an argument whose name the Claude API refuses",
        }
    }

    /// What `protocol` called it, when that check judged input schemas.
    fn former_id(self) -> Option<String> {
        let cause = match self {
            Self::Invalid | Self::ForeignPattern => self.cause(),
            Self::DanglingReference | Self::UnknownDialect => {
                "has a `$ref` or `$schema` that cannot be followed"
            }
            _ => return None,
        };
        let cause = format!("a tool's `inputSchema` {cause}");
        Some(Violation::new(Check::Protocol, 0, "", cause, "").for_all_tools().id())
    }

    fn violation(self, step: usize, tool: &str, evidence: &str) -> Violation {
        let is_broken = matches!(self, Self::Invalid | Self::DanglingReference);
        let message = format!("the input schema {}", self.cause());
        let violation = Violation::new(Check::InputSchema, step, tool, self.cause(), message)
            .with_details(evidence)
            .with_severity(if is_broken { Severity::Medium } else { Severity::Low })
            .resting_on([step]);
        Violation { former_ids: Vec::from_iter(self.former_id()), is_in_a_list: true, ..violation }
    }
}

pub fn judge(case: &Case) -> Vec<Violation> {
    let mut found = Vec::new();
    for (index, _, exchange) in case.steps().filter(|(_, step, _)| step.subject() == "tools/list") {
        let tools = exchange.result().and_then(|result| result["tools"].as_array()).into_iter().flatten();
        let flawed: Vec<(String, Flaw, String)> = tools
            .flat_map(|tool| {
                let name = printable(&shorten(tool["name"].as_str().unwrap_or("tools/list"), SHOWN_NAME));
                flaws(&tool["inputSchema"])
                    .into_iter()
                    .map(move |(flaw, evidence)| (name.clone(), flaw, evidence))
            })
            .collect();
        for flaw in Flaw::ALL {
            let having: Vec<_> = flawed.iter().filter(|(_, other, _)| *other == flaw).collect();
            if having.len() <= MOST_TOOLS_APART {
                found.extend(having.iter().map(|(tool, _, evidence)| flaw.violation(index, tool, evidence)));
                continue;
            }
            let (tool, _, evidence) = having[0];
            let others: Vec<&str> = having[1..].iter().map(|(tool, ..)| tool.as_str()).collect();
            let evidence =
                format!("{evidence}\nalso in {} tools: {}", others.len(), shorten(&others.join(", "), 2000));
            found.push(flaw.violation(index, tool, &evidence).for_all_tools());
        }
    }
    found
}

/// Each with its evidence. `protocol` reports a schema that is no object.
fn flaws(schema: &Value) -> Vec<(Flaw, String)> {
    if !schema.is_object() || json::mentions(schema, json::CUT) {
        return Vec::new();
    }
    let union = ["anyOf", "oneOf", "allOf"].into_iter().find(|keyword| schema.get(keyword).is_some());
    let is_allowed = |name: &str| {
        (1..=64).contains(&name.len())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || "_.-".contains(it))
    };
    let odd_name = members(&schema["properties"]).map(|(name, _)| name).find(|name| !is_allowed(name));
    let found = [
        fault(schema),
        array_without_items(schema, "").map(|place| (Flaw::NoItems, format!("at {}", shorten(&place, 300)))),
        union.map(|keyword| (Flaw::UnionAtTheTop, format!("at /{keyword}"))),
        odd_name.map(|name| {
            (Flaw::OddName, format!("{:?} does not match [A-Za-z0-9_.-]{{1,64}}", shorten(name, SHOWN_NAME)))
        }),
    ];
    found.into_iter().flatten().collect()
}

fn fault(schema: &Value) -> Option<(Flaw, String)> {
    match Schema::compile(schema).err()? {
        // Which regular expressions are valid differs between engines.
        Unusable::Invalid(fault) if fault.contains("\"regex\"") => Some((Flaw::ForeignPattern, fault)),
        Unusable::Invalid(fault) => Some((Flaw::Invalid, fault)),
        Unusable::Unresolved(cause) => {
            let mut in_any_dialect = schema.clone();
            match json::remove(&mut in_any_dialect, "/$schema") {
                Some(_) => fault(&in_any_dialect).or(Some((Flaw::UnknownDialect, cause))),
                None => Some((Flaw::DanglingReference, cause)),
            }
        }
        // These are our limits.
        Unusable::TooLarge | Unusable::Unsatisfiable(_) => None,
    }
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// Its pointer. Only subschemas are entered, since a default or an example may look like one.
fn array_without_items(schema: &Value, pointer: &str) -> Option<String> {
    if let Value::Array(alternatives) = schema {
        let mut numbered = alternatives.iter().enumerate();
        return numbered.find_map(|(index, it)| array_without_items(it, &format!("{pointer}/{index}")));
    }
    if schema["type"] == "array" && schema.get("items").is_none() {
        return Some(pointer.to_owned());
    }
    members(schema).find_map(|(keyword, part)| match keyword.as_str() {
        "items" | "prefixItems" | "additionalProperties" | "anyOf" | "oneOf" | "allOf" => {
            array_without_items(part, &format!("{pointer}/{keyword}"))
        }
        "properties" | "$defs" | "definitions" => members(part).find_map(|(name, it)| {
            array_without_items(it, &format!("{pointer}/{keyword}/{}", json::escape(name)))
        }),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::program::Step;
    use crate::model::trace::Outcome;
    use crate::target::case_builder::CaseBuilder;

    fn taking(argument: Value) -> Value {
        json!({"type": "object", "properties": {"a": argument}})
    }

    #[test]
    fn each_flaw_is_told_from_the_others() {
        for (schema, flaw) in [
            (taking(json!({"type": "int"})), Flaw::Invalid),
            (taking(json!({"$ref": "#/components/schemas/A"})), Flaw::DanglingReference),
            (json!({"$schema": "https://dialect.invalid/1"}), Flaw::UnknownDialect),
            (taking(json!({"pattern": "("})), Flaw::ForeignPattern),
            (taking(json!({"type": "array", "items": {"type": "array"}})), Flaw::NoItems),
            (json!({"oneOf": [{"required": ["a"]}]}), Flaw::UnionAtTheTop),
            (json!({"properties": {"ids[]": {}}}), Flaw::OddName),
        ] {
            assert_eq!(Vec::from_iter(flaws(&schema).into_iter().map(|(flaw, _)| flaw)), [flaw]);
        }
    }

    #[test]
    fn recursion_older_drafts_and_data_that_looks_like_a_schema_are_fine() {
        for argument in [
            json!({"type": "array", "items": {"$ref": "#"}}),
            json!({"type": "number", "minimum": 0, "exclusiveMinimum": true}),
            json!({"default": {"type": "array"}, "anyOf": [{"type": "object"}]}),
        ] {
            assert_eq!(flaws(&taking(argument)), []);
        }
    }

    #[test]
    fn a_flaw_of_many_tools_is_one_finding() {
        let findings = |count: usize| {
            let tool =
                |number| json!({"name": format!("t{number}"), "inputSchema": taking(json!({"type": "int"}))});
            let result = Outcome::Result(json!({"tools": Vec::from_iter((0..count).map(tool))}));
            judge(&CaseBuilder::default().with_step(Step::request("tools/list", Value::Null), result).case())
                .len()
        };
        assert_eq!([2, 30].map(findings), [2, 1]);
    }
}
