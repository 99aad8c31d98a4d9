"""Users' own modules, which ``--plugin`` imports so that they can register their parts."""

import sys
import traceback
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from dialoggraph.errors import InputError


def import_plugin(name: str) -> None:
    """Import a user's module once.

    Args:
        name: The path of a .py file, or the name of a module that is installed or lies in the current folder.
    """
    file = Path(name if name.endswith(".py") else f"{name}.py")
    if name.endswith(".py") and not file.is_file():
        raise InputError(f"--plugin {name}: no such file")
    # Last on the path, so that a user's files shadow no library.
    folder = str(file.resolve().parent if file.is_file() else Path.cwd())
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        if file.is_file():
            _import_file(file.resolve())
        else:
            import_module(name)
    except Exception as error:
        raise InputError(f"--plugin {name}: it cannot be imported: {_described(error)}") from error


def _import_file(file: Path) -> None:
    if file.stem in sys.modules:
        if Path(getattr(sys.modules[file.stem], "__file__", None) or "").resolve() == file:
            return
        raise ImportError(f"another module is called {file.stem} already, so rename the file")
    spec = spec_from_file_location(file.stem, file)
    assert spec is not None and spec.loader is not None  # as for any .py file
    module = sys.modules[file.stem] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[file.stem]
        raise


def _described(error: Exception) -> str:
    """The error, with the line of the plugin that led to it."""
    lines = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    place = f" ({lines[0].filename}, line {lines[0].lineno})" if lines else ""
    return f"{type(error).__name__}: {error}{place}"
