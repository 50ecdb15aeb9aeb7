"""The BPF walker gives the exact chains of programs whose calls are known."""
import contextlib
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import need, program, run
from live import tables_held
from recording import (Recording, background, is_whole, record, record_command, wait_until,
                       whole_share)

CALLS = ("spin", "inner", "middle", "outer")
FRAME_LIMIT = 4096


def own_part(chains, last="main"):
    """Cuts libc's frames off, whose names depend on its debug file. They must end in _start."""
    assert all(chain[-1] == "_start" and len(chain) - chain.index(last) == 4 for chain in chains)
    return {chain[:chain.index(last) + 1] for chain in chains}


def plugins():
    return [program("plugin.c", "-shared", "-fPIC", f"-DNAME={name}", f"-DFRAME_SIZE={size}")
            for name, size in (("plugin_a", 200), ("plugin_b", 400))]


@pytest.mark.parametrize("unwind", ["kernel", "user"])
def test_plain_chain(unwind):
    recording = record(program("chains.c"), "plain", 0.1, unwind=unwind)
    assert own_part(recording.chains("spin")) == {(*CALLS, "main")}
    assert (recording.written, recording.lost) == (len(recording.samples), 0)


@pytest.mark.parametrize("linker, kind", [
    (linker, kind) for linker in ("bfd", "gold", "lld", "mold")
    for kind in ("-pie", "-no-pie", "-static", "-static-pie")
    if (linker, kind) != ("gold", "-static-pie")])
def test_linkers(linker, kind):
    need(f"ld.{linker}")
    recording = record("-N", program("chains.c", f"-fuse-ld={linker}", kind), "plain", 0.03)
    assert own_part(recording.chains("spin")) == {(*CALLS, "main")}


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_shared_library(linker):
    need(f"ld.{linker}")
    library = program("plugin.c", "-shared", "-fPIC", f"-fuse-ld={linker}")
    recording = record("-N", program("loader.c"), "keep", 1, 0.03, library)
    assert own_part(recording.chains("spin")) == {("spin", "plugin", "enter", "call_even", "main")}


@pytest.mark.parametrize("flags", [("-O0",), ("-Os",), ("-O3", "-fno-omit-frame-pointer")])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_compilers(compiler, flags):
    recording = record("-N", program("chains.c", *flags, compiler=compiler), "plain", 0.03)
    assert own_part(recording.chains("spin")) == {(*CALLS, "main")}


def record_deep(depth):
    """The rings hold the whole run, at 32 KB a sample, however late the recorder is."""
    return record("-F", 1000, "-m", "4M", program("chains.c"), "deep", 0.05, depth)


@pytest.mark.parametrize("depth", [127, 128, 1000, FRAME_LIMIT - 5])
def test_deep_stack(depth):
    recording = record_deep(depth)
    assert own_part(recording.chains("spin")) == {("spin", *["recurse"] * depth, "main")}


def test_stack_past_the_limit_is_cut_and_counted():
    recording = record_deep(5000)
    assert recording.chains("spin") == {("spin", *["recurse"] * (FRAME_LIMIT - 1))}
    cut = sum(len(sample.user) == FRAME_LIMIT for sample in recording.samples)
    assert f" {cut}  cut: deeper than the frame limit" in recording.stderr


def test_huge_frames_from_the_first_sample():
    recording = record("-F", 1000, program("chains.c"), "huge", 0.1)
    assert own_part(recording.chains("spin")) == {
        ("spin", "sparse_frame", "aligned_frame", "alloca_frame", "dense_frame", "main")}


def test_kernel_frames_come_first():
    samples = record(program("chains.c"), "kernel", 0.1).samples
    inside = [sample for sample in samples if sample.kernel and "syscall" in sample.names[:1]]
    assert len(inside) > 20
    assert own_part({tuple(sample.names) for sample in inside}) == {
        ("syscall", "in_kernel", "main")}
    assert all(sample.kernel[-1].symbol != "[unknown]" for sample in inside)


def test_a_samples_mode_and_ip_are_those_of_its_first_frame():
    samples = record("-e", "cpu-clock", program("chains.c"), "kernel", 0.1).samples
    heads = [line.split() for line in
             run(need("perf"), "script", "-G", "-F", "misc,ip").stdout.splitlines()]
    assert [mode for mode, _ in heads] == ["K" if sample.kernel else "U" for sample in samples]
    leaves = [sample.kernel[0].address for sample in samples if sample.kernel]
    assert len(leaves) > 20 and [int(ip, 16) for mode, ip in heads if mode == "K"] == leaves


