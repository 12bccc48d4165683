import os
import shutil

import pytest
from playwright.sync_api import sync_playwright
from support import AWKWARD, MINI
from support.snakemake import snakemake


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    crafter = {
        "checkpoint": {"name": "mini-openha-crafter", "label": AWKWARD},
        "world": {"name": "crafter", "scenes": ["overworld"]},
        "studies": {"manifold": {"episodes": 6, "capture": {"phase": "verb"}}},
        "pilot": True,
    }
    studies = {"manifold": {"episodes": 3}, "ablation": {"episodes": 1, "conditions": ["original", "blank"]}}
    libero = {"checkpoint": MINI, "world": {"name": "libero", "max_steps": 100}, "tasks": [8], "studies": studies}
    snakemake(folder, {"experiments": {"crafter": crafter, "libero": libero}, "videos": {"size": 128}})
    return folder / "results"


@pytest.fixture
def figures(results):
    return results / "figures"


@pytest.fixture(scope="session")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "Install Chromium, or name it in CHROMIUM."
    with sync_playwright() as playwright:
        software_webgl = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
        yield playwright.chromium.launch(executable_path=program, args=[*software_webgl, "--disable-quic"])


@pytest.fixture
def page(browser):
    """Fails the test if the page logs an error, or asks for anything that is not in a file."""
    page, problems = browser.new_page(viewport={"width": 1200, "height": 800}, offline=True), []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on(
        "request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or problems.append(request.url)
    )
    yield page
    page.close()
    assert not problems
