"""
Murali et al., figure 4: datasets by difficulty
===============================================

VGG16 at 32 pixels on 2,000 training and 500 test images of each dataset, for 5 epochs with one
seed.

.. code-block:: console

   $ skshortcut reproduce murali-difficulty --preset small --out results
"""

# sphinx_gallery_thumbnail_path = "../examples/reproductions/results/murali-difficulty/figure-04-depth.png"
import pandas as pd

from skshortcut.experiments import reproduce

smoke = reproduce("murali-difficulty", "smoke", verbose=False)
print(f"The smoke run trained {len(smoke.models)} tiny models. All below is from a stored run.")

# %%
# Claims
# ------
# The four grey datasets come in the paper's order, and SVHN and CIFAR-10 are both deeper, but
# those two are swapped. At this scale their models are far from trained: both are below 40%
# accuracy, and most of their depths are undefined, so their means rest on the easiest images. All
# but SVHN are shallower than in the paper.
pd.read_csv("results/murali-difficulty/claims.csv").style.hide().format(escape="html")

# %%
# Table
# -----
# Columns that start with ``paper_`` have the paper's numbers.
pd.read_csv("results/murali-difficulty/table.csv").style.hide().format("{}", na_rep="")

# %%
# Figures
# -------
# They carry the numbers of the paper's figures.
#
# .. figure::
#    /../examples/reproductions/results/murali-difficulty/figure-04-depth.png
#
#    figure-04-depth
