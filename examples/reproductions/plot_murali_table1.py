"""
Murali et al., table 1: Dominoes
================================

The paper's ResNet-18, with a quarter of the channels, is trained from scratch with the paper's
optimizer and rate on 4,000 dominoes of each pair. It sees 48,000 in all, a seventh of the
paper's number, with two seeds where the paper has four. In the core-only test the spurious half is
blank.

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
# With MNIST on top, core-only accuracy is at chance, as in the paper. Two claims fail, for two
# reasons.
#
# **A blank top measures more than reliance.** No training image has one, so it shifts the scores by
# an amount that changes with the seed. CIFAR-10 over MNIST gets 50% and 95% on the core alone, with
# an AUC of 1.0 both times. Patched KMNIST over MNIST errs the other way: it keeps 97%, though it
# relies on the patch. The table's last column shuffles the tops instead, and there the paper's
# pattern is plain: the easier tops leave 49% to 51%, and the harder ones 86% to 100%. That measure
# is ours, and does not count.
#
# **Dresses and coats are hard enough for CIFAR-10 to help.** Shuffling the tops costs that model 12
# points, so it does use them.
pd.read_csv("results/murali-table1/claims.csv").style.hide().format(escape="html")

# %%
# Table
# -----
# Columns that start with ``paper_`` have the paper's numbers.
pd.read_csv("results/murali-table1/table.csv").style.hide().format("{}", na_rep="")

# %%
# Controls
# --------
# Each has one seed. In the first, the top says nothing of the class, and the core alone still gives
# only 94.6%: the paper's 99% is out of this model's reach on dresses and coats.
#
# The paper names those two classes, but the authors' notebook takes classes 0 and 1, T-shirts and
# trousers. With them (``fashion_mnist_01``), core-only accuracy is the paper's: 98.7% under CIFAR-10
# and 50% under MNIST. The claims are scored on the classes that the paper names.
pd.read_csv("results/murali-table1/controls.csv").style.hide().format("{}", na_rep="")
