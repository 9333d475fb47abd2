"""
Murali et al., table 2: depth and usable information
====================================================

VGG16 trains with Adam on the datasets of figure 4 until it has seen 24,000 images, and
DenseNet-121 on 1,046 NIH X-rays at 64 pixels for 12 balanced epochs, with one seed. Planted curves
stand in for drains. Entropy is in bits.

.. code-block:: console

   $ skshortcut reproduce murali-table2 --preset small --out results
"""

# sphinx_gallery_thumbnail_path = "../examples/reproductions/results/murali-table2/figure-12-entropy.png"
import pandas as pd

from skshortcut.experiments import reproduce

smoke = reproduce("murali-table2", "smoke", verbose=False)
print(f"The smoke run trained {len(smoke.models)} tiny models. All below is from a stored run.")

# %%
# Claims
# ------
# All five hold. Without drains the X-ray model is close to chance, at 57%, so the gap in entropy is
# wider than in the paper.
pd.read_csv("results/murali-table2/claims.csv").style.hide().format(escape="html")

# %%
# Table
# -----
# Columns that start with ``paper_`` have the paper's numbers.
pd.read_csv("results/murali-table2/table.csv").style.hide().format("{}", na_rep="")

# %%
# Figures
# -------
# They carry the numbers of the paper's figures.
#
# .. figure::
#    /../examples/reproductions/results/murali-table2/figure-12-entropy.png
#
#    figure-12-entropy
