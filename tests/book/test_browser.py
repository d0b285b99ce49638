"""Browser tests of the book that `make book` last rendered."""

import io
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit
from urllib.request import urlopen

import pandas as pd
import pytest
from PIL import Image, ImageStat
from playwright.sync_api import expect

from tests.builds import find_latest_build

HTML_DIRECTORY = find_latest_build() / "html"
PAGES = sorted(
    path.relative_to(HTML_DIRECTORY).as_posix()
    for subdirectory in ("book", "notebooks")
    for path in (HTML_DIRECTORY / subdirectory).glob("*.html")
)
MOBILE_VIEWPORT = {"width": 375, "height": 700}

pytestmark = pytest.mark.skipif(
    not PAGES, reason="requires the rendered book: run `make book` first"
)

# Returns the offending elements by defect.
FIND_DEFECTS_SCRIPT = """() => {
  const findAll = (selector, predicate = () => true) =>
    [...document.querySelectorAll(selector)].filter(predicate).map(e => e.outerHTML.slice(0, 200));
  return {
    "stderr or traceback": findAll(".output.stderr, .output.traceback"),
    "broken image": findAll("article img", e => !e.naturalWidth),
    "no alt text": findAll("article img", e => !e.alt || e.alt.includes("_images/")),
    "math not rendered": findAll("article .math", e => !e.querySelector("mjx-container")),
    "bad math": findAll("mjx-merror, [data-mjx-error]"),
    "silent player": findAll("audio[src]", e => !(e.duration > 0)),
    "docstring read as a type": findAll("dt", e => e.textContent === "Type:"),
    "table hides a column": findAll("article table",
        e => e.offsetParent && e.getBoundingClientRect().right > innerWidth),
    "figure without files": findAll(".wordcues-caption:has(b)",
        e => e.querySelectorAll("a[download]").length != 2),
    "horizontal overflow": findAll("html", e => e.scrollWidth > e.clientWidth + 1),
  };
}"""
WAIT_FOR_MEDIA_SCRIPT = """async () => {
  await window.MathJax?.startup?.promise;
  await Promise.all([...document.querySelectorAll("audio[src]")].map(e => e.readyState || e.error ||
    new Promise(resolve => { e.onloadedmetadata = e.onerror = resolve; e.load(); })));
}"""


class SilentHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def base_url():
    handler = partial(SilentHandler, directory=HTML_DIRECTORY)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def page(browser, base_url):
    """A mobile page that fails the test on a script error, an HTTP error or an external request."""
    page = browser.new_page(viewport=MOBILE_VIEWPORT)
    errors = []

    def block_request(route):
        errors.append(f"external request: {route.request.url}")
        route.abort()

    def record_http_error(response):
        if not response.ok:
            errors.append(f"HTTP {response.status}: {response.url}")

    page.route(lambda url: not url.startswith(base_url), block_request)
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("response", record_http_error)
    yield page
    page.close()
    assert errors == []


def is_link_broken(url):
    path = HTML_DIRECTORY / unquote(url.path).lstrip("/")
    anchor = f'id="{unquote(url.fragment)}"'
    return not path.is_file() or (url.fragment and anchor not in path.read_text("utf-8"))


@pytest.mark.parametrize("name", PAGES)
def test_page_has_no_rendering_defects_or_broken_links(page, base_url, name):
    page.goto(base_url + name)
    page.evaluate(WAIT_FOR_MEDIA_SCRIPT)
    defects = page.evaluate(FIND_DEFECTS_SCRIPT)
    assert {defect: elements for defect, elements in defects.items() if elements} == {}
    text = page.locator("article").first.inner_text()
    assert re.findall(r"\{(?:glue|cite|eq)\b\S*|np\.float\d+\(\d|Traceback \(most", text) == []
    links = set(page.evaluate("[...document.links].map(link => link.href)"))
    internal_links = [link for link in links if link.startswith(base_url)]
    assert [link for link in internal_links if is_link_broken(urlsplit(link))] == []
    sizes_bytes = page.evaluate("performance.getEntries().map(entry => entry.decodedBodySize || 0)")
    assert 0 < sum(sizes_bytes) < 5_000_000


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_captions_and_claims_contrast_with_the_background(page, base_url, scheme):
    page.emulate_media(color_scheme=scheme)
    page.goto(base_url + "notebooks/scorecard.html#claim-G01")
    for selector in (".wordcues-caption", ".wordcues-claims > div > div"):
        screenshot = page.locator(selector).first.screenshot()
        greyscale = Image.open(io.BytesIO(screenshot)).convert("L")
        darkest, lightest = greyscale.getextrema()
        assert lightest - darkest > 120
        assert (ImageStat.Stat(greyscale).median[0] < 128) == (scheme == "dark")


def test_search_finds_a_page(page, base_url):
    page.set_viewport_size({"width": 1300, "height": 800})
    page.goto(base_url + "book/index.html")
    page.locator(".search-button__button:visible").click()
    page.locator("input[name=q]:visible").fill("Slurm")
    page.keyboard.press("Enter")
    expect(page.locator("#search-results a[href*='sweeps.html']").first).to_be_visible()


