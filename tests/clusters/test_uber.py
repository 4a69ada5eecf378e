"""Steps that run inside Hadoop's application master, with tasks of two processes."""

import re
import subprocess

import pytest

from streamsort.mapreduce.runners.clusters import sizes, yarn
from streamsort.storage.paths import store_of
from tests.clusters.nodes import FULL
from tests.clusters.runners import hadoop, hadoop_divided, hadoop_fs, last_application, wait_for
from tests.clusters.trial_job import Trouble
from tests.clusters.trials import TRIAL, check_trial
from tests.clusters.workers import only_at_site, without_worker
from tests.comparison import documents
from tests.support import cli, random_documents, run, shell, stored_rows, write_rows

pytestmark = pytest.mark.cluster

QUEUE = "mapreduce.job.queuename"


@pytest.fixture
def large(tmp_path):
    """Just past the size that gets a second task."""
    path = write_rows(tmp_path / "large.tsv", random_documents(0))
    copies = sizes.SMALL_BYTES // path.stat().st_size + 1
    path.write_bytes(path.read_bytes() * copies)
    return path


@pytest.mark.parametrize("queue", ["default", pytest.param("small", marks=only_at_site)])
def test_it_gives_the_local_rows_in_two_parts_whatever_the_queue_allows(
    queue, large, hdfs, tmp_path
):
    run("train", large, "-o", tmp_path / "here")
    output = f"{hdfs}/modèle"
    done = shell("train", large, "-o", output, *hadoop(), "-v", f"-D{QUEUE}={queue}")

    assert ("TOTAL_LAUNCHED_UBERTASKS" in done.stderr) == (queue == "default")
    assert f"Launched map tasks={1 if queue == 'default' else 2}" in done.stderr
    store_of(hdfs).download(output, str(there := tmp_path / "there"))
    assert stored_rows(there) == stored_rows(tmp_path / "here")
    assert sorted(part.name for part in there.glob("part-*")) == ["part-00000", "part-00001"]


@only_at_site
@pytest.mark.skipif(not FULL, reason="takes three minutes, so needs FULL=1")
def test_a_step_outlives_its_master_s_worker_and_a_half_written_part(hdfs, tmp_path):
    trouble, output = Trouble(f"{hdfs}/trouble"), f"{hdfs}/out"
    command = [*TRIAL, documents(tmp_path), "-o", output, "--trouble", trouble.folder]
    trouble.begin("hang")
    with subprocess.Popen([*command, *hadoop_divided()]) as launcher:
        wait_for(lambda: launcher.poll() is not None or trouble.count("hang"))
        [draft] = re.findall("(.*)/_temporary$", hadoop_fs("-ls", "-R", "-C", hdfs), re.M)
        store_of(hdfs).write(f"{draft}/part-00000", b"half a ro")
        with without_worker(last_application()["amHostHttpAddress"].partition(".")[0]):
            trouble.begin("none")
            assert launcher.wait() == 0
    check_trial(output)


def test_whoever_sizes_the_tasks_gets_ordinary_ones(large, tmp_path):
    def plan(*settings):
        args = ["-o", tmp_path / "model", *hadoop(), "--dry-run", *(f"-D{s}" for s in settings)]
        printed = cli("train", large, *args)
        reducers = int(re.search(r"job\.reduces=(\d+)", printed)[1])
        return "ubertask.enable=true" in printed, "--processes 2" in printed, reducers

    assert plan() == (True, True, 1)
    assert plan("mapreduce.job.reduces=1") == (False, False, 1)
    for setting in (
        "streamsort.processes=1",
        "mapreduce.job.ubertask.enable=false",
        "mapreduce.map.memory.mb=4096",
    ):
        assert plan(setting) == (False, False, 2)


def test_yarn_says_what_it_has_room_for():
    # Both clusters leave 4096 MB beside a master. At the site, that is once it is rounded up.
    assert yarn.fits_beside_master(4096, cores=2)
    assert not yarn.fits_beside_master(4097, cores=2)
    assert not yarn.fits_beside_master(4096, cores=100)
