import numpy as np
import pytest

from dialoggraph.models.structure import Node, Structure


@pytest.fixture
def make_structure():
    def make(nodes=4, steps=2, *, whole=False, uniform=False, text="a desk"):
        pairs = [Node(f"QA{number}", f"{text} {number}", "yes") for number in range(1, nodes)]
        if not whole:
            pairs[-1] = Node(f"Q{nodes - 1}", text)
        shape = (steps, nodes, nodes)
        weights = np.ones(shape) if uniform else np.random.default_rng(0).uniform(0.3, 1, shape) ** 3
        weights *= np.tri(nodes, k=-1) if whole else 1 - np.eye(nodes)
        weights /= weights.sum(axis=-1, keepdims=True).clip(1e-9)
        return Structure([Node("C", text), *pairs], weights, *((None, None) if whole else (nodes - 1, "brown")))

    return make


@pytest.fixture
def panels():
    return lambda figure, name: [axes for axes in figure.axes if axes.get_label() == name]
