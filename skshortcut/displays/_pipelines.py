"""Taking a Pipeline apart, since it does not pass on the attributes of its last step."""

from typing import Any


def last_step(estimator: Any) -> Any:
    """Return the last step of a Pipeline. Any other estimator is returned as it is."""
    return _steps(estimator)[-1]


def input_of_last_step(estimator: Any, X: Any) -> Any:
    """Pass ``X`` through all steps of a Pipeline but the last."""
    for step in _steps(estimator)[:-1]:
        X = step.transform(X)
    return X


def _steps(estimator: Any) -> list[Any]:
    from skshortcut._runtime import named_steps  # which imports torch

    return [step for _, step in named_steps(estimator)]
