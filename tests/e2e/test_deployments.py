"""Processes as they are found in production: attached to, in containers, replaced, and large."""
import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import need, need_root, program
from live import cuts
from recording import background, in_exec_or_exit, is_whole, record, record_for


def build(name):
    """A server whose chain passes through a function of this name, with a frame of its own size."""
    return program("server.c", f"-DSERVE={name}", "-O0" if name == "second" else "-O2")


@contextlib.contextmanager
def server(*argv, **options):
    with background(*argv, stdout=subprocess.PIPE, **options) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def served(recording):
    """The distinct functions that spin() was called by. Every such stack must be whole."""
    chains = recording.chains("spin")
    assert {(chain[2], chain[-1], len(chain)) for chain in chains} == {("main", "_start", 6)}
    return {chain[1] for chain in chains}


def test_attach_to_a_process():
    with server(build("first"), 60) as process:
        recording = record_for(0.2, "-p", process.pid)
    assert served(recording) == {"first"}
    assert {(sample.comm, sample.pid) for sample in recording.samples} == {("server", process.pid)}


def test_attach_ends_with_the_process():
    with server(build("first"), 1) as process:
        assert served(record("-p", process.pid)) == {"first"}


def test_attach_to_one_thread():
    with background(program("chains.c"), "threads", 60) as process:
        tasks = Path(f"/proc/{process.pid}/task")
        while len(tids := sorted(map(int, os.listdir(tasks)))) < 3:
            pass
        tid = next(tid for tid in tids if tid != process.pid)
        recording = record_for(0.3, "-t", tid)
    assert {sample.tid for sample in recording.samples} == {tid}
    assert {chain[4] for chain in recording.chains("spin")} == {"thread_main"}


def test_attach_to_thousands_of_threads_and_mappings():
    with server(build("first"), 60, "threads", 2000, "mappings", 40000) as process:
        recording = record_for(0.3, "-p", process.pid)
    assert served(recording) == {"first"} and recording.lost == 0


def test_mappings_made_while_recording():
    """A real-time recorder on the workload's own CPU cannot be outrun, however busy the machine."""
    need_root()
    recording = record("-r", 1, build("first"), 0.5, "mappings", 50000,
                       prefix=["taskset", "-c", min(os.sched_getaffinity(0))])
    assert served(recording) == {"first"}
    assert recording.lost == 0 and cuts() == {}


def test_two_thousand_libraries():
    """A probe takes exactly one sample in each."""
    need_root()
    library, loader = program("plugin.c", "-shared", "-fPIC"), program("loader.c")
    copies = [shutil.copy(library, f"./lib{number}.so") for number in range(2000)]
    samples = record("-N", "-e", f"uprobe:{loader}:spin", loader, "keep", 2000, 0.0005, *copies,
                     prefix=[need("prlimit"), "--nofile=256"]).samples
    assert all(is_whole(s) and s.names[:3] == ["spin", "plugin", "enter"] for s in samples)
    assert [sample.user[1].file for sample in samples] == list(map(os.path.abspath, copies))


@pytest.mark.parametrize("attach", [False, True])
def test_text_moved_to_anonymous_memory(attach):
    if attach:
        with server(build("first"), 60, "moved") as process:
            recording = record_for(0.2, "-p", process.pid)
    else:
        recording = record(build("first"), 0.1, "moved")
    assert served(recording) == {"first"}


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_binary_gone_before_the_attach(fate):
    shutil.copy(build("first"), "app")
    with server("./app", 60) as process:
        os.rename(shutil.copy(build("second"), "new"), "app")
        if fate == "deleted":
            os.unlink("app")
        recording = record_for(0.2, "-p", process.pid)
    assert served(recording) == {"first"}


