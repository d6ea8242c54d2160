"""Starts the Python probe. Any interpreter that inherits our PYTHONPATH runs it, however old."""

import os
import sys

_directory = os.path.dirname(os.path.abspath(__file__))

try:
    import wallfacer_loader

    wallfacer_loader.install(_directory)
    wallfacer_loader.await_main_script()
except Exception:
    pass  # As before Python 3.10. The server runs without feedback, and the harness says so.

# Step aside for the `sitecustomize` that would have run without us.
sys.path[:] = [_entry for _entry in sys.path if _entry != _directory]
_this_module = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as _error:
    if "sitecustomize" not in str(_error):
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this_module)

# Last, since a fork server forks here.
if "wallfacer_loader" in sys.modules:
    wallfacer_loader.note_imports_or_fork()
