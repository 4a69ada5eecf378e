"""Installed outside the checkout. These download packages: make test-install."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.install


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains_and_classifies(source, tmp_path):
    def call(program, *arguments):
        command = [tmp_path / "env" / "bin" / program, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    if source == "wheel":
        call("pip", "wheel", "--quiet", "--no-deps", ROOT)
        call("pip", "install", "--quiet", *tmp_path.glob("*.whl"))
    else:
        call("pip", "install", "--quiet", f"git+{ROOT.as_uri()}")
    assert str(tmp_path) in call("python", "-c", "import streamsort; print(streamsort.__file__)")

    for name in "reviews.tsv", "reviews-new.tsv":
        shutil.copy(ROOT / "examples" / name, tmp_path)
    for runner in [], ["-r", "local", "--cmdenv", "NEW_PYTHONS=1"]:
        call("streamsort", "train", "reviews.tsv", "-o", "model", "--overwrite", *runner)
        predictions = call("streamsort", "classify", "reviews-new.tsv", "--model", "model", *runner)
        assert predictions.startswith("n1\tdelivery\t")
