"""The SRN and the GRU as estimators on a lexicon or on sequences, and `load` for saved models."""

import json
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from os import PathLike
from os.path import isfile
from typing import TYPE_CHECKING, Any, ClassVar, Self
from zipfile import BadZipFile

import numpy as np

from wordcues.core.config import MODEL_FORMAT, Estimator, SeedConfig, convert_to_list, save_model
from wordcues.core.parallel import track_progress
from wordcues.core.rng import create_rng, parse_rng
from wordcues.errors import InputError, format_unknown_name
from wordcues.features.codebook import Codebook
from wordcues.learners import gru, srn, udla
from wordcues.learners.syllable_srn import SymbolPredictor, encode_stream
from wordcues.learners.syllables import Stream, Symbols
from wordcues.settings.duration import Training
from wordcues.settings.scaling import GatedTraining
from wordcues.stimuli.lexicon import Lexicon, create_davis_lexicon
from wordcues.stimuli.sequences import RATES, SIMULATIONS, SequenceSource, get_duration_code
from wordcues.studies import duration, scaling

if TYPE_CHECKING:
    import pandas as pd

_SAVED_ATTRIBUTES = ("simulation", "symbols", "had_silence", "repeats_stream", "notation")
_TRUNCATION_STEPS = 24  # syllables through which a GRU backpropagates


