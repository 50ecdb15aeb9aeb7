"""Why threads wait, who wakes them, and where in time their waits lie."""
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from harness import need_root, perfwalk, program
from live import running, stop
from recording import background, is_whole, read_samples, record, record_for, wait_until
from waiting import longest, read_switches, read_waits


def record_reasons(*options, scene):
    record("--off-cpu", "-e", "cpu-clock", *options, program("reasons.c"), *scene.split())
    return read_waits()


def kernel_names(sample):
    return " ".join(frame.symbol for frame in sample.kernel)


def wait_in_kernel(pid, function):
    wait_until(lambda: function in Path(f"/proc/{pid}/wchan").read_text(), f"a wait in {function}")


@pytest.mark.parametrize("options", [[], ["--switch-events"]])
def test_each_wait_has_its_reason_kernel_frames_and_waker(options):
    waits = record_reasons("--wakers", *options, scene="each")
    for function, reason, kernel, waker in (
            ("sleeping", "sleep", "nanosleep", None), ("polling_nothing", "sleep", "poll", None),
            ("locking", "lock", "futex", "unlocking"), ("reading", "I/O", "pipe_read", "writing"),
            ("locking_file", "lock", "flock", "unlocking_file")):
        wait = longest(waits, function)
        assert (wait.reason, wait.summed) == (reason, 0), function
        assert kernel in kernel_names(wait.sample) and is_whole(wait.sample)
        assert 0 < wait.runnable < wait.seconds
        assert wait.waker.period / 1e9 + wait.runnable == pytest.approx(wait.seconds)
        if waker:
            assert f" {waker} each main " in " ".join(wait.waker.names) and is_whole(wait.waker)
        else:
            assert (wait.waker.tid, wait.waker.user) == (0, [])
            assert "hrtimer" in kernel_names(wait.waker)


def test_a_timer_is_never_charged_to_the_code_that_it_interrupts():
    """The sleeper shares its CPU with recorded code that spins, in user space and in the kernel."""
    script = f"yes >/dev/null & {program('reasons.c')} naps 2000; kill $!"
    record("--off-cpu", "--wakers", "sh", "-c", script,
           prefix=("taskset", "-c", min(os.sched_getaffinity(0))))
    wakers = [wait.waker for wait in read_waits() if "napping" in wait.sample.names and wait.waker]
    assert len(wakers) > 50 and {(waker.tid, len(waker.user)) for waker in wakers} == {(0, 0)}


def test_time_without_a_cpu_is_told_apart():
    need_root()
    waits = record_reasons(scene="crowded")
    read = longest(waits, "reading")
    assert read.reason == "I/O" and 0.05 < read.runnable < read.seconds - 0.05
    shared = [wait for wait in waits if "rival" in wait.sample.names]
    assert {wait.reason for wait in shared} == {"preempted"}
    assert all(wait.runnable == wait.seconds for wait in shared)


def test_a_waker_that_is_not_recorded_has_a_name_but_no_user_frames():
    os.mkfifo("fifo")
    script = f"echo $$; exec {program('reasons.c')} stranger fifo"
    with running("--off-cpu", "--wakers", "sh", "-c", script) as recorder:
        wait_in_kernel(int(recorder.stdout.readline()), "pipe_read")
        subprocess.run(["dd", "if=/dev/zero", "of=fifo", "count=1", "status=none"], check=True)
        recorder.wait(60)
    waker, = (wait.waker for wait in read_waits()
              if "reading" in wait.sample.names and wait.reason == "I/O")
    assert (waker.comm, waker.user) == ("dd", []) and "pipe_write" in kernel_names(waker)


