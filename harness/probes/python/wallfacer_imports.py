"""Notes which libraries a server imports as it starts, so that a fork server can import them ahead.

The notes are marshalled values, one after another: the command, and then a `Note` for each module.
"""

import marshal
import os
import sys

import wallfacer_loader
import wallfacer_ownership as ownership

# "note", or for a fork server "SOCKET LIMIT": the inode of its stdin, and how many notes to follow.
VARIABLE = "WALLFACER_IMPORTS"
# Set once a process has loaded code of the server's own.
CLAIM = "WALLFACER_PROBE_OUTPUT"

# The variables that had changed and the search path, if either is new since the last note.
Setting = tuple[dict[str, str | None], list[str]] | None
# A module's name, whether it is the server's own, and the setting in which it was imported.
Note = tuple[str, bool, Setting]

DIRECTORY = os.path.dirname(__file__)


def begin() -> None:
    """In a fork server, this returns only in a fork that is to be the server."""
    if CLAIM in os.environ:
        return
    if os.environ[VARIABLE] == "note":
        sys.meta_path.insert(0, _Observer())
    else:
        wallfacer_loader._import_ours("wallfacer_forks").serve()


class _Observer:
    """A finder that finds nothing. A module is noted at a later import, when it has been found."""

    def __init__(self) -> None:
        self.place = (os.getcwd(), sys.stdin, sys.stdout, sys.stderr)
        self.first_variables = dict(os.environ)
        self.seen: tuple[object, ...] = ()
        self.setting: Setting = None
        self.noted_setting: Setting = None
        self.sought: tuple[str, Setting] = ("", None)
        self.unwritten = marshal.dumps(sys.orig_argv)
        # The harness knows the pipe, and so which of its processes wrote the file.
        self.path = os.path.join(DIRECTORY, f"imports-{os.fstat(0).st_ino}")
        self.file: int | None = None
        self.is_over = False

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        try:
            if not self.is_over:
                self.note(*self.sought)
                self.sought = (name, self.current_setting())
                # A fork server could not give a library these surroundings.
                self.is_over = self.place != (os.getcwd(), sys.stdin, sys.stdout, sys.stderr)
        except Exception:
            self.is_over = True  # The server's import must go on.

    def current_setting(self) -> Setting:
        raw = os.environ._data  # type: ignore[attr-defined]
        if self.seen != (raw, sys.path):
            self.seen = (dict(raw), sys.path[:])
            first, now = self.first_variables, dict(os.environ)
            names = {name for name, _ in first.items() ^ now.items()} - {CLAIM}
            path = [str(entry) for entry in sys.path if entry != DIRECTORY]
            self.setting = ({name: now.get(name) for name in names}, path)
        return self.setting

    def note(self, name: str, setting: Setting) -> None:
        # Not `getattr`, which would load a lazy module.
        module = sys.modules.get(name)
        spec = vars(module).get("__spec__") if type(module) is type(sys) else None
        if spec and spec.origin and not name.startswith("wallfacer_"):
            is_own = spec.has_location and ownership.is_own_module(name, spec.origin)
            is_new = setting != self.noted_setting
            self.unwritten += marshal.dumps((name, is_own, setting if is_new else None))
            self.noted_setting = setting
        # A launcher never gets this far.
        if CLAIM in os.environ:
            if self.file is None:
                self.file = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
            os.write(self.file, self.unwritten)
            self.unwritten = b""
