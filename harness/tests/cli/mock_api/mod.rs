//! Live tests of servers that wrap a web API.

use std::fs;
use std::io::{BufRead, BufReader, ErrorKind};
use std::net::{TcpListener, UdpSocket};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::sandbox::confined_levels;
use crate::support::{Project, Run, python, repository};

const KEY: &str = "made-up-key-0001";

fn wrapper(project: &Project, flags: &str, arguments: &[&str]) -> Run {
    let script = repository("harness/tests/cli/mock_api/servers.py");
    project.fuzz(&format!("--seed 1 --time 10m {flags}"), &[&[python(), &script], arguments].concat())
}

fn working_tools(run: &Run) -> usize {
    run.json()["stats"]["tools"].as_object().unwrap().values().filter(|tool| tool["successes"] != 0).count()
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn the_demo_s_bugs_are_found_and_replay_from_their_programs_alone() {
    let (project, flags) = (Project::new(), format!("--env PARCELS_API_KEY={KEY}"));
    let server = [python(), &repository("examples/python_server/api_server.py")];
    let run = project.fuzz(&format!("--seed 1 --time 10m --max-calls 1000 {flags}"), &server).exits(1);
    let expected = [
        "error-as-success cancel_parcel",
        "malformed-request find_parcels",
        "secret-leak get_price",
        "upstream-reply get_last_scan",
        "url-injection get_parcel",
    ];
    assert_eq!(run.bugs(), expected);
    let stats = &run.json()["stats"];
    assert!(stats["api_requests"].as_u64() > Some(50) && !run.stdout.contains(KEY), "{}", run.stdout);
    assert!(
        stats["api_routes"]["https://api.parcels.invalid"].to_string().contains("GET /v1/parcels/*/scans")
    );
    assert!(project.run(&format!("doctor {flags}"), &server).exits(0).stdout.contains("GET /v1/price"));

    fs::remove_file(project.path(".wallfacer/api-replies.json")).unwrap();
    for finding in run.findings().iter().filter(|finding| finding["severity"] != "low") {
        assert!(finding["details"].as_str().unwrap().contains("API request: "), "{finding:#}");
        project.run(&format!("replay {} {flags}", finding["id"].as_str().unwrap()), &server).exits(0);
    }
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn templates_and_prompts_are_judged_as_tools_are() {
    let flags = "--max-calls 200 --tactic url-injection --tactic malformed-request --tactic reply-learning";
    let findings = wrapper(&Project::new(), flags, &["forms"]).findings();
    let has = |check: &str, form: &str| {
        findings.iter().any(|it| it["check"] == check && it["message"].as_str().unwrap().contains(form))
    };
    assert!(has("url-injection", "pets://") && has("malformed-request", "`brief`"), "{findings:#?}");
    assert!(!has("url-injection", "owners://") && !has("malformed-request", "owners://"), "{findings:#?}");
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn a_careful_wrapper_is_not_blamed() {
    let server = [python(), &repository("examples/python_server/correct_api_server.py")];
    let run = Project::new()
        .fuzz(&format!("--seed 1 --time 10m --max-calls 900 --env PARCELS_API_KEY={KEY}"), &server);
    assert_eq!((run.bugs(), working_tools(&run)), (vec![], 5));
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn nothing_gets_out_to_a_listener_on_the_real_loopback() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let datagrams = UdpSocket::bind(listener.local_addr().unwrap()).unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    for level in confined_levels() {
        let run =
            wrapper(&Project::new(), &format!("--max-calls 20 --sandbox {level}"), &["escaping", &port]);
        assert_ne!(run.json()["stats"]["api_requests"], 0, "{level}: {}", run.stdout);
        let refused = wrapper(
            &Project::new(),
            &format!("--max-calls 10 --sandbox {level} --mock-api off"),
            &["escaping", &port],
        );
        assert_eq!(refused.exits(2).json()["stats"]["api_requests"], 0);
    }
    listener.set_nonblocking(true).unwrap();
    datagrams.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(datagrams.recv(&mut [0; 8]).unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn each_of_node_s_clients_is_reached_and_its_replies_are_learned() {
    for level in confined_levels() {
        let flags = format!("--seed 1 --time 10m --max-calls 90 --mode conform --sandbox {level}");
        let run =
            Project::new().fuzz(&flags, &["node", &repository("harness/tests/cli/mock_api/clients.mjs")]);
        assert_eq!(working_tools(&run), 4, "{level}: {}", run.stdout);
    }
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn what_a_start_wants_is_learned_once() {
    let (project, bundle) = (Project::new(), repository("harness/src/transport/http/tests/localhost.crt"));
    let restarts = || {
        let run = wrapper(&project, "--max-calls 8", &["demanding", &bundle]).exits(0);
        run.json()["stats"]["restarts"].as_u64().unwrap()
    };
    let (first, second) = (restarts(), restarts());
    assert!(first >= second + 3, "{first} restarts, and then {second}");
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn replies_are_varied_again_behind_an_argument_s_branch() {
    let run = wrapper(&Project::new(), "--max-calls 200 --check upstream-reply", &["branching"]);
    assert!(run.json()["findings"].to_string().contains("by zero"), "{}", run.stdout);
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn a_server_s_back_off_is_cut_short() {
    // Its result comes only after two minutes of pauses.
    let run = wrapper(&Project::new(), "--max-calls 60", &["retrying"]);
    assert!(run.bugs().contains(&"error-as-success get_motto".to_owned()), "{}", run.stdout);
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn a_file_gives_the_reply_that_no_guess_finds() {
    let project = Project::new();
    let body =
        json!({"chip": "KX-993", "owner": {"name": "Ann"}, "session_token": "s3cr3tOfAnn123"}).to_string();
    let response = json!({"status": 200, "content": {"mimeType": "application/json", "text": body}});
    let entry =
        json!({"request": {"method": "GET", "url": "https://api.invalid/v3/pets/7"}, "response": response});
    project.write("pets.har", format!("\u{feff}{}", json!({"log": {"entries": [entry]}})));
    project.write(
        "pets.yaml",
        "openapi: 3.1.0\npaths:\n  /pets/{id}:\n    get:\n      responses:\n        200:\n          content:\n            \
         application/json:\n              schema:\n                required: [chip]\n                properties:\n                  \
         chip: {const: KX-993}\n                  owner: {type: [object, 'null'], properties: {name: {type: string}}}\n",
    );
    let run = |flags: &str| wrapper(&project, &format!("--max-calls 120 {flags}"), &["particular"]);
    assert_eq!(run("").json()["stats"]["tools"]["get_pet"]["blocked_by"], "api");
    let recorded = run("--har pets.har");
    assert!(working_tools(&recorded) == 1 && !recorded.stdout.contains("OfAnn"));
    let allowed: Vec<Value> = run("--openapi pets.yaml --check upstream-reply").findings();
    let is_it = |finding: &Value| {
        finding["severity"] == "medium" && finding["message"].to_string().contains("documentation allows")
    };
    assert!(allowed.iter().any(is_it), "{allowed:#?}");
    assert!(run("--openapi pets.har").exits(2).stdout.contains("pets.har: it has no `openapi` key"));
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn a_missing_timeout_is_waited_out_beside_the_search() {
    let (project, script) = (Project::new(), repository("harness/tests/cli/mock_api/servers.py"));
    let mut command = project.command();
    command.args([
        "fuzz",
        "--seed",
        "1",
        "--time",
        "10m",
        "--max-calls",
        "200000",
        "--",
        python(),
        &script,
        "patient",
    ]);
    let mut run = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(run.stdout.take().unwrap()).lines().map_while(Result::ok);
    let is_found = lines.any(|line| line.contains("missing-timeout in get_news"));
    run.kill().unwrap();
    run.wait().unwrap();
    assert!(is_found);
}
