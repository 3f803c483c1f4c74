import re
from dataclasses import replace

from carom.replay.results import Gap
from carom.report.page import render


def section(page, id):
    return re.search(f'<section id="{id}">.*?</section>', page, re.DOTALL).group()


def test_the_same_calibration_gives_the_same_page(cube):
    assert render(cube) == render(replace(cube))


def test_only_simulated_recordings_are_labelled(cube):
    assert "Simulated recordings" in render(cube)
    assert "Simulated recordings" not in render(replace(cube, simulated=False))


def test_causes_are_ranked(cube):
    causes = re.findall("<b>(.*?)</b>", section(render(cube), "diagnosis"))
    assert causes == ["Friction", "Contact", "Unexplained", "Inertia"]


def test_a_divergence_is_named_and_leaves_the_axes_alone(diverged):
    page = render(diverged)
    assert "diverged" in section(page, "errors")
    assert not re.search(
        r"\b(nan|inf|none)\b", re.search("<main>.*</main>", page).group().replace('="none"', ""), re.I
    )
    for id, top in (("traces", 0.6), ("over-time", 80)):
        first = section(page, id).split("</figure>")[0]
        assert "model as given off the scale" in first
        assert max(map(float, re.findall('class="y">(.*?)<', first))) == top


def test_a_hole_breaks_the_line(diverged):
    path = re.search('<path d="([^"]*)" class="real">', render(diverged)).group(1)
    assert path.count("M") == 2


def test_empty_parts_are_left_out(cube):
    nothing = Gap({}, {}, {}, (), 0)
    empty = dict.fromkeys(("clips", "shapes", "contest", "diagnosis", "notes"), ())
    page = render(replace(cube, before=nothing, after=nothing, parameters={}, **empty))
    assert re.findall('<section id="(.*?)"', page) == ["errors", "parameters", "recordings", "notes"]
    assert "<script" not in page


def test_a_file_name_that_is_not_utf8_can_be_written(cube):
    assert b"caf?.xml" in render(replace(cube, model="caf\udce9.xml")).encode()


def test_ten_long_clips_of_many_traces_stay_near_a_megabyte(arm):
    clip = replace(arm.clips[0], traces=arm.clips[0].traces * 8)
    assert len(render(replace(arm, clips=(clip,) * 10))) < 1.3e6