class _RecurrentEstimator(Estimator):
    """The logic that `SRN` and `GRU` share."""

    hears: ClassVar[str] = "syllables"
    _config_class: ClassVar[Any]
    _train_on_lexicon: ClassVar[Any]
    _train_on_steps: ClassVar[Any]
    simulation = "Simulation 4"

    def __init__(self, *, seed: int = 0, sequences: int | None = None, **settings: Any) -> None:
        if "networks" in settings:
            name, count = type(self).__name__, settings["networks"]
            raise InputError(
                f"{name} does not accept networks={count}; create one instance per seed"
            )
        if sequences is not None:
            settings["sequences"] = sequences
        self.seed, self.settings = SeedConfig(seed=seed).seed, self._config_class(**settings)
        self.repeats_stream = sequences is not None
        self.network: Any = None
        self.lexicon: Lexicon | None = None
        self.notation = "ipa"
        self.symbols: list[str] = []
        self.had_silence = False

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments by name. `deep` has no effect."""
        params = {"seed": self.seed, **self.settings.model_dump(exclude={"networks"})}
        return params if self.repeats_stream else params | {"sequences": None}

    def fit(
        self,
        material: Lexicon | PathLike[str] | Mapping[str, Symbols] | Stream | None = None,
        rng: np.random.Generator | int | None = None,
        *,
        notation: str = "ipa",
    ) -> Self:
        """Train on a lexicon or on sequences, and return the estimator.

        Args:
            material: A lexicon is a table's path, a dict from each word to its phones, or a
                `Lexicon`; None is our version of Davis's 20 words. The network then learns to
                recognize its words in random sequences. Sequences are a list of symbols, or a list
                of such runs. It then learns to predict the next symbol, in one pass, or until it
                has seen ``sequences`` runs if that is set.
            rng: For sequences, a generator or a seed for the initial weights, in place of ``seed``.
            notation: Of a lexicon's phones: ``ipa``, ``arpabet`` or ``sampa``.

        Raises:
            InputError: If `material` is invalid. The estimator is then unchanged.
        """
        if isinstance(material, str | PathLike | Mapping):
            material = _read_lexicon(material, notation)
        if material is None or isinstance(material, Lexicon):
            if rng is not None:
                raise InputError("rng is for sequences; for a lexicon, give the network a seed")
            lexicon = material or create_davis_lexicon()
            source = SequenceSource(lexicon, self.settings, self.simulation)
            history = self._train_on_lexicon(source, self.seed)
            self.network, self.lexicon = history[max(history)], lexicon
            self.notation, self.symbols = notation, []
            return self
        if hasattr(material, "columns"):
            raise InputError("material cannot be a DataFrame; give dict(zip(words, phones))")
        symbols, task, steps = encode_stream(material)
        run_count = int((steps.symbols == 0).sum())
        passes = math.ceil(self.settings.sequences / run_count) if self.repeats_stream else 1
        rng = create_rng(self.seed, "weights") if rng is None else parse_rng(rng)
        self.network, self.lexicon = self._train_on_steps(task, steps.symbols, passes, rng), None
        self.symbols, self.had_silence = symbols, run_count > 1
        return self

    def activations(
        self, said: str | Sequence[str], *, rate: str = "fast", codes: Sequence[int] | None = None
    ) -> "pd.DataFrame":
        """Compute each word's activation after every phone of an utterance.

        Args:
            said: A list of words, or words split by ``|``. Each is a word of the lexicon or any
                string of its phones, in IPA or in the notation of `fit`: ``"lid | k æ p"``.
            rate: ``fast`` or ``slow``, which sets each word's duration code by Table 6.1.
            codes: Instead, a code for each word, from 1 (short) to 3 (long).

        Returns:
            A row per phone and a column per word, from 0 to 1.

        Raises:
            InputError: If the network was not fitted on a lexicon, or an argument is invalid.
        """
        import pandas as pd  # slow to import, and not needed for training

        if self.lexicon is None:
            raise InputError(f"call fit on a lexicon first; this {type(self).__name__} has none")
        if rate not in RATES:
            raise InputError(format_unknown_name("rate", str(rate), RATES))
        words = _parse_utterance(said, self.lexicon, self.notation)
        utterance = replace(self.lexicon, words={str(n): phones for n, phones in enumerate(words)})
        if codes is None:
            codes = [get_duration_code(utterance, word, rate) for word in utterance.words]
        if np.shape(codes) != (len(words),) or not set(codes) <= {1, 2, 3}:
            raise InputError(
                f"codes must be 1, 2 or 3 for each of the {len(words)} words, got {codes}"
            )
        source = SequenceSource(utterance, self.settings, self.simulation)
        symbols, ends = source.encode_words(list(utterance.words), codes)
        outputs = self.network.compute_activations(symbols).outputs[
            ends[1:], : len(self.lexicon.words)
        ]
        phones = pd.Index(sum(words, ()), name="phone")
        return pd.DataFrame(outputs, phones, list(self.lexicon.words), dtype=float)

    def score(self, item: Symbols) -> float:
        """Return how well the last symbol of `item` is predicted, from 0 to 1.

        Raises:
            InputError: If the network was not fitted on sequences.
        """
        if not self.symbols:
            raise InputError("call fit on sequences first; a lexicon's words have activations")
        after_silence = self.had_silence or isinstance(self, GRU)
        return SymbolPredictor(self.network, self.symbols, after_silence).score_item(item)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted network to the NPZ file `path`, which `load` reads.

        Raises:
            InputError: If the network is not fitted, or `path` cannot be written.
        """
        if self.network is None:
            raise InputError("there is nothing to save: call fit first")
        network, task = self.network, self.network.task
        metadata = {
            "kind": "GRU" if isinstance(self, GRU) else "SRN",
            "settings": self.settings.model_dump(),
            "seed": self.seed,
            **{name: getattr(self, name) for name in _SAVED_ATTRIBUTES},
            "lexicon": self.lexicon and asdict(self.lexicon),
            "task": [task.word_count, task.offsets, task.reset_symbol],
        }
        if isinstance(self, GRU):
            weights = network.weights
        else:
            weights = network.hidden_weights, network.output_weights, network.context
        save_model(path, metadata, task.inputs, task.error_weights, *weights)

    @classmethod
    def of(
        cls, trained: duration.Ensemble, number: int = 0, *, seed: int = 0, notation: str = "ipa"
    ) -> Self:
        """Return one of a chapter's networks as an estimator.

        Args:
            trained: The networks, as from `Study.train` or `scaling.train`.
            number: The network's index.
            seed: The seed that trained it.
            notation: That of its lexicon's file.

        Raises:
            InputError: If there is no such network, or it is of the other class.
        """
        if number not in range(len(trained.networks)):
            raise InputError(f"number must be 0 to {len(trained.networks) - 1}, got {number!r}")
        if isinstance(trained.networks[number], gru.Network) != issubclass(cls, GRU):
            raise InputError(f"{cls.__name__}.of got the other kind of network")
        settings = cls._config_class.from_config(trained.source.config)
        model = cls(seed=seed, **settings.model_dump(exclude={"networks"}, exclude_defaults=True))
        model.network, model.lexicon = trained.networks[number], trained.lexicon
        model.notation, model.simulation = notation, trained.source.simulation
        return model


