"""The pages of the documentation, and their fenced blocks."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES += sorted(ROOT.glob("dialoggraph/models/builtin/*/README.md"))
FENCED = re.compile(r"^ *```(\w*).*\n((?s:.*?))^ *```$", re.MULTILINE)


class Block(NamedTuple):
    language: str
    code: str
    line: int

    @property
    def makes_environment(self):
        return self.code.startswith("python3.14 -m venv")


def blocks_of(page, *languages):
    text = page.read_text()
    blocks = (Block(m[1], textwrap.dedent(m[2]), text.count("\n", 0, m.start()) + 1) for m in FENCED.finditer(text))
    return [block for block in blocks if block.language in languages or not languages]


def prose_of(page):
    return FENCED.sub("", page.read_text())
