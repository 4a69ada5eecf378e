import pytest

from tests.clusters.nodes import FULL
from tests.clusters.runners import hadoop, spark, spark_on_yarn
from tests.comparison import CASES
from tests.support import sizes

pytestmark = pytest.mark.cluster

# A step takes half a minute on Hadoop, and the other tests run train and classify there.
SOME = {hadoop: ["names-tag"], spark: ["evaluate-join", "index", "link-features", "places"]}
ALL = {hadoop: CASES, spark: CASES, spark_on_yarn: ["train", "classify-join"]}
MATRIX = [(runner, case) for runner, cases in (ALL if FULL else SOME).items() for case in cases]


@pytest.mark.parametrize(("runner", "case"), MATRIX)
def test_same_result_as_on_this_machine(runner, case, tmp_path_factory):
    expected = CASES[case](tmp_path_factory.mktemp("here"), [])
    divided = [*sizes(block=2000, split=15_000), "-D", "mapreduce.job.reduces=2"]
    assert CASES[case](tmp_path_factory.mktemp("there"), runner() + divided) == expected
