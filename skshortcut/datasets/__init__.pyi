from ._bunch import sample_classes, select, split_by_group
from ._confounds import (
    combine_sources,
    make_balanced_waterbirds,
    make_chex_mimic,
    make_nico_contexts,
    make_nih_covid,
    make_source_confound,
)
from ._digits import load_digits, load_marked_digits
from ._fetching import (
    fetch_cifar10,
    fetch_fashion_mnist,
    fetch_kmnist,
    fetch_mnist,
    fetch_svhn,
)
from ._files import load_image_table
from ._folders import load_image_folder
from ._home import get_data_home
from ._npz import load_npz
from ._photographs import load_isic2017, load_nico, load_waterbirds
from ._planted import make_dominoes, make_patched_kmnist
from ._radiographs import load_chexpert, load_covid, load_mimic_cxr, load_nih
from ._remedies import LeaveSitesOut, untying_subsample, untying_weights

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
