import torch
from hypothesis import given
from hypothesis import strategies as st

from dialoggraph.nn.kernels.chosen_rows import chosen_dots, chosen_sums


@given(st.integers(1, 5), st.integers(1, 9), st.integers(1, 6))
def test_values_and_gradients_equal_the_whole_products(rounds, texts, options):
    torch.manual_seed(0)
    inputs = [torch.randn(count, 3, dtype=torch.double, requires_grad=True) for count in (rounds, texts)]
    rows, direction = torch.randint(texts, (rounds, options)), torch.randn(rounds, options).double()
    both = chosen_dots(*inputs, rows), (inputs[0] @ inputs[1].T).gather(1, rows)
    torch.testing.assert_close(*both)
    torch.testing.assert_close(*(torch.autograd.grad(dots, inputs, direction) for dots in both))


@given(st.integers(1, 5), st.integers(1, 9), st.integers(1, 6))
def test_sums_and_their_gradients_equal_those_of_the_gathered_rows(rounds, texts, options):
    torch.manual_seed(0)
    inputs = [torch.randn(shape, dtype=torch.double, requires_grad=True) for shape in ((rounds, options), (texts, 3))]
    rows, direction = torch.randint(texts, (rounds, options)), torch.randn(rounds, 3).double()
    both = chosen_sums(*inputs, rows), torch.einsum("bk,bkh->bh", inputs[0], inputs[1][rows])
    torch.testing.assert_close(*both)
    torch.testing.assert_close(*(torch.autograd.grad(sums, inputs, direction) for sums in both))


def test_strided_and_empty_inputs_give_the_whole_product():
    torch.manual_seed(0)
    states, table = torch.randn(6, 4).T, torch.randn(6, 9).T
    for options in (0, 5):
        rows = torch.randint(9, (options, 4)).T
        torch.testing.assert_close(chosen_dots(states, table, rows), (states @ table.T).gather(1, rows))
