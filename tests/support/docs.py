"""The examples of the docs. A block whose first line is a comment with a file's name is that file."""

import re
import subprocess
import sys
from dataclasses import dataclass

from support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("resources/*/*.md")]


@dataclass
class Block:
    language: str
    text: str

    @property
    def file(self):
        return (named := re.match(r"# (\w+\.\w+)\n", self.text)) and named[1]


def blocks(page, language=None):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", (ROOT / page).read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return [Block(*each) for each in found if language in (None, each[0])]


def run_python(folder, *pages, then=""):
    """The pages' blocks as one program, as in a notebook."""
    program = "".join(block.text for page in pages for block in blocks(page, "python") if not block.file)
    run = subprocess.run([sys.executable, "-c", program + then], cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout
