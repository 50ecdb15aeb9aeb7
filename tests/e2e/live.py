"""Watching a recorder while it runs, and holding its threads still."""
import contextlib
import ctypes
import json
import os
import re
import subprocess
from pathlib import Path

from harness import perfwalk
from recording import Recording, background, record_command, wait_until

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_FOR_ANY_THREAD = 0x40000000


def info(path="perf.data"):
    return json.loads(perfwalk("info", "--json", "-i", path).stdout)


def cuts(path="perf.data"):
    """The number of stacks that each reason has cut, where there are any."""
    uncut = ("whole", "whole-guessed", "kernel-thread", "in-exec", "in-exit", "in-transit")
    return {end: count for end, count in (info(path)["ends"] or {}).items()
            if count and end not in uncut}


def wait_for_samples(count, path="perf.data"):
    wait_until(lambda: os.path.exists(path) and info(path)["samples"] >= count, f"{count} samples")


@contextlib.contextmanager
def running(*argv, **options):
    """A recorder with pipes on all sides, which its workload shares."""
    with background(*record_command(*argv, **options), stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
        try:
            yield recorder
        finally:
            recorder.terminate()
            recorder.wait(60)


def stop(recorder, path="perf.data"):
    recorder.terminate()
    return Recording(Path(path).absolute(), *recorder.communicate(timeout=60))


@contextlib.contextmanager
def gated(command, *options, **keywords):
    """A recorder whose workload runs a shell command when told to, and then stays."""
    script = f"echo ready; read go; {command} >/dev/null; echo done; read end"
    with running("-N", *options, "sh", "-c", script, **keywords) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        yield recorder


def run_gated(recorder):
    print(file=recorder.stdin, flush=True)
    assert recorder.stdout.readline() == "done\n"


def bpf_objects(pid):
    texts = [path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir()]
    return {(kind, number) for text in texts
            for kind, number in re.findall(r"^(prog|map|link)_id:\s*(\d+)", text, re.M)}


def thread_named(pid, name):
    return next(int(path.parent.name) for path in Path(f"/proc/{pid}/task").glob("*/comm")
                if path.read_text() == f"{name}\n")


def has_died(tid):
    return "State:\tZ" in Path(f"/proc/{tid}/status").read_text()


@contextlib.contextmanager
def thread_held(tid):
    """If its process ends meanwhile, the thread stays a zombie until the end of the block."""
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(PTRACE_SEIZE, tid, None, None) == ptrace(PTRACE_INTERRUPT, tid, None, None) == 0
    os.waitpid(tid, WAIT_FOR_ANY_THREAD)
    try:
        yield tid
    finally:
        if ptrace(PTRACE_DETACH, tid, None, None):
            os.waitpid(tid, WAIT_FOR_ANY_THREAD)


def tables_held(recorder):
    return thread_held(thread_named(recorder.pid, "perfwalk-tables"))
