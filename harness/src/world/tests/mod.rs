//! What holds at every level. The servers here are shell scripts.

mod machine;

use std::fs;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use tempfile::TempDir;
use wallfacer_engine::model::effect::Effect;

use super::*;

/// A working directory that holds `root/a.txt`, and the launch of a script that gets that root as `$1`.
pub fn project(level: SandboxLevel, script: &str) -> (TempDir, Launch) {
    let place = tempfile::tempdir().unwrap();
    fs::create_dir(place.path().join("root")).unwrap();
    fs::write(place.path().join("root/a.txt"), "original\n").unwrap();
    let root = place.path().join("root").display().to_string();
    let launch = Launch {
        command: ["sh", "-c", "eval \"$SCRIPT\"", "server", &root].map(String::from).into(),
        probe_env: vec![
            ("SCRIPT".into(), script.into()),
            ("REAL".into(), place.path().display().to_string()),
        ],
        cwd: place.path().into(),
        level: Some(level),
        ..Launch::default()
    };
    (place, launch)
}

/// Never empty, so that a test which loops over them cannot pass without running.
pub fn confined_levels() -> Vec<SandboxLevel> {
    let mut levels = all_levels();
    levels.retain(|level| *level != SandboxLevel::None);
    assert!(!levels.is_empty(), "no sandbox works on this machine");
    levels
}

fn all_levels() -> Vec<SandboxLevel> {
    let levels = [
        (SandboxLevel::Namespaces, machine::has_namespaces()),
        (SandboxLevel::Landlock, machine::has_landlock()),
        (SandboxLevel::None, true),
    ];
    levels.into_iter().filter_map(|(level, is_there)| is_there.then_some(level)).collect()
}

