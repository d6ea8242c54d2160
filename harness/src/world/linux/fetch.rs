//! How to get a launcher's packages without running any of their code.
//!
//! Only these commands ever get the network. Install scripts and builds run later, without it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use wallfacer_engine::base::path::file_name;

/// The options of `npx` and `uv` whose value is the next word.
const NPM_VALUED: &str =
    "-p --package -c --call --registry --cache --userconfig --prefix -w --workspace --loglevel";
const UV_VALUED: &str = "--from --with -w --with-editable --with-requirements -p --python --directory --project \
    --package --extra --group --no-group --only-group --env-file --index --default-index -i --index-url \
    --extra-index-url -f --find-links --index-strategy --prerelease --resolution --exclude-newer -c \
    --constraints --overrides --config-file --cache-dir --python-preference --link-mode --color";
/// Those of `uv run` that are not passed on to `uv sync`.
const UV_RUN_ONLY: &str = "--with -w --with-editable --with-requirements --env-file --no-env-file -m --module \
    -s --script --no-project --isolated --no-sync --frozen --locked";
const UV_SOURCES: &str =
    "-p --python --index --default-index -i --index-url --extra-index-url -f --find-links";
/// Without `site`, no `.pth` file of a package runs.
const IDLE_PYTHON: &str = "python -I -S -c pass";
/// `npm exec` puts the `node_modules/.bin` of the packages on `PATH`.
const NPM_REBUILD: &str = r#"IFS=:; for bin in $PATH; do case $bin in */_npx/*/node_modules/.bin)
    unset npm_config_call npm_config_package; exec npm rebuild --prefix "${bin%/*/*}";; esac; done"#;

/// A package from git or from a directory is built as it is fetched, by its own scripts.
static REGISTRY_PACKAGE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(@[\w.-]+/)?\w[\w.-]*(@[^/:]+)?$").expect("a valid pattern"));

type Words = Vec<String>;

#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    /// Each is tried, with the network.
    pub downloads: Vec<Words>,
    /// Runs the packages' install scripts, without it.
    pub install_scripts: Option<Words>,
}

/// A launcher's own options, each with its value, and the word after them.
struct Invocation<'a> {
    options: Vec<(&'a str, Option<&'a str>)>,
    subject: Option<&'a str>,
}

impl<'a> Invocation<'a> {
    fn parse(words: impl IntoIterator<Item = &'a str>, valued: &str) -> Self {
        let (mut words, mut options) = (words.into_iter(), Vec::new());
        loop {
            match words.next() {
                Some("--") => return Self { options, subject: words.next() },
                Some(word) if word.starts_with('-') => options.push(match word.split_once('=') {
                    Some((name, value)) => (name, Some(value)),
                    None => (word, is_in(valued, word).then(|| words.next()).flatten()),
                }),
                subject => return Self { options, subject },
            }
        }
    }

    fn values(&self, names: &str) -> Vec<&'a str> {
        self.options.iter().filter(|(name, _)| is_in(names, name)).filter_map(|(_, value)| *value).collect()
    }

    fn words(&self, keep: impl Fn(&str) -> bool) -> Words {
        let spell = |(name, value): &(&str, Option<&str>)| match value {
            Some(value) => format!("{name}={value}"),
            None => name.to_string(),
        };
        self.options.iter().filter(|(name, _)| keep(name)).map(spell).collect()
    }
}

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

fn words(text: &str) -> Words {
    text.split_whitespace().map(String::from).collect()
}

/// Empty if there is no safe way. `spare` is a directory that downloads may fill.
pub fn plan(command: &[String], cwd: &Path, spare: &Path) -> Plan {
    let command = unwrapped(command);
    let is_prefix =
        |word: &&String| file_name(word) == "env" || (word.contains('=') && !word.starts_with('-'));
    let (prefix, rest) = command.split_at(command.iter().take_while(is_prefix).count());
    let Some((program, arguments)) = rest.split_first() else { return Plan::default() };
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let sibling = |name: &str| vec![Path::new(program).with_file_name(name).display().to_string()];
    let only = |downloads| Plan { downloads, install_scripts: None };
    let mut plan = match (file_name(program), &arguments[..]) {
        ("npx", arguments) => npx(vec![program.clone()], arguments, cwd),
        ("npm", ["exec" | "x", arguments @ ..]) => npx(sibling("npx"), arguments, cwd),
        ("uvx", arguments) => only(uvx(vec![program.clone()], arguments)),
        ("uv", ["tool", "run", arguments @ ..]) => {
            only(uvx([sibling("uv"), words("tool run")].concat(), arguments))
        }
        ("uv", arguments) => only(uv_run(program, arguments, cwd, spare)),
        ("cargo", arguments) => {
            let own = arguments.iter().copied().take_while(|word| *word != "--");
            let manifest =
                Invocation::parse(own.skip_while(|it| !it.starts_with("--manifest-path")), "--manifest-path");
            only(vec![
                [sibling("cargo"), words("fetch"), manifest.words(|name| name == "--manifest-path")].concat(),
            ])
        }
        ("go", ["run", ..]) => only(vec![[sibling("go"), words("mod download")].concat()]),
        ("deno", ["run" | "serve", arguments @ ..] | arguments) => {
            let call = Invocation::parse(arguments.iter().copied(), "-c --config --import-map");
            let options = call.words(|name| is_in("-c --config --import-map --node-modules-dir", name));
            let cache =
                |module: &str| [sibling("deno"), words("cache"), options, vec![module.into()]].concat();
            only(call.subject.filter(|subject| *subject != "task").map(cache).into_iter().collect())
        }
        _ => Plan::default(),
    };
    // These load code into the launcher itself.
    let settings = prefix.iter().filter(|word| !CODE_VARIABLES.iter().any(|name| word.starts_with(name)));
    for step in plan.downloads.iter_mut().chain(&mut plan.install_scripts) {
        step.splice(..0, settings.clone().cloned());
    }
    plan
}

