"""Seeds, and randomness that leaves the global generators alone."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral

import numpy as np
from sklearn.utils import check_random_state

RandomStateLike = int | np.random.RandomState | None


def as_seed(random_state: RandomStateLike) -> int:
    """Turn a ``random_state`` parameter into one integer."""
    if random_state is None:
        return int(np.random.default_rng().integers(2**31))
    generator = check_random_state(random_state)
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(generator.randint(2**31))


def scramble(ids: np.ndarray, seed: int) -> np.ndarray:
    """Give each id a pseudo-random key that depends only on that id and the seed."""
    keys = ids.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


@contextmanager
def private_randomness(seed: int | None = None) -> Iterator[None]:
    """Put the generators of torch, numpy and Python back as they were, on leaving.

    Users' models, datasets and transforms draw from these global generators, so they cannot be
    handed a private one.
    """
    import torch

    numpy_state = np.random.get_state()  # noqa: NPY002
    python_state = random.getstate()
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    apple_state = torch.mps.get_rng_state() if torch.backends.mps.is_available() else None
    with torch.random.fork_rng(devices=gpus, device_type="cuda"):
        try:
            if seed is not None:
                torch.default_generator.manual_seed(seed)
                for gpu in gpus:
                    torch.cuda.default_generators[gpu].manual_seed(seed)
                if apple_state is not None:
                    torch.mps.manual_seed(seed)
                np.random.seed(seed % 2**32)  # noqa: NPY002
                random.seed(seed)
            yield
        finally:
            if apple_state is not None:
                torch.mps.set_rng_state(apple_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
            random.setstate(python_state)
