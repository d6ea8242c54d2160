"""Starts the probe and then the server, under `python -E` or `-I`, which ignore PYTHONPATH.

The harness has put a `-c` that calls `run` before the script or the `-m`.
"""

import os
import runpy
import sys
from importlib.machinery import SourceFileLoader

import wallfacer_loader


def run() -> None:
    directory = sys.path.pop(0)
    del sys.argv[0]
    # Unless a flag forbids it, Python puts a place first on the path. For `-c` that was "".
    has_place = sys.path[:1] == [""]
    if sys.argv[0] == "-m":
        module = sys.argv.pop(1)
        wallfacer_loader.install(directory)
        wallfacer_loader.note_imports_or_fork()
        if has_place:
            sys.path[0] = os.getcwd()
        _clean_main()
        # What the interpreter itself calls. `run_module` puts the old `__main__` back at its end.
        runpy._run_module_as_main(module)  # type: ignore[attr-defined]
        return

    path = os.path.join(os.getcwd(), sys.argv[0])
    wallfacer_loader.install(directory)
    wallfacer_loader.note_imports_or_fork()
    if has_place:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    loader = SourceFileLoader("__main__", path)
    code = wallfacer_loader.script_code(path) or loader.source_to_code(loader.get_data(path), path)
    namespace = _clean_main()
    namespace.update(__file__=path, __cached__=None, __loader__=loader)
    exec(code, namespace)


def _clean_main() -> dict[str, object]:
    """The namespace of `__main__`, without what the `-c` has imported."""
    namespace = vars(sys.modules["__main__"])
    for name in [name for name in namespace if not name.startswith("__")]:
        del namespace[name]
    return namespace
