import pytest

from streamsort.commands import COMMANDS
from tests.support import cli, shell


def test_help_lists_the_commands():
    listing = cli("--help")
    assert all(f"  {name}  " in listing for name in COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_an_example(name):
    assert f"Example: streamsort {name} " in cli(*name.split(), "--help")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["trian"], "trian is not a command"),
        (["train", "d.tsv"], "with -o"),
        (["classify", "d.tsv"], "--model"),
        (["classify", "d.tsv", "--model", "m", "--alpha", "0"], "--alpha"),
    ],
)
def test_a_mistake_in_the_arguments_exits_with_2(arguments, message):
    done = shell(*arguments)
    assert done.returncode == 2
    assert message in done.stderr
