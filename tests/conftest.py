import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets, which lives outside the repository."""
    folder = Path(os.environ.get("STREAMSORT_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        give_up = pytest.fail if os.environ.get("STREAMSORT_NEED_DATA") else pytest.skip
        give_up(f"no data sets in {folder}: set STREAMSORT_DATA")
    return folder
