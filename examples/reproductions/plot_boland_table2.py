"""
Boland et al., table 2: harm by cue and learning rate
=====================================================

ResNet-34 is trained from scratch on 400 PneumoniaMNIST X-rays, which stand in for CheXpert, at 64
pixels for 5 epochs, and tested on 300. There are two seeds; SGD runs at three rates, and AdamW at
0.01 only. The paper's ISIC models are left out.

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
# Divergence falls from constant square to random square to complex object at every rate, and AUC
# falls with it, as in the paper. Three claims each miss one case.
#
# At a rate of 0.0001 the models are not trained to the end (the clean ones reach an AUC of 0.65 to
# 0.79), and the two squares' drops, 0.105 and 0.117, change places by less than their deviation
# over seeds.
#
# The complex object is hardly learned in five epochs: it costs at most 0.03 of AUC, and at a rate
# of 0.001 nothing. Both squares do harm in every setting.
#
# With the random square, the lower rate gives an AUC of 0.58 and the higher 0.60. Two seeds cannot
# order so small a gap. Each correlation matrix rests on six models.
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
