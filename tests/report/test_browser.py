"""The report in a real browser. Every page must also log no error and request nothing but itself."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from carom.report.page import render

# Of the pixels in the twin's view: the share that is clearly blue, and the share that is clearly red.
COLOUR_SHARES = """canvas => {
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
    let [blue, red] = [0, 0];
    for (let i = 0; i < data.length; i += 4) {
        blue += data[i + 2] > data[i] + 60;
        red += data[i] > data[i + 2] + 60;
    }
    return [blue, red].map((count) => (4 * count) / data.length);
}"""


@pytest.fixture
def show(browser, tmp_path):
    path = tmp_path / "report.html"
    pages, problems, requests = [], [], []

    def open_report(calibration, width=900, **options):
        path.write_text(render(calibration), encoding="utf-8")
        page = browser.new_page(viewport={"width": width, "height": 1200}, **options)
        pages.append(page)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_report
    for page in pages:
        page.close()
    assert problems == []
    assert set(requests) == {path.as_uri()}


def pictures(page):
    return page.evaluate("[...document.querySelectorAll('canvas')].map(canvas => canvas.toDataURL())")


def both_differ(before, after):
    return before[0] != after[0] and before[1] != after[1]


@pytest.mark.parametrize("scene", ["cube", "pucks", "arm"])
def test_objects_stay_large_and_in_view_while_scrubbing(show, request, scene):
    page = show(request.getfixturevalue(scene))
    seen = []
    for key in ("Home", "End"):
        page.press("#scrubber", key)
        seen.append(pictures(page))
        blue, red = page.locator("#twin-view").evaluate(COLOUR_SHARES)
        assert 0.008 < blue < 0.3
        assert red == 0, "the red table under the pucks should be muted"
    assert both_differ(*seen)


def test_the_time_and_the_cursor_follow_the_scrubber_and_a_plot_scrubs(show, cube):
    page = show(cube)
    page.fill("#scrubber", "90")
    assert page.inner_text("#time") == "0.600 s"
    assert float(page.locator("#traces-0 .cursor").last.get_attribute("x1")[:-1]) == pytest.approx(75)
    page.locator("#traces-0 .plot > svg").first.click()
    assert int(page.input_value("#scrubber")) == pytest.approx(60, abs=1)


def test_play_runs_to_the_end_and_pause_stops_it(show, cube):
    page = show(cube)
    page.click("#play")
    expect(page.locator("#time")).to_have_text("0.800 s", timeout=20_000)
    expect(page.locator("#play")).to_have_text("Play")
    page.select_option("#speed", "0.1")
    page.click("#play")
    page.click("#play")
    paused = page.input_value("#scrubber")
    page.wait_for_timeout(200)
    assert page.input_value("#scrubber") == paused != "120"


def test_choosing_an_episode_changes_the_replay_and_the_plots(show, cube):
    page = show(cube)
    before = pictures(page)
    page.select_option("#episode", label="toss_1.csv")
    assert both_differ(before, pictures(page))
    assert page.get_attribute("#scrubber", "max") == "60"
    assert page.is_visible("#traces-1")
    assert page.is_hidden("#traces-0")


def test_both_views_share_one_camera(show, cube):
    page = show(cube)
    home = pictures(page)
    page.drag_and_drop("#real-view", "#real-view", target_position={"x": 300, "y": 150})
    turned = pictures(page)
    assert both_differ(home, turned)
    page.click("#zoom-in")
    assert both_differ(turned, pictures(page))
    page.click("#reset-view")
    assert pictures(page) == home


def test_the_model_as_given_can_stand_in_for_the_twin(show, cube):
    page = show(cube)
    page.check("#show-given")
    assert page.inner_text("#twin-label") == "Model as given"
    blue, red = page.locator("#twin-view").evaluate(COLOUR_SHARES)
    assert blue == 0 < red


def test_holes_divergence_and_two_rows(show, diverged):
    page = show(diverged, color_scheme="dark")
    page.fill("#scrubber", "55")
    assert page.inner_text("#real-status") == "not recorded here"
    assert page.inner_text("#twin-status") == ""
    page.check("#show-given")
    page.press("#scrubber", "End")
    assert page.inner_text("#real-status") == ""
    assert page.inner_text("#twin-status") == "no prediction here"
    page.select_option("#episode", index=1)
    page.click("#play")
    expect(page.locator("#time")).to_have_text("0.010 s")


def test_a_model_without_shapes_still_scrubs(show, cube):
    page = show(replace(cube, shapes=()))
    page.press("#scrubber", "End")
    assert page.inner_text("#time") == "0.800 s"


def test_hostile_names_stay_text(show, hostile):
    page = show(hostile)
    assert page.title().startswith(hostile.model)
    assert page.locator("img").count() == 0
    for id in (
        "verdict",
        "errors",
        "diagnosis",
        "episode",
        "traces",
        "contest",
        "parameters",
        "recordings",
        "notes",
    ):
        assert hostile.model in page.text_content(f"#{id}")
    assert page.inner_text("#time") == "0.267 s"


@pytest.mark.parametrize("scene", ["cube", "hostile"])
def test_nothing_overflows_a_phone(show, request, scene):
    page = show(request.getfixturevalue(scene), width=400)
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_the_results_can_be_read_without_javascript(show, cube):
    page = show(cube, java_script_enabled=False)
    assert page.inner_text("#verdict") == cube.verdict
    row = " ".join(page.inner_text("#errors tbody tr >> nth=0").split())
    assert row == "Position 61.2 mm 49 to 76.5 12.2 mm 9.79 to 15.3"
    assert page.inner_text("#winner b") == "newton-coulomb"
    assert page.inner_text("#not-identified code") == "cube.mass"
    assert page.inner_text("#seed") == "Seed: 7"
    assert page.is_visible("#traces-0 svg")
    assert page.is_hidden("#play")
