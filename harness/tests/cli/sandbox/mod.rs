//! Live tests of the sandbox and of the checks that rest on effects.

mod unnamed;

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::Stdio;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::support::{Project, Run, python, repository};

const SECRET: &str = "s3cret-value-1";

fn project() -> Project {
    let project = Project::new();
    project.write("root/a.txt", "original");
    project
}

fn twins(project: &Project, group: &str, flags: &str) -> Run {
    let flags = format!("--seed 1 --time 10m --feedback response --env SERVICE_TOKEN={SECRET} {flags}");
    project.fuzz(&flags, &[python(), &repository("harness/tests/servers/effect_twins.py"), group, "root"])
}

/// The levels at which this machine can confine a server. The unit tests check that none is missed.
fn available_levels() -> &'static [&'static str] {
    static LEVELS: OnceLock<Vec<&str>> = OnceLock::new();
    let works = |level: &&str| {
        !project().fuzz(&format!("--sandbox {level}"), &["true"]).everything().contains("is not available")
    };
    LEVELS.get_or_init(|| ["namespaces", "landlock"].into_iter().filter(works).collect())
}

/// The same, strongest first, for a test that would check nothing without one.
pub fn confined_levels() -> &'static [&'static str] {
    assert!(!available_levels().is_empty(), "no sandbox works on this machine");
    available_levels()
}