@pytest.mark.parametrize("unwind", ["kernel", "user"])
def test_one_half_of_the_chains(unwind):
    command = [program("chains.c"), "kernel", 0.1]
    samples = record("--kernel-callchains", *command, unwind=unwind).samples
    assert sum(len(sample.kernel) > 1 for sample in samples) > 20
    assert not any(sample.user for sample in samples)

    samples = record("--user-callchains", *command, unwind=unwind).samples
    assert own_part({tuple(s.names) for s in samples if s.names[:1] == ["syscall"]}) == {
        ("syscall", "in_kernel", "main")}
    assert not any(sample.kernel for sample in samples)


@pytest.mark.parametrize("shape", ["threads", "orphans"])
def test_threads(shape):
    samples = [sample for sample in record(program("chains.c"), shape, 0.1).samples
               if sample.names[:1] == ["spin"]]
    assert len({sample.tid for sample in samples}) == 2
    assert {tuple(sample.names[:5]) for sample in samples} == {(*CALLS, "thread_main")}
    assert {len(sample.names) for sample in samples} == {7}


def test_fork():
    recording = record(program("chains.c"), "fork", 0.1)
    assert own_part(recording.chains("spin")) == {(*CALLS, "in_child", "main")}


def test_exec_at_the_same_addresses():
    first, second = (program("chains.c", "-no-pie", level) for level in ("-O0", "-O2"))
    script = f"for i in 1 2 3 4 5; do {first} plain 0.01; {second} plain 0.01; done"
    recording = record(need("setarch"), "-R", "sh", "-c", f"{script}; exec {first} plain 0.01")
    assert own_part(recording.chains("spin")) == {(*CALLS, "main")}


@pytest.mark.parametrize("copies, seconds", [(500, 0.003), (30, 0.02)])
def test_short_lives_of_fresh_programs(copies, seconds):
    for number in range(copies):
        shutil.copy(program("chains.c"), f"copy{number}")
    recording = record("-N", "-F", 1000, "sh", "-c",
                       f"for copy in ./copy*; do $copy plain {seconds}; done")
    spinning = [sample for sample in recording.samples if sample.names[:1] == ["spin"]]
    assert own_part(recording.chains("spin")) == {(*CALLS, "main")}
    assert len(spinning) > 0.7 * copies * seconds * 1000
    assert whole_share(recording.samples) > 0.995


def pool_banks(pid):
    """How many maps of 1,024 parked pages a recorder holds."""
    count = 0
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += bool(re.search(r"value_size:\s*4\d{3}\smax_entries:\s*1024\s",
                                    path.read_text()))
    return count


def test_the_pool_grows_while_a_table_compiles_and_shrinks_after():
    """Each sample parks half a megabyte, so the first sixteen fill the pool as it begins."""
    library = program("plugin.c", "-shared", "-fPIC", "-DNAME=plugin", "-DFRAME_SIZE=65536")
    script = f"echo ready; read go; exec {program('loader.c')} keep 1 60 {library}"
    with background(*record_command("-N", "-F", 40, "sh", "-c", script), stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
        try:
            recorder.stdout.readline()
            with tables_held(recorder):
                print(file=recorder.stdin, flush=True)
                wait_until(lambda: pool_banks(recorder.pid) >= 4, "the pool to grow")
            wait_until(lambda: not pool_banks(recorder.pid), "the pool to shrink")
        finally:
            recorder.terminate()
        recording = Recording(Path("perf.data"), *recorder.communicate())
    assert own_part(recording.chains("spin")) == {("spin", "plugin", "enter", "call_even", "main")}


def swapped_chains(how):
    recording = record(program("loader.c"), how, 30, 0.02, *plugins())
    assert len(set(recording.stdout.split()[2:])) == 1, "the libraries did not share an address"
    return recording


SWAPPED = {("spin", "plugin_a", "enter", "call_even", "main"),
           ("spin", "plugin_b", "enter", "call_odd", "main")}


def test_library_swapped_at_one_address():
    assert own_part(swapped_chains("swap").chains("spin")) == SWAPPED


def test_code_replaced_unseen_is_cut_and_never_wrong():
    recording = swapped_chains("fixed")
    spinning = [sample for sample in recording.samples if sample.names[:1] == ["spin"]]
    assert own_part({tuple(s.names) for s in spinning if is_whole(s)}) == SWAPPED
    cut = [tuple(sample.names) for sample in spinning if not is_whole(sample)]
    assert set(cut) <= {chain[:2] for chain in SWAPPED}
    assert not cut or "code was being replaced" in recording.stderr


def test_each_sample_belongs_to_its_event():
    recording = record("-e", "cpu-clock,page-faults", "-c", 100000, "-e", "task-clock",
                       program("chains.c"), "plain", 0.1)
    for event in ("cpu-clock", "task-clock"):
        samples = [sample for sample in recording.samples if sample.event == event]
        assert len(samples) > 200 and {sample.period for sample in samples} == {100000}
    assert not [sample for sample in recording.samples if sample.event == "page-faults"]
