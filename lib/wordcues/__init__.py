"""Two studies of how listeners find words in speech, as a thin library in three tiers.

1. Models, with arrays in and arrays out: `synthesis`, `features` and `learners`.
2. Experiments, with designs in and tidy tables out: `stats`, `stimuli`, `settings`, `files`,
   `verdicts`, `experiment`, `studies` and `estimators`.
3. The book's harness: `plots`, `chapters` and `runner`.

`core` and `errors` serve all three. Each public name is imported on its first use.
"""

from importlib import import_module
from typing import Any

from wordcues.core import storage

storage.redirect_unwritable_caches()  # must precede the import of numba and matplotlib

_MODULE_BY_NAME = {
    "synthesize": "synthesis.speaker",
    "read_sound": "features.sound",
    "Codebook": "features.codebook",
    "UDLA": "learners.udla",
    "AcousticTP": "learners.transitions",
    "PARSER": "learners.parser",
    "TRACX": "learners.tracx",
    "SRN": "estimators",
    "GRU": "estimators",
    "load": "estimators",
    "compare": "studies.findings",
    "ExperimentDesign": "stimuli.design",
    "audit_design": "studies.audit",
    "predict_accuracy": "studies.prediction",
    "estimate_sample_size": "studies.power",
    "benchmark_learners": "studies.benchmark",
    "InputError": "errors",
}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"wordcues has no attribute {name!r}; it has {', '.join(__all__)}")
    return getattr(import_module(f"wordcues.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
