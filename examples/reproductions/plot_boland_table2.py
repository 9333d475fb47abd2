"""
Boland et al., table 2: harm by cue and learning rate
=====================================================

ResNet-18 starts from ImageNet's weights and trains on 1,046 ChestX-ray14 images, which stand in for
CheXpert, at 64 pixels for 6 to 20 balanced epochs. It is tested on 361. There are five seeds; SGD
runs at three rates, and AdamW at 0.001 only. The paper's ISIC models are left out.

The paper gives no sizes for its cues, and its models learn the curve only in part. The default
curve is learned almost outright, so this table draws a thinner and fainter one. It was chosen on
another finding, effusion, with other seeds.

.. code-block:: console

   $ skshortcut reproduce boland-table2 --preset small --out results
"""

# sphinx_gallery_thumbnail_path = "../examples/reproductions/results/boland-table2/figure-14-15-correlation.png"
import pandas as pd

from skshortcut.experiments import reproduce

smoke = reproduce("boland-table2", "smoke", verbose=False)
print(f"The smoke run trained {len(smoke.models)} tiny models. All below is from a stored run.")

# %%
# Claims
# ------
# Every cue was learned, and divergence falls from cue to cue in the paper's order. The claims about
# AUC are poorly tested here, whether they hold or fail: with SGD the clean models reach only 0.52 to
# 0.62, where the paper's reach 0.70 to 0.74. At 0.01 they do not even fit their training images
# (the last loss averages 0.70, and guessing gives 0.69), which favours the fourth claim.
#
# **The squares' drops in AUC change places** at 0.0001. Both are learned outright (a ``cue_gain`` of
# 0.5 is the most possible) and leave an AUC at chance, so each drop is only what the clean model
# had. At every rate they differ by less than their deviation over seeds. Their gain from a lower
# rate, in the fourth claim, is about as small.
#
# **With SGD, the curve does no measurable harm.** Its drop is within 0.006 of zero at each rate, and
# below zero at 0.0001, which fails the third claim. These clean models have little to lose. With
# AdamW they reach 0.70, and the same curve costs 0.14.
pd.read_csv("results/boland-table2/claims.csv").style.hide().format(escape="html")

# %%
# Table
# -----
# Columns that start with ``paper_`` have the paper's numbers.
pd.read_csv("results/boland-table2/table.csv").style.hide().format("{}", na_rep="")

# %%
# Control
# -------
# The default curve, with SGD at 0.001, does harm, and diverges as much as the random square. So the
# order of the cues depends on how strongly each is drawn, and not on its shape alone.
pd.read_csv("results/boland-table2/controls.csv").style.hide().format("{}", na_rep="")

# %%
# Figures
# -------
# They carry the numbers of the paper's figures.
#
# .. figure::
#    /../examples/reproductions/results/boland-table2/figure-14-15-correlation.png
#
#    figure-14-15-correlation
