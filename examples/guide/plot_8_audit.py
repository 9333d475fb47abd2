"""
From a folder and a CSV to an audit report
==========================================

The patients and sites here are invented. Site B marks its images with a letter and has most of the
positives, and the model was trained on such images. The scanner has nothing to do with anything.
"""

import html
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from skshortcut import AttributeProbe, LayerFeatureExtractor, ShortcutAudit, TorchClassifier
from skshortcut.datasets import load_digits, load_image_table
from skshortcut.displays import EncodingDisplay
from skshortcut.injectors import TextInjector

train, test = load_digits("train"), load_digits("test")
marker = TextInjector(size=4, correlation=0.95)
model = TorchClassifier(max_epochs=3, verbose=False)
model.fit(marker.fit_transform(train.X, train.y), train.y)

workspace = tempfile.TemporaryDirectory()
folder = Path(workspace.name)
marked = marker.set_params(correlation=0.7).inject(test.X, test.y)
table = pd.DataFrame({"finding": test.y, "site": np.where(marked.cue < 0, "A", "B")})
table["scanner"] = np.random.default_rng(0).choice(["old", "new"], len(table))
table["patient"], table["file"] = table.index // 2, [f"{row}.png" for row in table.index]
for name, image in zip(table["file"], marked.images, strict=True):
    Image.fromarray(image).save(folder / name)
table.to_csv(folder / "test.csv", index=False)

# %%
# The audit itself.
data = load_image_table(folder / "test.csv", image="file", label="finding", group="patient")
audit = ShortcutAudit(model, verbose=False)
audit.fit(data.X, data.y, attributes=data.frame[["site", "scanner"]], groups=data.groups)
audit.to_html(folder / "report.html")
audit.findings_[["verdict", "evidence", "effect", "sensitivity"]].round(2)

# %%
# The model fails where the site and the label part ways.
audit.group_performance_[["attribute", "value", "label", "images", "correct", "worst"]].round(2)

# %%
# :class:`~skshortcut.AttributeProbe` shows on its own where the site can be decoded.
feats = LayerFeatureExtractor(model).fit_transform(data.X, data.y, data.groups)
display = EncodingDisplay.from_estimator(
    AttributeProbe().fit(feats, data.frame["site"]), name="site"
)


# %%
# The report is one file that needs no network. This shows it in the page.
class Page:
    text = (folder / "report.html").read_text("utf-8")

    def _repr_html_(self):
        return f'<iframe srcdoc="{html.escape(self.text)}" width="100%" height="700"></iframe>'


workspace.cleanup()
Page()