/// Emptied for a download.
pub const CODE_VARIABLES: [&str; 2] = ["NODE_OPTIONS", "PYTHONPATH"];

/// What `sh -c` runs, if that is one plain command.
fn unwrapped(command: &[String]) -> Words {
    let inner = match command {
        [_, option, script] if option == "-c" && !script.contains(|it| ";&|<>$`()\n".contains(it)) => {
            shlex::split(script.strip_prefix("exec ").unwrap_or(script))
        }
        _ => None,
    };
    inner.filter(|inner| inner.first().is_some_and(|first| !first.contains('='))).unwrap_or(command.into())
}

fn npx(npx: Words, arguments: &[&str], cwd: &Path) -> Plan {
    let call = Invocation::parse(arguments.iter().copied(), NPM_VALUED);
    let mut packages = call.values("-p --package");
    if packages.is_empty() {
        packages.extend(call.subject.filter(|name| !is_local_program(name, cwd)));
    }
    if packages.is_empty() || !packages.iter().all(|package| REGISTRY_PACKAGE.is_match(package)) {
        return Plan::default();
    }
    let sources =
        call.words(|name| is_in("--registry --cache --userconfig", name) || name.ends_with(":registry"));
    let packages = packages.iter().map(|package| format!("--package={package}")).collect();
    let start = [npx, words("--yes"), sources, packages].concat();
    Plan {
        downloads: vec![[start.clone(), words("--ignore-scripts --call :")].concat()],
        install_scripts: Some([start, vec!["--call".into(), NPM_REBUILD.into()]].concat()),
    }
}

/// The registry's package of that name would be a stranger's.
fn is_local_program(name: &str, cwd: &Path) -> bool {
    cwd.ancestors().any(|directory| {
        let text = fs::read(directory.join("package.json")).unwrap_or_default();
        let manifest: serde_json::Value = serde_json::from_slice(&text).unwrap_or_default();
        let installed = [".bin", ""].map(|place| directory.join("node_modules").join(place).join(name));
        manifest["bin"].get(name).is_some()
            || manifest["name"] == name
            || installed.iter().any(|it| it.exists())
    })
}

fn uvx(uvx: Words, arguments: &[&str]) -> Vec<Words> {
    let call = Invocation::parse(arguments.iter().copied(), UV_VALUED);
    let Some(package) = call.values("--from").pop().or(call.subject) else { return Vec::new() };
    // uv builds a directory or a repository to learn what it needs, even with `--no-build`.
    let packages = call.values("--with -w").into_iter().chain([package]);
    if packages.into_iter().any(|package| package.contains('/') || package.starts_with('.')) {
        return Vec::new();
    }
    let options = call.words(|name| !is_in("--from --with-editable --env-file", name));
    vec![[uvx, options, vec!["--no-build".into(), format!("--from={package}")], words(IDLE_PYTHON)].concat()]
}

