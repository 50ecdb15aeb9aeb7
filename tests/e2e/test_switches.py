"""--off-cpu sees every switch of the recorded threads and no other, by either of its two ways."""
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import need, need_root, program, run
from live import running
from recording import background, is_whole, record, record_for
from waiting import read_waits

# Asking for switches in their own right rules out the scheduler's tracepoint.
both_ways = pytest.mark.parametrize("way", [[], ["--switch-events"]], ids=["tracepoint", "event"])

COUNT_SWITCHES = """
import os, signal, sys
if sys.argv[1] == "stalled":
    os.kill(os.getppid(), signal.SIGSTOP)
usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], {}), 0)[2]
os.kill(os.getppid(), signal.SIGCONT)
print(usage.ru_nvcsw + usage.ru_nivcsw)
"""


def on_one_cpu():
    return [need("taskset"), "-c", min(os.sched_getaffinity(0))]


@both_ways
def test_the_tracepoint_is_used_where_it_can_be(way):
    release = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    with running("--off-cpu", *way, "sh", "-c", "echo; read end") as recorder:
        recorder.stdout.readline()
        held = run("sh", "-c", f"cat /proc/{recorder.pid}/fdinfo/*", status=None).stdout
    assert "sched_waking" in held
    assert ("sched_switch" in held) == (
        not way and platform.machine() == "x86_64" and release >= (5, 15))


@both_ways
@pytest.mark.parametrize("recorder", ["running", "stalled", "contained"])
def test_there_are_as_many_waits_as_the_kernel_counts(way, recorder):
    """A stalled recorder lets the express lanes fill up."""
    if recorder == "contained":
        need_root()
    recording = record("--off-cpu", *way, *on_one_cpu(), "/usr/bin/python3", "-S", "-c",
                       COUNT_SWITCHES, recorder, program("waits.c"), "pingpong", 4000,
                       prefix=["unshare", "-pf", "--mount-proc"] * (recorder == "contained"))
    counted = int(recording.stdout.split()[-1])
    waits = [wait for wait in read_waits() if wait.sample.comm.startswith("waits")]
    assert recording.lost == 0 and counted > 4000

    # The kernel counts those inside exec and exit too, where a thread has no stack.
    assert 0.99 * counted < sum(wait.summed or 1 for wait in waits) <= counted
    if recorder != "stalled":
        assert {tuple(wait.sample.names[1:4]) for wait in waits
                if is_whole(wait.sample) and wait.reason == "I/O" and "volley" in wait.sample.names
                } == {("volley", "pingpong", "main")}


@both_ways
def test_a_bystander_and_the_time_before_exec_are_left_out(way):
    with background(*on_one_cpu(), program("reasons.c"), "naps", 10 ** 7):
        recording = record("--off-cpu", *way, "sleep", 0.2, prefix=on_one_cpu())
    assert {sample.comm for sample in recording.samples} == {"sleep"}


def test_a_program_that_gains_privilege_is_left_out():
    """The kernel takes its events away, and with them all news of its mappings."""
    need_root()
    if os.statvfs(".").f_flag & os.ST_NOSUID or "NoNewPrivs:\t1" in Path(
            "/proc/self/status").read_text():
        pytest.skip("set-user-ID has no effect here")
    shutil.copy(need("sleep"), "changeling")
    os.chown("changeling", 65534, 65534)
    os.chmod("changeling", 0o4755)
    record("--off-cpu", "sh", "-c", "./changeling 0.2; sleep 0.2; true")
    assert {wait.sample.comm for wait in read_waits() if wait.seconds > 0.1} == {"sh", "sleep"}


def test_one_thread_is_recorded_without_its_siblings():
    script = ("import threading, time\n"
              "def nap():\n    while True: time.sleep(0.001)\n"
              "threading.Thread(target=nap).start(); print(flush=True); nap()")
    with background("/usr/bin/python3", "-c", script, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        record_for(0.2, "--off-cpu", "-t", process.pid)
    assert {wait.sample.tid for wait in read_waits()} == {process.pid}
