//! Reads an OpenAPI 3.0 or 3.1 document. A vendor's has thousands of operations, so each is read when first asked for.

use std::sync::OnceLock;

use serde_json::Value;

use super::example::{Example, Fullness, resolve};
use super::{Operation, is_json};
use crate::api::{invent, route};
use crate::base::json;
use crate::base::text::shorten;
use crate::model::api::{ApiReply, Requirements};

const METHODS: [&str; 8] = ["get", "put", "post", "delete", "options", "head", "patch", "trace"];

pub struct Specification {
    document: Value,
    operations: Vec<Entry>,
}

struct Entry {
    /// The key under `paths`.
    template: String,
    method: &'static str,
    route: String,
    operation: OnceLock<Operation>,
}

impl Specification {
    pub fn read(document: Value) -> Result<Self, String> {
        // YAML makes a number of an unquoted `3.1`.
        let version = json::as_text(&document["openapi"]).into_owned();
        if document.get("swagger").is_some() {
            return Err("it is Swagger 2.0; convert it to OpenAPI 3 first".into());
        } else if document.get("openapi").is_none() {
            return Err("it has no `openapi` key, and so is no OpenAPI document".into());
        } else if !version.starts_with('3') {
            return Err(format!("it is OpenAPI {}, and only version 3 is read", shorten(&version, 20)));
        }
        let (mut operations, mut elsewhere) = (Vec::new(), None);
        for (template, item) in
            document["paths"].as_object().into_iter().flatten().filter(|(path, _)| path.starts_with('/'))
        {
            let Some(item) = resolve(&document, item) else {
                elsewhere = item["$ref"].as_str();
                continue;
            };
            // Some vendors tell two operations on one path apart by a fragment or a query.
            let segments = template.split(['#', '?']).next().unwrap_or_default().split('/');
            let route = segments
                .map(|segment| if segment.contains('{') { route::VARIABLE } else { segment })
                .collect::<Vec<_>>()
                .join("/");
            let entry = |method| Entry {
                template: template.clone(),
                method,
                route: route.clone(),
                operation: OnceLock::new(),
            };
            operations.extend(METHODS.into_iter().filter(|method| item[*method].is_object()).map(entry));
        }
        match (operations.is_empty(), elsewhere) {
            (_, Some(file)) => Err(format!(
                "it refers to `{}` for a path; bundle it into one file first",
                shorten(file, 100)
            )),
            (true, _) => Err("it has no operation under `paths`".into()),
            _ => Ok(Self { document, operations }),
        }
    }

    pub fn find(&self, method: &str, path: &str) -> Option<&Operation> {
        let candidates =
            self.operations.iter().rev().filter(|entry| entry.method.eq_ignore_ascii_case(method));
        let (_, entry) = candidates
            .filter_map(|entry| Some((route::fit_under_any_base(&entry.route, path)?, entry)))
            .max_by_key(|(fit, _)| *fit)?;
        Some(entry.operation.get_or_init(|| self.operation(entry).unwrap_or_default()))
            .filter(|it| it.reply != ApiReply::default())
    }

    fn operation(&self, entry: &Entry) -> Option<Operation> {
        let item = resolve(&self.document, &self.document["paths"][&entry.template])?;
        let responses = item[entry.method]["responses"].as_object()?;
        let (status, response) = responses
            .iter()
            .filter(|(status, _)| status.starts_with('2'))
            .min_by_key(|(status, _)| *status)?;
        let (status, response) = (status.parse().unwrap_or(200), resolve(&self.document, response)?);
        let documented = Some(self.requirements(item, &item[entry.method]));
        let content = response["content"].as_object().into_iter().flatten();
        let Some((_, media)) = content.clone().find(|(kind, _)| is_json(kind)) else {
            let reply = match content.map(|(kind, _)| kind).next() {
                Some(kind) => ApiReply::text(status, kind, "text-1"),
                None if status == 204 => ApiReply { documented, ..ApiReply::text(status, "text/plain", "") },
                // A file that says nothing of the body does not say that there is none.
                None => ApiReply::json(status, invent::placeholder()),
            };
            return Some(Operation { reply, ..Operation::default() });
        };
        let [full, others @ ..] = [Fullness::Everything, Fullness::Required, Fullness::Nulls]
            .map(|fullness| Example::of(&self.document, &media["schema"], fullness));
        let stated = media.get("example").or_else(|| {
            resolve(&self.document, media["examples"].as_object()?.values().next()?)?.get("value")
        });
        let (body, is_sure) = match stated.filter(|stated| stated.is_object() || stated.is_array()) {
            Some(stated) if !full.is_sure => (stated.clone(), true),
            _ => (full.value, full.is_sure),
        };
        let mut alternatives: Vec<Value> = others
            .into_iter()
            .filter(|it| is_sure && it.is_sure && it.value != body)
            .map(|it| it.value)
            .collect();
        alternatives.dedup();
        let reply = ApiReply { documented: documented.filter(|_| is_sure), ..ApiReply::json(status, body) };
        Some(Operation { reply, alternatives: alternatives.into() })
    }

    fn requirements(&self, item: &Value, operation: &Value) -> Requirements {
        let resolved = |value| resolve(&self.document, value).unwrap_or(&Value::Null);
        let parameters = [item, operation]
            .into_iter()
            .filter_map(|it| it["parameters"].as_array())
            .flatten()
            .map(resolved);
        // An object or a list may be spelled under other names.
        let is_single = |it: &Value| {
            resolve(&self.document, &it["schema"])
                .is_some_and(|schema| schema["type"] != "object" && schema["type"] != "array")
        };
        let required = parameters.filter(|it| it["in"] == "query" && it["required"] == true && is_single(it));
        let content = resolved(&operation["requestBody"])["content"].as_object().into_iter().flatten();
        let schema = content
            .into_iter()
            .find(|(kind, _)| is_json(kind))
            .map_or(&Value::Null, |(_, media)| resolved(&media["schema"]));
        let properties =
            schema["properties"].as_object().into_iter().flatten().map(|(name, it)| (name, resolved(it)));
        let is_sent = |name: &&str| resolved(&schema["properties"][*name])["readOnly"] != true;
        Requirements {
            query: required.filter_map(|it| Some(it["name"].as_str()?.to_owned())).collect(),
            members: schema["required"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .filter(is_sent)
                .map(str::to_owned)
                .collect(),
            types: properties
                .filter_map(|(name, it)| Some((name.clone(), it["type"].as_str()?.to_owned())))
                .collect(),
        }
    }
}
