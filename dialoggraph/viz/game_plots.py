"""The analyses of GuessWhich games as plots."""

from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from dialoggraph.errors import InputError
from dialoggraph.evaluation.games import NEIGHBOURS, Games
from dialoggraph.viz.figure import PaperFigure
from dialoggraph.viz.style import GREEN, LOOKS, MUTED, SMALL_FONT_SIZE, paper_style, quieten
from dialoggraph.viz.text import shorten

_TITLES = {
    "mpr": "Mean percentile rank",
    **{f"r{k}": f"R@{k}" for k in (1, 5, 10)},
    **{f"hits{k}": f"Hits@{k}" for k in (1, 5, 10)},
    "median_rank": "Median rank",
    "bri": "BRI",
}


@paper_style()
def plot_rounds(games: Games | Mapping[str, Games], metrics: tuple[str, ...] = ("mpr", "r1")) -> Figure:
    """Draw how the guesses improve over the rounds: a panel for each metric, with 95% intervals.

    Args:
        games: one set of games, or several by name, each of which gets a line.
        metrics: any of "mpr", "r1", "r5", "r10", "hits1", "hits5", "hits10", "median_rank" and "bri".
    """
    for name in set(metrics) - set(_TITLES):
        raise InputError(f"there is no metric {name!r}; choose from {', '.join(_TITLES)}")
    named = {"": games} if isinstance(games, Games) else games
    intervals = [one.intervals() for one in named.values()]
    figure = PaperFigure(figsize=(3.4 * len(metrics), 2.8 + 0.2 * (len(named) // 2)), layout="constrained")
    for number, metric in enumerate(metrics, 1):
        axes = figure.add_subplot(1, len(metrics), number, title=_TITLES[metric], xlabel="round (0 is the caption)")
        for line, table in enumerate(rows.loc[metric] for rows in intervals):
            colour, marker = LOOKS[line % len(LOOKS)]
            axes.fill_between(table.index, table.low, table.high, color=colour, alpha=0.12, linewidth=0)
            axes.plot(table.index, table.value, color=colour, marker=marker, ms=3.5, lw=1.3)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.ticklabel_format(useOffset=False)
        quieten(axes)
    if not isinstance(games, Games):
        figure.legend(
            axes.lines, [shorten(name, 3.4) for name in named], loc="outside lower center", ncols=min(2, len(metrics))
        )
    return figure


@paper_style()
def plot_rank_histogram(games: Games, bins: int = 32) -> Figure:
    """Draw a histogram of the targets' last ranks, with the line beyond which a game is below chance.

    Args:
        games: the games, as `evaluate` of a guesser or `play` returns them.
        bins: the number of bars.
    """
    table = games.histogram(bins)
    chance = (len(games.pool) + 1) / 2
    figure = PaperFigure(figsize=(4.6, 2.8), layout="constrained")
    axes = figure.add_subplot(title="Rank of the target after the last round", xlabel="rank", ylabel="games")
    widths = table["last"] - table["first"] + 1
    axes.bar(table["first"] - 0.5, table.games, 0.92 * widths, align="edge", color=GREEN, linewidth=0)
    axes.axvline(chance, color=MUTED, linewidth=0.8, linestyle="--")
    note = f" below chance: {games['below_chance']} of {games['games']}"
    axes.text(chance, 0.95, note, transform=axes.get_xaxis_transform(), va="top", size=SMALL_FONT_SIZE, color=MUTED)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    quieten(axes)
    return figure


@paper_style()
def plot_density(games: Games) -> Figure:
    """Draw each game's last rank against how far its target lies from its neighbours in the pool.

    Args:
        games: the games, as `evaluate` of a guesser or `play` returns them.
    """
    correlation, p_value = games.density_correlation()
    figure = PaperFigure(figsize=(4.6, 3.2), layout="constrained")
    axes = figure.add_subplot(
        title=f"Rank and density: Spearman {correlation:.2f}, p = {p_value:.1g}",
        xlabel=f"mean cosine distance to the {min(NEIGHBOURS, len(games.pool) - 1)} nearest images (lower is denser)",
        ylabel="rank of the target",
        yscale="log",
    )
    axes.scatter(games.density, games.ranks[:, -1], s=7, color=GREEN, alpha=0.4, linewidths=0, rasterized=True)
    axes.yaxis.set_major_formatter(ScalarFormatter())
    axes.yaxis.set_minor_formatter("")
    quieten(axes)
    return figure
