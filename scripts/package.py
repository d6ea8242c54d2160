#!/usr/bin/env python3
"""Wraps a Linux binary, built on this machine, as a tarball, a wheel and an npm package.

The project is on no registry, so the wheel and the npm package are marked as private, which
makes an upload fail. The same binary always gives the same bytes.
"""

import argparse
import base64
import gzip
import hashlib
import io
import json
import platform
import re
import stat
import subprocess
import sys
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NAME = "wallfacer"
SUMMARY = "Coverage-guided fuzzer and invariant tester for MCP servers"
LICENSE = "MIT OR Apache-2.0"
LICENSE_FILES = ["LICENSE-APACHE", "LICENSE-MIT"]
NPM_PROCESSORS = {"x86_64": "x64", "aarch64": "arm64"}
COMPLETION_FILES = {"bash": f"{NAME}.bash", "zsh": f"_{NAME}", "fish": f"{NAME}.fish"}

# An archive's contents, by path. The file called NAME is the executable one.
Files = dict[str, bytes]


@dataclass
class Binary:
    path: Path

    def run(self, *arguments: str) -> bytes:
        return subprocess.run([self.path, *arguments], check=True, stdout=subprocess.PIPE).stdout

    def version(self) -> str:
        found = re.match(rf"{NAME} (\d+\.\d+\.\d+)\s", self.run("--version").decode())
        if not found:
            raise ValueError(f"{self.path} --version does not name a release of {NAME}")
        return found[1]


def mode_of(path: str) -> int:
    return 0o755 if Path(path).name == NAME else 0o644


def from_checkout(*names: str) -> Files:
    return {name: (ROOT / name).read_bytes() for name in names}


def under(folder: str, files: Files) -> Files:
    return {f"{folder}/{path}": content for path, content in files.items()}


def tar_gz(files: Files) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, content in files.items():
            entry = tarfile.TarInfo(path)
            entry.size, entry.mode = len(content), mode_of(path)
            archive.addfile(entry, io.BytesIO(content))
    return gzip.compress(buffer.getvalue(), compresslevel=6, mtime=0)


def zipped(files: Files) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (stat.S_IFREG | mode_of(path)) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarball(binary: Binary) -> tuple[str, bytes]:
    folder = f"{NAME}-{binary.version()}-{platform.machine()}-linux"
    files = {NAME: binary.path.read_bytes()} | from_checkout("README.md", *LICENSE_FILES)
    for shell, name in COMPLETION_FILES.items():
        files[f"completions/{name}"] = binary.run("completions", shell)
    return f"{folder}.tar.gz", tar_gz(under(folder, files))


def wheel(binary: Binary) -> tuple[str, bytes]:
    release = f"{NAME}-{binary.version()}"
    # The binary needs this machine's C and C++ libraries, or newer ones.
    glibc = platform.libc_ver()[1].replace(".", "_")
    tag = f"py3-none-manylinux_{glibc}_{platform.machine()}"
    metadata = [
        "Metadata-Version: 2.4",
        f"Name: {NAME}",
        f"Version: {binary.version()}",
        f"Summary: {SUMMARY}",
        f"License-Expression: {LICENSE}",
        *(f"License-File: {name}" for name in LICENSE_FILES),
        "Classifier: Private :: Do Not Upload",
    ]
    layout = [
        "Wheel-Version: 1.0",
        "Generator: package.py",
        "Root-Is-Purelib: false",
        f"Tag: {tag}",
    ]
    information = {"METADATA": lines(metadata), "WHEEL": lines(layout)}
    information |= under("licenses", from_checkout(*LICENSE_FILES))
    files = {f"{release}.data/scripts/{NAME}": binary.path.read_bytes()}
    files |= under(f"{release}.dist-info", information)
    record = f"{release}.dist-info/RECORD"
    files[record] = lines([*(record_line(*file) for file in files.items()), f"{record},,"])
    return f"{release}-{tag}.whl", zipped(files)


def record_line(path: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    return f"{path},sha256={digest},{len(content)}"


def lines(texts: list[str]) -> bytes:
    return "".join(f"{text}\n" for text in texts).encode()


def npm_package(binary: Binary) -> tuple[str, bytes]:
    processor = NPM_PROCESSORS[platform.machine()]
    manifest = {
        "name": NAME,
        "version": binary.version(),
        "description": SUMMARY,
        "license": LICENSE,
        "private": True,
        "bin": {NAME: f"bin/{NAME}"},
        "os": ["linux"],
        "cpu": [processor],
        "libc": ["glibc"],
    }
    files = {"package.json": lines([json.dumps(manifest, indent=2)])}
    files |= {f"bin/{NAME}": binary.path.read_bytes()} | from_checkout(*LICENSE_FILES)
    return f"{NAME}-{binary.version()}-linux-{processor}.tgz", tar_gz(under("package", files))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release" / NAME)
    parser.add_argument("--out", type=Path, default=ROOT / "target/packages")
    options = parser.parse_args()
    if platform.libc_ver()[0] != "glibc" or platform.machine() not in NPM_PROCESSORS:
        parser.error(f"packages are made on Linux with glibc, on {' or '.join(NPM_PROCESSORS)}")
    if not options.binary.is_file():
        parser.error(f"there is no {options.binary}; run `cargo build --release` first")

    binary = Binary(options.binary.resolve())
    options.out.mkdir(parents=True, exist_ok=True)
    for build in (tarball, wheel, npm_package):
        name, content = build(binary)
        (options.out / name).write_bytes(content)
        print(options.out / name)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
