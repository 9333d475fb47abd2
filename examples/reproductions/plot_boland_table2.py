"""
Boland et al., table 2: harm by cue and learning rate
=====================================================

A small ResNet of 13 convolutions is trained from scratch on 1,046 ChestX-ray14 images, which stand
in for CheXpert, at 64 pixels for 15 to 70 balanced epochs, and tested on 361. There are five seeds;
SGD runs at three rates, and AdamW at 0.01 only. The paper's ISIC models are left out.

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
# Four of the six claims fail, and this stand-in is a poor test of them. The paper's models learn
# the cues in part, and keep an AUC of 0.55 to 0.70. Here SGD learns nearly all of them outright (a
# ``cue_gain`` of 0.5 is the most possible), and the clean models reach only 0.55 to 0.63. So every
# AUC with a cue lies between 0.48 and 0.55, which leaves little to order or to correlate.
#
# **Divergence does not fall to the complex object.** At 64 pixels the curve is an easy cue: it is
# decided a little earlier than the random square, where the paper's is decided as late or later.
# Where it is hardly learned, with AdamW, its divergence is the paper's (0.12, against 0.09 to
# 0.14), but it then does no harm, which fails the third claim. That also accounts for the sign of
# the correlation with divergence: the curve has both the highest AUC and a high divergence.
#
# **The drops in AUC** are in the paper's order at two rates. At 0.0001 the squares change places,
# by less than their deviation over seeds.
pd.read_csv("results/boland-table2/claims.csv").style.hide().format(escape="html")

# %%
# Table
# -----
# Columns that start with ``paper_`` have the paper's numbers.
pd.read_csv("results/boland-table2/table.csv").style.hide().format("{}", na_rep="")

# %%
# Figures
# -------
# They carry the numbers of the paper's figures.
#
# .. figure::
#    /../examples/reproductions/results/boland-table2/figure-14-15-correlation.png
#
#    figure-14-15-correlation
