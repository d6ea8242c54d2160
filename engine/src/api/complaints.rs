//! Reads what a validator or a typed parser says was wrong with a reply: zod, pydantic, Ajv, Go and serde.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::invent;
use crate::base::json;
use crate::base::text::tail;
use crate::schema::Kind;

const MAX_COMPLAINTS: usize = 400;
const MAX_TEXT_BYTES: usize = 1 << 18;

#[derive(Clone, Debug, PartialEq)]
pub struct Complaint {
    /// From the value that was validated, which may be any part of the reply. Empty for that value itself.
    pub path: Vec<String>,
    pub want: Want,
    /// What stood there, if the message says so.
    pub found: Option<Kind>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Want {
    Present,
    Kind(Kind),
    Exactly(Value),
    /// It is wrong, and the message does not say how.
    Different,
}

/// Each has a `message`, and most a `path`. A `member` is the last part of the path, and is missing.
static FORMS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    const PATH: &str = r"(?<path>[\w$@.\[\]-]*)";
    const ZOD: &str = r"(?<message>Required|(?:Expected (?:'|string|number|integer|boolean|object|array|date|null)|Invalid (?:input|enum|literal|option|url|URL|email|date|uuid|UUID|ISO|discriminator)|String must)[^,;\n]*(?:, expected [^,;\n]*)?)(?:, received (?<found>\w+))?";
    [
        // pydantic
        r"(?m)^(?:.*validation errors? for .*|(?<path>\S+))\n  (?<message>\S.*?) \[type=".to_owned(),
        // zod, as it and its users print issues
        format!(r#"{ZOD}\s+(?:→ )?at "?{PATH}"#),
        format!(r"(?:^|[\s,;]){PATH}: {ZOD}"),
        // Go
        r"cannot unmarshal (?<found>\w+) (?:\S+ )?into Go (?:value|struct field \w*\.(?<path>\S+)) of type (?<go>\S+)".to_owned(),
        // serde, and Python's own constructors
        r"(?:missing field `|required (?:positional |keyword-only )?arguments?: ')(?<member>\w+)".to_owned(),
        r"invalid type: \w+, (?<message>expected [\w ]+)".to_owned(),
        // Ajv and Python's jsonschema
        r"(?<path>(?:/[\w-]+)*) must have required property '(?<member>[^']+)'".to_owned(),
        r"(?<path>(?:/[\w-]+)+) (?<message>must be \w+)".to_owned(),
        r"'(?<member>[^']+)' is a required property".to_owned(),
    ]
    .map(|form| Regex::new(&form).expect("a valid pattern"))
    .into()
});

/// Whether the text is a validator's complaint at all.
pub fn is_complaint(text: &str) -> bool {
    !complaints(text).is_empty()
}

/// Whether the text finds fault with a member that `body` has, as opposed to one that it lacks.
pub fn complains_of(text: &str, body: &Value) -> bool {
    complaints(text)
        .iter()
        .any(|complaint| complaint.path.first().is_some_and(|name| body.get(name).is_some()))
}

/// Whether the text is what a JSON parser says of other text.
pub fn is_not_json(text: &str) -> bool {
    static NOT_JSON: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = "Unexpected (token .{1,3} |end of JSON)|Unexpected token .*JSON|Expecting value: line 1\
            |invalid character '.' (looking for|in literal)|expected value at line 1";
        Regex::new(pattern).expect("a valid pattern")
    });
    NOT_JSON.is_match(text)
}

/// The first complaint about each path.
pub fn complaints(text: &str) -> Vec<Complaint> {
    // The message may itself sit in JSON, and that in a sentence.
    let whole = Value::from(tail(text, MAX_TEXT_BYTES));
    let quoted = || leading_json(&text[text.find("{\"")?..]).map(|error| complaints_in(&error));
    Some(complaints_in(&whole)).filter(|found| !found.is_empty()).or_else(quoted).unwrap_or_default()
}

fn leading_json(text: &str) -> Option<Value> {
    serde_json::Deserializer::from_str(text).into_iter().next()?.ok()
}

fn complaints_in(error: &Value) -> Vec<Complaint> {
    let mut found: Vec<Complaint> = Vec::new();
    json::visit_embedded(error, &mut |_, part| {
        let new = match part {
            Value::String(text) => {
                Some(listed_issues(text)).filter(|it| !it.is_empty()).unwrap_or_else(|| in_prose(text))
            }
            Value::Array(issues) if found.is_empty() => {
                issues.iter().flat_map(|it| of_issue(it, &[])).collect()
            }
            _ => Vec::new(),
        };
        for complaint in new {
            if found.len() < MAX_COMPLAINTS && found.iter().all(|known| known.path != complaint.path) {
                found.push(complaint);
            }
        }
    });
    found
}

/// Issues that the text holds as a JSON array.
fn listed_issues(text: &str) -> Vec<Complaint> {
    let starts = text.match_indices('[').map(|(start, _)| &text[start..]);
    let mut arrays = starts.filter(|rest| rest[1..].trim_start().starts_with('{')).take(4);
    let issues = arrays.find_map(leading_json);
    issues.iter().filter_map(Value::as_array).flatten().flat_map(|issue| of_issue(issue, &[])).collect()
}

