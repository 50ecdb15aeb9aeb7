"""A recording is readable whatever happens to the recorder, and says what it lost."""
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from counting import EVERY_FAULT, counted
from harness import need, need_root, perfwalk, program, run
from live import bpf_objects, info, running, wait_for_samples
from recording import background, read_samples, record, record_command, wait_until
from viewers import hotspot_sample_count, samply_sample_count

KILLS = int(os.environ.get("PERFWALK_KILLS", 3))
COUNT_BYTES = 280  # of one sample of counting.c


def endless_count():
    return [*EVERY_FAULT, "-m", "8M", program("counting.c"), 0, 1 << 20]


def assert_readable(path="perf.data", with_samply=False):
    """Returns the samples, on whose number every reader agrees."""
    samples = read_samples(path)
    assert info(path)["samples"] == hotspot_sample_count(path) == len(samples)
    assert not with_samply or samply_sample_count(path) == len(samples)
    assert "damage" not in perfwalk("convert", "-i", path, "-o", "out.folded").stderr
    return samples


def kill_after(seconds, *options):
    """Returns how far the count had come a second before. It passes from process to process."""
    script = (f"n=0; while {program('counting.c')} $n 100 >/dev/null; do n=$((n + 100)); "
              "echo $n >>progress; ls / >/dev/null; done")
    Path("progress").write_text("0\n")
    command = record_command("-N", *EVERY_FAULT, "-m", "8M", *options, "sh", "-c", script)
    with background(*command, start_new_session=True, stderr=subprocess.DEVNULL) as recorder:
        wait_until(Path("perf.data").exists, "the recording to start")
        time.sleep(max(0, seconds - 1))
        if seconds > 1:
            wait_until(lambda: progress() > 0, "the count to start")
        due = progress() if seconds > 1 else 0
        time.sleep(min(seconds, 1))
        os.killpg(recorder.pid, signal.SIGKILL)
    return due


def progress():
    return int(Path("progress").read_text().split()[-1])


def check_kill(seconds, with_samply):
    due = kill_after(seconds)
    assert due <= counted(assert_readable(with_samply=with_samply)) <= progress() + 100
    if due:
        listed = run(need("perf"), "buildid-list").stdout
        assert str(program("counting.c")) in listed and "libc.so" in listed


@pytest.mark.parametrize("seconds", [0, 0.5, 1.3])
def test_killed(seconds):
    check_kill(seconds, with_samply=False)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(KILLS))
def test_killed_at_random(seed):
    check_kill(random.Random(seed).uniform(0, 1.4), with_samply=True)


def test_killed_while_compressing():
    due = kill_after(1.3, "-z")
    samples = read_samples("perf.data")
    assert counted(samples) >= due and len(samples) == info()["samples"]


def test_readable_while_running():
    with running(*endless_count()) as recorder:
        wait_for_samples(1000)
        early = read_samples("perf.data")
        assert recorder.poll() is None
    assert counted(early) > 0 and len(early) >= 1000
    assert read_samples("perf.data")[:len(early)] == early


def assert_counts_up_to(size, with_samply=False):
    """The build-ids lie a megabyte ahead, and the last half second is at most 1.4 MB of samples."""
    assert counted(assert_readable(with_samply=with_samply)) * COUNT_BYTES > size - 2.5e6


@pytest.mark.parametrize("with_samply", [False, pytest.param(True, marks=pytest.mark.full)])
def test_full_disk(with_samply):
    need_root()
    os.mkdir("small")
    script = 'mount -t tmpfs -o size=3m none small && "$@"; status=$?; cp small/* .; exit $status'
    recording = record("-N", *endless_count(), output="small/perf.data", status=1,
                       prefix=["unshare", "-m", "sh", "-c", script, "-"])
    assert "small/perf.data: cannot write: No space left on device" in recording.stderr
    assert_counts_up_to(3 << 20, with_samply)


def test_file_size_limit():
    recording = record("-N", *endless_count(), status=1,
                       prefix=[need("prlimit"), "--fsize=4000000"])
    assert "File too large" in recording.stderr
    assert_counts_up_to(4000000)


def test_nothing_stays_loaded_after_a_kill():
    bpftool = need("bpftool")
    with background(*record_command("sleep", 60), stderr=subprocess.DEVNULL,
                    start_new_session=True) as recorder:
        wait_until(Path("perf.data").exists, "the recording to start")
        objects = bpf_objects(recorder.pid)
        assert {kind for kind, _ in objects} == {"prog", "map", "link"}
        recorder.kill()
        try:
            wait_until(lambda: all(run(bpftool, kind, "show", "id", number, status=None).returncode
                                   for kind, number in objects), "the objects to go")
        finally:
            os.killpg(recorder.pid, signal.SIGKILL)


@pytest.mark.parametrize("unwind", ["kernel", "user"])
def test_written_and_lost_add_up(unwind):
    """Every page fault is a sample. The recorder is stopped while the workload makes them."""
    faults = 100000
    script = ("import mmap, os, signal, resource\n"
              f"memory = mmap.mmap(-1, {faults} * mmap.PAGESIZE)\n"
              "os.kill(os.getppid(), signal.SIGSTOP)\n"
              f"for page in range({faults}): memory[page * mmap.PAGESIZE] = 1\n"
              "os.kill(os.getppid(), signal.SIGCONT)\n"
              "print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt, flush=True)\n"
              "os._exit(0)")
    recording = record("-e", "page-faults", "-c", 1, "/usr/bin/python3", "-c", script,
                       unwind=unwind)
    assert recording.lost > faults / 2

    # The process's own count also has the few faults from before its exec.
    assert recording.written + recording.lost == pytest.approx(int(recording.stdout), abs=150)
    assert (info()["samples"], info()["lost"]) == (recording.written, recording.lost)
    script = run(need("perf"), "script", "--show-lost-events", "-F", "pid", "-G").stdout
    assert sum(map(int, re.findall(r"PERF_RECORD_LOST lost (\d+)", script))) == recording.lost


def test_slow_reader_of_a_pipe():
    """The samples take 40 MB, which is twice what one CPU's ring and its backlog hold."""
    one_cpu = need("taskset"), "-c", min(os.sched_getaffinity(0))
    command = record_command("-e", "cpu-clock", "-F", 10000, *one_cpu, program("chains.c"), "deep",
                             1, 500, output="-")
    with background(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
        stream = recorder.stdout.buffer.read(100000)
        wait_until(lambda: "Z" in run("ps", "-o", "stat=", "--ppid", recorder.pid).stdout,
                   "the workload to end")
        Path("perf.data").write_bytes(stream + recorder.stdout.buffer.read())
        summary = recorder.stderr.read()
    counts = info()
    assert f"{counts['samples']} samples, {counts['lost']} lost" in summary
    assert counts["lost"] > 0
    assert counts["samples"] + counts["lost"] == pytest.approx(10000, rel=0.15)


def test_mappings_are_read_again_after_their_records_are_lost():
    """The recorder is stopped while the workload floods it and then becomes another program."""
    script = (f"kill -STOP $PPID; {program('server.c')} 0 mappings 20000 >/dev/null; "
              f"(sleep 0.2; kill -CONT $PPID) & exec {program('chains.c')} plain 0.8")
    recording = record("-F", 1000, "sh", "-c", script)
    assert recording.lost > 0
    chains = recording.chains("spin", at_least=100)

    # Samples from the time of the loss keep only their leaf.
    assert {chain[:5] for chain in chains} - {("spin",)} == {
        ("spin", "inner", "middle", "outer", "main")}
    assert ("spin",) not in chains or "code was being replaced" in recording.stderr
