import base64
import shutil
from pathlib import Path
from urllib.parse import unquote, urlparse

import pandas as pd
import pytest
from support import AWKWARD


@pytest.fixture
def sent(page, results, tmp_path):
    """The page as a co-author gets it, without its folder."""
    page.goto(Path(shutil.copy(results / "index.html", tmp_path)).as_uri())
    return page


def test_the_verdicts_come_first_and_are_the_tables(sent, results):
    assert sent.locator("h2").first.inner_text() == "Verdicts"
    verdicts = pd.read_csv(results / "tables/verdicts.csv")
    shown = [row.locator("td").all_inner_texts() for row in sent.locator(".verdicts tr").all()]
    assert len(shown) == len(verdicts)
    for row in verdicts.itertuples():
        numbers = "" if pd.isna(row.estimate) else f"{row.estimate:.3g}\n{row.ci_low:.3g} to {row.ci_high:.3g}"
        assert [row.verdict, f"{row.claim}\n{row.reason}", numbers] in shown
    assert sent.locator(".pilot").count() == 1


def test_every_picture_shows_and_every_video_plays(sent):
    assert [width > 1000 for width in sent.evaluate("[...document.images].map(each => each.naturalWidth)")] == [
        True
    ] * 3
    videos = sent.locator("video").all()
    assert len(videos) == 2
    for video in videos:
        video.evaluate("video => video.play()")
        sent.wait_for_function("video => video.currentTime > 0.3 && video.videoWidth", arg=video.element_handle())


def test_no_link_is_broken(page, results):
    page.goto((results / "index.html").as_uri())
    links = page.evaluate("[...document.links].map(link => [link.getAttribute('href'), link.href, link.download])")
    kinds = set()
    for written, address, download in links:
        if written.startswith("#"):
            assert page.evaluate("name => document.getElementById(name) !== null", written[1:]), written
        elif download:
            experiment, figure, *table = download.split("-")
            file = Path("tables", experiment, figure, *table) if table else Path("figures", experiment, figure)
            assert base64.b64decode(written.partition(",")[2]) == (results / file).read_bytes()
        else:
            assert Path(unquote(urlparse(address).path)).is_file(), written
        kinds.add(written[:1])
    assert kinds == {"#", "d", "f"}


def test_a_table_is_saved_by_a_click(sent, results):
    table = sent.locator("details", has_text="ablation.csv")
    table.locator("summary").click()
    with sent.expect_download() as download:
        table.locator("a").click()
    assert download.value.path().read_bytes() == (results / "tables/libero/ablation/ablation.csv").read_bytes()


def test_names_stay_text_and_the_methods_are_this_runs(sent):
    assert AWKWARD in sent.locator("h1").inner_text()
    assert sent.locator("h1 b").count() == 0
    crafter, libero = sent.locator(".methods").all_inner_texts()
    assert "on 3 of its tasks" in crafter
    assert "ablation" not in crafter
    assert "measured on 3 episodes of each task" in libero
    assert "mujoco 3.3.2" in sent.locator(".provenance").last.inner_text()


def test_it_fits_a_phone(sent):
    sent.set_viewport_size({"width": 390, "height": 800})
    assert sent.evaluate("document.documentElement.scrollWidth") <= 390
