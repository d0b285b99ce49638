"""The estimators `SRN` and `GRU`, and `load`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wordcues
from wordcues import GRU, SRN, InputError
from wordcues.settings.duration import Training
from wordcues.stimuli.lexicon import create_davis_lexicon
from wordcues.stimuli.sequences import SIMULATIONS, SequenceSource
from wordcues.studies import duration

WORDS = {"cap": "k æ p", "captain": "k æ p t ɪ n", "tap": "t æ p", "lid": "l ɪ d"}
parametrize_model_class = pytest.mark.parametrize("model_class", [SRN, GRU])


def fit_briefly(model_class):
    return model_class(sequences=9).fit(WORDS)


def test_srn_equals_network_0_of_simulation_4():
    model = SRN(sequences=300, seed=4).fit()
    source = SequenceSource(create_davis_lexicon(), Training(sequences=300), "Simulation 4")
    network = duration.train_srn(source, seed=4)[300]
    symbols, _ = source.encode_words(["lid", "captain"], [3, 2])
    expected = network.compute_activations(symbols).outputs[1:, :20]
    np.testing.assert_array_equal(model.activations("lid captain", rate="slow"), expected)


@parametrize_model_class
def test_all_lexicon_and_utterance_formats_give_equal_activations(model_class, tmp_path):
    path = tmp_path / "words.csv"
    pd.DataFrame(WORDS.items(), columns=["word", "phones"]).to_csv(path, index=False)
    dict_model = model_class(sequences=200, hidden=20).fit(WORDS)
    file_model = model_class(sequences=200, hidden=20).fit(str(path))
    expected = dict_model.activations(["lid", "cap"])
    for utterance in ("lid | k æ p", ["l ɪ d", "/kæp/"], "lid cap", np.array(["lid", "cap"])):
        pd.testing.assert_frame_equal(file_model.activations(utterance), expected)
    assert list(dict_model.activations("d ɪ t").index) == ["d", "ɪ", "t"]


@parametrize_model_class
def test_save_and_load_preserve_parameters_and_outputs(model_class, tmp_path):
    lexical = model_class(sequences=200, hidden=20, seed=2).fit(WORDS)
    lexical.save(tmp_path / "lexical")
    loaded = wordcues.load(tmp_path / "lexical")
    assert type(loaded) is model_class
    assert loaded.settings == lexical.settings
    assert loaded.lexicon == lexical.lexicon
    assert loaded.seed == 2
    pd.testing.assert_frame_equal(loaded.activations("t ɪ p"), lexical.activations("t ɪ p"))

    runs = [["pu", "li", "ki"], ["be", "ra", "ga"]]
    predictive = model_class(sequences=3000, hidden=20).fit(runs)
    predictive.save(tmp_path / "predictive.npz")
    loaded = wordcues.load(str(tmp_path / "predictive.npz"))
    assert loaded.score("pu-li-ki") == predictive.score("pu-li-ki")
    assert loaded.score("pu-li-ki") > 0.9
    assert loaded.score("pu-li-ga") < 0.2


@parametrize_model_class
def test_compare_accepts_an_estimator(model_class):
    learner = model_class(sequences=10, hidden=16)
    comparison = wordcues.compare([learner], findings="saffran_1", listeners=4, workers=1)
    assert comparison["ours"].item() > 90


@parametrize_model_class
@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda cls: cls(hiden=3), "did you mean 'hidden'"),
        (lambda cls: cls(networks=3), "networks=3; create one instance per seed"),
        (lambda cls: cls().activations("cap"), "call fit"),
        (lambda cls: cls().save("unfitted.npz"), "call fit"),
        (lambda cls: cls().fit("missing.csv"), "missing.csv"),
        (lambda cls: cls().fit(WORDS | {"x": "k Q"}), "unknown IPA phone"),
        (lambda cls: cls().fit(WORDS, notation="cmu"), "unknown notation"),
        (lambda cls: fit_briefly(cls).activations("z æ p"), "'z' is none of its phones"),
        (lambda cls: fit_briefly(cls).activations(""), "no phones"),
        (lambda cls: fit_briefly(cls).activations("cap", rate="quick"), "fast, slow"),
        (lambda cls: fit_briefly(cls).activations("cap", codes=[4]), "1, 2 or 3"),
        (lambda cls: fit_briefly(cls).score("cap"), "have activations"),
        (lambda cls: cls().fit(pd.DataFrame(WORDS.items())), "cannot be a DataFrame"),
        (lambda cls: cls().fit("pu li ki " * 99), "sequences are a list"),
        (lambda cls: cls().fit(WORDS, 1), "give the network a seed"),
        (lambda cls: fit_briefly(cls).activations(None), "said must be"),
        (lambda cls: fit_briefly(cls).save("missing/a.npz"), "cannot write missing/a.npz"),
        (lambda cls: wordcues.load("missing.npz"), "No such file"),
        (lambda cls: wordcues.load(Path(__file__)), "not a network"),
    ],
)
def test_invalid_call_raises_input_error(model_class, invalid_call, message):
    with pytest.raises(InputError, match=message):
        invalid_call(model_class)


@pytest.mark.parametrize("simulation", SIMULATIONS)
def test_srn_of_an_ensemble_uses_the_encoding_of_its_simulation(simulation, tmp_path):
    config = Training(sequences=300, hidden=10, networks=1)
    source = SequenceSource(create_davis_lexicon(), config, simulation)
    (ensemble,) = duration.train_ensembles(duration.train_srn, [source], seed=0, workers=1)
    symbols, end_steps = source.encode_words(["lid", "cap"], [3, 2])
    expected = ensemble.networks[0].compute_activations(symbols).outputs[end_steps[1:], :20]
    SRN.of(ensemble).save(tmp_path / "network.npz")
    for model in (SRN.of(ensemble), wordcues.load(tmp_path / "network.npz")):
        assert model.simulation == simulation
        np.testing.assert_array_equal(model.activations("lid cap", codes=[3, 2]), expected)
    with pytest.raises(InputError, match="the other kind of network"):
        GRU.of(ensemble)


@parametrize_model_class
@pytest.mark.parametrize("material", [None, ["pu", "li", "ki"]], ids=["lexicon", "sequences"])
def test_interrupted_refit_leaves_the_model_unchanged(model_class, material, monkeypatch, tmp_path):
    model = model_class(sequences=50, hidden=8).fit(WORDS)
    expected = model.activations("lid cap")

    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(model_class, "_train_on_lexicon", raise_interrupt)
    monkeypatch.setattr(model_class, "_train_on_steps", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(material)
    pd.testing.assert_frame_equal(model.activations("lid cap"), expected)
    model.save(tmp_path / "network.npz")
    loaded = wordcues.load(tmp_path / "network.npz")
    pd.testing.assert_frame_equal(loaded.activations("lid cap"), expected)


@pytest.mark.parametrize(
    ("notation", "transcriptions"),
    [
        ("arpabet", ["K AE1 P", "K AE1 P T IH0 N", "T AE1 P", "L IH1 D"]),
        ("sampa", ["k { p", "k { p t I n", "t { p", "l I d"]),
    ],
)
def test_activations_accepts_the_notation_of_fit_and_ipa(notation, transcriptions, tmp_path):
    words = dict(zip(WORDS, transcriptions, strict=True))
    model = SRN(sequences=50).fit(words, notation=notation)
    model.save(tmp_path / "network.npz")
    loaded = wordcues.load(tmp_path / "network.npz")
    for utterance in (f"{words['lid']} | {words['cap']}", "l ɪ d | k æ p"):
        pd.testing.assert_frame_equal(loaded.activations(utterance), model.activations("lid cap"))


@pytest.mark.parametrize("metadata", [None, "{}", "[1]", '{"format": 1}', "text"])
def test_load_rejects_an_npz_file_without_valid_metadata(metadata, tmp_path):
    named_arrays = {} if metadata is None else {"about": metadata}
    np.savez(tmp_path / "arrays.npz", np.zeros(3), np.zeros(3), **named_arrays)
    with pytest.raises(InputError, match="not a network or model that wordcues saved"):
        wordcues.load(tmp_path / "arrays.npz")
