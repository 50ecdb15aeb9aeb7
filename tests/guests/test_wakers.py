"""Each kernel and architecture keeps a thread's state, and tells interrupts, in its own way."""
import pytest

from recording import is_whole
from waiting import longest, read_waits


@pytest.mark.kernels("x86_64-5.10", "x86_64-6.1", "x86_64-6.12", "arm64-6.1")
def test_reasons_and_wakers(guest):
    recording = guest.record(f"--off-cpu --wakers -e cpu-clock -F 99 {guest.program('reasons.c')} "
                             "each")
    waits = read_waits(recording.path)
    for function, reason, waker in (("sleeping", "sleep", None), ("polling_nothing", "sleep", None),
                                    ("locking", "lock", "unlocking"),
                                    ("reading", "I/O", "writing")):
        wait = longest([wait for wait in waits if wait.reason != "preempted"], function)
        assert wait.reason == reason and wait.sample.kernel and is_whole(wait.sample)
        assert waker in wait.waker.names if waker else wait.waker.tid == 0
