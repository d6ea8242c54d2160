//! Resource templates and prompts take named strings. Dressed up as tools, they get the same values that tools
//! do: from descriptions, from the server's files and from earlier replies.

use arbitrary::Unstructured;
use serde_json::{Map, Value, json};

use super::uri_template;
use crate::model::catalog::{Catalog, Tool};
use crate::model::program::{Program, Step};
use crate::schema::Mode;
use crate::schema::dice::Dice;
use crate::search::Knowledge;

pub struct Form {
    /// The URI template, or the prompt's name.
    name: String,
    is_prompt: bool,
    stand_in: Tool,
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
        Some(Self { name: name.to_owned(), is_prompt, stand_in })
    }

    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.stand_in.input().slots().iter().map(|slot| slot.name.as_str())
    }

    /// A read of the resource or a request for the prompt, after any steps that produce its values.
    pub fn request(&self, knowledge: &Knowledge, mode: Mode, u: &mut Unstructured) -> Option<Program> {
        let mut program = knowledge.fresh_call(&self.stand_in, mode, u);
        let mut values = program.steps.pop()?.payload()?.clone();
        // No schema says so, but many of these strings are parsed as numbers.
        if let Some(fields) = values.as_object_mut().filter(|_| u.one_in(3)) {
            fields.values_mut().filter(|_| !u.one_in(3)).for_each(|field| *field = "1".into());
        }
        program.push(if self.is_prompt {
            Step::request("prompts/get", json!({"name": self.name, "arguments": values}))
        } else {
            Step::request(
                "resources/read",
                json!({"uri": uri_template::expand(&self.name, &values, !u.one_in(3))}),
            )
        });
        Some(program)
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
