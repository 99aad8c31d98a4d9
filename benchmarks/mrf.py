"""MAP inference on many small trees: dialoggraph against pgmpy, which must be installed.

Both sides start from the same NumPy arrays, work in float64, and must find the same states.
Run: python -m benchmarks.mrf
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pgmpy
import torch
from pgmpy.factors.discrete import DiscreteFactor
from pgmpy.inference import BeliefPropagation, VariableElimination
from pgmpy.models import DiscreteMarkovNetwork

from dialoggraph.mrf import HIDDEN, MRF, max_product

# pgmpy's map_query builds the joint table of the hidden nodes, so larger trees would only handicap it.
MIN_NODES, MAX_NODES, STATES, OBSERVED = 5, 10, 3, 2


class Tree(NamedTuple):
    unary: np.ndarray
    edge_index: np.ndarray
    pairwise: np.ndarray
    edge_weight: np.ndarray
    evidence: np.ndarray


class Run(NamedTuple):
    states: np.ndarray
    build_seconds: float
    infer_seconds: float


def random_tree(rng: np.random.Generator) -> Tree:
    nodes = rng.integers(MIN_NODES, MAX_NODES + 1)
    children = np.arange(1, nodes)
    evidence = np.full(nodes, HIDDEN)
    evidence[rng.choice(nodes, OBSERVED, replace=False)] = rng.integers(STATES, size=OBSERVED)
    return Tree(
        unary=rng.normal(size=(nodes, STATES)),
        edge_index=np.stack([rng.integers(children), children]),
        pairwise=rng.normal(size=(nodes - 1, STATES, STATES)),
        edge_weight=rng.uniform(size=nodes - 1),
        evidence=evidence,
    )


def build_dialoggraph(trees: list[Tree]) -> Callable[[], Any]:
    mrf = MRF.batch([MRF(*map(torch.from_numpy, tree[:-1])) for tree in trees])
    evidence = torch.from_numpy(np.concatenate([tree.evidence for tree in trees]))
    return lambda: max_product(mrf, evidence).states.numpy()


def markov_network(tree: Tree) -> DiscreteMarkovNetwork:
    edges = tree.edge_index.T.tolist()
    network = DiscreteMarkovNetwork(edges)
    for node, energy in enumerate(tree.unary):
        network.add_factors(DiscreteFactor([node], [STATES], np.exp(-energy)))
    for edge, weight, energy in zip(edges, tree.edge_weight, tree.pairwise, strict=True):
        network.add_factors(DiscreteFactor(edge, [STATES, STATES], np.exp(-weight * energy)))
    return network


def pgmpy_map(engine: Any, evidence: np.ndarray) -> list[int]:
    known = {node: state for node, state in enumerate(evidence.tolist()) if state != HIDDEN}
    hidden = np.flatnonzero(evidence == HIDDEN).tolist()
    states = engine.map_query(hidden, known, show_progress=False) | known
    return [states[node] for node in range(len(evidence))]


def build_pgmpy(algorithm: type, trees: list[Tree]) -> Callable[[], Any]:
    queries = [(algorithm(markov_network(tree)), tree.evidence) for tree in trees]
    return lambda: np.concatenate([pgmpy_map(*query) for query in queries])


def timed(build: Callable[[list[Tree]], Callable[[], Any]], trees: list[Tree]) -> Run:
    start = time.perf_counter()
    infer = build(trees)
    built = time.perf_counter()
    return Run(infer(), built - start, time.perf_counter() - built)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trees", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts")
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    trees = [random_tree(rng) for _ in range(arguments.trees)]

    builders = {
        "dialoggraph max_product": build_dialoggraph,
        f"pgmpy {pgmpy.__version__} VariableElimination": partial(build_pgmpy, VariableElimination),
        f"pgmpy {pgmpy.__version__} BeliefPropagation": partial(build_pgmpy, BeliefPropagation),
    }
    print(f"{len(trees)} trees, {torch.get_num_threads()} thread(s)\n")
    print("| | inference | with building the models |\n|---|---|---|")
    reference, seconds = build_dialoggraph(trees)(), []
    for name, build in builders.items():
        runs = [timed(build, trees) for _ in range(arguments.repeats)]
        if not all(np.array_equal(run.states, reference) for run in runs):
            raise SystemExit(f"{name} disagrees with dialoggraph")
        inference = min(run.infer_seconds for run in runs)
        total = min(run.build_seconds + run.infer_seconds for run in runs)
        seconds.append((inference, total))
        print(f"| {name} | {inference * 1000:,.1f} ms | {total * 1000:,.0f} ms |")
    speedup = np.min(seconds[1:], axis=0) / seconds[0]
    print(f"| speed-up over the faster of pgmpy's | {speedup[0]:.1f}x | {speedup[1]:.1f}x |")
    print(f"\nAll agree on all {len(reference):,} states.")


if __name__ == "__main__":
    main()
