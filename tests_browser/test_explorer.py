import io

import numpy as np
import pytest
from PIL import Image
from support import AWKWARD


def picture(page):
    page.wait_for_timeout(400)
    return np.asarray(Image.open(io.BytesIO(page.locator("#plot").screenshot())).convert("RGB")).astype(int)


def blue(pixels):
    """How much there is of the first state's colour."""
    return (pixels[..., 2] - pixels[..., 0] > 50).sum()


def eye(page):
    """Once the camera has come to rest."""
    before = None
    while (now := page.evaluate("plot._fullLayout.scene._scene.getCamera().eye")) != before:
        before = now
        page.wait_for_timeout(300)
    return np.array([*now.values()])


@pytest.mark.parametrize("experiment", ["crafter", "libero"])
def test_it_rotates_zooms_isolates_and_plays(page, figures, experiment):
    page.goto((figures / experiment / "manifold.html").as_uri())
    first, start = picture(page), eye(page)
    assert blue(first) > 100

    page.mouse.move(400, 400)
    page.mouse.down()
    page.mouse.move(560, 440, steps=6)
    page.mouse.up()
    assert (picture(page) != first).mean() > 0.005
    turned = eye(page)
    assert turned @ start / np.linalg.norm(turned) / np.linalg.norm(start) < 0.95
    page.mouse.wheel(0, -400)
    page.wait_for_timeout(600)
    chosen = eye(page)
    assert np.linalg.norm(chosen) < 0.99 * np.linalg.norm(turned)

    state = page.locator("#states button").nth(1)
    state.click()
    assert blue(picture(page)) == 0
    state.click()
    before = picture(page)
    assert blue(before) > 100
    page.select_option("#layer", "1")
    assert (picture(page) != before).mean() > 0.002

    page.select_option("#episode", index=page.locator("#episode option").count() - 1)
    seen = "[frame.src, ...plot.data.slice(-2).map(trace => trace.x)]"
    frame, trail, point = page.evaluate(seen)
    page.click("#play")
    page.wait_for_function("time.value >= 4")
    later_frame, later_trail, later_point = page.evaluate(seen)
    assert (later_frame != frame, later_point != point, len(later_trail) > len(trail)) == (True, True, True)
    page.wait_for_function("frame.naturalWidth >= 56 && play.textContent == 'Play'")
    np.testing.assert_allclose(eye(page), chosen, atol=0.02)  # playing leaves the view where it was put


def test_a_checkpoints_name_stays_text(page, figures):
    page.goto((figures / "manifold.html").as_uri())
    assert AWKWARD in page.inner_text("h1")
