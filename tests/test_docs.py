"""Runs the examples of every page under docs/, in order, in one empty folder a page.

Every ``python`` block runs, and every shell block with a line starting ``sparsegs``. A block
that needs a cluster or the reader's own files is preceded by the line ``<!-- not run -->``.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted((ROOT / "docs").glob("*.md"))
BLOCK = re.compile(r"^(<!-- not run -->\s+)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def examples(page):
    return [
        (language, code)
        for skipped, language, code in BLOCK.findall(page.read_text("utf-8"))
        if not skipped
        if language == "python"
        or (language in ("", "sh", "bash") and re.search("^sparsegs ", code, re.MULTILINE))
    ]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, f"an example in {page.name}", "exec"), names)
        else:
            command = ["bash", "-euo", "pipefail", "-c", code]
            run = subprocess.run(command, capture_output=True, text=True)
            assert run.returncode == 0, code + run.stderr


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    broken = []
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        if not path.exists() or (anchor and anchor not in anchors(path)):
            broken.append(f"{target}#{anchor}")
    assert not broken


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_architecture_page_shows_every_module():
    package, listed, layer = ROOT / "python/sparsegs", set(), ""
    page = (ROOT / "docs/architecture.md").read_text("utf-8").split("## C++")[0]
    for folder, modules in re.findall(r"^\|(?: `(\S+)`)? \|.*\| (`.*`) \|$", page, re.MULTILINE):
        layer = folder or layer
        listed |= {f"{layer}{name.strip('`')}.py" for name in modules.split()}
    assert listed == {path.relative_to(package).as_posix() for path in package.rglob("[!_]*.py")}
