"""
Murali et al., table 1: Dominoes
================================

The paper's ResNet-18, with a quarter of the channels, is trained from scratch with the paper's
optimizer and rate on 1,600 or 4,000 dominoes of each pair. It sees 48,000 in all, a seventh of the
paper's number, with one seed. In the core-only test the spurious half is blank.

.. code-block:: console

   $ skshortcut reproduce murali-table1 --preset small --out results
"""

import pandas as pd

from skshortcut.experiments import reproduce

smoke = reproduce("murali-table1", "smoke", verbose=False)
print(f"The smoke run trained {len(smoke.models)} tiny models. All below is from a stored run.")

# %%
# Claims
# ------
# With MNIST on top, core-only accuracy is at chance, as in the paper. Two claims fail, and two
# controls in the table show why: a test whose tops are shuffled, and a model trained with shuffled
# tops.
#
# **A harder half is not always ignored.** Over KMNIST it is: shuffling the tops leaves 99%, and the
# core-only 94.8% is a shift of the score by a blank that no training image has (the AUC stays
# 0.998). Over Fashion-MNIST it is not: shuffling leaves 84%. Dresses and coats are hard enough for
# the top to help. Even the model that never had its help reaches only 93% on the core, so the
# paper's 99% is out of reach with 2,000 images a class.
#
# **Patched KMNIST over MNIST keeps 99.7%**, where the paper has 69% with a deviation of 20 points
# over seeds. Yet this model does rely on the top: shuffling it leaves 49%. It falls back on the
# core only when the top is blank, so the core-only test can hide a shortcut.
pd.read_csv("results/murali-table1/claims.csv").style.hide().format(escape="html")

# %%
# Table
# -----
# Columns that start with ``paper_`` have the paper's numbers.
pd.read_csv("results/murali-table1/table.csv").style.hide().format("{}", na_rep="")
