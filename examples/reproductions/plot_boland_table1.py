"""
Boland et al., table 1: four cues, four architectures
=====================================================

Waterbirds is the real one, with 2,200 training images for every model and 1,000 test images.
HAM10000 stands in for ISIC and ChestX-ray14 for CheXpert, each with about 1,100 and 360. The
networks start from ImageNet's weights and train at 64 pixels (VGG16 from scratch, at 32) for 2 to
12 epochs, with one seed. AdamW runs at a tenth of the paper's rate. All four architectures run on
Waterbirds, and ResNet-34 on the rest.

.. code-block:: console

   $ skshortcut reproduce boland-table1 --preset small --out results
"""

# sphinx_gallery_thumbnail_path = "../examples/reproductions/results/boland-table1/figure-03-depth.png"
import pandas as pd

from skshortcut.experiments import reproduce

smoke = reproduce("boland-table1", "smoke", verbose=False)
print(f"The smoke run trained {len(smoke.models)} tiny models. All below is from a stored run.")

# %%
# Claims
# ------
# Every cue was learned. On Waterbirds each one lowers mean depth in each architecture, as in the
# paper. The clean models are weak at this resolution, with an AUC of 0.59 to 0.71.
#
# **The third claim fails by the paper's rule**, in the X-rays and for the curve on skin. That rule
# keeps the two most divergent of 33 layers, and there both are taken by the images *without* the
# cue, which are decided almost at once (figures 12 and 13). The images with the cue do as the paper
# says: their mean depth, ``mean_depth_with_cue``, is greater for the random square and the complex
# object than for the constant square in all six cases. That measure was added after the run, and
# does not count.
pd.read_csv("results/boland-table1/claims.csv").style.hide().format(escape="html")

# %%
# Table
# -----
# Columns that start with ``paper_`` have the paper's numbers.
pd.read_csv("results/boland-table1/table.csv").style.hide().format("{}", na_rep="")

# %%
# Figures
# -------
# They carry the numbers of the paper's figures.
#
# .. figure::
#    /../examples/reproductions/results/boland-table1/figure-03-depth.png
#
#    figure-03-depth
#
# .. figure::
#    /../examples/reproductions/results/boland-table1/figure-04-05-divergence.png
#
#    figure-04-05-divergence
#
# .. figure::
#    /../examples/reproductions/results/boland-table1/figure-06-depth-waterbirds-sgd.png
#
#    figure-06-depth-waterbirds-sgd
#
# .. figure::
#    /../examples/reproductions/results/boland-table1/figure-07-depth-isic-sgd.png
#
#    figure-07-depth-isic-sgd
#
# .. figure::
#    /../examples/reproductions/results/boland-table1/figure-08-depth-chexpert-sgd.png
#
#    figure-08-depth-chexpert-sgd
#
# .. figure::
#    /../examples/reproductions/results/boland-table1/figure-09-depth-waterbirds-adamw.png
#
#    figure-09-depth-waterbirds-adamw
#
# .. figure::
#    /../examples/reproductions/results/boland-table1/figure-10-depth-isic-adamw.png
#
#    figure-10-depth-isic-adamw
#
# .. figure::
#    /../examples/reproductions/results/boland-table1/figure-11-depth-chexpert-adamw.png
#
#    figure-11-depth-chexpert-adamw
#
# .. figure::
#    /../examples/reproductions/results/boland-table1/figure-12-13-depth-by-cue.png
#
#    figure-12-13-depth-by-cue
