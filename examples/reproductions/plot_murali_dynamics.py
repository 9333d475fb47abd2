"""
Murali et al., figures 7 and 8: early in training
=================================================

The patched KMNIST model of table 2 and the X-ray models of figures 5 and 6, measured after each
epoch. An epoch on NIH is only ten steps, so that model is measured every 100 steps.

.. code-block:: console

   $ skshortcut reproduce murali-dynamics --preset small --out results
"""

# sphinx_gallery_thumbnail_path = "../examples/reproductions/results/murali-dynamics/figure-07-epochs.png"
import pandas as pd

from skshortcut.experiments import reproduce

smoke = reproduce("murali-dynamics", "smoke", verbose=False)
print(f"The smoke run trained {len(smoke.models)} tiny models. All below is from a stored run.")

# %%
# Claims
# ------
# All three hold. On NIH the early peak is steady among the images that have a depth. Among all
# images it grows, from 79% to 86%, because the undefined share falls.
pd.read_csv("results/murali-dynamics/claims.csv").style.hide().format(escape="html")

# %%
# Table
# -----
# Columns that start with ``paper_`` have the paper's numbers.
pd.read_csv("results/murali-dynamics/table.csv").style.hide().format("{}", na_rep="")

# %%
# Figures
# -------
# They carry the numbers of the paper's figures.
#
# .. figure::
#    /../examples/reproductions/results/murali-dynamics/figure-07-epochs.png
#
#    figure-07-epochs
#
# .. figure::
#    /../examples/reproductions/results/murali-dynamics/figure-08-epoch-2.png
#
#    figure-08-epoch-2
