//! Replies that the user vouches for, from a HAR or an OpenAPI file.

mod example;
mod har;
mod openapi;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde_json::Value;

use self::openapi::Specification;
use super::route;
use crate::model::api::ApiReply;

#[derive(Default)]
pub struct Documented {
    /// By route.
    recorded: Vec<(String, Operation)>,
    specifications: Vec<Specification>,
}

#[derive(Clone, Debug, Default)]
pub struct Operation {
    pub reply: ApiReply,
    /// Other bodies that the file allows.
    pub alternatives: Arc<[Value]>,
}

impl Documented {
    /// The error says what is wrong with the file.
    pub fn add_har(&mut self, text: &str) -> Result<(), String> {
        self.recorded.extend(har::read(text)?);
        Ok(())
    }

    /// The error says what is wrong with the file.
    pub fn add_openapi(&mut self, document: Value) -> Result<(), String> {
        self.specifications.push(Specification::read(document)?);
        Ok(())
    }

    /// Recorded traffic goes before a specification. `path` is the request's own, and `route` says which parts vary.
    pub(super) fn find(&self, route: &str, path: &str) -> Option<&Operation> {
        let recorded = self
            .recorded
            .iter()
            .filter_map(|(other, operation)| Some((route::likeness(route, other)?, operation)));
        let (method, _) = route.split_once(' ')?;
        let specified =
            || self.specifications.iter().find_map(|specification| specification.find(method, path));
        recorded.max_by_key(|(likeness, _)| *likeness).map(|(_, operation)| operation).or_else(specified)
    }
}

fn is_json(media_type: &str) -> bool {
    media_type.split(';').next().is_some_and(|kind| kind.trim().ends_with("json") || kind == "*/*")
}
