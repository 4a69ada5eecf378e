"""Memory settings for a process that does nothing but run a task."""

import ctypes
import platform

import pyarrow as pa

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def reuse_freed_memory() -> None:
    """Each block frees what the next one needs. Getting it back from the kernel every time
    costs a third of a task's time, so NumPy and Arrow share one heap that keeps it.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)
        pa.set_memory_pool(pa.system_memory_pool())
