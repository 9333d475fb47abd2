"""
Murali et al., figure 4: datasets by difficulty
===============================================

As in the authors' notebook, VGG16 trains on grey images of 32 pixels with SGD at 0.1 until it has
seen 180,000, each probe samples 8x8 pixels of a layer, and every depth is defined. Ours has a
quarter of the channels, up to 8,000 training and 2,000 test images, and one seed.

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
# All three hold. KMNIST's place depends on its official splits: cut from the test set alone, it is
# easier, and level with Fashion-MNIST.
#
# The standard errors cover the choice of test images alone. Training varies more: on another
# processor, SVHN's mean was 7.2. ``mean_depth_if_averaged`` is from this library's own probes,
# which average a layer's pixels.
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
