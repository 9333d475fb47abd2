"""
Murali et al., table 1: Dominoes
================================

ResNet-18 is trained from scratch on 800 dominoes of each pair for 5 epochs, with one seed, and
tested on 400. In the core-only test the spurious half is blank.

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
# With MNIST on top, core-only accuracy is at chance, 51% and 50%, as in the paper. With CIFAR-10 on
# top it is 82% to 87%: far above chance, and short of the paper's 98%.
#
# Much of both losses is a shift of the score by the blank half, which no training image has. With
# CIFAR-10 on top the core-only AUC is still 0.98 or more, and with MNIST on top it is 0.85 and 0.93
# (``models.csv``). So chance accuracy does not show that the core was never learned.
#
# Patched KMNIST over MNIST keeps 95%, where the paper has 69%. Its last training loss is below one
# in a million, so both halves are easy for this model, and it uses the core too.
pd.read_csv("results/murali-table1/claims.csv").style.hide().format(escape="html")

# %%
# Table
# -----
# Columns that start with ``paper_`` have the paper's numbers.
pd.read_csv("results/murali-table1/table.csv").style.hide().format("{}", na_rep="")
