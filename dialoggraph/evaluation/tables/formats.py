"""A table of models as Markdown, LaTeX and CSV. A model's name stays text in each."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from dialoggraph.evaluation.labels import LABELS
from dialoggraph.outputs import MARK, Kind

COLUMNS = "model seeds metric value low high difference difference_low difference_high real".split()

_IN_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
)
# Whole files, since one that a user has added to is no longer ours to replace.
_WRITTEN = (
    r"\| model \| seeds \|.*\n(\|.*\n)+\nBrackets are .*\n",
    rf"% {MARK}.*\n(.*\n)+\\end{{tabular}}\n",
    rf"{','.join(COLUMNS)}\n(.*\n)+",
)


def _holds_table(path: Path) -> bool:
    text = path.read_text("utf-8", "replace") if path.stat().st_size < 2**20 else ""
    return any(re.fullmatch(pattern, text) for pattern in _WRITTEN)


TABLE = Kind("a table made by dialoggraph", _holds_table)


def markdown(frame: pd.DataFrame, confidence: float, more: Mapping[str, Sequence[str]]) -> str:
    header, *rows = _cells(frame, more)
    for row in rows:
        row[0] = re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", row[0])
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
    return "\n".join([*lines, "", note(frame, confidence)])


def latex(frame: pd.DataFrame, confidence: float, more: Mapping[str, Sequence[str]]) -> str:
    cells = _cells(frame, more)
    header, *rows = (" & ".join(map(_as_latex, row)) + r" \\" for row in cells)
    start = rf"\begin{{tabular}}{{l{'r' * (len(cells[0]) - 1)}}}"
    lines = [f"% {MARK}. {note(frame, confidence)}", start, r"\hline", header, r"\hline", *rows, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}"])


def csv(frame: pd.DataFrame) -> str:
    # A spreadsheet would run a name that starts like a formula.
    names = frame.model.str.replace(r"^(?=\s*[=+\-@])", "'", regex=True)
    return frame.assign(model=names).to_csv(index=False, lineterminator="\n").rstrip("\n")


def note(frame: pd.DataFrame, confidence: float) -> str:
    """Return the sentences that say what the intervals cover."""
    covered = "dialogs and seeds" if frame.seeds.max() > 1 else "dialogs"
    single = " One seed says nothing of how seeds differ, so no difference with such a model is called real."
    return f"Brackets are {100 * confidence:g}% intervals over {covered}.{single if frame.seeds.min() == 1 else ''}"


def verdict(row: pd.Series, first_seeds: int) -> str:
    """Return whether a row's difference from the first model is real, in words."""
    return "yes" if row.real else "no" if min(row.seeds, first_seeds) > 1 else "unknown"


def _cells(frame: pd.DataFrame, more: Mapping[str, Sequence[str]]) -> list[list[str]]:
    """The header and the rows. The first metric has its interval and its difference, and the others their values."""
    lead, *others = (LABELS.get(metric, metric) for metric in frame.metric.unique())
    cells = [["model", "seeds", lead, f"{lead} less the first row's", "real", *others, *more]]
    for number, (name, rows) in enumerate(frame.groupby("model", sort=False)):
        row = rows.iloc[0]
        gap = "{difference:+.3f} [{difference_low:+.3f}, {difference_high:+.3f}]".format(**row)
        compared = [gap, verdict(row, frame.seeds.iloc[0])] if number else ["", ""]
        values = [f"{rest.value:.{1 if rest.metric == 'mean_rank' else 3}f}" for rest in rows[1:].itertuples()]
        own = "{value:.3f} [{low:.3f}, {high:.3f}]".format(**row)
        given = [column[number] for column in more.values()]
        cells.append([" ".join(str(name).split()), str(row.seeds), own, *compared, *values, *given])
    return cells


def _as_latex(cell: str) -> str:
    return re.sub(r"(?<!\w)-(?=\d)", "$-$", cell.translate(_IN_LATEX))
