import pytest

from tests.names.corpus import training_arguments
from tests.support import run


@pytest.fixture(scope="session")
def names_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    run("names train", *training_arguments(folder), "-o", folder / "model")
    return folder / "model"
