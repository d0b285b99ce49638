"""Named random streams, derived from one seed per run."""

import hashlib

import numpy as np

from wordcues.errors import InputError


def create_rng(seed: int, *names: str | int) -> np.random.Generator:
    """Return the generator of a stream, as in ``create_rng(0, "listener", 3, "order")``.

    It depends only on `seed` and `names`, and not on the worker process or on other draws.
    """
    digest = hashlib.sha256("/".join(map(str, names)).encode()).digest()
    return np.random.default_rng([seed, int.from_bytes(digest[:16])])


def parse_rng(rng: np.random.Generator | int) -> np.random.Generator:
    """Return `rng` if it is a NumPy generator, or a new generator if it is a seed."""
    is_seed = isinstance(rng, int | np.integer) and rng >= 0
    if not is_seed and not isinstance(rng, np.random.Generator):
        raise InputError(f"rng must be a NumPy Generator or an integer >= 0, got {rng!r:.60}")
    return np.random.default_rng(rng)