class SRN(_RecurrentEstimator):
    """Davis's simple recurrent network, with the a priori settings of Simulation 4 as defaults.

    Args:
        simulation: ``"Simulation 1"`` to ``"Simulation 4"``, or another key of `SIMULATIONS`.
        **settings: ``seed``, ``hidden``, ``sequences`` or any other field of `Training`.

    >>> network = SRN(sequences=50_000).fit()
    >>> network.activations("topknot").iloc[-1].idxmax()
    'topknot'
    >>> network = SRN(sequences=2000).fit([["pu", "li", "ki"], ["be", "ra", "ga"]])
    >>> network.score("pu-li-ki") > network.score("pu-li-ga")
    True
    """

    _config_class = Training
    _train_on_lexicon = staticmethod(duration.train_srn)

    def __init__(self, *, simulation: str = "Simulation 4", **settings: Any) -> None:
        if simulation not in SIMULATIONS:
            raise InputError(format_unknown_name("simulation", str(simulation), SIMULATIONS))
        super().__init__(**settings)
        self.simulation = simulation

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments by name. `deep` has no effect."""
        return {"simulation": self.simulation, **super().get_params()}

    def _train_on_steps(self, task: srn.Task, symbols: np.ndarray, passes: int, rng: Any) -> Any:
        network = srn.create_network(task, self.settings, rng)
        return srn.train_network(
            network, _repeat_stream(symbols, passes), self.settings.learning_rate
        )


class GRU(_RecurrentEstimator):
    """A gated network that is trained through time, and so scales to a real vocabulary.

    Args:
        seed: For the initial weights and the training sequences.
        sequences: The number of training sequences; None depends on the material.
        **settings: ``hidden``, ``learning_rate`` or any other field of `GatedTraining`.

    >>> words = {"cap": "k æ p", "captain": "k æ p t ɪ n", "tap": "t æ p", "lid": "l ɪ d"}
    >>> model = GRU(sequences=20_000, sequence_words=[2]).fit(words)
    >>> fast, slow = (model.activations("lid | k æ p", codes=[n, 2]).iloc[-1] for n in (2, 3))
    >>> bool(fast["cap"] > fast["captain"] and slow["cap"] < slow["captain"])
    True
    """

    _config_class = GatedTraining
    _train_on_lexicon = staticmethod(scaling.train_gru)

    def _train_on_steps(self, task: srn.Task, symbols: np.ndarray, passes: int, rng: Any) -> Any:
        run_starts = np.flatnonzero(symbols == 0)
        positions = np.arange(len(symbols)) - run_starts[np.cumsum(symbols == 0) - 1]
        symbols = np.insert(symbols, np.flatnonzero((positions + 1) % _TRUNCATION_STEPS == 0), 0)
        count = int((symbols == 0).sum()) * passes
        batch_size = min(self.settings.batch, count // 500 + 1)
        network = gru.create_network(task, self.settings.hidden, rng)
        blocks = _repeat_stream(symbols, passes)
        return gru.train_network(network, blocks, count, batch_size, self.settings.learning_rate)


def _repeat_stream(symbols: np.ndarray, passes: int) -> Any:
    """Return `passes` copies of `symbols`, in blocks that are long enough to amortize a call."""
    copy_count = max(1, 50_000 // len(symbols))
    starts = range(0, passes, copy_count)
    blocks = (np.tile(symbols, min(copy_count, passes - start)) for start in starts)
    steps = (srn.Steps(block, np.empty((len(block), 0), np.int32)) for block in blocks)
    return track_progress(steps, len(starts), "Training")


def _read_lexicon(material: str | PathLike[str] | Mapping, notation: str) -> Lexicon:
    from wordcues.files import lexicons  # imports pandas

    if isinstance(material, Mapping):
        return lexicons.create_lexicon(material, notation)
    if not isfile(material):  # noqa: PTH113  (Path.is_file raises on a very long string)
        advice = "a string is the path of a lexicon, and sequences are a list"
        raise InputError(f"material = {str(material)!r:.200}: no such file; {advice}")
    return lexicons.read_lexicon(str(material), notation)


def _parse_utterance(said: str | Sequence[str], lexicon: Lexicon, notation: str) -> list:
    """Return the phones of each word of `said`."""
    from wordcues.files.lexicons import parse_transcription  # imports pandas

    parts = said.split("|") if isinstance(said, str) else convert_to_list(said)
    if not parts or not all(isinstance(part, str) for part in parts):
        raise InputError(f"said must be a string or a list of strings, got {said!r:.60}")
    words = []
    for part in parts:
        names = [part.strip()] if part.strip() in lexicon.words else part.split()
        are_phones = len(names) > 1 and all(name in lexicon.features for name in names)
        if names and all(name in lexicon.words for name in names) and not are_phones:
            words += [lexicon.words[name] for name in names]
        else:
            words.append(parse_transcription(" ".join(names), lexicon, notation))
    return words


def load(path: str | PathLike[str]) -> SRN | GRU | Codebook | udla.UDLA:
    """Read a model that its ``save`` method, or the chapter ``your_lexicon``, wrote.

    Args:
        path: The NPZ file.

    Returns:
        The fitted model. A user's subclass is returned as the library's class that it extends.

    Raises:
        InputError: If `path` is unreadable, holds no model, or is of a later format.
    """
    try:
        with np.load(path) as file:
            metadata = json.loads(str(file["about"]))
            if metadata["format"] <= MODEL_FORMAT:
                arrays = [file[f"arr_{index}"] for index in range(len(file.files) - 1)]
                return _restore_model(metadata, arrays)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except (ValueError, KeyError, TypeError, EOFError, BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: this is not a network or model that wordcues saved") from error
    raise InputError(f"{path} was saved by a later wordcues; upgrade to read it")


def _restore_model(metadata: dict[str, Any], arrays: list[np.ndarray]) -> Any:
    settings = metadata["settings"]
    if "task" in metadata:  # release 0.2 stored a subclass's own name as a network's kind
        return _restore_network(metadata, *arrays)
    if metadata["kind"] == "Codebook":
        codebook = Codebook(**settings)
        (codebook.centres,) = arrays
        return codebook
    model = {"UDLA": udla.UDLA, "SummedUDLA": udla.SummedUDLA}[metadata["kind"]](**settings)
    model._learned = udla.Patterns(*arrays)
    return model


def _restore_network(metadata: dict[str, Any], *arrays: Any) -> SRN | GRU:
    inputs, error_weights, *weights = arrays
    settings = metadata["settings"]
    del settings["networks"]
    model = (GRU if "batch" in settings else SRN)(seed=metadata["seed"], **settings)
    # Release 0.2 did not store `repeats_stream` or `notation`.
    model.repeats_stream = model.settings.sequences != type(model)().settings.sequences
    vars(model).update({name: metadata[name] for name in _SAVED_ATTRIBUTES if name in metadata})
    if fields := metadata["lexicon"]:
        words = {word: tuple(phones) for word, phones in fields["words"].items()}
        features = {phone: tuple(values) for phone, values in fields["features"].items()}
        vowels, frequencies = tuple(fields["vowels"]), tuple(fields["frequencies"])
        model.lexicon = Lexicon(words, features, vowels, frequencies, fields["following"])
    word_count, offsets, reset_symbol = metadata["task"]
    task = srn.Task(inputs, error_weights, word_count, tuple(offsets), reset_symbol)
    if isinstance(model, GRU):
        model.network = gru.Network(task, model.settings.hidden, gru.Weights(*weights))
        return model
    model.network = srn.Network(task, *weights)
    # Release 0.2 stored "Simulation 4" for every network of `SRN.of`, so identify it by its task.
    for name in SIMULATIONS if model.lexicon else ():
        expected = duration.create_task(SequenceSource(model.lexicon, model.settings, name))  # type: ignore[arg-type]
        has_inputs = np.array_equal(expected.inputs, inputs) and expected.offsets == task.offsets
        if has_inputs and np.array_equal(expected.error_weights, error_weights):
            model.simulation = name
    return model
