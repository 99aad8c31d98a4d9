"""Text on its way to the terminal."""

import argparse
import logging
import re
from typing import TextIO

# Control characters, separators and direction overrides, and the surrogates of file names that are not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# msgspec writes "field `name`" for a key of a file, which is no argument.
_ARGUMENT = re.compile(r"(?<!field )`(\w+)(?:=([^`]*))?`")


def printable(text: object, one_line: bool = False) -> str:
    r"""A text with every character that a terminal would obey written out as an escape.

    Args:
        text: A text, or anything that `str` turns into one.
        one_line: Whether to write out line breaks too, as suits a user's text within a line.

    >>> print(printable("a\x1b[2Jb"), printable("two\nlines", one_line=True))
    a\x1b[2Jb two\nlines
    """
    shown = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))
    return shown.replace("\n", r"\n") if one_line else shown


def show(text: object = "", file: TextIO | None = None) -> None:
    """Print a text through `printable`, to standard output unless ``file`` is given."""
    print(printable(text), file=file, flush=True)


def with_flags(message: str, parser: argparse.ArgumentParser) -> str:
    """A message in which Python arguments in backticks have become the command's flags, where it has such flags.

    >>> parser = argparse.ArgumentParser()
    >>> _ = parser.add_argument("--task"), parser.add_argument("--overwrite", action="store_true")
    >>> with_flags('pass `overwrite=True`, `task="game"` or `seed`', parser)
    'pass --overwrite, --task game or `seed`'
    """
    options = [action for action in parser._actions if action.option_strings]
    by_name = {action.dest: action for action in options}
    by_name |= {flag.lstrip("-").replace("-", "_"): action for action in options for flag in action.option_strings}

    def as_flag(found: re.Match[str]) -> str:
        name, value = found.groups()
        action = by_name.get(f"no_{name}") if value == "False" else None
        action = action or by_name.get(name)
        if action is None:
            return found[0]
        flags = [flag for flag in action.option_strings if flag.startswith("--")] or action.option_strings
        if action.nargs != 0:
            return " ".join([flags[0], value.strip("\"'")]) if value else flags[0]
        fitting = [flag for flag in flags if flag.startswith("--no-") == (value == "False")]
        return fitting[0] if fitting else found[0]

    return _ARGUMENT.sub(as_flag, message)


class LogFormatter(logging.Formatter):
    """Formats log records as printable text that names the flags of the command that ``parser`` reads."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        super().__init__()
        self.parser = parser

    def format(self, record: logging.LogRecord) -> str:
        """The record as it is printed."""
        return printable(with_flags(super().format(record), self.parser))
