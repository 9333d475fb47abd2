"""The number of classes comes from the checkpoint."""

import pytest
import torch
from torch import nn

from skshortcut.models import SmallResNet, load_model


def needs_a_count(num_classes):
    return nn.Sequential(nn.Linear(4, 6), nn.Linear(6, num_classes))


def test_a_factory_gets_the_checkpoints_count(tmp_path):
    torch.save(SmallResNet(n_classes=7).state_dict(), path := tmp_path / "w.pt")
    assert load_model("skshortcut.models:SmallResNet", path).fc.out_features == 7
    with pytest.raises(ValueError, match="does not fit"):
        load_model("skshortcut.models:SmallResNet", path, n_classes=3)

    torch.save((saved := needs_a_count(1)).state_dict(), path)
    assert load_model(f"{__name__}:needs_a_count", path)[1].weight.equal(saved[1].weight)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["torchvision/squeezenet1_1", "timm/test_resnet", "torchvision.models:squeezenet1_1"]
)
def test_a_librarys_model_gets_the_checkpoints_count(name, tmp_path):
    pytest.importorskip("timm")
    torch.save(load_model(name, pretrained=False, num_classes=3).state_dict(), tmp_path / "w.pt")
    assert load_model(name, tmp_path / "w.pt")(torch.zeros(1, 3, 64, 64)).shape == (1, 3)
