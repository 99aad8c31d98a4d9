"""Flat YAML files of settings."""

from pathlib import Path
from typing import Any

import yaml

from dialoggraph.atomic import StrPath
from dialoggraph.errors import InputError

MAX_CONFIG_BYTES = 2**16
_SPELLINGS = {"yes": True, "on": True, "no": False, "off": False, "~": None, "": None}


def read_settings(path: StrPath) -> dict[str, Any]:
    """Values stay text until their setting's type reads them: YAML itself takes 010 for 8, and 3e-4 for text."""
    if Path(path).is_file() and Path(path).stat().st_size > MAX_CONFIG_BYTES:
        raise InputError.at(path, None, f"it is larger than the limit of {MAX_CONFIG_BYTES // 1024} KiB")
    try:
        document = yaml.compose(Path(path).read_bytes(), yaml.BaseLoader)
    except OSError as error:
        raise InputError.at(path, None, str(error.strerror).lower()) from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError.at(path, None, "it is not valid YAML: " + " ".join(str(error).split())) from None
    if not isinstance(document, yaml.MappingNode | None):
        raise InputError.at(path, None, "expected lines of `setting: value`")
    values = {}
    for key, value in document.value if document else ():
        line = f"line {key.start_mark.line + 1}"
        if not (isinstance(key, yaml.ScalarNode) and isinstance(value, yaml.ScalarNode)):
            raise InputError.at(path, line, "expected `setting: value`, with a single value")
        if (name := key.value.replace("-", "_")) in values:
            raise InputError.at(path, line, f"{name} is set twice")
        values[name] = _SPELLINGS.get(value.value.lower(), value.value)
    return values
