"""-r hadoop"""

import logging
import re
import shutil
from collections.abc import Iterator
from typing import Any

from mrjob.hadoop import HadoopJobRunner
from mrjob.logs.step import _interpret_hadoop_jar_command_stderr

from streamsort.errors import StreamsortError
from streamsort.mapreduce.options import NODE_OPTIONS
from streamsort.mapreduce.runners.clusters import yarn
from streamsort.mapreduce.runners.clusters.diagnosis import diagnose
from streamsort.mapreduce.runners.clusters.uber import UBER, Uber
from streamsort.storage import shell
from streamsort.storage.hadoop import qualified
from streamsort.storage.paths import absolute, store_of

log = logging.getLogger(__name__)

_PROGRESS = re.compile(r" (map \d+% reduce \d+%)$")
_FAILED_ATTEMPT = re.compile(r"Task Id : attempt_\w+, Status : FAILED")


class HadoopRunner(Uber, HadoopJobRunner):
    OPT_NAMES = HadoopJobRunner.OPT_NAMES | NODE_OPTIONS
    UNUSED_OPTIONS = Uber.UNUSED_OPTIONS | {
        "spark_master",
        "spark_deploy_mode",
        "hadoop_log_dirs",
        "read_logs",
    }

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        shell.hadoop_bin = self._opts["hadoop_bin"] or []
        self._opts["hadoop_bin"] = shell.find_hadoop()
        if not shutil.which(self._opts["hadoop_bin"][0]):
            raise StreamsortError("hadoop was not found: set HADOOP_HOME, or pass --hadoop-bin")
        if not self.get_hadoop_streaming_jar():
            raise StreamsortError("say where Hadoop's streaming jar is with --hadoop-streaming-jar")
        yarn.load_client_meanwhile()

    def _new_work_folder(self) -> str:
        """mrjob would assume HDFS, and that the Unix user is the Kerberos one."""
        return absolute(f"{qualified(self._opts['hadoop_tmp_dir'])}/{self._job_key}")

    def take_over(self) -> None:
        if yarn.is_in_use():
            yarn.kill_applications(self._tag)

    def _jobconf_for_step(self, step_num: int) -> dict[str, Any]:
        jobconf = super()._jobconf_for_step(step_num)
        self._add_to_list(jobconf, "mapreduce.job.tags", [self._tag])
        self._add_to_list(jobconf, "mapreduce.job.hdfs-servers", self._file_systems())
        return jobconf

    def _commands(self) -> list[list[str]]:
        return [self._args_for_step(number) for number in range(self._num_steps())]

    def _run(self) -> None:
        for number in range(self._num_steps()):
            if number:
                self._arrange_step(number)
            self._run_step(number)
            self._stage.on_step_finished(self._step_in_run(number))

    def _run_step(self, number: int) -> None:
        name, folder = self._step_title(number), self._step_output_uri(number)
        jar = absolute(self.get_hadoop_streaming_jar())
        job = yarn.StreamingJob(jar, self._hadoop_streaming_jar_args(number))
        try:
            report = _interpret_hadoop_jar_command_stderr(self._follow(job, name))
        except BaseException:
            job.kill()
            raise
        if job.succeeded or self._succeeds_unwatched(job, folder):
            self._log_interpretations.append({"step": report})
            return
        self._stop_at_bad_data()
        output = "".join(job.lines)
        is_uber = self._jobconf_for_step(number).get(UBER) == "true"
        retried = _FAILED_ATTEMPT.search(output)  # Then Hadoop declined uber mode.
        if is_uber and job.id and not retried and "state KILLED" not in output:
            log.warning("%s: a task failed. Trying again in containers of their own.", name)
            self._may_uber = False  # Tasks stay divided as they were, to replace their notes.
            store_of(folder).remove(folder)
        elif is_uber and not job.id and "InvalidResourceRequestException" in output:
            # A queue can have a lower limit than the cluster, and YARN does not tell it.
            log.info("%s: the queue has no room for uber mode", name)
            self._may_uber = False
            self._arrange_step(number)
            self._uploads.upload()
        else:
            cause = diagnose(output, job.id, self._task_python_bin()[0], self._last_fault())
            raise StreamsortError(f"{name.lower()} failed: {cause}")
        self._run_step(number)

    def _succeeds_unwatched(self, job: yarn.StreamingJob, folder: str) -> bool:
        """Hadoop's client gives up on a job that it cannot reach, though the job may go on."""
        if not job.id or any(" with state " in line for line in job.lines) or not yarn.is_in_use():
            return False
        try:
            yarn.wait_for_applications(self._tag)
        except (KeyboardInterrupt, SystemExit):
            self.take_over()
            raise
        return store_of(folder).kind(f"{folder}/_SUCCESS") is not None

    def _follow(self, job: yarn.StreamingJob, name: str) -> Iterator[str]:
        for line in job.follow():
            if "Running job: " in line:
                log.info("%s: %s", name, job.id)
            elif progress := _PROGRESS.search(line):
                log.info("%s: %s", name, progress[1])
            elif _FAILED_ATTEMPT.search(line):
                self._stop_at_bad_data()
                log.warning("%s: a task failed, and Hadoop will try it again", name)
            yield line
