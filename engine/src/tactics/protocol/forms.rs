//! Resource templates and prompts take named strings. Dressed up as tools, they get the same values that tools
//! do: from descriptions, from the server's files and from earlier replies.

use arbitrary::Unstructured;
use serde_json::{Map, Value, json};

use super::uri_template;
use crate::base::uri::template_values;
use crate::model::catalog::{Catalog, Tool};
use crate::model::program::{Action, Program, Step};
use crate::schema::dice::Dice;
use crate::schema::{Kind, Mode, Role, Slot};
use crate::search::Knowledge;

pub struct Form {
    /// The URI template, or the prompt's name.
    name: String,
    /// Tells it from every tool and every other form.
    pub subject: String,
    pub is_prompt: bool,
    pub stand_in: Tool,
}

/// A request for a prompt or a templated resource, taken apart again.
pub struct Filled<'a> {
    /// The URI template, or the prompt's name.
    pub name: &'a str,
    pub is_prompt: bool,
    /// In the server's list.
    pub entry: &'a Value,
    /// By field, decoded.
    pub values: Value,
}

impl<'a> Filled<'a> {
    /// `sent` is the step's payload as it was sent.
    pub fn of(catalog: &'a Catalog, step: &Step, sent: &Value) -> Option<Self> {
        let Action::Request { method, .. } = &step.action else { return None };
        if method == "prompts/get" {
            let entry = catalog.prompts.iter().find(|entry| entry["name"] == sent["name"])?;
            return Some(Self {
                name: entry["name"].as_str()?,
                is_prompt: true,
                entry,
                values: sent["arguments"].clone(),
            });
        }
        let uri = sent["uri"].as_str().filter(|_| method == "resources/read")?;
        let fitting = catalog.resource_templates.iter().filter_map(|entry| {
            let name = entry["uriTemplate"].as_str()?;
            Some((name, entry, template_values(name, uri)?))
        });
        // The template that spells out most of the URI.
        let (name, entry, values) =
            fitting.min_by_key(|(.., values)| values.iter().map(|(_, value)| value.len()).sum::<usize>())?;
        Some(Self { name, is_prompt: false, entry, values: values.into_iter().collect() })
    }

    /// `None` for a field that the server does not list.
    pub fn slot(&self, field: &str) -> Option<Slot> {
        let mut arguments = self.entry["arguments"].as_array().into_iter().flatten();
        let described = if self.is_prompt { arguments.find(|it| it["name"] == field)? } else { self.entry };
        let description = described["description"].as_str().unwrap_or_default().to_owned();
        let role = Role::guess(field, Kind::String, "", &description);
        Some(Slot { description, role, ..Slot::named(field, Kind::String) })
    }
}

impl Form {
    pub fn all_of(catalog: &Catalog) -> Vec<Self> {
        let templates = catalog.resource_templates.iter().filter_map(|entry| {
            let template = entry["uriTemplate"].as_str()?;
            let fields = uri_template::variables(template).into_iter();
            Self::new(template, false, fields.map(|(name, required)| (name, required, &entry["description"])))
        });
        let prompts = catalog.prompts.iter().filter_map(|entry| {
            let arguments = entry["arguments"].as_array().into_iter().flatten();
            let fields = arguments.filter_map(|field| {
                Some((field["name"].as_str()?, field["required"] == true, &field["description"]))
            });
            Self::new(entry["name"].as_str()?, true, fields)
        });
        templates.chain(prompts).collect()
    }

    /// A field is a name, whether it is required, and a description.
    fn new<'a>(
        name: &str,
        is_prompt: bool,
        fields: impl Iterator<Item = (&'a str, bool, &'a Value)>,
    ) -> Option<Self> {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for (field, is_required, description) in fields {
            let schema = json!({"type": "string", "description": description.as_str().unwrap_or_default()});
            if properties.insert(field.to_owned(), schema).is_none() && is_required {
                required.push(field);
            }
        }
        let schema = json!({"type": "object", "properties": properties, "required": required});
        let stand_in = Tool::from_entry(json!({"name": name, "inputSchema": schema}))?;
        let subject = format!("{} {name}", if is_prompt { "prompts/get" } else { "resources/read" });
        Some(Self { name: name.to_owned(), subject, is_prompt, stand_in })
    }

    pub fn is(&self, filled: &Filled) -> bool {
        self.name == filled.name && self.is_prompt == filled.is_prompt
    }

    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.stand_in.input().slots().iter().map(|slot| slot.name.as_str())
    }

    /// A read of the resource or a request for the prompt, after any steps that produce its values.
    pub fn request(&self, knowledge: &Knowledge, mode: Mode, u: &mut Unstructured) -> Option<Program> {
        let (mut program, mut values) = self.draft(knowledge, mode, u)?;
        // No schema says so, but many of these strings are parsed as numbers.
        if let Some(fields) = values.as_object_mut().filter(|_| u.one_in(3)) {
            fields.values_mut().filter(|_| !u.one_in(3)).for_each(|field| *field = "1".into());
        }
        program.push(self.step(&values, !self.is_prompt && !u.one_in(3)));
        Some(program)
    }

    /// Values for the fields, after the steps that produce them.
    pub fn draft(&self, knowledge: &Knowledge, mode: Mode, u: &mut Unstructured) -> Option<(Program, Value)> {
        let mut program = knowledge.fresh_call(&self.stand_in, mode, u);
        let values = program.steps.pop()?.payload()?.clone();
        Some((program, values))
    }

    /// Without `encode`, values go into a URI as they are.
    pub fn step(&self, values: &Value, encode: bool) -> Step {
        match self.is_prompt {
            true => Step::request("prompts/get", json!({"name": self.name, "arguments": values})),
            false => Step::request(
                "resources/read",
                json!({"uri": uri_template::expand(&self.name, values, encode)}),
            ),
        }
    }

    pub fn completion(&self, field: &str, typed: &str) -> Step {
        let reference = if self.is_prompt {
            json!({"type": "ref/prompt", "name": self.name})
        } else {
            json!({"type": "ref/resource", "uri": self.name})
        };
        Step::request(
            "completion/complete",
            json!({"ref": reference, "argument": {"name": field, "value": typed}}),
        )
    }
}