def test_short_waits_lie_in_their_own_stretch_and_pass_for_no_stall():
    waits = record_reasons(scene="naps 8000")
    naps = [wait for wait in waits if "napping" in wait.sample.names]
    sums = [wait for wait in naps if wait.summed]
    assert sum(wait.summed for wait in sums) > len(sums) > 10
    assert max(wait.seconds for wait in sums) <= 0.001
    assert all(one.sample.time <= then.sample.time - then.seconds + 1e-8
               for one, then in zip(waits, waits[1:]))

    # hotspot takes whatever lies outside the pairs of switches for running time.
    steps, away = read_switches()
    tid = naps[0].sample.tid
    assert re.fullmatch("(soi)+", steps[tid])
    assert away[tid] == pytest.approx(sum(wait.seconds for wait in waits), rel=0.05)

    # By now the thread has used up its allowance of kernel frames.
    assert "nanosleep" in kernel_names(longest(waits, "sleeping").sample)


def test_one_thread_fills_each_window_once():
    record("--off-cpu", "-e", "cpu-clock", program("reasons.c"), "naps", 6000)
    naps = [sample for sample in read_samples("perf.data") if "napping" in sample.names]
    for nth in range(4):
        start = naps[0].time + 0.01 + nth * 0.05
        folded = perfwalk("convert", "--wall", "-f", "folded", "-o", "-", "--time",
                          f"{start:.6f},{start + 0.05:.6f}").stdout
        waited = sum(int(line.rsplit(" ", 1)[1]) for line in folded.splitlines()
                     if "[off-cpu]" in line)

        # The rest is the naps' running time, which is sampled and so known only roughly.
        assert 0.03 < waited / 1e9 <= 0.05


def test_kernel_frames_alone():
    waits = record_reasons("--kernel-callchains", scene="naps 0")
    wait = max(waits, key=lambda wait: wait.seconds)
    assert wait.seconds >= 0.099 and wait.reason == "sleep"
    assert "nanosleep" in kernel_names(wait.sample) and not wait.sample.user


@pytest.mark.parametrize("options", [["-e", "cpu-clock", "-e", "sched:sched_switch"],
                                     ["--kernel-callchains"]])
def test_a_thread_that_sleeps_throughout(options):
    with background("sleep", 60) as process:
        wait_in_kernel(process.pid, "nanosleep")
        recording = record_for(0.2, "--off-cpu", *options, "-p", process.pid)
    if "Linux 5.18" in recording.stderr:
        pytest.skip("this kernel cannot read another task's stack")
    wait, = read_waits()
    assert wait.seconds >= 0.2 and wait.reason == "sleep"
    assert "nanosleep" in kernel_names(wait.sample)


@pytest.mark.parametrize("options", [[], ["--switch-events"]])
def test_pieces_stand_alone_and_add_up(options):
    script = "echo $$; read go; exec sleep 60"
    with running("--off-cpu", *options, "--switch-output=150ms", "sh", "-c", script) as recorder:
        pid = int(recorder.stdout.readline())
        awake = time.monotonic()
        print(file=recorder.stdin, flush=True)
        wait_in_kernel(pid, "nanosleep")
        asleep = time.monotonic()
        wait_until(lambda: len(list(Path().glob("perf.data.2*"))) >= 4, "four pieces")
        stopping = time.monotonic()
        stop(recorder)
        stopped = time.monotonic()
    pieces = sorted(Path().glob("perf.data.2*"))
    waited = sum(s.period / 1e9 for piece in pieces for s in read_samples(piece)
                 if s.event == "offcpu-time" and "nanosleep" in kernel_names(s))
    assert stopping - asleep <= waited <= stopped - awake
    for piece in pieces:
        assert re.fullmatch("i?(soi)+" if options else "(soi)+", read_switches(piece)[0][pid])


@pytest.mark.parametrize("options, remedy", [(["--wakers"], "needs --off-cpu"),
                                             (["--off-cpu", "--wakers", "--unwind=user"],
                                              "kernel")])
def test_wakers_cannot_be_had_everywhere(options, remedy):
    assert remedy in perfwalk("record", *options, "true", status=129).stderr
