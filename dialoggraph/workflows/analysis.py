"""A folder with a set of games and every analysis of it."""

from pathlib import Path

import msgspec

from dialoggraph.atomic import StrPath, write_bytes
from dialoggraph.data.io.dialog_files import DialogSource, write_dialogs
from dialoggraph.errors import InputError
from dialoggraph.evaluation.diversity import diversity
from dialoggraph.evaluation.games import Games
from dialoggraph.outputs import check_output
from dialoggraph.viz import plot_density, plot_rank_histogram, plot_rounds, save_figure

DIALOGS, RANKS = "dialogs.json", "ranks.json"
FILES = (DIALOGS, RANKS, "rounds.csv", "histogram.csv", "diversity.csv", "rounds.png", "histogram.png", "density.png")


def check_analysis_folder(out: StrPath, overwrite: bool = False, *inputs: object) -> None:
    """Refuse a folder in which `write_analysis` would lose a file.

    Args:
        out: The folder, which need not exist.
        overwrite: Whether files with the names of an analysis may be replaced.
        inputs: All that is being read, which is never replaced.
    """
    if Path(out).exists() and not Path(out).is_dir():
        raise InputError.at(out, None, "it is a file, not a folder")
    for name in FILES:
        check_output(Path(out, name), None, *inputs, overwrite=True)
    if not overwrite and (found := [name for name in FILES if Path(out, name).exists()]):
        raise InputError.at(out, None, f"it already holds {', '.join(found)}: use another folder, or `overwrite=True`")


def write_analysis(games: Games, out: StrPath, people: DialogSource | None = None, overwrite: bool = False) -> None:
    """Write the games' dialogs and ranks, and every table and plot of them.

    Args:
        games: What `play`, or `evaluate` on a guesser, returned.
        out: The folder to write into.
        people: Human dialogs, whose diversity is set beside that of the games.
        overwrite: Whether to replace an analysis in that folder.
    """
    check_analysis_folder(out, overwrite, games.dialogs, people)
    write_dialogs(games.dialogs, Path(out, DIALOGS), overwrite=overwrite)
    # As JSON, because a spreadsheet would take some ids and captions for formulas.
    records = games.table().assign(ranks=games.ranks.tolist()).to_dict("records")
    write_bytes(Path(out, RANKS), msgspec.json.encode(records))
    varied = diversity({"games": games.dialogs} | ({} if people is None else {"people": people}))
    tables = {
        "rounds": games.intervals().to_csv(),
        "histogram": games.histogram().to_csv(index=False),
        "diversity": varied.to_csv(index_label="dialogs"),
    }
    for name, table in tables.items():
        write_bytes(Path(out, f"{name}.csv"), table.encode())
    for name, plot in (("rounds", plot_rounds), ("histogram", plot_rank_histogram), ("density", plot_density)):
        save_figure(plot(games), Path(out, f"{name}.png"), overwrite=True)
