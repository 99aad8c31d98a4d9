import os
import runpy
from unittest.mock import Mock

import pytest
import torch

from dialoggraph.nn.kernels import matmul


@pytest.mark.parametrize("private", [None, Mock(side_effect=AttributeError), Mock(return_value=torch.zeros(2, 2))])
def test_products_are_right_whatever_became_of_the_private_operator(private, monkeypatch):
    monkeypatch.setattr(matmul, "_has_onednn_product", matmul._has_onednn_product.__wrapped__)
    if private is not None:
        monkeypatch.setattr(matmul, "_onednn_product", private)
    torch.manual_seed(0)
    x, weight, bias = torch.randn(13, 4), torch.randn(3, 4), torch.randn(3)
    torch.testing.assert_close(matmul.linear(x, weight, bias), x @ weight.T + bias)
    torch.testing.assert_close(matmul.outer_sum(x, x[:, :2]), x.T @ x[:, :2])


def test_importing_leaves_the_environment_alone_and_a_users_limit_stays(monkeypatch):
    monkeypatch.setattr(os, "environ", {"LRU_CACHE_CAPACITY": "7"})
    runpy.run_path(matmul.__file__)
    assert os.environ == {"LRU_CACHE_CAPACITY": "7"}
    matmul.limit_kernel_caches()
    assert os.environ == {"LRU_CACHE_CAPACITY": "7", "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "256"}
