"""Tells the server's own code from launchers, SDKs, other dependencies and helper programs."""

import os
import sys
from itertools import pairwise

# Never the server, even as the entry point or in a checkout.
FOREIGN = frozenset(
    """mcp mcp_types fastmcp fastapi starlette uvicorn gunicorn hypercorn granian flask django anyio
    click typer dotenv pydantic pip pipx pipenv poetry pdm hatch hatchling uv conda virtualenv
    setuptools _distutils_hack coverage debugpy sitecustomize usercustomize""".split()
)

# In a package's name, these say nothing of its subject, or that it is part of the HTTP stack.
PLAIN_WORDS = frozenset(
    "mcp server api client sdk core lib py python http httpx aiohttp requests urllib3".split()
)
# In bytes of source. A larger library would slow every start and call by more than it tells.
LARGEST_LIBRARY = 400_000

STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
PACKAGE_DIRECTORIES = ("site-packages", "dist-packages")

# The installed packages that are the server.
packages = set(os.environ.get("WALLFACER_OWN_CODE", "").split(","))

_holds_distributions: dict[str, bool] = {}
_is_small: dict[str, bool] = {}


def find_entry_packages() -> None:
    """Notes the package that `-m package` or an argument like `package.app:main` names."""
    arguments = sys.orig_argv
    first_of_program = len(arguments) - len(sys.argv)
    if sys.argv[0] == "-m":
        packages.add(arguments[first_of_program].removeprefix("-m").partition(".")[0])
    packages.update(word.partition(":")[0].partition(".")[0] for word in sys.argv if ":" in word)
    if sys.argv[0] == "-c":
        note_launcher_script(arguments[first_of_program])


def note_launcher_script(source: str) -> bool:
    """Whether a script defines nothing, as a console script does. What it imports is the server."""
    lines = [line.split() for line in source.replace(";", "\n").splitlines()]
    statements = [words for words in lines if len(words) > 1]
    if any(words[0] in ("def", "async", "class", "for", "while") for words in statements):
        return False
    imported = (words[1] for words in statements if words[0] in ("from", "import"))
    packages.update(name.rstrip(",").partition(".")[0] for name in imported)
    return True


def is_own_script(path: str, source: str) -> bool:
    """Whether the main script is the server's. One inside an installed package makes that so."""
    parts = os.path.realpath(path).split(os.sep)
    for directory, package in pairwise(parts):
        if directory in PACKAGE_DIRECTORIES:
            packages.add(package)
            return package not in FOREIGN
    return not note_launcher_script(source) and not path.startswith(STANDARD_LIBRARY)


def is_own_module(name: str, path: str) -> bool:
    package = name.partition(".")[0]
    if package in FOREIGN or package.startswith(("wallfacer_", "__editable__")):
        return False
    if any(os.sep + directory + os.sep in path for directory in PACKAGE_DIRECTORIES):
        return package in packages
    if path.startswith(STANDARD_LIBRARY):
        return False
    return package in packages or not _is_install_target(_import_root(name, path))


def is_library_module(name: str, path: str) -> bool:
    """Whether it is part of the package that the server is named after, and mostly wraps."""
    package = name.partition(".")[0]
    subject = _words(package) - PLAIN_WORDS
    if not subject or package in FOREIGN or not any(subject <= _words(own) for own in packages):
        return False
    root = _import_root(name, path)
    if package not in _is_small:
        folders = os.walk(os.path.join(root, package))
        files = {os.path.join(folder, file) for folder, _, files in folders for file in files}
        size = sum(os.path.getsize(file) for file in files | {path} if file.endswith(".py"))
        _is_small[package] = size <= LARGEST_LIBRARY
    return _is_small[package] and os.path.basename(root) in PACKAGE_DIRECTORIES


def _words(package: str) -> set[str]:
    return set(package.lower().split("_"))


def _import_root(name: str, path: str) -> str:
    depth = name.count(".") + 1 + (os.path.basename(path) == "__init__.py")
    return path.rsplit(os.sep, depth)[0]


def _is_install_target(root: str) -> bool:
    """Whether `pip install --target` filled this directory."""
    if root not in _holds_distributions:
        is_installed = root != sys.path[0] and os.path.isdir(root)
        names = os.listdir(root) if is_installed else []
        _holds_distributions[root] = any(name.endswith(".dist-info") for name in names)
    return _holds_distributions[root]


def _output() -> str:
    status = os.fstat(1)
    return f"{status.st_dev}:{status.st_ino}"


# Taken at the start, because some SDKs move the descriptor.
OUTPUT = _output()


def is_helper() -> bool:
    """A process that the server started is part of the server only if it shares its stdout."""
    return os.environ.get("WALLFACER_PROBE_OUTPUT", OUTPUT) != OUTPUT


def claim_process() -> None:
    os.environ["WALLFACER_PROBE_OUTPUT"] = OUTPUT
