"""
Boland et al., table 1: four cues, four architectures
=====================================================

Each model is trained from scratch on 400 or 500 images at 64 pixels (VGG16 at 32) for 5 epochs
(Inception v3 for 10), with one seed, and probed on about 300. Shoes on photographs stand in for
Waterbirds, HAM10000 for ISIC and PneumoniaMNIST for CheXpert. All four architectures run on the
first; ResNet-34 alone runs on the other two, and with AdamW on the last, so figures 9 and 10 are
missing.

.. code-block:: console

   $ skshortcut reproduce boland-table1 --preset small --out results
"""

# sphinx_gallery_thumbnail_path = "../examples/reproductions/results/boland-table1/figure-03-depth.png"
import pandas as pd

from skshortcut.experiments import reproduce

smoke = reproduce("boland-table1", "smoke", verbose=False)
print(f"The smoke run trained {len(smoke.models)} tiny models. All below is from a stored run.")

# %%
# Claims
# ------
# None of the three claims holds in every case. The constant square does as in the paper everywhere:
# it costs 0.22 to 0.38 of AUC and pulls depth to the first layers. The rest has three causes.
#
# The complex object is hardly learned in so short a run: it moves AUC by less than 0.05 either way,
# so those models have no shortcut to find. That accounts for two of the four missed tests. Where
# Welch's test is significant for it, it may be seeing only the difference between two training
# runs.
#
# The random square splits the images (figure 12). Those without it are decided at layer 0 or 1, and
# those with it at a mean depth of 12 to 16. So the mean may not move, and the most divergent layer
# is that of the images without the cue; the second most divergent, 19 to 21, is deep as in the
# paper.
#
# The stand-ins are easy. Except in DenseNet-121, the clean models already decide half of the images
# or more at the first layer, which leaves the background little room to lower depth; in VGG16 it
# raises it.
pd.read_csv("results/boland-table1/claims.csv").style.hide().format(escape="html")

# %%
# Table
# -----
# Columns that start with ``paper_`` have the paper's numbers.
pd.read_csv("results/boland-table1/table.csv").style.hide().format("{}", na_rep="")

# %%
# Figures
# -------
# They carry the numbers of the paper's figures.
#
# .. figure::
#    /../examples/reproductions/results/boland-table1/figure-03-depth.png
#
#    figure-03-depth
#
# .. figure::
#    /../examples/reproductions/results/boland-table1/figure-04-05-divergence.png
#
#    figure-04-05-divergence
#
# .. figure::
#    /../examples/reproductions/results/boland-table1/figure-06-depth-waterbirds-sgd.png
#
#    figure-06-depth-waterbirds-sgd
#
# .. figure::
#    /../examples/reproductions/results/boland-table1/figure-07-depth-isic-sgd.png
#
#    figure-07-depth-isic-sgd
#
# .. figure::
#    /../examples/reproductions/results/boland-table1/figure-08-depth-chexpert-sgd.png
#
#    figure-08-depth-chexpert-sgd
#
# .. figure::
#    /../examples/reproductions/results/boland-table1/figure-11-depth-chexpert-adamw.png
#
#    figure-11-depth-chexpert-adamw
#
# .. figure::
#    /../examples/reproductions/results/boland-table1/figure-12-13-depth-by-cue.png
#
#    figure-12-13-depth-by-cue
