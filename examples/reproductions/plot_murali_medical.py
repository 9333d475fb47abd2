"""
Murali et al., figures 5 and 6: medical images
==============================================

DenseNet-121 at 64 pixels on 500 to 1,046 X-rays, for 6 to 50 epochs with one seed. Chex-MIMIC is
played by PneumoniaMNIST and NIH. Planted curves stand in for drains on 60% of the positives; the
detector learns them on the COVID set and then labels the NIH test images.

.. code-block:: console

   $ skshortcut reproduce murali-medical --preset small --out results
"""

# sphinx_gallery_thumbnail_path = "../examples/reproductions/results/murali-medical/figure-05-06-depth.png"
import pandas as pd

from skshortcut.experiments import reproduce

smoke = reproduce("murali-medical", "smoke", verbose=False)
print(f"The smoke run trained {len(smoke.models)} tiny models. All below is from a stored run.")

# %%
# Claims
# ------
# All three hold, but the second by about four images in 122, so it is no evidence for the paper:
# NIH's early share is 86%, against 90% and 89%. A planted curve is an easier cue than a real
# drain.
pd.read_csv("results/murali-medical/claims.csv").style.hide().format(escape="html")

# %%
# Table
# -----
# Columns that start with ``paper_`` have the paper's numbers.
pd.read_csv("results/murali-medical/table.csv").style.hide().format("{}", na_rep="")

# %%
# Figures
# -------
# They carry the numbers of the paper's figures.
#
# .. figure::
#    /../examples/reproductions/results/murali-medical/figure-05-06-depth.png
#
#    figure-05-06-depth
#
# .. figure::
#    /../examples/reproductions/results/murali-medical/figure-06-roc.png
#
#    figure-06-roc
