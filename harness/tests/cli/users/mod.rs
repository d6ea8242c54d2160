//! Live tests of `[users.NAME]`, `access-control` and OAuth.

mod oauth;

use serde_json::Value;

use crate::support::{Project, Run, python, repository};

const FUZZ: &str = "fuzz --format json --seed 1 --max-calls 700";
const PASSWORDS: [(&str, &str); 2] =
    [("SHOP_ALICE_PASSWORD", "made-up-for-alice"), ("SHOP_BOB_PASSWORD", "made-up-for-bob")];

fn assert_nothing_holds(project: &Project, run: &Run, secrets: &[&str]) {
    let files = walkdir::WalkDir::new(project.path(".wallfacer")).into_iter().flatten();
    let stored = files.filter_map(|file| std::fs::read(file.path()).ok());
    for text in stored
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        .chain([run.stdout.clone(), run.stderr.clone()])
    {
        assert!(secrets.iter().all(|secret| !text.contains(secret)), "{text}");
    }
}

fn shop() -> Project {
    let project = Project::new();
    for file in ["wallfacer.toml", "seed.sql", "postgres.py", "shop.py", "server.py", "correct_server.py"] {
        project.write(file, std::fs::read(repository(&format!("examples/shop/{file}"))).unwrap());
    }
    project
}

fn in_shop(project: &Project, flags: &str, script: &str) -> Run {
    Run::of(project.command().envs(PASSWORDS).args(flags.split_whitespace()).args(["--", python(), script]))
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn the_shops_bugs_are_found_and_replay_elsewhere() {
    let project = shop();
    let run = in_shop(&project, FUZZ, "server.py").exits(1);
    assert_eq!(
        run.bugs(),
        ["access-control get_order", "read-only-bypass run_report", "stuck-state add_review"]
    );
    assert_nothing_holds(&project, &run, &PASSWORDS.map(|(_, password)| password));
    let elsewhere = shop();
    std::fs::create_dir(elsewhere.path(".wallfacer")).unwrap();
    std::fs::rename(project.path(".wallfacer/corpus"), elsewhere.path(".wallfacer/corpus")).unwrap();
    let replay = |finding: &Value| format!("replay {}", finding["id"].as_str().unwrap());
    for finding in run.findings() {
        in_shop(&elsewhere, &replay(&finding), "server.py").exits(0);
        in_shop(&elsewhere, &replay(&finding), "correct_server.py").exits(1);
    }
    let config = std::fs::read_to_string(elsewhere.path("wallfacer.toml")).unwrap();
    elsewhere.write("wallfacer.toml", config.replace("users.bob", "users.carol"));
    let needs_bob = run.findings().into_iter().find(|finding| finding["check"] == "access-control").unwrap();
    assert!(in_shop(&elsewhere, &replay(&needs_bob), "server.py").exits(2).stderr.contains("[users.bob]"));
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn the_mended_shop_shows_nothing_and_all_its_tools_work() {
    in_shop(&shop(), &format!("{FUZZ} --min-tools 100%"), "correct_server.py").exits(0);
}

fn with_accounts(login: &str, bobs_password: &str) -> Project {
    let project = Project::new();
    let user = |name: &str, password: &str| {
        format!(
            "users.{name}.login = {{ tool = '{login}', arguments = {{ user = '{name}', password = '{password}' }} }}\n"
        )
    };
    let allowed = "allow_destructive.tools = ['.*']";
    project.write("wallfacer.toml", user("ada", "pw-ada-3141") + &user("bob", bobs_password) + allowed);
    project
}

fn on_shape(project: &Project, flags: &str, shape: &str) -> Run {
    let script = repository("harness/tests/cli/users/servers.py");
    project.run(flags, &[python(), &script].into_iter().chain(shape.split(' ')).collect::<Vec<_>>())
}

fn assert_found_only_before_the_mending(shape: &str, login: &str, bugs: &[&str]) {
    let project = with_accounts(login, "pw-bob-2718");
    let run = on_shape(&project, FUZZ, shape);
    let found = run.bugs();
    assert!(
        found.len() == bugs.len() && found.iter().zip(bugs).all(|(it, bug)| it.starts_with(bug)),
        "{found:?}"
    );
    assert_nothing_holds(&project, &run, &["pw-ada-3141", "pw-bob-2718", "sess-"]);
    on_shape(&with_accounts(login, "pw-bob-2718"), FUZZ, &format!("{shape} mended")).exits(0);
}

#[test]
fn a_failed_login_that_ends_the_session_costs_one_call_in_all() {
    let flags = "fuzz --format json --seed 1 --max-calls 200 --tactic mutation";
    let report = on_shape(&with_accounts("sign_in", "pw-bob-2718"), flags, "kiosk").exits(0).json();
    let [calls, successes] =
        ["calls", "successes"].map(|it| report["stats"]["tools"]["get_name"][it].as_u64().unwrap());
    assert!(calls > 20 && calls - successes == 1, "{successes} of {calls}");
}

#[test]
fn a_change_is_found_where_the_login_only_marks_the_session() {
    assert_found_only_before_the_mending("helpdesk", "sign_in", &["access-control close_ticket"]);
}

#[test]
fn a_borrowed_user_id_is_found_where_logins_expire() {
    assert_found_only_before_the_mending("vault", "authenticate", &["access-control listPapers"]);
}

#[test]
fn a_draft_is_private_where_a_post_is_not_and_a_logout_must_end_a_token() {
    let project = with_accounts("login", "pw-bob-2718");
    let findings = on_shape(&project, &FUZZ.replace("700", "1200"), "blog").findings();
    let mut messages: Vec<_> = findings.iter().map(|finding| finding["message"].as_str().unwrap()).collect();
    messages.sort_by_key(|message| message.contains("logged out"));
    assert!(
        matches!(messages[..], [read, logout] if read.starts_with("show_draft shows") && logout.contains("logged out")),
        "{messages:?}"
    );
    on_shape(&with_accounts("login", "pw-bob-2718"), &FUZZ.replace("700", "1200"), "blog mended").exits(0);
}

#[test]
fn a_login_that_fails_ends_the_run_with_its_cause() {
    let project = with_accounts("authenticate", "not-the-one-99");
    let run = on_shape(&project, FUZZ, "vault").exits(2);
    assert!(
        run.stderr.contains("the user bob cannot log in") && run.stderr.contains("bad password"),
        "{}",
        run.stderr
    );
    assert_nothing_holds(&project, &run, &["not-the-one-99"]);
}

#[test]
fn a_rule_gets_the_login_unless_it_makes_its_own() {
    let project = with_accounts("sign_in", "pw-bob-2718");
    let rule = "version: 3\ninvariants:\n  - { name: signed_in, tool: my_tickets, fixed: {}, assert: [{ kind: equals, lhs: $.declined, rhs: false }] }";
    project.write("rules.yaml", rule);
    on_shape(&project, "property rules.yaml --cases 1", "helpdesk mended").exits(0);
    let flags = "property --pack auth-flow --param user=ada --param password=pw-ada-3141";
    on_shape(&project, flags, "helpdesk mended").exits(0);
}

#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
#[test]
fn init_proposes_users_for_a_login_tool() {
    let project = shop();
    std::fs::remove_file(project.path("wallfacer.toml")).unwrap();
    in_shop(&project, "init", "server.py").exits(0);
    let config = std::fs::read_to_string(project.path("wallfacer.toml")).unwrap();
    let proposed =
        r#"# login = { tool = "login", arguments = { username = "bob", password = "${BOB_PASSWORD}" } }"#;
    assert!(config.contains(proposed), "{config}");
}
