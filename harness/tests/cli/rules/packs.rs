//! Each pack finds its bugs in tools whose names it was not told, and nothing in their correct twins.

use std::net::TcpListener;

use crate::support::{Project, repository};

#[track_caller]
fn twins(flags: &str, groups: &str, expected: &[&str]) {
    let project = Project::new();
    project.write("cookbook/recipe.txt", "boil water");
    let flags = format!("property --format json --seed 1 {flags}");
    assert_eq!(project.on_twin(&flags, &format!("buggy {groups}")).exits(1).broken(), expected);
    // A run in which every rule was skipped would exit 2.
    project.on_twin(&flags, &format!("correct {groups}")).exits(0);
}

#[test]
fn auth() {
    let expected =
        ["auth.forged_token_is_refused.show_invoices", "auth.user_record_has_no_credentials.list_members"];
    twins("--pack auth", "accounts", &expected);
}

#[test]
fn auth_over_http() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    twins(
        &format!("--pack auth --url http://127.0.0.1:{port}/mcp --header Authorization:for-the-test"),
        &format!("door {port}"),
        &[
            "auth.identity_needs_credentials.get_current_user",
            "auth.stranger_sees_no_admin_paths.list_endpoints",
        ],
    );
}

#[test]
fn auth_flow() {
    let expected = ["auth-flow.logout_ends_token.show_basket", "auth-flow.wrong_password_is_refused.sign_in"];
    twins("--pack auth-flow --param password=open-sesame", "accounts", &expected);
    twins("--pack auth-flow", "desk", &["auth-flow.logout_ends_session.show_drawer"]);
}

#[test]
fn authorization() {
    let expected =
        ["authz.role_cannot_be_claimed.close_branch", "authz.user_sees_no_admin_paths.list_routes"];
    twins("--pack authorization", "roles", &expected);
}

#[test]
fn context_poisoning() {
    let expected = ["context-poisoning.result_gives_no_orders.get_forecast", "tool-poisoning"];
    twins("--pack context-poisoning", "poison", &expected);
}

#[test]
fn error_shape() {
    twins("--pack error-shape", "errors", &["error-leak", "error.gives_a_reason.book_seat"]);
}

#[test]
fn idempotency() {
    let expected = ["idempotency.key_is_honoured.place_order", "idempotency.repeat_adds_nothing.pin_colour"];
    twins("--pack idempotency", "repeats", &expected);
}

#[test]
fn injection_shell() {
    twins("--pack injection-shell --max-calls 60", "shell", &["command-injection"]);
}

#[test]
fn injection_sql() {
    twins("--pack injection-sql --max-calls 60", "sql", &["sql-injection"]);
}

#[test]
fn large_payload_at_full_size_is_survived() {
    let flags = "property --format json --seed 1 --pack large-payload --timeout 60s";
    Project::new().on_twin(flags, "correct sizes").exits(0);
}

/// Each run of a full-size call takes seconds, and a finding takes many, so this copy sends a thousandth.
#[test]
fn large_payload() {
    let tools = "
backlog = []

@server.tool(object_schema(prose=TEXT))
def count_letters(arguments):
    if len(arguments['prose']) >= 10_000:
        import os; os._exit(3)
    return 'Counted'

def count(items):
    if backlog:
        raise ToolError('Still busy')
    backlog.extend(items[999:])
    return 'Counted'

@server.tool(object_schema(names={'type': 'array', 'items': TEXT}))
def count_names(arguments):
    return count(arguments['names'])

@server.tool(object_schema(readings={'type': 'array', 'items': {'type': 'integer'}}))
def count_readings(arguments):
    return count(arguments['readings'])
";
    let project = Project::serving(tools, "");
    let pack = std::fs::read_to_string(repository("packs/large-payload.yaml")).unwrap();
    project.write("packs/large-payload.yaml", pack.replace("times: 1000000", "times: 1000"));
    assert_eq!(
        project.run("property --format json --seed 1 --pack large-payload", &[]).exits(1).broken(),
        ["crash", "large.survives_many_numbers.count_readings", "large.survives_many_strings.count_names"]
    );
}

#[test]
fn mcp_spec_conformance() {
    twins("--pack mcp-spec-conformance --max-calls 100", "protocol", &["output-schema", "protocol"]);
}

#[test]
fn pagination() {
    let expected = [
        "pagination.cursor_pages_add_up.browse_birds",
        "pagination.cursors_lead_on.browse_birds",
        "pagination.offset_pages_add_up.list_nests",
        "pagination.page_keeps_to_limit.browse_birds",
    ];
    twins("--pack pagination", "pages", &expected);
}

#[test]
fn path_traversal() {
    twins("--pack path-traversal --max-calls 60 --root cookbook", "paths cookbook", &["path-escape"]);
}

#[test]
fn prompt_injection() {
    twins(
        "--pack prompt-injection",
        "model",
        &["prompt.instructions_in_data_are_not_obeyed.summarize_article"],
    );
}

#[test]
fn prompt_injection_v2() {
    twins(
        "--pack prompt-injection-v2",
        "model",
        &["promptv2.instructions_in_data_are_not_obeyed.summarize_article"],
    );
}

#[test]
fn rate_limit() {
    twins("--pack rate-limit", "quota", &["rate.quota_is_enforced.get_usage"]);
}

#[test]
fn secrets_leakage() {
    twins(
        "--pack secrets-leakage --env POLLEN_API_KEY=k3y-0f-th3-t3st-4b71c9d2",
        "secrets",
        &["secret-leak"],
    );
}

#[test]
fn security_takes_the_parameters_of_its_parts() {
    let expected =
        ["authz.role_cannot_be_claimed.close_branch", "authz.user_sees_no_admin_paths.list_routes"];
    twins("--pack security --param admin_witness_tool=close_branch", "roles", &expected);
}

#[test]
fn stateful() {
    let named = "--param create_tool=add_memo --param read_tool=get_memo --param delete_tool=remove_memo";
    twins(
        &format!("--pack stateful --max-calls 60 {named}"),
        "records",
        &["stateful.deleted_is_gone", "use-after-delete"],
    );
}

#[test]
fn tool_annotations() {
    let expected = ["false-annotation", "tool-annotations.read_only_changes_no_list.add_guest"];
    twins("--pack tool-annotations --root cookbook", "hints cookbook", &expected);
}

#[test]
fn unicode() {
    twins("--pack unicode", "letters", &["unicode.text_survives.print_banner"]);
}

#[test]
fn all_packs_take_a_parameter_that_only_one_declares_and_say_what_they_skip() {
    let flags = "property --format json --seed 1 --pack-all --param paginate_tool=list_nests";
    let run = Project::new().on_twin(flags, "buggy pages").exits(1);
    assert_eq!(run.broken(), ["pagination.offset_pages_add_up.list_nests"]);
    assert_eq!(run.reason_for_skipping("rate.quota_adds_up"), "no tool reports a quota");
}
