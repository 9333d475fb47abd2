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
# **The order is the paper's but for one pair.** KMNIST is level with Fashion-MNIST, where the
# paper's is a layer deeper. Our KMNIST is too easy: both splits are cut from the official test set,
# and 97% of the test images are right, against 88% in the notebook's log.
#
# The table's last row is a control, which was added for that failure and does not count. It clusters
# each character into 20 styles, and tests on four that training lacks. Accuracy falls to 91%, and
# KMNIST takes the paper's place in the order. So a shift between the splits is enough to explain
# it; the official splits were not tried.
#
# The standard errors cover the choice of test images alone. Training varies more: on another
# processor, SVHN's mean was 7.2, with the same order. ``mean_depth_if_averaged`` is from this
# library's own probes, which average a layer's pixels.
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
