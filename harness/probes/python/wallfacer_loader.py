"""Swaps in instrumented code as the server's own files are loaded.

Every Python process under the server's command pays for this module, so it imports next to nothing
until it meets a file of the server's own.
"""

import _imp
import marshal
import os
import sys
from _collections_abc import Callable
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType

import wallfacer_ownership as ownership

_directory = ""
_plain_get_code = SourceFileLoader.get_code
_plain_source_to_code = SourceFileLoader.source_to_code


def install(directory: str) -> None:
    global _directory
    if ownership.is_helper():
        return
    _directory = directory
    ownership.find_entry_packages()
    # Every way to import a source file ends here: `import`, `-m`, editable installs, plug-ins.
    SourceFileLoader.get_code = _get_code  # type: ignore[assignment,method-assign]
    SourceFileLoader.source_to_code = _source_to_code  # type: ignore[assignment,method-assign]


def await_main_script() -> None:
    if _directory and os.path.isfile(sys.argv[0]):
        _MainScript.awaited = os.path.join(os.getcwd(), sys.argv[0])
        sys.path_hooks.append(_MainScript)


def note_imports_or_fork() -> None:
    if _directory and "WALLFACER_IMPORTS" in os.environ:
        _import_ours("wallfacer_imports").begin()


# Import hooks such as beartype's pass arguments by keyword, so these two keep CPython's names.


def _get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
    try:
        is_own = ownership.is_own_module(fullname, self.path)
        if is_own or ownership.is_library_module(fullname, self.path):
            source = self.get_data(self.path)
            if not _is_transformed(self, source):
                return _instrumented(fullname, self.path, source, is_own)
    except Exception:
        pass  # If the file is at fault, the plain loader says so in its own words.
    return _plain_get_code(self, fullname)


def _source_to_code(
    self: SourceFileLoader, data: object, *rest: object, **options: object
) -> CodeType:
    """Compiles a dependency that has no `.pyc`, as uv installs them, once for all restarts."""
    compile_it: Callable[..., CodeType] = _plain_source_to_code
    if not isinstance(data, bytes):
        return compile_it(self, data, *rest, **options)
    return _cached(f"{rest} {options}", data, lambda: compile_it(self, data, *rest, **options))


def _is_transformed(loader: SourceFileLoader, source: bytes) -> bool:
    """Whether an import hook makes other code of this file, as by adding type checks."""
    if loader.source_to_code == _source_to_code.__get__(loader):
        return False
    plain = _source_to_code(loader, source, loader.path)
    return loader.source_to_code(source, loader.path) != plain


def script_code(path: str) -> CodeType | None:
    """The instrumented code of the main script, if that is the server's own."""
    try:
        with open(path, "rb") as file:
            source = file.read()
        is_own = ownership.is_own_script(path, source.decode(errors="replace"))
        return _instrumented("__main__", path, source) if is_own else None
    except Exception:
        return None  # If the file is at fault, Python says so in its own words.


class _MainScript(SourceFileLoader):
    """Gets the main script to go through a loader.

    Python asks the path hooks whether its script is an archive. If one takes it, Python imports
    `__main__` from there instead of running the file itself.
    """

    awaited: str | None = None

    def __init__(self, path: str) -> None:
        if path != _MainScript.awaited:
            raise ImportError
        _MainScript.awaited = None
        super().__init__("__main__", path)
        code = script_code(path)
        if code is None:
            raise ImportError  # Python runs the file itself.
        self.code = code

    def find_spec(self, name: str, _target: ModuleType | None = None) -> ModuleSpec:
        del sys.path_importer_cache[self.path]
        # Python put the "archive" where the script's directory belongs.
        is_isolated = getattr(sys.flags, "safe_path", False)
        sys.path[:1] = [] if is_isolated else [os.path.dirname(os.path.realpath(self.path))]
        code, loader = self.code, SourceFileLoader(name, self.path)

        def get_code_once(_name: str) -> CodeType:
            del loader.get_code
            return code

        loader.get_code = get_code_once  # type: ignore[assignment,method-assign]
        return ModuleSpec(name, loader, origin=self.path)


def _import_ours(name: str) -> ModuleType:
    """Our directory is no longer on the search path, and the user's files must not shadow ours."""
    if name not in sys.modules:
        search_path = sys.path[:]
        standard = [
            path for path in search_path if (path + os.sep).startswith(ownership.STANDARD_LIBRARY)
        ]
        sys.path[:] = [_directory, *standard, *search_path]
        try:
            __import__(name)
        finally:
            sys.path[:] = search_path
    return sys.modules[name]


def _cached(key: str, source: bytes, make: Callable[[], CodeType]) -> CodeType:
    whole_key = f"{key} {sys.version} {sys.flags.optimize} ".encode(errors="replace") + source
    cache_file = os.path.join(_directory, f"cache-{_imp.source_hash(0, whole_key).hex()}")
    try:
        with open(cache_file, "rb") as file:
            code = marshal.loads(file.read())
        if isinstance(code, CodeType):
            return code
    except (OSError, EOFError, ValueError, TypeError):
        pass  # Made outside this clause, so that a syntax error is not chained to ours.
    made = make()
    # Another process may be reading the cache, so the file appears whole or not at all.
    draft = f"{cache_file}.{os.getpid()}"
    try:
        with open(draft, "wb") as file:
            marshal.dump(made, file)
        os.replace(draft, cache_file)
    except OSError:
        return made  # A full disk only costs time.
    return made


def _instrumented(name: str, path: str, source: bytes, is_own: bool = True) -> CodeType:
    runtime = _import_ours("wallfacer_runtime")
    if is_own and runtime.watches(runtime.DEBUGGER):
        ownership.claim_process()
        _import_ours("wallfacer_debugger").await_debugger()
    if runtime.watches(runtime.UNCHANGED_CODE):
        raise ImportError  # The plain loader takes over.
    code = _cached(
        f"{name} {path} {runtime.COUNTS_LINES} {is_own}",
        source,
        lambda: _import_ours("wallfacer_rewrite").compile_instrumented(name, path, source, is_own),
    )
    ownership.claim_process()
    _import_ours("wallfacer_network")
    if is_own and runtime.watches(runtime.EFFECTS | runtime.STALLS):
        _import_ours("wallfacer_watch")
    linked: CodeType = runtime.link(code, is_own)
    return linked