def test_mobile_menu_navigates_to_a_page(page, base_url):
    page.goto(base_url + "book/index.html")
    link = page.locator(".bd-sidebar-primary a[href*='glossary.html']")
    expect(link).not_to_be_in_viewport()
    page.locator(".primary-toggle:visible").click()
    link.click()
    expect(page).to_have_url(base_url + "book/glossary.html")


def test_search_ranks_chapters_above_api_entries(page, base_url):
    page.goto(base_url + "search.html?q=priming")
    expect(page.locator("#search-results li a").first).to_have_attribute(
        "href", re.compile("^notebooks/")
    )


def test_contents_drawer_closes_and_scrolls_to_the_selected_section(page, base_url):
    page.goto(base_url + "notebooks/udla.html")
    page.locator(".secondary-toggle:visible").click()
    link = page.locator("a[href='#on-speech']:visible").first
    link.click()
    expect(page.locator("a.nav-link[href='#on-speech']").last).not_to_be_in_viewport()
    expect(page.locator("#on-speech > h2")).to_be_in_viewport()


def test_chapter_links_to_its_notebook_figures_and_glossary_terms(page, base_url):
    page.goto(base_url + "notebooks/udla.html")
    assert page.locator("a.wordcues-term[href*='glossary.html#term-']").count() >= 3
    with page.expect_download() as download:
        page.get_by_text("Download this chapter").click()
    assert "def learn_plain_patterns" in download.value.path().read_text("utf-8")
    expect(page.locator("a:has(> img)").first).to_have_attribute(
        "href", re.compile("udla-growth.svg$")
    )


@pytest.fixture
def offline_page(browser):
    """A mobile page that fails the test on a script error or a network request."""
    page = browser.new_page(viewport=MOBILE_VIEWPORT, offline=True)
    errors = []

    def record_network_request(request):
        if not request.url.startswith(("file:", "data:")):
            errors.append(f"network request: {request.url}")

    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("request", record_network_request)
    yield page
    page.close()
    assert errors == []


def open_local_file(page, name):
    page.goto((HTML_DIRECTORY / name).as_uri())


def read_results(chapter, table_name):
    return pd.read_csv(HTML_DIRECTORY.parent / "results" / chapter / f"{table_name}.csv")


def select_plot_options(page, chapter, options):
    """Open `chapter`, type `options` into its interactive plot's menus, and return the plot."""
    open_local_file(page, f"notebooks/{chapter}.html")
    plot = page.locator(".wordcues-knobs")
    for menu, option in zip(plot.locator("select").all(), options, strict=True):
        menu.press_sequentially(option)
    return plot


def test_voice_plot_matches_the_results_offline_with_keyboard_input(offline_page):
    plot = select_plot_options(offline_page, "real_voices", ["es1", "spliced", "acoustic_tp"])
    rows = read_results("real_voices", "voices").query(
        "voice == 'es1' and gap == 'spliced' and learner == 'acoustic_tp'"
    )
    match = re.search(r"rule: .*?, (\d+) with gaps", plot.locator("p").inner_text())
    assert float(match[1]) == pytest.approx(rows["rule"].mean(), abs=0.6)
    assert plot.locator("svg polyline").count() == 2


def test_time_course_plot_matches_the_results_offline_with_keyboard_input(offline_page):
    plot = select_plot_options(offline_page, "duration_from_sound", ["middling", "220"])
    rows = read_results("duration_from_sound", "time_course").query(
        "rate == 'middling' and length_ms == 220 and unit == 'short'"
    )
    expected = rows.query("ms == ms.max()")["activation"].mean()
    match = re.search(r"short word: ([\d.]+) at", plot.locator("p").inner_text())
    assert float(match[1]) == pytest.approx(expected, abs=0.006)
    assert plot.locator("svg polyline").count() == 2


def test_listening_experiment_completes_offline_with_keyboard_input(offline_page):
    page = offline_page
    open_local_file(page, "book/take_part.html")
    experiment = page.locator("#take-part")
    page.evaluate("document.querySelector('audio').defaultPlaybackRate = 16")
    experiment.get_by_text("Start listening").press("Enter")
    page.wait_for_function("document.querySelector('audio').duration > 119")
    assert not re.search("gapped|continuous", experiment.inner_html())
    expect(experiment.get_by_text("Start the test")).to_be_focused(timeout=60_000)
    page.keyboard.press("Enter")
    for number in range(1, 13):
        expect(experiment).to_contain_text(f"Pair {number} of 12")
        expect(experiment.get_by_text("The first")).to_be_focused()
        page.keyboard.press("Enter")
    expect(experiment).to_contain_text(re.compile("You heard the (gapped|continuous) stream"))
    # The order within pairs is balanced, so always choosing the first scores exactly 50%.
    assert experiment.locator("tbody tr").first.inner_text().count("50% (2 of 4)") == 3
    for label in ("acoustic_tp", "published model", "People"):
        assert label in experiment.inner_text()


def test_pages_with_recordings_include_the_licence_notice(offline_page):
    open_local_file(offline_page, "notebooks/real_voices.html")
    assert "do not sell them" in offline_page.inner_text("article")
    open_local_file(offline_page, "book/take_part.html")
    notice_url = offline_page.get_by_text("their notice").evaluate("link => link.href")
    assert "do not sell them" in urlopen(notice_url).read().decode()
