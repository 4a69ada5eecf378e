import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.cluster


def test_the_cluster_s_network_has_only_loopback():
    links = subprocess.run(["ip", "-brief", "link", "show", "up"], capture_output=True, text=True)
    assert [line.split()[0] for line in links.stdout.splitlines()] == ["lo"]
    assert b"cluster/node" in Path("/proc/1/cmdline").read_bytes()