fn of_issue(issue: &Value, base: &[String]) -> Vec<Complaint> {
    let Some(own) = issue["path"].as_array().or(issue["loc"].as_array()) else { return Vec::new() };
    let mut path: Vec<String> =
        base.iter().cloned().chain(own.iter().map(|part| json::as_text(part).into_owned())).collect();
    // The first arm of a union. zod 3 gives its paths in full, and zod 4 from the union on.
    if let Some(arm) = issue["unionErrors"][0]["issues"].as_array() {
        return arm.iter().flat_map(|issue| of_issue(issue, base)).collect();
    }
    if let Some(arm) = issue["errors"][0].as_array() {
        return arm.iter().flat_map(|issue| of_issue(issue, &path)).collect();
    }
    let is_literal = issue["code"] == "invalid_literal";
    let allowed =
        issue["options"].get(0).or(issue["values"].get(0)).or(issue.get("expected").filter(|_| is_literal));
    let message = issue["message"].as_str().or(issue["msg"].as_str()).unwrap_or_default();
    let want = match (allowed, issue["expected"].as_str()) {
        (Some(allowed), _) => Want::Exactly(allowed.clone()),
        (_, Some(expected)) => want_in(&format!("expected {expected}")),
        _ => want_in(message),
    };
    path.retain(|part| !is_arm_of_a_union(part));
    vec![Complaint {
        path,
        want,
        found: message.split_once("received ").and_then(|(_, found)| kind_named(found)),
    }]
}

/// Go prints a struct that has no name in full, so one wrong guess at its type gives away all its members.
fn go_struct(text: &str) -> Option<Complaint> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?<list>\[\])?\*?struct \{|\}|(?:(?<kind>[\w.\[\]*]+) )?"json:\\+"(?<name>[\w-]+)"#)
            .expect("a valid pattern")
    });
    let (_, definition) = text.split_once("into Go value of type struct {")?;
    // The structs that are open, each with whether it is the item of a list, and the one that has just closed.
    let (mut open, mut closed) = (vec![(Map::new(), false)], None);
    for token in TOKEN.captures_iter(&definition.replace("} ", "}")).take(MAX_COMPLAINTS) {
        if let Some(name) =
            token.name("name").map(|name| name.as_str()).filter(|name| !invent::is_better_absent(name))
        {
            let is_text = token.name("kind").is_some_and(|kind| kind.as_str() == "string");
            let value = closed
                .take()
                .unwrap_or_else(|| if is_text { invent::text(name) } else { invent::placeholder() });
            open.last_mut()?.0.insert(name.to_owned(), value);
        } else if token[0].ends_with('{') {
            open.push((Map::new(), token.name("list").is_some()));
        } else if &token[0] == "}" {
            let (members, is_item) = open.pop()?;
            closed = Some(if is_item { Value::Array(vec![members.into()]) } else { members.into() });
            if open.is_empty() {
                break;
            }
        }
    }
    Some(Complaint { path: Vec::new(), want: Want::Exactly(closed?), found: Some(Kind::Array) })
}

fn in_prose(text: &str) -> Vec<Complaint> {
    if let Some(complaint) = go_struct(text) {
        return vec![complaint];
    }
    let of_form = |form: &Regex| -> Vec<Complaint> {
        let complaints = form.captures_iter(text).take(MAX_COMPLAINTS).map(|found| {
            let part = |name| found.name(name).map_or("", |part| part.as_str());
            let parts = part("path").split(['.', '/']).filter(|part| !is_arm_of_a_union(part));
            let parts = parts.flat_map(|part| part.split(['[', ']'])).chain([part("member")]);
            let want = match (part("member"), part("go")) {
                ("", "") => want_in(part("message")),
                ("", go_type) => go_want(part("found"), go_type),
                _ => Want::Present,
            };
            let found = kind_named(part("found"));
            Complaint {
                path: parts.filter(|part| !part.is_empty()).map(str::to_owned).collect(),
                want,
                found,
            }
        });
        complaints.collect()
    };
    // The forms overlap, and the more telling come first.
    FORMS.iter().map(of_form).find(|found| !found.is_empty()).unwrap_or_default()
}

/// pydantic puts the type of each arm into the path.
fn is_arm_of_a_union(part: &str) -> bool {
    let is_generic =
        part.split_once('[').is_some_and(|(_, rest)| !rest.starts_with(|it: char| it.is_ascii_digit()));
    is_generic || matches!(part, "str" | "int" | "float" | "bool")
}

fn go_want(given: &str, go_type: &str) -> Want {
    match go_type.trim_start_matches('*') {
        list if list.starts_with('[') => Want::Kind(Kind::Array),
        "string" | "bool" => want_in(go_type),
        "time.Time" => Want::Exactly(invent::MOMENT.into()),
        number if ["int", "uint", "float"].iter().any(|start| number.starts_with(start)) => {
            Want::Kind(Kind::Integer)
        }
        // A named type is mostly a struct, and else a list.
        _ if given == "object" => Want::Different,
        _ => Want::Kind(Kind::Object),
    }
}

