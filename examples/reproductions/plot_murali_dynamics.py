"""
Murali et al., figures 7 and 8: early in training
=================================================

The patched KMNIST model of figure 4 and the X-ray models of figures 5 and 6, measured after each
epoch.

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
# On NIH the early peak is not steady: it grows as the undefined share falls. An epoch here has
# only 292 images, so the first ones are far earlier in training than the paper's, and two thirds
# of the depths are still undefined.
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
