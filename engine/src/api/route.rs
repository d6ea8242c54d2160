//! A route names the requests that get one reply: a method and a path, with `*` for each segment that varies.
//!
//! It has no host, since a server's base URL differs from one machine to the next.

use serde_json::Value;

use crate::base::json;
use crate::base::uri;
use crate::model::api::ApiRequest;

pub const VARIABLE: &str = "*";
const MAX_SEGMENTS: usize = 24;

/// The route of a request that a call with these arguments caused.
pub fn of(request: &ApiRequest, arguments: &Value) -> String {
    let mut pieces = Vec::new();
    json::visit(arguments, &mut |_, value| {
        pieces.extend(value.as_str().into_iter().flat_map(|text| text.split('/').take(8)).map(str::to_owned));
    });
    let is_sent =
        |text: &str| pieces.iter().any(|piece| text == piece || (piece.len() > 3 && text.contains(piece)));
    let segments = request.segments().take(MAX_SEGMENTS).map(|segment| {
        let varies = !is_plain_word(segment) || is_sent(&uri::decoded(segment));
        if varies && !segment.is_empty() { VARIABLE } else { segment }
    });
    format!("{} /{}", request.method, segments.collect::<Vec<_>>().join("/"))
}

/// Ids, tokens and all the text that we invent hold a digit or an escape. So does a version, which is constant.
fn is_plain_word(segment: &str) -> bool {
    let is_version = || {
        segment.strip_prefix('v').is_some_and(|rest| rest.len() <= 7 && rest.starts_with(char::is_numeric))
    };
    let is_word =
        segment.len() <= 64 && !segment.contains(|it: char| it.is_ascii_digit() || it == '%' || it == '*');
    (is_word || is_version()) && !matches!(segment, "undefined" | "null" | "None")
}

/// How closely a route fits a request: the higher the closer. `None` if it does not.
pub fn fit(route: &str, request: &ApiRequest) -> Option<usize> {
    let Some((method, path)) = route.split_once(' ') else { return route.is_empty().then_some(0) };
    let wanted: Vec<&str> = path.split('/').skip(1).collect();
    let segments: Vec<&str> = request.segments().take(MAX_SEGMENTS).collect();
    (method == request.method).then(|| fit_segments(&wanted, &segments))?
}

/// The same for a path that leaves out the base, as those of an OpenAPI file do.
pub fn fit_under_any_base(wanted: &str, path: &str) -> Option<usize> {
    let [wanted, segments] =
        [wanted, path].map(|path| path.split('/').filter(|it| !it.is_empty()).collect::<Vec<_>>());
    let base = segments.len().checked_sub(wanted.len())?;
    // Without a word to hold on to, it would fit every request.
    (base == 0 || wanted.iter().any(|segment| *segment != VARIABLE))
        .then(|| fit_segments(&wanted, &segments[base..]))?
}

/// How much two routes have in common, if some request could fit both.
pub fn likeness(route: &str, other: &str) -> Option<usize> {
    let pairs = || route.split('/').zip(other.split('/'));
    let agree = pairs().all(|(left, right)| left == right || left == VARIABLE || right == VARIABLE);
    (agree && route.split('/').count() == other.split('/').count())
        .then(|| pairs().filter(|(left, right)| left == right).count())
}

fn fit_segments(wanted: &[&str], segments: &[&str]) -> Option<usize> {
    let score = |(wanted, segment): (&&str, &&str)| match *wanted {
        VARIABLE => Some(1),
        word => (word == *segment).then_some(MAX_SEGMENTS),
    };
    (wanted.len() == segments.len())
        .then(|| wanted.iter().zip(segments).map(score).sum::<Option<usize>>())?
        .map(|sum| sum + 1)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn arguments_ids_and_tokens_vary_and_words_and_versions_do_not() {
        let route = |line| of(&ApiRequest::of(line), &json!({"owner": "ann", "file": "docs/readme"}));
        assert_eq!(route("GET /v2/users/ann/files/docs/readme.md?a=1"), "GET /v2/users/*/files/*/*");
        assert_eq!(route("POST /bot81xQ/annals/17/"), "POST /*/annals/*/");
    }

    #[test]
    fn a_word_fits_more_closely_than_a_variable() {
        let fits = |route| fit(route, &ApiRequest::of("GET /users/me"));
        assert!(fits("GET /users/me") > fits("GET /users/*") && fits("GET /users/*") > fits(""));
        assert_eq!(
            [fits(""), fits("PUT /users/me"), fits("GET /*"), fits("GET /teams/*")],
            [Some(0), None, None, None]
        );
    }

    #[test]
    fn a_documented_route_fits_under_a_base_path_unless_it_has_no_word() {
        let fits = |route| fit_under_any_base(route, "/api/v1/pets/7").is_some();
        assert_eq!(["/pets/*", "/*", "/pets"].map(fits), [true, false, false]);
    }
}
