"""Seeds, and randomness that leaves the global generators unchanged."""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from numbers import Integral

import numpy as np
from sklearn.utils import check_random_state

RandomStateLike = int | np.random.RandomState | None


def as_seed(random_state: RandomStateLike) -> int:
    """Turn a ``random_state`` parameter into an integer seed."""
    if random_state is None:
        # check_random_state(None) would draw from numpy's global generator.
        return int(np.random.default_rng().integers(2**31))
    generator = check_random_state(random_state)  # this also rejects invalid integers
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(generator.randint(2**31))


def random_keys(ids: np.ndarray, seed: int) -> np.ndarray:
    """Give each id a pseudo-random uint64 that depends only on that id and the seed.

    Sorting by these keys shuffles samples in a way that does not depend on their order. The
    constants are those of the SplitMix64 generator.
    """
    offset = (seed + 1) * 0x9E3779B97F4A7C15 % 2**64
    keys = ids.astype(np.uint64) + np.uint64(offset)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


@contextmanager
def private_randomness(seed: int | None = None) -> Iterator[None]:
    """Restore the global generators of torch, numpy and Python on leaving the block.

    Users' models, datasets and transforms draw from these, and cannot be handed another generator.
    If ``seed`` is given, the generators are seeded with it for the block.
    """
    import torch

    # Reading the state of a CUDA generator would initialise CUDA, which takes time and memory.
    cuda_devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    has_mps = torch.backends.mps.is_available()

    with torch.random.fork_rng(devices=cuda_devices, device_type="cuda"), ExitStack() as on_exit:
        on_exit.callback(random.setstate, random.getstate())
        on_exit.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        if has_mps:
            on_exit.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())

        if seed is not None:
            random.seed(seed)
            np.random.seed(seed % 2**32)  # noqa: NPY002
            # torch.manual_seed would also seed the devices whose states were not saved.
            torch.default_generator.manual_seed(seed)
            for device in cuda_devices:
                torch.cuda.default_generators[device].manual_seed(seed)
            if has_mps:
                torch.mps.manual_seed(seed)
        yield
