"""Runs each page's `sh` and `python` blocks in order, and every example.

A `text` block right after one must be part of what it prints. Blocks that need a cluster, a
download or other data are marked `console`.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```\n(?:\s*```text\n(.*?)^```\n)?", re.M | re.S)
RUNNABLE = [page for page in PAGES if BLOCK.search(page.read_text())]
NEEDS_DATA = {"wikispeedia.py"}


def printed_by(command, folder):
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, f"{command[-1]}\n{done.stderr}"
    return done.stdout + done.stderr


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_a_pages_commands_print_what_it_shows(page, tmp_path):
    for name in "examples", "conf":
        (tmp_path / name).symlink_to(ROOT / name)
    for language, code, shown in BLOCK.findall(page.read_text()):
        interpreter = ["bash", "-e", "-c"] if language == "sh" else [sys.executable, "-c"]
        printed = [line.split() for line in printed_by([*interpreter, code], tmp_path).splitlines()]
        wanted = [line.split() for line in shown.splitlines() if line.strip(". ")]
        assert [line for line in wanted if line not in printed] == [], code


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "examples").glob("*.py")))
def test_an_example_runs(name, request):
    if name in NEEDS_DATA:
        request.getfixturevalue("shared")
    assert printed_by([sys.executable, f"examples/{name}"], ROOT).strip()


def test_the_example_job_runs_as_a_script_with_tasks_of_its_own():
    command = [sys.executable, "examples/word_count.py", "examples/reviews.tsv", "-r", "local"]
    assert "parcel\t3\n" in printed_by(command, ROOT)
