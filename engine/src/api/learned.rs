//! The replies with which each tool has worked. They are kept between runs.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::route;
use crate::model::api::{ApiReply, ApiRequest};

const ROUTES_PER_SUBJECT: usize = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LearnedReplies {
    version: u32,
    /// By tool or method. Two tools may ask one route for different things, as with GraphQL.
    replies: BTreeMap<String, Vec<ApiReply>>,
}

impl Default for LearnedReplies {
    fn default() -> Self {
        Self { version: Self::FORMAT_VERSION, replies: BTreeMap::new() }
    }
}

impl LearnedReplies {
    pub const FORMAT_VERSION: u32 = 1;

    pub fn routes(&self) -> BTreeSet<&str> {
        self.replies.values().flatten().map(|reply| reply.to.as_str()).collect()
    }

    pub fn retain(&mut self, keep: impl Fn(&ApiReply) -> bool) {
        self.replies.values_mut().for_each(|replies| replies.retain(&keep));
    }

    /// Each guess takes the place of an older one for its route. A documented reply stays in its file.
    pub fn insert(&mut self, subject: &str, replies: impl IntoIterator<Item = ApiReply>) {
        for reply in replies.into_iter().filter(ApiReply::is_guessed) {
            let known = self.replies.entry(subject.to_owned()).or_default();
            match known.iter().position(|old| old.to == reply.to) {
                Some(old) => known[old] = reply,
                None => known.extend((known.len() < ROUTES_PER_SUBJECT).then_some(reply)),
            }
        }
    }

    pub fn merge(&mut self, newer: Self) {
        newer.replies.into_iter().for_each(|(subject, replies)| self.insert(&subject, replies));
    }

    pub(super) fn own(&self, subject: &str, request: &ApiRequest) -> Option<&ApiReply> {
        closest(self.replies.get(subject)?, request)
    }

    /// What another tool accepts from the same route is a good first guess.
    pub(super) fn of_another(&self, route: &str) -> Option<&ApiReply> {
        self.replies.values().flatten().find(|reply| reply.to == route)
    }
}

fn closest<'a>(replies: &'a [ApiReply], request: &ApiRequest) -> Option<&'a ApiReply> {
    let fitting = replies.iter().filter_map(|reply| Some((route::fit(&reply.to, request)?, reply)));
    fitting.max_by_key(|(fit, _)| *fit).map(|(_, reply)| reply)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn version_1_opens_whole() {
        let stored = json!({"version": 1, "replies": {"get_pet": [
            {"to": "GET /pets/*", "json": {"name": "name-1"}},
            {"to": "POST /photos", "status": 201, "type": "text/plain", "text": "done"},
        ]}});
        assert_eq!(json!(LearnedReplies::deserialize(&stored).unwrap()), stored);
    }
}
