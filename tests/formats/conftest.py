from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Messages and made ids hold file names as they were given, so tests give short ones."""
    monkeypatch.chdir(tmp_path)
