"""The protocol that every learner implements, and the base class of the built-in ones."""

from typing import Any, ClassVar, Protocol, Self

import numpy as np

from wordcues.core.config import Config, Estimator
from wordcues.errors import InputError


class Learner(Protocol):
    """Any object with these three members. Every listener gets a new copy of it.

    ``hears`` determines the arguments of `fit` and `score`:

    ============= ================================================== ==================
    ``hears``     The stream                                         An item
    ============= ================================================== ==================
    ``syllables`` Lists of strings, split at each audible silence    A tuple of strings
    ``codes``     An array of integers, one for every 10 ms          The same
    ``sound``     An array of float32 at 16 kHz                      The same
    ============= ================================================== ==================

    A learner of syllables may have ``audible_ms``, the shortest silence that it hears. One whose
    scores depend on each other may have ``score_all(items)`` as well. The benchmark fits
    the parameters in an optional ``parameter_grid``, a dict from their names to lists of values.
    """

    hears: ClassVar[str]

    def fit(self, stream: Any, rng: np.random.Generator) -> object:
        """Learn from `stream`, and draw any random numbers from `rng`."""

    def score(self, item: Any) -> float:
        """Return the familiarity of `item`. Higher is more familiar, and NaN is no opinion."""


class Model(Config, Estimator):
    """Base of the built-in learners: validated parameters, and the state that `fit` sets."""

    _learned: Any = None

    @property
    def learned(self) -> Any:
        """The state that `fit` has set."""
        if self._learned is None:
            raise InputError(f"this {type(self).__name__} is not fitted; call fit first")
        return self._learned

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments by name. `deep` has no effect."""
        return {name: getattr(self, name) for name in type(self).model_fields}

    def set_params(self, **params: object) -> Self:
        """Set `params` and discard the fit, or raise InputError and change nothing."""
        self.replace_fields(**params)  # pydantic would assign fields before it compares them
        return super().set_params(**params)

    def __delattr__(self, name: str) -> None:
        """Let a scikit-learn pipeline delete the private attribute that it sets during `fit`."""
        (object if name.startswith("_") else Config).__delattr__(self, name)

    def __eq__(self, other: object) -> bool:
        """Compare the class, the parameters and the fitted state."""
        from joblib import hash as hash_content  # slow to import

        if not isinstance(other, Model) or type(other) is not type(self):
            return NotImplemented
        has_same_state = hash_content(self._learned) == hash_content(other._learned)
        return self.get_params() == other.get_params() and has_same_state
