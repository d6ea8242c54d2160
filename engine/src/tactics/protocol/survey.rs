//! One legal request for everything that the server offers, and one for each thing that it does not have.

use arbitrary::Unstructured;
use serde_json::{Value, json};

use super::forms::Form;
use super::{UNKNOWN_METHOD, UNKNOWN_NAME, UNKNOWN_URI};
use super::{bare, liveness, notify, plain_call};
use crate::model::catalog::Catalog;
use crate::model::catalog::LISTS;
use crate::model::program::template::Directive;
use crate::model::program::{Action, Program, Step, UNKNOWN_TOOL};
use crate::model::revision::Revision;
use crate::model::task;
use crate::schema::Mode;
use crate::search::Knowledge;

/// How many resources, and how many templates and prompts, the survey tries. The rest are left to random
/// tactics.
const MAX_ENTRIES: usize = 40;
const MAX_PAGES: usize = 8;
const TOOLS_UNDER_SUBSCRIPTION: usize = 4;
/// Long enough for a notification to follow its cause.
pub const SETTLE_MS: u64 = 20;

pub fn programs(knowledge: &Knowledge) -> Vec<Program> {
    let (catalog, revision) = (&knowledge.catalog, knowledge.catalog.default_revision());
    let mut programs: Vec<Program> = list_methods(catalog).map(page_through).collect();
    programs.push(liveness(knowledge).into());
    programs.extend(
        (0..catalog.resources.len().min(MAX_ENTRIES)).filter_map(|index| read_listed(knowledge, index)),
    );
    for form in Form::all_of(catalog).iter().take(MAX_ENTRIES) {
        programs.extend(form.request(knowledge, Mode::Conform, &mut Unstructured::new(&[])));
        programs.extend(
            form.fields().filter(|_| completes(catalog)).map(|field| form.completion(field, "").into()),
        );
    }
    programs.extend(refusals(catalog, revision).into_iter().map(Program::from));
    programs.extend(list_methods(catalog).map(|method| {
        Program::new(vec![bare(method), Step::request(method, json!({"cursor": UNKNOWN_NAME}))])
    }));
    let notifications = ["notifications/wallfacer/unknown", "notifications/roots/list_changed"];
    programs.extend(
        notifications.map(|method| Program::new(vec![notify(method, Value::Null), liveness(knowledge)])),
    );
    programs.extend(subscription(knowledge, revision));
    programs
}

pub fn list_methods(catalog: &Catalog) -> impl Iterator<Item = &'static str> {
    let is_offered = |capability: &str| {
        catalog.declares(capability) || (capability == "tools" && !catalog.tools.is_empty())
    };
    LISTS.iter().filter(move |list| is_offered(list.capability)).map(|list| list.method)
}

/// The oldest revision has completions but no capability for them.
pub fn completes(catalog: &Catalog) -> bool {
    catalog.declares("completions") || catalog.revisions.first() == Some(&Revision::V2024_11_05)
}

/// A step whose cursor is missing is skipped, so a short list costs one request.
fn page_through(method: &str) -> Program {
    let next = |step| {
        Step::request(
            method,
            json!({"cursor": Directive::Result { step, path: "/nextCursor".into(), word: None }}),
        )
    };
    Program::new([bare(method)].into_iter().chain((0..MAX_PAGES).map(next)).collect())
}

pub fn listed_uri(knowledge: &Knowledge, index: usize) -> Option<String> {
    Some(knowledge.target.portable(knowledge.catalog.resources.get(index)?["uri"].as_str()?))
}

pub fn read_listed(knowledge: &Knowledge, index: usize) -> Option<Program> {
    Some(Step::request("resources/read", json!({"uri": listed_uri(knowledge, index)?})).into())
}

pub fn refusals(catalog: &Catalog, revision: Revision) -> Vec<Step> {
    let mut steps = vec![bare(UNKNOWN_METHOD)];
    let mut if_declared = |capability, step| steps.extend(catalog.declares(capability).then_some(step));
    if_declared("tools", Step::call(UNKNOWN_TOOL, json!({})));
    if_declared("resources", Step::request("resources/read", json!({"uri": UNKNOWN_URI})));
    if_declared("prompts", Step::request("prompts/get", json!({"name": UNKNOWN_NAME})));
    for method in ["tasks/get", "tasks/result", "tasks/cancel"] {
        if_declared("tasks", Step::request(method, json!({"taskId": UNKNOWN_NAME})));
    }
    if let Some(prompt) = catalog.prompts.iter().find(|prompt| prompt["arguments"][0]["required"] == true) {
        if_declared(
            "prompts",
            Step::request("prompts/get", json!({"name": prompt["name"], "arguments": {}})),
        );
    }
    if revision.has_handshake() {
        for level in [UNKNOWN_NAME, "emergency", "debug"] {
            if_declared("logging", Step::request("logging/setLevel", json!({"level": level})));
        }
    } else {
        steps.extend([bare("ping"), Step::request("logging/setLevel", json!({"level": "debug"}))]);
        if catalog.greeting["capabilities"]["extensions"].get(task::EXTENSION).is_some() {
            steps.push(Step::request("tasks/get", json!({"taskId": UNKNOWN_NAME})));
        }
    }
    steps
}

/// Subscribes to what the server says can change, and makes a few calls that may change it.
pub fn subscription(knowledge: &Knowledge, revision: Revision) -> Option<Program> {
    let capabilities = &knowledge.catalog.greeting["capabilities"];
    let uri = listed_uri(knowledge, 0).filter(|_| capabilities["resources"]["subscribe"] == true);
    let calls = knowledge.tools().take(TOOLS_UNDER_SUBSCRIPTION).map(|tool| plain_call(knowledge, tool));
    let mut program = Program::new(Vec::new());
    if revision.has_handshake() {
        let params = json!({"uri": uri?});
        program.push(Step::request("resources/subscribe", params.clone()));
        calls.for_each(|call| _ = program.append(&call));
        // Unsubscribe twice: the second time there is no subscription to end.
        program.steps.extend([(); 2].map(|()| Step::request("resources/unsubscribe", params.clone())));
        return Some(program);
    }
    // Only one list is asked for, so that news of another would show.
    let list =
        ["tools", "prompts", "resources"].into_iter().find(|list| capabilities[list]["listChanged"] == true);
    if uri.is_none() && list.is_none() {
        return None;
    }
    program.push(listen(list, Vec::from_iter(uri)));
    calls.for_each(|call| _ = program.append(&call));
    program.steps.extend([
        Step::wait(SETTLE_MS),
        Action::Cancel { step: 0 }.into(),
        bare(revision.liveness_method()),
    ]);
    Some(program)
}

/// Opens a subscription to changes of these lists and resources, which lasts until it is cancelled.
pub fn listen<'a>(lists: impl IntoIterator<Item = &'a str>, uris: Vec<String>) -> Step {
    let mut filter = json!({"resourceSubscriptions": uris});
    lists.into_iter().for_each(|list| filter[format!("{list}ListChanged")] = true.into());
    Step::request("subscriptions/listen", json!({"notifications": filter})).in_parallel()
}
