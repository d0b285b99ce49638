"""`make book`: its progress reports, resuming, and the directories of the two presets."""

import pandas as pd
import pytest

from tools import book, build_progress
from tools.build_progress import RENDERING, BuildProgress


class FakeClock:
    now = 0.0

    def __call__(self):
        return self.now


def test_initial_estimate_is_the_sum_of_the_recorded_step_times(capsys):
    BuildProgress({"a": 600, "b": 270, RENDERING: 30}, chapter_count=5).print_status("start")
    assert capsys.readouterr().out == "[3 of 5 chapters done, about 15 min left] start\n"


def test_concurrent_steps_split_elapsed_time_and_the_estimate_scales_with_the_slowdown():
    clock = FakeClock()
    progress = BuildProgress({"a": 100, "b": 900}, 2, clock)
    with progress.track_step("b"):
        with progress.track_step("a"):
            clock.now = 600
        assert progress.measured_seconds == {"a": 300, "b": 300}
        # With a prior of 100 s, the slowdown is (100 + 300) / (100 + 100).
        assert progress.estimate_remaining_seconds() == 2 * 900 - 300
        clock.now = 3300
        assert progress.estimate_remaining_seconds() == 300  # overdue, and still not negative
    assert progress.estimate_remaining_seconds() == 0


def test_failed_chapter_is_not_counted_as_done(capsys):
    progress = BuildProgress({"a": 10}, 1)
    with pytest.raises(KeyError), progress.track_step("a"):
        raise KeyError
    progress.print_status("")
    assert capsys.readouterr().out.startswith("[0 of 1 chapters done")


def test_recorded_times_cover_both_presets_and_default_to_the_median():
    table = pd.read_csv(build_progress.RECORDED_TIMES)
    for preset in book.BUILD_DIRECTORIES:
        seconds = build_progress.read_expected_seconds(preset, [RENDERING, "new"])
        assert seconds["new"] == table.query("preset == @preset")["seconds"].median()
        assert seconds[RENDERING] > 0


def test_completed_chapter_is_up_to_date_for_its_preset_only(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    progress = BuildProgress({"synthesizer": 1}, 1)
    assert book.execute_chapter("synthesizer", "quick", 1, progress)
    assert book.find_outdated_chapters(["synthesizer", "udla"], "quick") == ["udla"]
    assert book.find_outdated_chapters(["synthesizer"], "full") == ["synthesizer"]
    assert [path.name for path in (tmp_path / "_build").iterdir()] == ["quick"]
