"""The exported jsPsych experiment, in Chromium."""

from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote

import pandas as pd
import pytest

from tests.exports import export_experiment

LANGUAGE_CSV = "item,type\npa-ti,word\nʃa-lo,word\nti-ʃa,foil\n"
RECORD_SOUNDS = """
window.playedSounds = [];
const play = HTMLMediaElement.prototype.play;
HTMLMediaElement.prototype.play = function () {
  playedSounds.push(this.src);
  return play.call(this);
};
"""


@pytest.fixture(params=["file", "http"])
def directory_url(request, tmp_path):
    if request.param == "file":
        yield tmp_path.as_uri()
        return
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_participant_hears_their_list_and_their_answers_are_saved(browser, tmp_path, directory_url):
    expected = export_experiment(tmp_path, LANGUAGE_CSV).query("participant == 2")
    errors, urls = [], []
    with browser.new_page() as page:
        page.on("pageerror", errors.append)
        page.on("request", lambda request: urls.append(request.url))
        page.add_init_script(RECORD_SOUNDS)
        page.goto(f"{directory_url}/experiment.html")
        page.get_by_label("Participant number").fill("2")
        for label in ["Continue", "Start", "Begin the test", *["The first"] * 3]:
            page.get_by_role("button", name=label).click()
        with page.expect_download() as download:
            page.get_by_role("button", name="The second").click()
        answers = pd.read_csv(download.value.path())
        assert download.value.suggested_filename == "participant_2.csv"
        sounds = [
            unquote(url.removeprefix(f"{directory_url}/")) for url in page.evaluate("playedSounds")
        ]
    assert errors == []
    assert [url for url in urls if not url.removeprefix("blob:").startswith(directory_url)] == []
    assert answers[expected.columns].to_dict("records") == expected.to_dict("records")
    assert answers["answer"].tolist() == [1, 1, 1, 2]
    assert answers["is_correct"].tolist() == (answers["answer"] == answers["correct"]).tolist()
    if directory_url.startswith("file"):  # from a server, jsPsych plays through Web Audio
        assert sounds == ["stream_2.wav", *expected[["file_1", "file_2"]].to_numpy().flat]


def test_missing_sound_stops_the_experiment_before_it_starts(browser, tmp_path):
    export_experiment(tmp_path, LANGUAGE_CSV)
    (tmp_path / "stream.wav").unlink()
    with browser.new_page() as page:
        page.goto(f"{tmp_path.as_uri()}/experiment.html?participant=1")
        page.get_by_text("failed to load").wait_for()
        assert page.get_by_role("button").count() == 0
