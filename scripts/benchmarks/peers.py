"""Runs other MCP fuzzers. Their payloads are not harmless, so each gets a throwaway root."""

import json
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import rig

SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/passwd"]


def mcp_wallfacer(bench: rig.Bench, command: list[str], seconds: int) -> None:
    build = "cargo install --quiet --locked mcp-wallfacer@0.8.1 --root $CARGO_TARGET_DIR"
    home = rig.install(rig.Server("mcp-wallfacer", "", build=build))
    (bench.work / "wallfacer.toml").write_text(
        f'[target]\nkind = "stdio"\ncommand = "{command[0]}"\nargs = {json.dumps(command[1:])}\n'
        '[allow_destructive]\ntools = ["."]\n'
    )
    repeat(bench, f"{home}/bin/wallfacer fuzz --corpus-feedback --seed $seed", seconds)


def toolproof(bench: rig.Bench, command: list[str], seconds: int) -> None:
    home = rig.install(rig.Server("mcp-toolproof", "", pypi=["mcp-toolproof==0.3.1"]))
    flags = "--include-destructive --max-time 3 --seed $seed"
    repeat(bench, f"{home}/bin/toolproof fuzz {flags} -- {shlex.join(command)}", seconds)


def repeat(bench: rig.Bench, script: str, seconds: int) -> None:
    """Runs the script with one seed after another, until the time is up."""
    jail = ["bwrap", "--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"]
    jail += ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
    for path in (*SYSTEM, Path(sys.base_prefix), rig.CACHE):
        jail += ["--ro-bind-try", str(path), str(path)]
    jail += ["--bind", str(bench.work), str(bench.work), "--chdir", str(bench.work)]
    loop = f"for seed in $(seq 1000); do {script}; done >peer.log 2>&1"
    subprocess.run([*jail, "timeout", str(seconds), "sh", "-c", loop], env=bench.env, check=False)


ALL: dict[str, Callable[[rig.Bench, list[str], int], None]] = {
    "`mcp-wallfacer`": mcp_wallfacer,
    "`mcp-toolproof`": toolproof,
}