fn kind_named(word: &str) -> Option<Kind> {
    if let Want::Kind(kind) = want_in(word) { Some(kind) } else { None }
}

fn want_in(message: &str) -> Want {
    static CHOICE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)(?:expected(?: one of| tags:)?|should be) ['"]([^'"]*)['"]"#)
            .expect("a valid pattern")
    });
    if let Some(found) = CHOICE.captures(message) {
        return Want::Exactly(found[1].into());
    }
    let message = message.to_lowercase();
    let demand = message.split("received").next().unwrap_or_default();
    let of_word = |word: &str| {
        Some(match word {
            "required" | "nonoptional" => Want::Present,
            "datetime" | "timestamp" => Want::Exactly(invent::MOMENT.into()),
            "date" => Want::Exactly(invent::MOMENT[..10].into()),
            "url" => Want::Exactly(invent::URL.into()),
            "email" => Want::Exactly(invent::EMAIL.into()),
            "uuid" | "guid" => Want::Exactly(invent::UUID.into()),
            "null" | "none" => Want::Exactly(Value::Null),
            "string" if !demand.contains("must contain") && !demand.starts_with("string should") => {
                Want::Kind(Kind::String)
            }
            "number" | "integer" | "int" | "float" | "decimal" | "bigint" => Want::Kind(Kind::Integer),
            "boolean" | "bool" => Want::Kind(Kind::Boolean),
            "array" | "list" | "sequence" | "tuple" | "set" => Want::Kind(Kind::Array),
            "object" | "dictionary" | "record" | "map" | "struct" => Want::Kind(Kind::Object),
            _ => return None,
        })
    };
    demand.split(|it: char| !it.is_alphanumeric()).find_map(of_word).unwrap_or(Want::Different)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Vec<String> {
        complaints(text).iter().map(|it| format!("{} {:?}", it.path.join("/"), it.want)).collect()
    }

    #[test]
    fn zod_s_issues_are_read_as_json_and_as_prose() {
        let issues = json!([
            {"code": "invalid_type", "expected": "number", "received": "undefined", "path": ["items", 0, "id"]},
            {"code": "invalid_value", "values": ["open", "shut"], "path": ["state"]},
            {"code": "invalid_union", "path": ["owner"], "errors": [[{"expected": "string", "path": ["name"]}], []]},
        ]);
        let wanted =
            ["items/0/id Kind(Integer)", "state Exactly(String(\"open\"))", "owner/name Kind(String)"];
        assert_eq!(read(&format!("Error: Invalid input: {issues:#}")), wanted);
        assert_eq!(read(&json!({"error": issues.to_string()}).to_string()), wanted);
        assert_eq!(read(&issues.to_string()), wanted);
        assert_eq!(
            read(
                "Bad: id: Required, tags.0: Expected string, received object, kind: Invalid enum value. Expected 'a' | 'b'"
            ),
            ["id Present", "tags/0 Kind(String)", "kind Exactly(String(\"a\"))"]
        );
        let issues = r#"[{"expected": "string", "path": ["name"]}]"#;
        let quoted = format!("it answered {} at the start", serde_json::json!({"message": issues}));
        assert_eq!(read(&quoted), ["name Kind(String)"]);
        assert_eq!(read("Bad: : Expected array, received object"), [" Kind(Array)"]);
        assert_eq!(
            read("✖ Invalid input: expected boolean, received object\n  → at a[0].b"),
            ["a/0/b Kind(Boolean)"]
        );
    }

    #[test]
    fn pydantic_s_errors_are_read() {
        let text = "2 validation errors for Pet\nname\n  Field required [type=missing, input_value={}]\n    For more\n\
            tags.list[str]\n  Input should be a valid list [type=list_type, input_type=dict]";
        assert_eq!(read(text), ["name Present", "tags Kind(Array)"]);
        assert_eq!(
            read("1 validation error for list[Pet]\n  Input should be a valid list [type=list_type"),
            [" Kind(Array)"]
        );
    }

    #[test]
    fn compiled_parsers_errors_are_read() {
        assert_eq!(read("json: cannot unmarshal object into Go value of type []*pets.Pet"), [" Kind(Array)"]);
        assert_eq!(read("json: cannot unmarshal object into Go value of type pets.Hits"), [" Different"]);
        assert_eq!(
            read("cannot unmarshal string into Go struct field Pet.owner.id of type int64"),
            ["owner/id Kind(Integer)"]
        );
        let unnamed =
            r#"array into Go value of type struct { A []struct { B string "json:\"b\"" } "json:\"a\"" }"#;
        assert_eq!(complaints(unnamed)[0].want, Want::Exactly(json!({"a": [{"b": "b-1"}]})));
        assert_eq!(read("missing field `name` at line 1 column 2"), ["name Present"]);
    }

    #[test]
    fn an_ordinary_refusal_is_no_complaint() {
        assert!(!is_complaint("Error executing tool get_pet: Expected the body to be a dictionary"));
        assert!(!is_complaint("Error: the pet was not found (404)"));
    }
}
