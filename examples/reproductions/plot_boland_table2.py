"""
Boland et al., table 2: harm by cue and learning rate
=====================================================

ResNet-18 starts from ImageNet's weights and trains on 1,046 ChestX-ray14 images, which stand in for
CheXpert, at 128 pixels. It is tested on 361. There are three seeds; SGD runs at three rates, and
AdamW at 0.001 only. The paper's ISIC models are left out.

Each rate has its own length and batch size, since a lower rate needs more steps. They and the pixels
were chosen for the clean model's AUC, with other seeds, in three folds of the training patients.

=============== ================ ======
Optimizer       Balanced epochs  Batch
=============== ================ ======
SGD at 0.01     12               100
SGD at 0.001    10               16
SGD at 0.0001   16               4
AdamW at 0.001  6                32
=============== ================ ======

The paper gives no sizes for its cues, and its models learn the curve only in part. The default
curve is learned almost outright, so this table draws a thinner and fainter one. It was chosen on
another finding, effusion, at 64 pixels and with other seeds.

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
# The clean models reach an AUC of 0.67 to 0.74, and the paper's 0.70 to 0.74. Every cue was learned,
# and costs 0.12 to 0.23 of AUC.
#
# **The order of the cues holds, in part by less than the deviation over seeds.** The constant square
# diverges about three times as much as the others, and the curve does the least harm with SGD. But the
# squares' drops in AUC differ by only 0.02, and the random square's divergence exceeds the curve's
# by only 0.002 at the highest rate. With AdamW, which these two claims leave out, the curve does more
# harm than the random square and diverges more.
#
# **A lower rate does not protect**, so the fourth claim fails: the AUC at 0.001 is 0.01 to 0.02 below
# that at 0.01. Both squares are learned outright at every rate (a ``cue_gain`` of about 0.5), and the
# thin curve almost so. The paper's models keep more of their AUC at 0.001. Here the lower rate also
# has a smaller batch and five times the steps, so this is not a test of the rate alone.
pd.read_csv("results/boland-table2/claims.csv").style.hide().format(escape="html")

# %%
# Table
# -----
# Columns that start with ``paper_`` have the paper's numbers.
pd.read_csv("results/boland-table2/table.csv").style.hide().format("{}", na_rep="")

# %%
# Control
# -------
# The default curve, with SGD at 0.001, does more harm than the thin one, and diverges as much as the
# random square. So the order of the cues depends on how strongly each is drawn, and not on its shape
# alone.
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
