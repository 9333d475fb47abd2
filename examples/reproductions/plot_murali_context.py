"""
Murali et al., figures 9 to 11: context
=======================================

ResNet-18 and VGG16 at 32 pixels on 600 images, for 5 epochs with one seed. Pullovers and coats on
photographs of deer and ships stand in for cows and birds; T-shirts and shirts on airplanes and
frogs, for dogs and lizards.

.. code-block:: console

   $ skshortcut reproduce murali-context --preset small --out results
"""

# sphinx_gallery_thumbnail_path = "../examples/reproductions/results/murali-context/figure-09-11-depth.png"
import pandas as pd

from skshortcut.experiments import reproduce

smoke = reproduce("murali-context", "smoke", verbose=False)
print(f"The smoke run trained {len(smoke.models)} tiny models. All below is from a stored run.")

# %%
# Claims
# ------
# Depth is measured on the training images, as in the paper. The stand-ins are other tasks, so
# where accuracies are close to the paper's, that is chance. The early peak alone is weak evidence
# here: the balanced VGG16 has one too, with 58% of its images against the tied one's 75%.
pd.read_csv("results/murali-context/claims.csv").style.hide().format(escape="html")

# %%
# Table
# -----
# Columns that start with ``paper_`` have the paper's numbers.
pd.read_csv("results/murali-context/table.csv").style.hide().format("{}", na_rep="")

# %%
# Figures
# -------
# They carry the numbers of the paper's figures.
#
# .. figure::
#    /../examples/reproductions/results/murali-context/figure-09-11-depth.png
#
#    figure-09-11-depth
