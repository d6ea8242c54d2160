//! Commands such as `docker run`, which have a daemon or another machine run the server, beyond any sandbox.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use wallfacer_engine::base::path::file_name;
use wallfacer_engine::target::SandboxLevel;

use super::Launch;

const ENGINES: &[&str] = &[
    "container",
    "ctr",
    "docker",
    "docker-compose",
    "finch",
    "incus",
    "kubectl",
    "lxc",
    "nerdctl",
    "oc",
    "podman",
    "podman-compose",
    "podman-remote",
];
const RUNNING_SUBCOMMANDS: &[&str] = &["attach", "exec", "run", "start", "up"];
const MAX_SCRIPT_BYTES: u64 = 64 << 10;

/// The engine's name, if these arguments have it run a container in the foreground. One that is detached is a
/// service beside the server.
pub fn engine(program: &str, arguments: &[String]) -> Option<&'static str> {
    let has = |words: &[&str]| arguments.iter().any(|argument| words.contains(&argument.as_str()));
    let engine = ENGINES.iter().find(|engine| **engine == file_name(program))?;
    let is_attached = has(&["-i", "--interactive"]) || !has(&["-d", "--detach"]);
    (has(RUNNING_SUBCOMMANDS) && is_attached).then_some(*engine)
}

pub fn objection(engine: &str) -> String {
    format!(
        "`{engine}` runs the server where the sandbox cannot confine it, with the real network and whatever is \
         mounted\n  Try: the server's own command, as in the image's ENTRYPOINT, here or with wallfacer inside the \
         container; or `--sandbox none`, which calls only tools that plainly read"
    )
}

/// Lowers the level to `none` if the user has accepted what that means, and fails otherwise.
pub fn admit(launch: &mut Launch, notes: &mut Vec<String>) -> Result<()> {
    let Some(engine) = find(&launch.command, &launch.cwd) else { return Ok(()) };
    if !launch.level.map_or(launch.allow_network, |level| level == SandboxLevel::None) {
        bail!(objection(engine));
    }
    launch.level = Some(SandboxLevel::None);
    notes.push(format!(
        "`{engine}` runs the server, so it is not confined; give the server's own command to test every tool"
    ));
    Ok(())
}

/// Looks behind `sudo` and the like, into `sh -c`, and at what a shell script ends in or hands over to.
fn find(command: &[String], cwd: &Path) -> Option<&'static str> {
    if command.first().is_some_and(|program| file_name(program) == "ssh") {
        return Some("ssh");
    }
    let in_words =
        |words: &[String]| (0..words.len()).find_map(|index| engine(&words[index], &words[index + 1..]));
    let in_script = |script: &str| {
        let script = script.replace("\\\n", " ");
        let lines = script.lines().filter(|line| !line.trim().is_empty() && !line.trim().starts_with('#'));
        // An indented line is in a branch that may not be taken. If it is, the supervisor sees it.
        let commands = lines.flat_map(|line| line.split("&&").flat_map(|part| part.split("; ")));
        let last = commands.last().filter(|line| !line.starts_with("  "))?;
        in_words(&last.split_whitespace().map(String::from).collect::<Vec<_>>())
    };
    let read_script = |word: &String| {
        let path = cwd.join(word);
        path.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_SCRIPT_BYTES)?;
        let text = fs::read_to_string(path).ok()?;
        let is_for_a_shell = text.starts_with("#!") && text.lines().next()?.trim_end().ends_with("sh");
        (is_for_a_shell || word.ends_with(".sh")).then_some(text)
    };
    let inline = command.windows(2).filter(|pair| ["-c", "-lc", "-ec"].contains(&pair[0].as_str()));
    let mut scripts =
        inline.map(|pair| pair[1].clone()).chain(command.iter().take(2).filter_map(read_script));
    in_words(command).or_else(|| scripts.find_map(|script| in_script(&script)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_is_seen_behind_wrappers_and_a_service_is_none() {
        let place = tempfile::tempdir().unwrap();
        fs::write(place.path().join("boxed"), "#!/bin/bash\nset -e\nexec podman \\\n  run -i shop\n")
            .unwrap();
        fs::write(place.path().join("plain.sh"), "docker run -d postgres\nexec python3 shop.py\n").unwrap();
        for (command, expected) in [
            ("docker run -i --rm shop -d", Some("docker")),
            ("sudo /usr/bin/docker --context x compose run shop", Some("docker")),
            ("sh -c 'cd app && nerdctl exec -i shop serve'", Some("nerdctl")),
            ("ssh box.invalid shop", Some("ssh")),
            ("./boxed", Some("podman")),
            ("sh plain.sh", None),
            ("uv run shop --backend docker", None),
        ] {
            assert_eq!(find(&shlex::split(command).unwrap(), place.path()), expected, "{command}");
        }
    }

    #[test]
    fn a_container_runs_only_as_unconfined_and_only_when_asked_for() {
        let admitted = |level, allow_network| {
            let command = ["docker", "run", "-i", "shop"].map(String::from).into();
            let mut launch = Launch { command, level, allow_network, ..Launch::default() };
            admit(&mut launch, &mut Vec::new()).ok().and(launch.level)
        };
        assert_eq!(admitted(None, false), None);
        assert_eq!(admitted(Some(SandboxLevel::Landlock), true), None);
        assert_eq!(admitted(None, true), Some(SandboxLevel::None));
        assert_eq!(admitted(Some(SandboxLevel::None), false), Some(SandboxLevel::None));
    }
}
