"""Your own files, and the datasets of the papers.

Every loader returns a Bunch of ``X`` (images), ``y`` (classes), ``groups`` (patients, or ``None``)
and ``frame`` (one row of metadata for each image).
"""

from skshortcut.datasets._bunch import sample_classes, select, split_by_group
from skshortcut.datasets._confounds import (
    combine_sources,
    make_balanced_waterbirds,
    make_chex_mimic,
    make_nico_contexts,
    make_nih_covid,
    make_source_confound,
)
from skshortcut.datasets._digits import load_digits, load_marked_digits
from skshortcut.datasets._fetching import (
    fetch_cifar10,
    fetch_fashion_mnist,
    fetch_kmnist,
    fetch_mnist,
    fetch_svhn,
)
from skshortcut.datasets._files import load_image_folder, load_image_table
from skshortcut.datasets._home import get_data_home
from skshortcut.datasets._npz import load_npz
from skshortcut.datasets._photographs import load_isic2017, load_nico, load_waterbirds
from skshortcut.datasets._planted import make_dominoes, make_patched_kmnist
from skshortcut.datasets._radiographs import load_chexpert, load_covid, load_mimic_cxr, load_nih
from skshortcut.datasets._remedies import LeaveSitesOut, untying_subsample, untying_weights

__all__ = [
    "LeaveSitesOut",
    "combine_sources",
    "fetch_cifar10",
    "fetch_fashion_mnist",
    "fetch_kmnist",
    "fetch_mnist",
    "fetch_svhn",
    "get_data_home",
    "load_chexpert",
    "load_covid",
    "load_digits",
    "load_image_folder",
    "load_image_table",
    "load_isic2017",
    "load_marked_digits",
    "load_mimic_cxr",
    "load_nico",
    "load_nih",
    "load_npz",
    "load_waterbirds",
    "make_balanced_waterbirds",
    "make_chex_mimic",
    "make_dominoes",
    "make_nico_contexts",
    "make_nih_covid",
    "make_patched_kmnist",
    "make_source_confound",
    "sample_classes",
    "select",
    "split_by_group",
    "untying_subsample",
    "untying_weights",
]
