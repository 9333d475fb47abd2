"""Checkpoints as training scripts leave them."""

import collections
import dataclasses
import datetime
import enum
import functools
import os
import pickle
import warnings

import numpy as np
import pytest
import torch
from networks import tiny_cnn
from torch.nn.utils import prune

from skshortcut.models import load_weights

CALLS = []


class Witness:
    """Notes every way in which unpickling would run it."""

    def __init__(self, *arguments):
        CALLS.append("init")

    def __reduce__(self):
        return Witness, (1,), {"state": 1}

    def __setstate__(self, state):
        CALLS.append("setstate")


@dataclasses.dataclass(slots=True)
class Config:
    lr: float = 0.1


class Settings(dict):
    pass


class Stage(enum.Enum):
    FIT = 1


def extras():
    return {
        "history": collections.defaultdict(list, loss=[0.3]),
        "recent": collections.deque([0.3, 0.2], 5),
        "config": Config(),
        "settings": Settings(stage=Stage.FIT, by_stage={Stage.FIT: {Stage.FIT}}, kind=Config),
        "others": [datetime.date(2020, 1, 1), 2**70, b"bytes", frozenset([1]), range(3), os.getpid],
        "numbers": [np.arange(3), np.float64(0.9), np.random.default_rng(0), torch.float16],
        "tensors": [
            torch.eye(2).to_sparse(),
            torch.ones(2, dtype=torch.uint16),
            torch.device("cpu"),
        ],
        "schedule": functools.partial(max, 1),
        "witness": Witness(),
    }


@pytest.mark.parametrize("is_zip", [True, False])
@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_whatever_lies_beside_the_weights_is_ignored_and_never_run(protocol, is_zip, tmp_path):
    model, path = tiny_cnn().bfloat16(), tmp_path / "w.pt"
    options = {"pickle_protocol": protocol, "_use_new_zipfile_serialization": is_zip}
    weights = model.state_dict(keep_vars=True)
    beside = extras() | {"optimizer": torch.optim.Adam(model.parameters()).state_dict()}
    beside["tensors"] = beside["tensors"] if is_zip else []  # which torch cannot read back either
    for content in (
        weights,
        Settings(weights),
        {"model": Config(), "state_dict": weights, **beside},
    ):
        torch.save(content, path, **options)
        CALLS.clear()
        with warnings.catch_warnings(action="error"):
            loaded = load_weights(tiny_cnn().bfloat16(), path)
        torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
        assert not CALLS
    for content in (model, {"model": model}, {"model": model, "ema": weights}):
        torch.save(content, path, **options)
        with pytest.raises(ValueError, match="would run code"):
            load_weights(tiny_cnn(), path)


def test_files_that_are_no_state_dict(tmp_path):
    with warnings.catch_warnings(action="ignore"):
        torch.jit.script(tiny_cnn()).save(tmp_path / "script.pt")
    with pytest.raises(ValueError, match="holds TorchScript"):
        load_weights(tiny_cnn(), tmp_path / "script.pt")
    (tmp_path / "plain.pt").write_bytes(pickle.dumps(Witness()))
    CALLS.clear()
    with pytest.raises(ValueError, match="not a checkpoint"):
        load_weights(tiny_cnn(), tmp_path / "plain.pt")
    assert not CALLS


def test_a_pruned_models_checkpoint_fits_the_plain_model(tmp_path):
    prune.l1_unstructured((model := tiny_cnn())[0], "weight", 0.5)
    torch.save(model.state_dict(), tmp_path / "w.pt")
    assert torch.equal(load_weights(tiny_cnn(), tmp_path / "w.pt")[0].weight, model[0].weight)
