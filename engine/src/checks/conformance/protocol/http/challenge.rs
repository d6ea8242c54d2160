//! `protocol` for how a server turns a client away. A server need not use OAuth at all, so a finding is `low` unless the
//! server itself points to resource metadata.

use crate::checks::Case;
use crate::model::program::Credential;
use crate::model::trace::{HttpReply, ResourceMetadata};
use crate::model::violation::Severity::{Low, Medium};
use crate::model::violation::{Check, Violation};

pub fn judge(case: &Case, index: usize, reply: &HttpReply) -> Option<Violation> {
    let step = &case.program.steps[index];
    let has_bad_token = matches!(step.credential, Some(Credential::Wrong | Credential::Cut));
    let challenges = reply.headers.iter().filter(|(name, _)| name == "www-authenticate");
    let challenge: String = challenges.map(|(_, value)| value.to_ascii_lowercase()).collect();
    let gives_401_to_strangers = || {
        case.steps().any(|(_, step, it)| {
            step.http.anonymous && it.http.as_ref().is_some_and(|it| it.status == Some(401))
        })
    };
    let (severity, wrong) = match (reply.status?, reply.resource_metadata) {
        (401, _) if !step.http.anonymous => return None,
        (401, _) if challenge.is_empty() => (Low, "a 401 has no WWW-Authenticate header"),
        (401, Some(ResourceMetadata::Absent)) if challenge.contains("resource_metadata") => {
            (Medium, "the resource metadata that a 401 points to is not served")
        }
        (401, Some(ResourceMetadata::Absent)) if challenge.contains("bearer") => {
            (Low, "a 401 asks for a bearer token, but no resource metadata says where to get one")
        }
        (401, Some(ResourceMetadata::Incomplete)) => {
            (Medium, "the resource metadata lacks `resource` or `authorization_servers`")
        }
        (500.., _) if has_bad_token && gives_401_to_strangers() => {
            (Medium, "an invalid token gets a 5xx, not 401")
        }
        (400 | 403, _) if has_bad_token && gives_401_to_strangers() => {
            (Low, "an invalid token does not get 401")
        }
        _ => return None,
    };
    let violation = Violation::new(Check::Protocol, index, case.subject(index), wrong, wrong);
    Some(violation.with_severity(severity).for_all_tools())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::trace::Outcome;
    use crate::target::case_builder::CaseBuilder;

    #[test]
    fn a_401_must_lead_to_complete_metadata() {
        let severity = |challenge: Option<&str>, metadata| {
            let mut built = CaseBuilder::default().ending("get", json!({}), Outcome::Lost);
            built.program.steps[0].http.anonymous = true;
            let headers = challenge.iter().map(|it| ("www-authenticate".into(), it.to_string())).collect();
            let reply =
                HttpReply { status: Some(401), headers, resource_metadata: metadata, ..HttpReply::default() };
            judge(&built.case(), 0, &reply).map(|violation| violation.severity)
        };
        let pointing = Some(r#"Bearer resource_metadata="http://localhost/m""#);
        assert_eq!(severity(None, None), Some(Low));
        assert_eq!(severity(Some("Bearer"), Some(ResourceMetadata::Absent)), Some(Low));
        assert_eq!(severity(pointing, Some(ResourceMetadata::Absent)), Some(Medium));
        assert_eq!(severity(pointing, Some(ResourceMetadata::Incomplete)), Some(Medium));
        assert_eq!(severity(pointing, None), None);
        assert_eq!(severity(Some("Bearer"), Some(ResourceMetadata::Complete)), None);
        assert_eq!(severity(Some("Basic"), Some(ResourceMetadata::Absent)), None);
    }
}
