from itertools import accumulate
from types import SimpleNamespace

from wordcues.core import parallel


def test_progress_goes_to_the_log_file_if_set_and_otherwise_to_stderr(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(parallel, "PROGRESS_INTERVAL_S", -1)
    monkeypatch.delenv(parallel.PROGRESS_LOG_VARIABLE, raising=False)
    assert list(parallel.track_progress("abc", 3, "GRU")) == ["a", "b", "c"]
    assert capsys.readouterr().err.startswith("GRU: 67% done")

    log_path = tmp_path / "log"
    monkeypatch.setenv(parallel.PROGRESS_LOG_VARIABLE, str(log_path))
    list(parallel.track_progress("abc", 3, "GRU"))
    assert log_path.read_text().startswith("GRU: 67% done")
    assert capsys.readouterr().err == ""


def test_time_estimate_excludes_the_first_step(monkeypatch, capsys):
    step_durations_s = [20] + [1] * 99  # the first step includes compilation
    timestamps_s = accumulate(step_durations_s)
    monkeypatch.setattr(parallel, "time", SimpleNamespace(monotonic=lambda: next(timestamps_s)))
    monkeypatch.delenv(parallel.PROGRESS_LOG_VARIABLE, raising=False)
    list(parallel.track_progress(range(100), 100, "GRU"))
    assert capsys.readouterr().err.splitlines()[0] == "GRU: 17% done, about 83 s to go"