pub fn status_of(process: &mut Process) -> String {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(status) = process.try_wait() {
            return status;
        }
        assert!(Instant::now() < deadline, "the server did not end");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn output_of(world: &mut World) -> String {
    let mut process = world.spawn().unwrap();
    let mut output = String::new();
    process.stdout.take().unwrap().read_to_string(&mut output).unwrap();
    output
}

pub fn effects_of(world: &mut World) -> Vec<Effect> {
    let mut exchange = Exchange::default();
    world.report(&mut exchange);
    exchange.effects
}

pub fn first_line(process: &mut Process) -> String {
    BufReader::new(process.stdout.as_ref().unwrap()).lines().next().unwrap().unwrap()
}

#[test]
fn the_status_is_the_servers_own() {
    for level in all_levels() {
        // Rust ignores SIGPIPE, and a shell cannot be killed by a signal that it inherited as ignored.
        for (script, expected) in [("exit 3", "exit status 3"), ("kill -PIPE $$", "signal SIGPIPE")] {
            let (_place, launch) = project(level, script);
            let mut world = World::new(launch).unwrap();
            assert_eq!(status_of(&mut world.spawn().unwrap()), expected, "{level}");
        }
    }
}

#[test]
fn a_missing_command_is_named() {
    for level in all_levels() {
        let (_place, launch) = project(level, "");
        let mut world = World::new(Launch { command: vec!["no-such-server".into()], ..launch }).unwrap();
        let error = format!("{:#}", world.spawn().err().unwrap());
        assert!(error.contains("no-such-server") && error.contains("No such file"), "{level}: {error}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn dropping_a_process_ends_even_a_daemon_that_it_started() {
    for level in all_levels() {
        let (_place, launch) = project(level, "(setsid sh -c 'echo up; exec sleep 600' &); exec sleep 600");
        let mut world = World::new(launch).unwrap();
        let mut process = world.spawn().unwrap();
        assert_eq!(first_line(&mut process), "up");
        let mut output = process.stdout.take().unwrap();
        drop(process);
        // The pipe ends only when every process that holds it has.
        assert_eq!(output.read(&mut [0]).unwrap(), 0, "{level}");
    }
}

#[test]
fn the_marker_program_and_the_listener_are_seen() {
    let script = r#"wallfacer-marker; read url; python3 -c "import sys, urllib.request as r; r.urlopen(sys.argv[1])" "$url/hello""#;
    for level in all_levels() {
        let (_place, launch) = project(level, script);
        let mut world = World::new(launch).unwrap();
        let mut process = world.spawn().unwrap();
        io::Write::write_all(
            &mut process.stdin.take().unwrap(),
            world.target().expand("{{wf.listener}}\n").as_bytes(),
        )
        .unwrap();
        assert_eq!(status_of(&mut process), "exit status 0", "{level}");
        let effects = effects_of(&mut world);
        let program = world.target().expand("{{wf.bin}}/wallfacer-marker");
        assert!(effects.contains(&Effect::Ran { program, arguments: Vec::new() }), "{level}: {effects:?}");
        assert!(effects.contains(&Effect::Fetched { request: "GET /hello HTTP/1.1".into() }), "{level}");
        assert_eq!(effects_of(&mut world), []);
    }
}

#[test]
fn nothing_is_planted_among_the_users_files_and_scratch_space_goes() {
    for level in all_levels() {
        let (place, launch) = project(level, "");
        let world = World::new(launch).unwrap();
        assert_eq!(known::entries(place.path()), [Path::new("root"), Path::new("root/a.txt")], "{level}");
        assert!(world.known_values().contains(&"{{wf.root0}}/a.txt".into()));
        let scratch = world._scratch.path().to_owned();
        drop(world);
        assert!(!scratch.exists(), "{level}");
    }
}

#[test]
fn a_secret_is_stored_by_name() {
    let (_place, mut launch) = project(SandboxLevel::None, "");
    launch.env =
        vec![("SERVICE_TOKEN".into(), "correct-horse".into()), ("GREETING".into(), "good-morning".into())];
    let world = World::new(launch).unwrap();
    assert_eq!(
        world.target().portable("correct-horse good-morning"),
        "{{wf.env.SERVICE_TOKEN}} good-morning"
    );
}

#[test]
fn a_server_that_we_did_not_start_is_sent_only_the_secrets_meant_for_it() {
    let secrets = [("env.A_KEY", "correct-horse"), ("examples.login.0.password", "open-sesame")];
    let secrets = secrets.map(|(origin, secret)| (origin.into(), secret.into())).into();
    let world = World::new(Launch { secrets, ..Launch::default() }).unwrap();
    let sent = world.target().expand("{{wf.env.A_KEY}} {{wf.examples.login.0.password}}");
    assert_eq!(sent, "{{wf.env.A_KEY}} open-sesame");
}

#[test]
fn a_database_suggests_its_tables() {
    let (place, mut launch) = project(SandboxLevel::None, "");
    let create = "import sqlite3; sqlite3.connect('shop.db').executescript('create table orders(v)')";
    assert!(Command::new("python3").args(["-c", create]).current_dir(&place).status().unwrap().success());
    launch.command.push("--database=shop.db".into());
    assert!(World::new(launch).unwrap().known_values().contains(&"orders".into()));
}

#[test]
fn writes_land_in_a_copy_that_a_reset_drops() {
    let script = r#"cat "$1/a.txt"; echo changed > "$1/a.txt"; echo new > new.txt"#;
    for level in all_levels() {
        let (place, launch) = project(level, script);
        let mut world = World::new(launch).unwrap();
        assert_eq!(output_of(&mut world), "original\n", "{level}");
        assert_eq!(output_of(&mut world), "changed\n", "{level}");
        world.reset().unwrap();
        assert_eq!(output_of(&mut world), "original\n", "{level}");
        assert_eq!(fs::read_to_string(place.path().join("root/a.txt")).unwrap(), "original\n");
        assert!(!place.path().join("new.txt").exists());
        assert_eq!(world.warnings(), [""; 0], "{level}");
    }
}

#[test]
fn worlds_on_different_threads_share_nothing_and_reset_alone() {
    // Shows the file, adds a name to it, and gives that name to the marker program and the listener.
    let script = r#"read name url; cat "$1/a.txt"; echo $name >> "$1/a.txt"; wallfacer-marker $name
        python3 -c "import sys, urllib.request as r; r.urlopen(sys.argv[1])" "$url/$name""#;
    let visit = |world: &mut World, name: &str| {
        let mut process = world.spawn().unwrap();
        let line = world.target().expand(&format!("{name} {{{{wf.listener}}}}\n"));
        io::Write::write_all(&mut process.stdin.take().unwrap(), line.as_bytes()).unwrap();
        io::read_to_string(process.stdout.take().unwrap()).unwrap()
    };
    let names_seen = |world: &mut World| -> Vec<String> {
        let name = |effect| match effect {
            Effect::Ran { program, arguments } if program.ends_with("/wallfacer-marker") => {
                Some(arguments.concat())
            }
            Effect::Fetched { request } => Some(request),
            _ => None,
        };
        effects_of(world).into_iter().filter_map(name).collect()
    };
    for level in all_levels() {
        let (_place, launch) = project(level, script);
        let [mut one, mut two] = std::thread::scope(|scope| {
            let build_and_visit = |name| {
                let mut world = World::new(launch.clone()).unwrap();
                assert_eq!(visit(&mut world, name), "original\n", "{level}");
                world
            };
            ["one", "two"].map(|name| scope.spawn(move || build_and_visit(name))).map(|it| it.join().unwrap())
        });
        one.reset().unwrap();
        assert_eq!(names_seen(&mut one), [""; 0], "{level}");
        assert_eq!(names_seen(&mut two), ["two", "GET /two HTTP/1.1"], "{level}");
        assert_eq!(visit(&mut one, "again"), "original\n", "{level}");
        drop(one);
        assert_eq!(visit(&mut two, "later"), "original\ntwo\n", "{level}");
        assert_eq!(names_seen(&mut two), ["later", "GET /later HTTP/1.1"], "{level}");
    }
}

#[test]
fn unconfined_neither_a_relative_path_nor_a_link_in_a_root_leads_to_a_real_file() {
    let script = r#"for f in data/deep/log "$1/file" "$1/folder/kept" "$1/dangling"; do echo changed > "$f"; done; cat data/deep/log"#;
    let ((place, launch), elsewhere) = (project(SandboxLevel::None, script), tempfile::tempdir().unwrap());
    let files = [place.path().join("data/deep/log"), elsewhere.path().join("kept")];
    fs::create_dir_all(place.path().join("data/deep")).unwrap();
    files.iter().for_each(|file| fs::write(file, "original").unwrap());
    for (name, target) in [("file", "kept"), ("folder", ""), ("dangling", "new")] {
        std::os::unix::fs::symlink(elsewhere.path().join(target), place.path().join("root").join(name))
            .unwrap();
    }
    assert_eq!(output_of(&mut World::new(launch).unwrap()), "changed\n");
    assert_eq!(files.map(|file| fs::read_to_string(file).unwrap()), ["original"; 2]);
    assert!(!elsewhere.path().join("new").exists());
}

#[test]
fn only_unconfined_and_only_a_new_log_is_a_real_file() {
    let script =
        r#"for f in "$3" "$LOG" "$OLD_LOG" "$LOGIN_FILE" "$DATABASE" "$TRACE"; do echo run >> "$f"; done"#;
    for level in all_levels() {
        let (place, mut launch) = project(level, script);
        let absolute = |name: &str| place.path().join(name).display().to_string();
        fs::write(absolute("old.log"), "old\n").unwrap();
        launch.command.extend(["--trace-file".into(), "calls.jsonl".into()]);
        let paths = [("LOG", "rounds"), ("OLD_LOG", "old.log"), ("LOGIN_FILE", "login"), ("DATABASE", "db")];
        launch.env = paths.map(|(variable, name)| (variable.into(), absolute(name))).into();
        launch.env.push(("TRACE".into(), "app.server".into()));
        let mut world = World::new(launch).unwrap();
        for _ in 0..2 {
            output_of(&mut world);
            world.reset().unwrap();
        }
        let read = |name| fs::read_to_string(absolute(name)).unwrap_or_default();
        let logged = if level == SandboxLevel::None { "run\nrun\n" } else { "" };
        assert_eq!(["rounds", "calls.jsonl"].map(read), [logged; 2], "{level}");
        assert_eq!(["old.log", "login", "db", "app.server"].map(read), ["old\n", "", "", ""], "{level}");
    }
}

#[test]
fn unconfined_a_server_gets_to_remove_its_lock() {
    let script =
        r#"trap 'rm "$REAL/lock"; exit' TERM; : > "$REAL/lock"; echo up; while :; do sleep 0.01; done"#;
    let (place, launch) = project(SandboxLevel::None, script);
    let mut world = World::new(launch).unwrap();
    assert_eq!(first_line(&mut world.spawn().unwrap()), "up");
    assert!(!place.path().join("lock").exists());
}

#[test]
fn unconfined_a_launcher_reaches_its_cache_by_no_symlink() {
    let (place, mut launch) = project(
        SandboxLevel::None,
        r#"cd "${npm_config_cache:-$HOME/.npm}" && [ "$(pwd -P)" = "$PWD" ] && echo direct"#,
    );
    fs::create_dir(place.path().join(".npm")).unwrap();
    launch.env.push(("HOME".into(), place.path().display().to_string()));
    assert_eq!(output_of(&mut World::new(launch).unwrap()), "direct\n");
}
