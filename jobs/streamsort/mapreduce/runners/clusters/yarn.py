"""Starting and killing jobs through the launcher's own JVM, which saves starting one for each."""

import contextlib
import logging
import math
import re
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

from streamsort.storage import jvm

log = logging.getLogger(__name__)
hadoop_log = logging.getLogger("mrjob.hadoop")  # Shown with --verbose.

MASTER_MB = "yarn.app.mapreduce.am.resource.mb"
_SUBMITTED = re.compile(r"Running job: (job_\w+)")
_SECONDS_TO_DIE = 30
_HEARTBEAT_SECONDS = 3  # By then, nodes have heard of a kill and ended the containers.


class StreamingJob:
    """Does what `hadoop jar JAR ARGS` does: submits a job, and logs how it goes."""

    def __init__(self, jar: str, args: list[str]) -> None:
        self.id: str | None = None
        self.lines: list[str] = []
        self._java = jvm.running()
        self._status = Future[int]()
        self._java.read_log()  # What came before is about something else.
        self._thread = threading.Thread(target=self._run, args=(jar, args), daemon=True)
        self._thread.start()

    def _run(self, jar: str, args: list[str]) -> None:
        java, loaders = self._java.java, "java.lang.ClassLoader"
        try:
            with jvm.failures_of(jar):
                urls = self._java.array("java.net.URL", [java("java.io.File")(jar).toURI().toURL()])
                loader = java("java.net.URLClassLoader")(urls, java(loaders).getSystemClassLoader())
                settings = self._java.hadoop("conf.Configuration")()
                settings.setClassLoader(loader)
                tool = loader.loadClass("org.apache.hadoop.streaming.StreamJob").newInstance()
                words = self._java.array("java.lang.String", args)
                status = self._java.hadoop("util.ToolRunner").run(settings, tool, words)
            self._status.set_result(status)
        except Exception as error:
            self._status.set_exception(error)

    def follow(self) -> Iterator[str]:
        """The lines of its log, until it ends."""
        while True:
            ended = self._status.done()
            for line in self._java.read_log():
                hadoop_log.debug(line.rstrip())
                self.lines.append(line)
                if submitted := _SUBMITTED.search(line):
                    self.id = submitted[1]
                yield line
            if ended:
                return
            self._thread.join(0.2)

    @property
    def succeeded(self) -> bool:
        return self._status.result() == 0

    def kill(self) -> None:
        """If it is still being submitted, this waits for that."""
        if self._status.done() or not (self.id or any(self.id for _ in self.follow())):
            return
        log.warning("Killing %s", self.id)
        with contextlib.suppress(OSError), jvm.failures_of(str(self.id)):
            settings = self._java.hadoop("mapred.JobConf")()
            self._java.hadoop("mapred.JobClient")(settings).getJob(self.id).killJob()
        self._thread.join(_SECONDS_TO_DIE)
        if self._thread.is_alive():
            log.warning("It may still be running: try mapred job -kill %s", self.id)


def load_client_meanwhile() -> None:
    """Much of submitting a first job is loading classes, which need not wait for the job."""

    def load(java: jvm.Jvm) -> None:
        java.hadoop("mapred.JobClient")(java.hadoop("mapred.JobConf")()).close()

    jvm.start_meanwhile(load)


def is_in_use() -> bool:
    """Hadoop can also run a job inside its client."""
    settings = jvm.running().hadoop("mapred.JobConf")()
    return bool(settings.get("mapreduce.framework.name") == "yarn")


def fits_beside_master(megabytes: int, cores: int) -> bool:
    """Whether one node has room for such a task, and for the site's usual application master."""
    if not is_in_use():
        return False
    settings = jvm.running().hadoop("mapred.JobConf")()
    unit = max(1, settings.getInt("yarn.scheduler.minimum-allocation-mb", 1))
    needed = sum(math.ceil(mb / unit) * unit for mb in (megabytes, settings.getInt(MASTER_MB, 0)))
    with _resource_manager() as client:
        most = client.createApplication().getNewApplicationResponse().getMaximumResourceCapability()
        return bool(most.getMemorySize() >= needed and most.getVirtualCores() >= cores)


def kill_applications(tag: str) -> None:
    with _resource_manager() as client:
        for application in (found := _live(client, tag)):
            log.warning("Killing %s", application.toString())
            client.killApplication(application)
    if found:
        time.sleep(_HEARTBEAT_SECONDS)


def wait_for_applications(tag: str) -> None:
    with _resource_manager() as client:
        while _live(client, tag):
            time.sleep(_HEARTBEAT_SECONDS)


@contextlib.contextmanager
def _resource_manager() -> Iterator[Any]:
    with jvm.failures_of("YARN"):
        java = jvm.running()
        client = java.hadoop("yarn.client.api.YarnClient").createYarnClient()
        client.init(java.hadoop("yarn.conf.YarnConfiguration")())
        client.start()
        with contextlib.closing(client):
            yield client


def _live(client: Any, tag: str) -> list[Any]:
    """The ids of the applications that have the tag, and have not ended."""
    tags = jvm.running().java("java.util.Collections").singleton(tag)
    return [
        report.getApplicationId()
        for report in client.getApplications(None, None, tags)
        if report.getYarnApplicationState().toString() not in ("FINISHED", "FAILED", "KILLED")
    ]
