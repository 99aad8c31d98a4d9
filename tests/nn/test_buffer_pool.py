import torch

import dialoggraph as dg
from dialoggraph.nn.kernels import buffer_pool as recycling
from tests.samples import TINY


def test_a_buffer_is_used_again_only_when_no_view_of_it_is_left():
    like, rows = torch.zeros(1), 2**20
    with recycling.BufferPool().active():
        first = recycling.empty(like, rows, 2)
        place, view = first.data_ptr(), first[3:]
        del first
        second = recycling.empty(like, rows, 2)
        assert second.data_ptr() != place
        del view
        assert recycling.empty(like, rows + 9, 2).data_ptr() == place


def test_spare_buffers_do_not_pile_up():
    buffer_pool = recycling.BufferPool()
    for size in (*range(100, 5000, 100), 10, 7000, 50):
        buffer_pool.take(size)
    assert len(buffer_pool._spare) == 1


def test_recycling_changes_no_weight(scenes, tmp_path, monkeypatch):
    def weights(name):
        dg.train(scenes / "train.json", tmp_path / name, device="cpu", **TINY | {"layers": 2, "dropout": 0.3})
        return (tmp_path / name / "model.safetensors").read_bytes()

    usual = weights("a")
    monkeypatch.setattr(recycling, "_FROM_BYTES", 1)
    assert weights("b") == usual
