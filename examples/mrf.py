"""Plant a graph, hide a fifth of the nodes in each sample, and recover the edges and the hidden states by EM.

Run: python examples/mrf.py [OUTPUT_FOLDER]
"""

import argparse
from pathlib import Path

import networkx as nx
import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from dialoggraph.mrf import HIDDEN, MRF, EMResult, expectation_maximization, max_product, sample

NODES, STATES, EDGES, SAMPLES, HIDDEN_SHARE = 10, 3, 11, 600, 0.2
PAIRS = torch.combinations(torch.arange(NODES)).T
BLUE, GREY, ORANGE = "#1f66a8", "#9aa0a6", "#d9730d"


def potts(edge_weight: Tensor) -> MRF:
    """All pairs of nodes, each preferring equal states as strongly as its weight says."""
    return MRF(torch.zeros(NODES, STATES), PAIRS, 2.5 * (1 - torch.eye(STATES)), edge_weight)


def plant(seed: int) -> Tensor:
    """Weights of a random tree with a few more edges, which close cycles; 0 for all other pairs."""
    tree = nx.random_labeled_tree(NODES, seed=seed)
    is_edge = torch.tensor([tree.has_edge(*pair) for pair in PAIRS.T.tolist()])
    is_edge[(~is_edge).float().multinomial(EDGES - (NODES - 1))] = True
    return is_edge * torch.empty(len(is_edge)).uniform_(0.5, 1)


def edge_auc(fitted: Tensor, planted: Tensor) -> float:
    """How often a planted edge outweighs another pair; a tie counts half."""
    margin = fitted[planted > 0, None] - fitted[planted == 0]
    return (margin.sign().mean().item() + 1) / 2


def recover(seed: int) -> tuple[Tensor, EMResult, dict[str, float]]:
    """The planted weights, the result of EM, and the share of hidden states that each MRF gets right."""
    torch.manual_seed(seed)
    planted = plant(seed)
    truth = sample(potts(planted), SAMPLES)
    hidden = torch.rand(truth.shape) < HIDDEN_SHARE
    evidence = truth.masked_fill(hidden, HIDDEN)

    start = potts(torch.full_like(planted, 0.1))
    result = expectation_maximization(start, evidence, method="pseudo")
    guesses = {
        "equal\nweights": max_product(start, evidence).states,
        "EM": result.states,
        "planted\nweights": max_product(potts(planted), evidence).states,
    }
    accuracy = {name: (states == truth)[hidden].float().mean().item() for name, states in guesses.items()}
    return planted, result, accuracy


def weighted_graph(weights: Tensor) -> nx.Graph:
    graph = nx.empty_graph(NODES)
    graph.add_weighted_edges_from(zip(*PAIRS[:, weights > 0].tolist(), weights[weights > 0].tolist(), strict=True))
    return graph


def draw_graph(axes: Axes, graph: nx.Graph, planted: nx.Graph, title: str) -> None:
    position = nx.kamada_kawai_layout(planted, weight=None)
    nx.draw_networkx(
        graph,
        position,
        ax=axes,
        width=[6 * weight for *_, weight in graph.edges(data="weight")],
        edge_color=[BLUE if planted.has_edge(*edge) else ORANGE for edge in graph.edges],
        node_color="white",
        edgecolors="black",
        node_size=420,
    )
    axes.set_title(title)
    axes.set_axis_off()


def draw_steps(axes: Axes, planted: Tensor, result: EMResult) -> None:
    steps = np.arange(1, len(result.edge_weights) + 1)
    for chosen, color, label in (planted > 0, BLUE, "planted edge"), (planted == 0, ORANGE, "other pair"):
        axes.plot(steps, result.edge_weights[:, chosen], color=color, linewidth=1)[0].set_label(label)
    axes.set(title="Weights during EM", xlabel="EM step", ylabel="edge weight", xticks=steps, ylim=(-0.03, 1.03))
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=2, frameon=False)


def draw_accuracy(axes: Axes, accuracy: dict[str, float]) -> None:
    bars = axes.bar(list(accuracy), list(accuracy.values()), color=[GREY, BLUE, GREY])
    axes.bar_label(bars, fmt="{:.1%}")
    axes.axhline(1 / STATES, color="black", linestyle=":", label="chance")
    axes.set(title="Hidden states recovered", ylabel="accuracy", ylim=(0, 1))
    axes.legend(loc="upper left", frameon=False)


def draw(planted: Tensor, result: EMResult, accuracy: dict[str, float]) -> Figure:
    figure = Figure(figsize=(10, 8), layout="constrained")
    figure.suptitle(f"EM on {SAMPLES} samples with {HIDDEN_SHARE:.0%} of the states hidden", weight="bold")
    (left, right), (steps, bars) = figure.subplots(2, 2)
    graph, fitted = weighted_graph(planted), result.mrf.edge_weight
    draw_graph(left, graph, graph, "Planted graph (width shows weight)")
    draw_graph(right, weighted_graph(fitted), graph, f"Recovered graph, edge AUC {edge_auc(fitted, planted):.3f}")
    draw_steps(steps, planted, result)
    draw_accuracy(bars, accuracy)
    for axes in steps, bars:
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", nargs="?", type=Path, default=Path("runs/mrf"), help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    planted, result, accuracy = recover(arguments.seed)
    print(f"edge AUC: {edge_auc(result.mrf.edge_weight, planted):.3f}")
    for name, share in accuracy.items():
        print(f"hidden states right, {' '.join(name.split())}: {share:.1%}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    picture = arguments.out / "mrf.png"
    draw(planted, result, accuracy).savefig(picture, dpi=130)
    print(f"wrote {picture}")


if __name__ == "__main__":
    main()
