"""Installs published servers and runs wallfacer on them, with loopback as the only network."""

import contextlib
import fcntl
import hashlib
import itertools
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomllib

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "examples/sdk_servers"
BINARY = os.environ.get("WALLFACER", str(HERE.parents[1] / "target/release/wallfacer"))
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "wallfacer-benchmarks"
PORT = 38080
# Root needs no user namespace for this, and anybody else gets one.
OFFLINE = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
OFFLINE += ["sh", "-c", 'ip link set lo up && exec "$@"', "-"]

Report = dict[str, Any]
# Seconds since the start, each with the calls made by then.
Timeline = list[tuple[float, int]]


@dataclass
class Server:
    """An entry of a list. `{env}`, `{work}`, `{examples}` and `{port}` are filled in."""

    name: str
    command: str
    pypi: list[str] = field(default_factory=list)
    npm: list[str] = field(default_factory=list)
    after_install: str = ""
    # A command that builds it into `$CARGO_TARGET_DIR`, which is `{env}`.
    build: str = ""
    setup: str = ""
    env: dict[str, str] = field(default_factory=dict)
    http: bool = False
    # For a known bug: the pins without it, its public report, and the finding that it should give.
    fixed: list[str] = field(default_factory=list)
    report: str = ""
    check: str = ""
    tool: str = ""
    evidence: str = ""


def load(file_name: str, names: Sequence[str] = ()) -> list[Server]:
    entries = tomllib.loads((HERE / file_name).read_text())
    if unknown := set(names) - set(entries):
        sys.exit(f"not in {file_name}: {', '.join(sorted(unknown))}")
    return [Server(name, **entries[name]) for name in names or entries]


def install(server: Server, fixed: bool = False) -> Path:
    pins = server.fixed if fixed else server.pypi or server.npm
    home = CACHE / hashlib.sha256(" ".join(pins or [server.build]).encode()).hexdigest()[:12]
    home.mkdir(parents=True, exist_ok=True)
    with (home / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if pins and not (home / ".ready").exists():
            if server.pypi:
                script = f"{shlex.quote(sys.executable)} -m venv . && bin/pip install --quiet"
            else:
                script = "echo {} > package.json && npm install --ignore-scripts --loglevel=error"
            script += f" {shlex.join(pins)}\n{server.after_install}"
            subprocess.run(["sh", "-ec", script], cwd=home, check=True, stdout=sys.stderr)
            (home / ".ready").touch()
        if server.build:
            env = os.environ | {"CARGO_TARGET_DIR": str(home), "WALLFACER": BINARY}
            subprocess.run(["sh", "-ec", server.build], cwd=EXAMPLES, env=env, check=True)
    return home


@dataclass
class Bench:
    """One server in a scratch directory."""

    work: Path
    command: list[str]
    server_env: dict[str, str]
    flags: list[str]
    binary: str = BINARY

    @property
    def scratch(self) -> Path:
        """For wallfacer's temporary files."""
        return self.work.with_name("scratch")

    @property
    def env(self) -> dict[str, str]:
        path = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
        return {
            "PATH": path,
            "HOME": str(self.work),
            "LANG": "C.UTF-8",
            "TMPDIR": str(self.scratch),
        }

    def arguments(self, *words: str) -> list[str]:
        return [*OFFLINE, self.binary, *words, *self.flags, "--", *self.command]

    def run(self, *words: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            self.arguments(*words), cwd=self.work, env=self.env, capture_output=True, text=True
        )

    def fuzz(self, seconds: int, seed: int, *flags: str) -> Report:
        run = self.run("fuzz", f"--time={seconds}s", f"--seed={seed}", "--format=json", *flags)
        if not run.stdout:
            sys.exit(run.stderr)
        report: Report = json.loads(run.stdout)
        return report


@contextlib.contextmanager
def bench(server: Server, fixed: bool = False) -> Iterator[Bench]:
    home = install(server, fixed)
    with tempfile.TemporaryDirectory() as parent:
        # PostgreSQL runs as another user, and must get through.
        Path(parent).chmod(0o711)
        work = Path(parent, "work")
        places = {"env": home, "work": work, "examples": EXAMPLES, "port": PORT}
        command = [word.format_map(places) for word in server.command.split()]
        server_env = {name: value.format_map(places) for name, value in server.env.items()}
        flags = [f"--env={name}={value}" for name, value in server_env.items()]
        flags += [f"--url=http://127.0.0.1:{PORT}/mcp"] * server.http
        ready = Bench(work, command, server_env, flags)
        work.mkdir()
        ready.scratch.mkdir()
        setup = server.setup.format_map(places)
        subprocess.run(["sh", "-ec", setup], cwd=work, env=ready.env, check=True)
        yield ready


def timeline_of(report: Report) -> Timeline:
    return [(0.0, 0), *((sample["seconds"], sample["calls"]) for sample in report["timeline"])]


def rate(timeline: Timeline, start: float = 0, end: float = 1) -> float:
    """Calls a second between two moments, which are given as shares of the whole run."""

    def calls_at(second: float) -> float:
        for (earlier, before), (later, after) in itertools.pairwise(timeline):
            if earlier <= second < later:
                return before + (after - before) * (second - earlier) / (later - earlier)
        return timeline[-1][1]

    length = timeline[-1][0]
    return (calls_at(end * length) - calls_at(start * length)) / ((end - start) * length)


def keep(folder: Path | None, name: str, report: Report) -> None:
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.json").write_text(json.dumps(report, indent=1))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*titles: str) -> None:
    row(*titles)
    row(*["---"] * len(titles))