fn uv_run(uv: &str, arguments: &[&str], cwd: &Path, spare: &Path) -> Vec<Words> {
    let Some(run) = arguments.iter().position(|word| *word == "run") else { return Vec::new() };
    let call = Invocation::parse(arguments[..run].iter().chain(&arguments[run + 1..]).copied(), UV_VALUED);
    let step = |subcommand: &str, rest: Words| {
        [vec![uv.into()], words(subcommand), words("--no-build"), rest].concat()
    };
    let settings = call.words(|name| !is_in(UV_RUN_ONLY, name));
    let project: PathBuf =
        [cwd].into_iter().chain(call.values("--directory --project").into_iter().map(Path::new)).collect();
    let has_own_needs =
        |script: &&str| fs::read_to_string(project.join(script)).is_ok_and(|it| it.contains("# /// script"));
    let text = project.ancestors().find_map(|it| fs::read_to_string(it.join("pyproject.toml")).ok());
    let manifest = text.and_then(|text| text.parse::<toml::Table>().ok()).unwrap_or_default();
    let is_locked = project.ancestors().any(|it| it.join("uv.lock").exists());
    // To resolve a project whose metadata is computed, uv would run its build code.
    let is_static = manifest.get("project").is_some_and(|project| project.get("dynamic").is_none());
    let mut steps = Vec::from_iter(match call.subject.filter(has_own_needs) {
        Some(script) => Some(step("sync", [settings, vec![format!("--script={script}")]].concat())),
        None if is_locked => Some(step("sync --no-install-workspace --frozen", settings)),
        None => is_static.then(|| step("sync --no-install-workspace", settings)),
    });
    // What an offline run will look for in the cache.
    let listed = call.values("--with-requirements").into_iter().map(|file| format!("--requirements={file}"));
    let added = call.values("--with -w").into_iter().filter(|it| !it.contains('/') && !it.starts_with('.'));
    for packages in [build_requirements(&manifest), added.map(String::from).chain(listed).collect()] {
        if !packages.is_empty() {
            let target = format!("--target={}", spare.join(steps.len().to_string()).display());
            steps.push(step(
                "pip install",
                [call.words(|name| is_in(UV_SOURCES, name)), vec![target], packages].concat(),
            ));
        }
    }
    steps
}

fn build_requirements(manifest: &toml::Table) -> Words {
    let listed = manifest.get("build-system").and_then(|system| system.get("requires")?.as_array());
    let mut packages: Words =
        listed.into_iter().flatten().filter_map(|it| Some(it.as_str()?.into())).collect();
    // Hatchling asks for this only once it builds.
    if packages.iter().any(|package| package.starts_with("hatchling")) {
        packages.push("editables~=0.3".into());
    }
    packages
}

/// What the user can do when a launcher's packages cannot be fetched safely.
pub fn advice(launcher: &str) -> &'static str {
    match launcher {
        "npx" | "npm" => "`npm install PACKAGE`, and name it without a version",
        "pnpm" | "pnpx" => "`pnpm add PACKAGE`, and start `node_modules/.bin/PROGRAM`",
        "yarn" => "`yarn add PACKAGE`, and start it with `yarn run PROGRAM`",
        "bun" | "bunx" => "`bun add PACKAGE`, and start `node_modules/.bin/PROGRAM`",
        "uvx" => "`uv tool install PACKAGE`, and start the program that it installs",
        "uv" => "`uv sync`, and start `.venv/bin/PROGRAM` or `.venv/bin/python`",
        "pipx" => "`pipx install PACKAGE`, and start the program that it installs",
        "deno" => "`deno install --vendor`",
        _ => "build it, and start the program that was built",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_download_never_names_the_server_as_what_to_run() {
        let place = tempfile::tempdir().unwrap();
        fs::write(place.path().join("package.json"), r#"{"bin": {"own": "own.js"}}"#).unwrap();
        fs::write(place.path().join("pyproject.toml"), "[project]\n[build-system]\nrequires = ['flit_core']")
            .unwrap();
        for (command, expected) in [
            ("npx -y @a/shop@latest -p 80", "npx --yes --package=@a/shop@latest --ignore-scripts --call :"),
            ("sh -c 'exec npm exec -p kit -- shop'", "npx --yes --package=kit --ignore-scripts --call :"),
            (
                "env A=b NODE_OPTIONS=-r./x uvx -p 3.12 shop",
                "env A=b uvx -p=3.12 --no-build --from=shop python -I -S -c pass",
            ),
            (
                "uv --directory . run -m shop",
                "uv sync --no-install-workspace --no-build --directory=.; uv pip install --no-build --target=/spare/1 flit_core",
            ),
            ("cargo run -q --manifest-path a/Cargo.toml -- x", "cargo fetch --manifest-path=a/Cargo.toml"),
            ("deno run -A npm:shop x", "deno cache npm:shop"),
            ("npx own", ""),
            ("npx github:a/shop", ""),
            ("uvx --from ./app shop", ""),
            ("sh -c './migrate && npx shop'", ""),
            ("pipx run shop", ""),
        ] {
            let plan = plan(&shlex::split(command).unwrap(), place.path(), Path::new("/spare"));
            let downloads: Vec<_> = plan.downloads.iter().map(|step| step.join(" ")).collect();
            assert_eq!(downloads.join("; "), expected, "{command}");
        }
    }
}
