"""The real download path, against small archives on a server of our own on loopback."""

import gzip
import hashlib
import http.server
import io
import pickle
import struct
import tarfile
import threading
from functools import partial

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_array_equal
from realdata import DATA, data_file
from torchvision import datasets as vision

from skshortcut.datasets import fetch_cifar10, fetch_mnist
from skshortcut.datasets._fetching import FETCHERS

PIXELS = np.random.default_rng(0).integers(255, size=(2, 10, 32, 32, 3)).astype(np.uint8)
LABELS = np.arange(10)


def md5(content):
    return hashlib.md5(content).hexdigest()


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    (folder := tmp_path / "served").mkdir()
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setenv("no_proxy", "127.0.0.1")

        def publish(name, content):
            (folder / name).write_bytes(content)
            return name, md5(content)

        idx, svhn, batches = (
            [],
            {},
            {"batches.meta": pickle.dumps({"label_names": list("abcdefghij")})},
        )
        for X, prefix, split in zip(PIXELS, ("train", "t10k"), ("train", "test"), strict=True):
            grey = struct.pack(">4i", 2051, 10, 32, 32) + X[..., 0].tobytes()
            idx.append(publish(f"{prefix}-images-idx3-ubyte.gz", gzip.compress(grey)))
            labels = struct.pack(">2i", 2049, 10) + bytes(range(10))
            idx.append(publish(f"{prefix}-labels-idx1-ubyte.gz", gzip.compress(labels)))
            ten_for_zero = np.where(LABELS, LABELS, 10)[:, None]
            scipy.io.savemat(file := io.BytesIO(), {"X": np.moveaxis(X, 0, -1), "y": ten_for_zero})
            svhn[split] = [f"{url}{split}.mat", *publish(f"{split}.mat", file.getvalue())]
            rows = X.transpose(0, 3, 1, 2).reshape(10, -1)
            batches[split] = pickle.dumps({"data": rows, "labels": LABELS.tolist()})
        with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
            for name, content in batches.items():
                entry = tarfile.TarInfo(f"{vision.CIFAR10.base_folder}/{name}")
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
        for source in (vision.MNIST, vision.FashionMNIST, vision.KMNIST):
            monkeypatch.setattr(source, "mirrors", [url])
            monkeypatch.setattr(source, "resources", idx)
        monkeypatch.setattr(vision.SVHN, "split_list", svhn)
        cifar = {
            "url": url + "cifar.tar.gz",
            "tgz_md5": publish("cifar.tar.gz", file.getvalue())[1],
            "train_list": [["train", md5(batches["train"])]],
            "test_list": [["test", md5(batches["test"])]],
            "meta": vision.CIFAR10.meta | {"md5": md5(batches["batches.meta"])},
        }
        for attribute, value in cifar.items():
            monkeypatch.setattr(vision.CIFAR10, attribute, value)
        yield folder
        server.shutdown()


@pytest.mark.parametrize("name", FETCHERS)
def test_a_download_is_converted_and_cached(name, mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("SKSHORTCUT_DATA", str(home := tmp_path / "home"))
    expected = PIXELS if name in ("svhn", "cifar10") else PIXELS[..., 0]
    assert_array_equal(FETCHERS[name]().X, expected[0])
    for path in mirror.iterdir():
        path.unlink()
    test = FETCHERS[name]("test")
    assert_array_equal(test.X, expected[1], strict=True)
    assert_array_equal(test.y, LABELS)
    assert [path.name for path in home.iterdir()] == [f"{name}.npz"]


def test_a_broken_download_leaves_nothing(mirror, tmp_path):
    (mirror / "t10k-images-idx3-ubyte.gz").write_bytes(b"cut")
    with pytest.raises(OSError, match="(?s)could not be downloaded.*copy mnist.npz"):
        fetch_mnist(data_home=tmp_path / "home")
    assert not list((tmp_path / "home").iterdir())
    with pytest.raises(FileNotFoundError, match="download_if_missing"):
        fetch_mnist(data_home=tmp_path / "home", download_if_missing=False)


def test_a_filled_folder_serves_as_the_cache():
    data_file("cifar10.npz")
    data = fetch_cifar10("test", classes=["airplane", 1], data_home=DATA, download_if_missing=False)
    assert data.X.shape[1:] == (32, 32, 3) and set(data.y) == {0, 1}
