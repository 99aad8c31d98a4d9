"""MkDocs hooks that bring the files which the pages link to, outside docs/, into the site."""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

import dialoggraph

ROOT = Path(__file__).parents[1]
LINKED = "*.md", "CITATION.cff", "examples/**/*.py", "dialoggraph/models/builtin/*/README.md"


def on_files(files: Files, config: Any) -> Files:
    for path in (path for pattern in LINKED for path in ROOT.glob(pattern)):
        files.append(File(path.relative_to(ROOT).as_posix(), str(ROOT), config.site_dir, use_directory_urls=False))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """In the site, the root and docs/ are one folder."""
    if page.file.src_uri == "api.md":
        markdown += "".join(map(_api_of, ("", "nn", "data", "viz", "vision", "mrf")))
    if Path(page.file.src_dir) == ROOT:
        return re.sub(r"(\]\((?:\.\./)*)docs/", r"\1", markdown)
    return markdown.replace("](../", "](")


def _api_of(package: str) -> str:
    module = getattr(dialoggraph, package) if package else dialoggraph
    members = (getattr(module, name) for name in sorted(module.__all__, key=str.lower))
    entries = [f"::: {member.__module__}.{member.__name__}\n" for member in members if callable(member)]
    return "\n".join([f"\n## {module.__name__}\n", *entries])