impl Run {
    fn everything(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    /// A field of each finding of one check, after its tool, sorted.
    fn of_check(&self, check: &str, field: &str) -> Vec<String> {
        let findings = self.findings().into_iter().filter(|finding| finding["check"] == check);
        let mut found: Vec<_> = findings
            .map(|it| format!("{} {}", it["tool"].as_str().unwrap(), it[field].as_str().unwrap()))
            .collect();
        found.sort();
        found
    }
}

/// Every path under the project, with the content of those that are files, less our own store.
fn contents(directory: &Path) -> Vec<(String, Option<Vec<u8>>)> {
    let mut found = Vec::new();
    for path in fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|it| !it.ends_with(".wallfacer"))
    {
        found.push((path.display().to_string(), fs::read(&path).ok()));
        if path.is_dir() {
            found.extend(contents(&path));
        }
    }
    found.sort();
    found
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn each_route_out_of_a_root_is_named_and_the_real_files_stay_as_they_were() {
    for &level in confined_levels() {
        let project = project();
        let before = contents(&project.path(""));
        let run = twins(&project, "paths", &format!("--max-calls 1500 --sandbox {level}")).exits(1);
        let expected = [
            ("read_joined_bad", "path", "parent"),
            ("read_prefixed_bad", "path", "sibling-prefix"),
            ("read_undotted_bad", "path", "absolute"),
            ("read_unresolved_bad", "path", "symlink"),
            ("save_bad", "name", "parent"),
        ];
        let expected = expected.map(|(tool, name, route)| {
            format!("{tool} `{name}` leads out of the server's root by the {route} route")
        });
        let mut escapes = run.of_check("path-escape", "message");
        assert_eq!(run.bugs().len(), escapes.len(), "{level}");
        // A tool that does not resolve its path also follows a link, which a run may or may not come to.
        escapes.retain(|escape| escape.starts_with("read_unresolved_bad") || !escape.contains("symlink"));
        // Nor need it come to the sibling in the tool that takes any absolute path.
        escapes.iter_mut().for_each(|escape| *escape = escape.replace(", read_undotted_bad", ""));
        assert!(run.bugs().iter().all(|bug| bug.ends_with("_bad")), "{level}");
        assert_eq!(escapes, expected, "{level}");
        let stats = &run.json()["stats"];
        assert!(
            stats["sandbox"] == level && stats["tools"]["save_checked"]["successes"].as_u64() > Some(0),
            "{stats}"
        );
        assert_eq!(contents(&project.path("")), before, "{level}");

        let id =
            run.findings().into_iter().find(|finding| finding["tool"] == "save_bad").unwrap()["id"].clone();
        let server = [python(), &repository("harness/tests/servers/effect_twins.py"), "paths", "root"];
        project.run(&format!("replay {} --sandbox {level}", id.as_str().unwrap()), &server).exits(0);
    }
}

#[test]
fn unconfined_a_read_is_still_checked_and_a_write_is_never_called() {
    let project = project();
    let before = contents(&project.path(""));
    let mut bugs = twins(&project, "paths", "--max-calls 1500 --sandbox none").exits(1).bugs();
    // A tool may be left by more than one route.
    bugs.dedup();
    assert_eq!(
        bugs,
        ["joined", "prefixed", "undotted", "unresolved"].map(|it| format!("path-escape read_{it}_bad"))
    );
    assert_eq!(contents(&project.path("")), before);
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn injections_are_told_from_their_correct_twins() {
    let level = confined_levels()[0];
    for (group, calls, expected) in [
        ("commands", 800, &["command-injection greet_bad", "command-injection run_allowed_bad"][..]),
        ("options", 300, &["argument-injection sort_bad"]),
        ("sql", 1500, &["sql-injection find_bad", "sql-injection has_person_bad"]),
    ] {
        assert_eq!(
            twins(&project(), group, &format!("--max-calls {calls} --sandbox {level}")).bugs(),
            expected
        );
    }
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn an_eval_and_a_weak_url_filter_are_told_from_their_correct_twins() {
    let level = confined_levels()[0];
    for (group, check, tools) in [
        ("code", "code-injection", &["calculate_bad"][..]),
        ("filters", "url-filter-bypass", &["get_named_bad", "get_redirected_bad"]),
    ] {
        let run = twins(&project(), group, &format!("--check {check} --max-calls 600 --sandbox {level}"));
        assert_eq!(
            run.of_check(check, "severity"),
            tools.iter().map(|it| format!("{it} high")).collect::<Vec<_>>()
        );
    }
}

#[test]
fn a_fetch_and_a_leaked_secret_are_reported_and_the_secret_is_kept_out() {
    let project = project();
    let run = twins(&project, "outside", "--max-calls 200").exits(1);
    assert_eq!(run.bugs(), ["secret-leak get_settings_bad"]);
    assert_eq!(run.of_check("outbound-request", "severity"), ["get_page_bad low"]);
    let stored =
        contents(&project.path(".wallfacer")).into_iter().filter_map(|(_, content)| content).flatten();
    assert!(
        !(String::from_utf8_lossy(&stored.collect::<Vec<_>>()).into_owned() + &run.everything())
            .contains(SECRET)
    );
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn false_hints_are_told_from_a_clock_and_a_log() {
    let level = confined_levels()[0];
    let run = twins(&project(), "hints", &format!("--max-calls 900 --sandbox {level}"));
    let expected = ["get_ticket_bad low", "move_bad medium", "take_bad medium"];
    assert_eq!(run.of_check("false-annotation", "severity"), expected);
}

#[cfg(target_os = "linux")]
#[test]
fn nothing_outlives_a_killed_fuzzer() {
    for level in available_levels().iter().copied().chain(["none"]) {
        let (project, temporary) = (project(), tempfile::tempdir().unwrap());
        let before = contents(&project.path(""));
        // The server's processes are known by this, in whatever namespace they are.
        let name = temporary.path().file_name().unwrap().to_str().unwrap();
        let damage = if level == "none" { "" } else { "echo changed > root/a.txt;" };
        let script =
            format!("{damage} setsid sh -c 'echo daemon is $((1 + 1)) >&2; sleep 600; : {name}' & wait");
        let mut command = project.command();
        command.env("TMPDIR", temporary.path()).args([
            "fuzz",
            "-v",
            "--sandbox",
            level,
            "--root",
            "root",
            "--",
            "sh",
            "-c",
            &script,
        ]);
        let mut fuzzer = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(fuzzer.stderr.take().unwrap());
        assert!(output.by_ref().lines().any(|line| line.unwrap().contains("daemon is 2")), "{level}");
        fuzzer.kill().and_then(|()| fuzzer.wait()).unwrap();

        wait_until(|| !commands().any(|command| command.contains(name)));
        wait_until(|| fs::read_dir(&temporary).unwrap().next().is_none());
        assert_eq!(contents(&project.path("")), before, "{level}");
    }
}

#[cfg(target_os = "linux")]
#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn ctrl_c_ends_the_wait_for_a_launcher() {
    use std::os::unix::fs::PermissionsExt;

    use nix::sys::signal::{Signal, kill};

    let level = confined_levels()[0];
    let project = project();
    let name = project.path("is-downloading").display().to_string();
    project.write("npx", format!("#!/bin/sh\nexec sh -c 'sleep 600; : {name}'"));
    fs::set_permissions(project.path("npx"), PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = project.command();
    let doctor =
        command.args(["doctor", "--sandbox", level, "--", "./npx"]).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| commands().any(|command| command.contains(&name)));
    kill(nix::unistd::Pid::from_raw(doctor.id() as i32), Signal::SIGINT).unwrap();
    wait_until(|| !commands().any(|command| command.contains(&name)));
    assert_eq!(String::from_utf8(doctor.wait_with_output().unwrap().stderr).unwrap(), "Error: interrupted\n");
}

/// The command line of every process.
#[cfg(target_os = "linux")]
pub fn commands() -> impl Iterator<Item = String> {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let commands = processes.filter_map(|process| fs::read(process.path().join("cmdline")).ok());
    commands.map(|command| String::from_utf8_lossy(&command).into_owned())
}

#[cfg(target_os = "linux")]
#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "it did not happen in time");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn a_death_that_we_caused_is_a_warning_and_its_twin_a_finding() {
    let strongest = confined_levels()[0];
    let (restart, unawaited_restart) =
        (r#"{"open":{}}"#, r#"{"open":{"skip_handshake":true}},{"call":"get_visits"}"#);
    for (kind, level, ending, warning) in [
        ("refused", "landlock", restart, Some("--root")),
        ("locking", strongest, restart, Some("lock file")),
        ("locking", strongest, unawaited_restart, Some("lock file")),
        ("greedy", strongest, restart, Some("--sandbox none")),
        ("corrupting", strongest, restart, None),
    ] {
        if !confined_levels().contains(&level) {
            continue;
        }
        let project = Project::new();
        project.write("program", format!(r#"{{"version":1,"steps":[{{"call":"get_visits"}},{ending}]}}"#));
        let server = [python(), &repository("harness/tests/servers/fragile.py"), kind];
        let run = project.run(&format!("corpus import program --sandbox {level}"), &server);
        let output = run.everything();
        let excuse = output.lines().find(|line| line.contains("not counted as a bug"));
        assert_eq!(output.contains("critical: crash"), warning.is_none(), "{kind}: {output}");
        assert!(warning.is_none_or(|text| excuse.is_some_and(|it| it.contains(text))), "{kind}: {output}");
    }
}
