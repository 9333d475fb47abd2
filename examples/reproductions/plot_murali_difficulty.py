"""
Murali et al., figure 4: datasets by difficulty
===============================================

VGG16 at 32 pixels on up to 8,000 grey training and 1,000 test images of each dataset, with every
depth defined, as in the authors' notebook. Each model sees about 24,000 images in all, with one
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
# **The order is the paper's but for one pair.** KMNIST is shallower than Fashion-MNIST by 0.2
# layers, and each mean has a standard error of 0.1. The paper's KMNIST is twice as deep. Both of
# our splits are cut from KMNIST's official test set, so they lack any shift between its official
# splits; that may be the cause, and could not be tested.
#
# **Without the patch, 23% are still right**, against 10% by chance and 8% in the paper. The model
# relies on the patch, and has learned a little of the characters too. The paper trains 25 times
# longer, at 20 times the rate. At that rate so short a run learns too little to tell: it gets 47%
# with the patch and 15% without (``rates.csv``).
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