@pytest.mark.parametrize("replace", ["cp {} app", "rm -f app; cp {} app"])
def test_builds_take_turns_at_one_path(replace):
    turns = [f"{replace.format(build(name))}; ./app 0.1" for name in ("first", "second") * 2]
    samples = record("sh", "-c", "; ".join(turns)).samples
    callers = {}
    for sample in samples:
        if sample.names[:1] == ["spin"]:
            assert is_whole(sample)
            callers.setdefault(sample.pid, set()).add(sample.names[1])
    assert list(callers.values()) == [{"first"}, {"second"}] * 2


def test_program_in_a_memfd():
    script = ("import os, sys; fd = os.memfd_create('app'); "
              "os.write(fd, open(sys.argv[1], 'rb').read()); os.execve(fd, ['app', '0.1'], {})")
    assert served(record("/usr/bin/python3", "-c", script, build("first"))) == {"first"}


def test_file_without_a_build_id():
    assert served(record(program("server.c", "-Wl,--build-id=none"), 0.1)) == {"serve"}


def test_containers_with_different_programs_at_one_path():
    need_root()
    os.mkdir("app")
    containers = [f"unshare -m sh -c 'mount -t tmpfs none app && cp {build(name)} app/run && "
                  "app/run 0.2' &" for name in ("first", "second")]
    recording = record("sh", "-c", " ".join(containers) + " wait")
    assert served(recording) == {"first", "second"}
    assert len({(s.pid, s.names[1]) for s in recording.samples if s.names[:1] == ["spin"]}) == 2


def test_overlayfs():
    need_root()
    script = ("mkdir lower top merged && mount -t tmpfs none top && mkdir top/upper top/work && "
              f"cp {build('first')} lower/app && mount -t overlay none "
              "-o lowerdir=lower,upperdir=top/upper,workdir=top/work merged && merged/app 0.1")
    assert served(record("unshare", "-m", "sh", "-c", script)) == {"first"}


def test_a_finished_program_does_not_pin_its_filesystem():
    need_root()
    os.mkdir("app")
    script = f"mount -t tmpfs none app && cp {build('first')} app/run && app/run 0.05 && sleep 0.5"
    assert served(record("unshare", "-m", "sh", "-c", script + " && umount app")) == {"first"}


def test_pid_namespaces():
    need_root()
    enter = ["unshare", "-pf", "--mount-proc"]
    command = ["unshare", "-pf", "sh", "-c",
               f"read pid rest </proc/self/stat; echo $pid; exec {build('first')} 0.1"]
    recording = record(*command, prefix=enter)
    assert served(recording) == {"first"}

    # /proc belongs to the recorder's namespace, and so gives the number that the recorder sees.
    pids = {sample.pid for sample in recording.samples if sample.comm == "server"}
    assert pids == {int(recording.stdout.split()[0])}


def test_threads_have_the_numbers_of_the_recorders_pid_namespace():
    need_root()
    samples = record(program("chains.c"), "threads", 0.3,
                     prefix=["unshare", "-pf", "--mount-proc"]).samples
    (pid, first), (same, second) = sorted({(sample.pid, sample.tid) for sample in samples
                                           if "thread_main" in sample.names})
    assert 1 < pid == same < first < second < 100


def test_parallel_build():
    Path("Makefile").write_text(".PHONY: all\nall: $(addsuffix .o,$(shell seq 40))\n"
                                "%.o:\n\techo 'int f$*(int x) { return x; }' | "
                                "gcc -O2 -x c -c - -o $@\n")
    recording = record("-F", 1000, need("make"), "-sj4")
    assert len({sample.pid for sample in recording.samples if sample.comm == "cc1"}) == 40

    # While a fault copies a stack page after a fork, the page is absent. Nothing else may cut.
    cut = [s for s in recording.samples if not is_whole(s) and not in_exec_or_exit(s)]
    assert [s for s in cut if "handle_mm_fault" not in (frame.symbol for frame in s.kernel)] == []
    assert recording.lost == 0 and set(cuts()) <= {"unreadable-stack"}
