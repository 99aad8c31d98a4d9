"""One step of a stacked LSTM, for states that branch."""

from torch import Tensor, nn

State = tuple[Tensor, ...]


def take(state: State, rows: Tensor) -> State:
    """Return the given ``rows`` of every part of ``state``."""
    return tuple(part.index_select(0, rows) for part in state)


class Cells(nn.Module):
    """One step of a stacked LSTM.

    The caller makes the first layer's input product, so that a part shared by many rows is multiplied once.
    A `State` is each layer's h and c in turn, all ``[B, H]``. The gates are in the order input, forget, output, cell.

    Args:
        size: The size H of a state.
        layers: The number of layers.
        forget_bias: What is added to the forget gates' first biases.
    """

    def __init__(self, size: int, layers: int, forget_bias: float = 0.0) -> None:
        super().__init__()
        self.size = size
        recurrent = [nn.Linear(size, 4 * size) for _ in range(layers)]
        self.recurrent = nn.ModuleList(recurrent)
        self.upward = nn.ModuleList(nn.Linear(size, 4 * size, bias=False) for _ in range(layers - 1))
        for layer in recurrent:
            layer.bias.data[size : 2 * size] += forget_bias

    def start(self, values: Tensor) -> State:
        """Return the state in which every h and c is ``values`` ``[B, H]``."""
        return (values, values) * len(self.recurrent)

    @staticmethod
    def output(state: State) -> Tensor:
        """Return the top layer's h of ``state``."""
        return state[-2]

    def forward(self, gates: Tensor, state: State, parent: Tensor | None = None) -> State:
        """Return the next state.

        Args:
            gates: The first layer's input product, ``[B, 4H]``.
            state: The state so far.
            parent: The row of ``state`` that each new row goes on from, ``[B]``. By default it is the same row.
        """
        new: list[Tensor] = []
        for layer, recurrent in enumerate(self.recurrent):
            own = recurrent(state[2 * layer])
            c = state[2 * layer + 1]
            if parent is not None:
                own, c = take((own, c), parent)
            gates = own + (self.upward[layer - 1](new[-2]) if layer else gates)
            # Both are far faster on whole rows than on strided ones.
            i, f, o, _ = gates.sigmoid().split(self.size, dim=1)
            c = (f * c).addcmul(i, gates[:, -self.size :].contiguous().tanh())
            new += [o * c.tanh(), c]
        return tuple(new)
