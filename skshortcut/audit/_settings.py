"""An audit's parameters, checked and copied when it is fitted."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from skshortcut._utils.seeds import as_seed
from skshortcut._utils.validation import check_choice, check_number
from skshortcut.audit._budget import ErrorBudget
from skshortcut.audit._result import Verdict

if TYPE_CHECKING:
    from skshortcut.audit._base import ModelAudit
    from skshortcut.injectors import BaseInjector

MIN_SAMPLE_SIZE = 20  # images; no edit or probe can be tested on fewer
_PATH_OR_ARRAY = re.compile(r"[/\\\[]|\.[a-z]")


@dataclass(frozen=True)
class Settings:
    """The parameters that the checks read; :class:`ShortcutAudit` describes them."""

    budget: ErrorBudget
    min_effect: float
    min_shift: float
    max_gap: float
    label_noise: float
    max_images: int
    require: tuple[str, ...]
    fail_on: tuple[str, ...]
    seed: int

    @property
    def alpha(self) -> float:
        return self.budget.alpha


def read_settings(audit: ModelAudit, attribute_names: Collection[str], n_tasks: int) -> Settings:
    """Check an audit's parameters."""
    check_shared_parameters(audit.alpha, audit.max_images)
    check_number("min_effect", audit.min_effect, 0, 0.5)
    check_number("min_shift", audit.min_shift, 0)
    check_number("max_gap", audit.max_gap, 0, 1)
    check_number("label_noise", audit.label_noise, 0, 0.4)
    return Settings(
        budget=ErrorBudget(audit.alpha, n_tasks),
        min_effect=audit.min_effect,
        min_shift=audit.min_shift,
        max_gap=audit.max_gap,
        label_noise=audit.label_noise,
        max_images=audit.max_images,
        require=read_choices("require", audit.require, attribute_names),
        fail_on=read_choices("fail_on", audit.fail_on, [verdict.value for verdict in Verdict]),
        seed=as_seed(audit.random_state),
    )


def check_shared_parameters(alpha: float, max_images: int) -> None:
    """Check the parameters that the audits of a model and of a dataset both have."""
    check_number("alpha", alpha, 1e-3, 0.5)
    check_number("max_images", max_images, MIN_SAMPLE_SIZE, integer=True)


def read_choices(parameter: str, given: Any, choices: Collection[str]) -> tuple[str, ...]:
    """Read a parameter that is ``None``, one of some names, or a sequence of them."""
    if given is None:
        return ()
    names = tuple(str(name) for name in np.ravel(given))
    for name in names:
        check_choice(parameter, name, list(choices))
    return names


def named_injectors(injectors: Any) -> Mapping[str, BaseInjector]:
    """Name injectors as the user did, or else by their parameters."""
    if isinstance(injectors, Mapping):
        return injectors
    if hasattr(injectors, "inject"):
        injectors = [injectors]
    named = {}
    for number, injector in enumerate(injectors or [], start=1):
        name = str(injector)
        if _PATH_OR_ARRAY.search(name):  # the name goes into reports, which must hold neither
            name = f"{type(injector).__name__} {number}"
        named[name] = injector
    return named
