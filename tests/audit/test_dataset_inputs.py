import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from skshortcut import DatasetAudit
from skshortcut.cli._embeddings import read_embeddings
from skshortcut.images._internal import EmbeddedFiles


@pytest.mark.slow
def test_the_format_of_embedded_images_can_give_the_label_away(rng):
    y = np.arange(80) % 2
    contents = []
    for label in y:
        file = io.BytesIO()
        image = Image.fromarray(rng.integers(256, size=(16, 16), dtype="u1"))
        image.save(file, ("PNG", "JPEG")[label], quality=100)
        contents.append(file.getvalue())
    images = EmbeddedFiles([Path(f"line {row}") for row in range(80)], contents)
    assert DatasetAudit().fit(images, y).baselines_.loc["properties", "gives_label"]


def test_an_attribute_that_identifies_images_is_not_printed():
    accessions = [f"ACC{number}" for number in range(60)]
    audit = DatasetAudit().fit(None, np.arange(60) % 2, {"accession": accessions})
    assert "ACC" not in json.dumps(audit.summary())


def test_a_table_alone_takes_a_dict_of_findings():
    site = np.arange(400) % 2
    findings = {"tied": site, "free": np.arange(400) // 200}
    risks = DatasetAudit().fit(None, findings, {"site": site}).risks_["risk"]
    assert risks.to_dict() == {("tied", "site"): "high", ("free", "site"): "low"}


def test_many_thin_groups_get_one_total():
    y = np.arange(240) % 2
    audit = DatasetAudit().fit(None, y, {"hospital": pd.Categorical(np.arange(240) // 12)})
    assert "40 groups are too small to test at all. They need about 960" in json.dumps(
        audit.summary()
    )


def test_embeddings_are_read_beside_names_that_pandas_saved(tmp_path):
    table = pd.DataFrame({"file": ["a.png", "b.png"]})
    np.savez(tmp_path / "e.npz", features=np.eye(2), paths=table["file"].to_numpy(object))
    with pytest.warns(UserWarning, match="'paths' is passed over"):
        assert read_embeddings(tmp_path / "e.npz", table).tolist() == [[1, 0], [0, 1]]
