"""What can be known of GPUs on a processor: torch keeps their flags whether or not there is one."""

import pytest
import torch

from skshortcut._utils import devices
from skshortcut._utils.devices import _best_device, full_precision, resolve_device

CUDA = torch.device("cuda")
cudnn = torch.backends.cudnn
has_new_flags = pytest.mark.skipif(not hasattr(cudnn, "conv"), reason="needs torch 2.9")


@pytest.fixture(autouse=True)
def usual_flags():
    yield
    cudnn.allow_tf32 = True


@pytest.mark.parametrize("allowed", [True, False])
def test_a_model_may_read_the_old_flag(allowed):
    cudnn.allow_tf32 = allowed
    with full_precision(CUDA):
        assert cudnn.allow_tf32 is False
        with cudnn.flags(enabled=False):  # as models with a recurrent part do
            pass
        assert cudnn.allow_tf32 is False
    assert cudnn.allow_tf32 is allowed


@has_new_flags
def test_new_flags_end_as_the_user_set_them():
    cudnn.conv.fp32_precision = "tf32"
    cudnn.rnn.fp32_precision = "ieee"
    with full_precision(CUDA):
        assert cudnn.conv.fp32_precision == "ieee"
    assert (cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision) == ("tf32", "ieee")


def test_the_first_of_two_threads_to_leave_does_not_undo_the_other():
    first = full_precision(CUDA)
    second = full_precision(CUDA)
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    between = cudnn.allow_tf32
    second.__exit__(None, None, None)
    assert (between, cudnn.allow_tf32) == (False, True)


@pytest.mark.parametrize(
    ("has_cuda", "has_mps", "dtype", "expected"),
    [
        (True, False, None, "cuda"),
        (False, True, torch.float32, "mps"),
        (False, True, torch.float64, "cpu"),
        (False, False, None, "cpu"),
    ],
)
def test_what_auto_picks(has_cuda, has_mps, dtype, expected, monkeypatch):
    asked = []
    empty = torch.empty

    def empty_on_cpu(size, device):
        asked.append(device)
        return empty(size)

    monkeypatch.setattr(devices, "_best_device", _best_device)  # which conftest.py replaces
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: has_mps)
    monkeypatch.setattr(torch, "empty", empty_on_cpu)
    resolve_device("auto", dtype=dtype)
    assert asked == [expected]
    assert resolve_device("auto", torch.device("cuda:1")) == torch.device("cuda:1")
