"""perf, hotspot and samply read what perfwalk records, and agree about it."""
import os
import re
from pathlib import Path

import pytest

from debian_programs import DEBIAN_PROGRAMS
from harness import need, program, run
from recording import record, whole_share
from viewers import hotspot_chains, samply_sample_count

CALLS = ["spin", "inner", "middle", "outer", "main"]


def test_perf_report_counts_every_sample_without_a_warning():
    recording = record(program("chains.c"), "plain", 0.2)
    report = run(need("perf"), "report", "--stdio", "-n", "--no-children", "--sort=sym",
                 "-g", "folded,0,callee,count")
    assert report.stderr == ""
    counts = re.findall(r"^ +[\d.]+% +(\d+) +\[.\] ", report.stdout, re.M)
    assert sum(map(int, counts)) == recording.written == len(recording.samples)
    chains = re.findall(r"^\d+ (spin;.*)", report.stdout, re.M)
    assert chains and all(chain.split(";")[:5] == CALLS for chain in chains)


def test_hotspot_reads_the_same_chains():
    recording = record(program("chains.c"), "plain", 0.2)
    chains = hotspot_chains(recording.path)
    assert len(chains) == recording.written

    # One function is inlined into spin(). hotspot 1.3 joins the two names, with or without "::".
    chains = [[re.sub("(::)?thread_seconds", "", name) for name in chain
               if name != "thread_seconds"] for chain in chains]
    spinning = [chain for chain in chains if chain[:1] == ["spin"]]
    assert len(spinning) == sum(s.names[:1] == ["spin"] and not s.kernel for s in recording.samples)
    assert {(*chain[:5], chain[-1], len(chain)) for chain in spinning} == {(*CALLS, "_start", 8)}


@pytest.mark.full
@pytest.mark.parametrize("shape", ["plain", "orphans"])
def test_samply_reads_every_sample(shape):
    recording = record(program("chains.c"), shape, 0.2)
    assert samply_sample_count(recording.path) == recording.written


@pytest.mark.parametrize("name", DEBIAN_PROGRAMS)
def test_debian_programs_are_whole_and_small(name):
    recording = record("-F", 4000, *DEBIAN_PROGRAMS[name]())
    assert len(recording.samples) == recording.written > 500
    assert whole_share(recording.samples) >= 0.995
    assert recording.path.stat().st_size / recording.written <= 400


def test_build_ids_are_in_both_places_and_the_cache():
    recording = record(*DEBIAN_PROGRAMS["python3"](0.2))
    table = {path: build_id for build_id, path in map(
        str.split, run(need("perf"), "buildid-list").stdout.splitlines())}
    mapped = {path: build_id for build_id, path in re.findall(
        r"PERF_RECORD_MMAP2 .*<(\w+)>\]: \S+ (\S+)",
        run("perf", "script", "--show-mmap-events", "-F", "pid").stdout)}
    files = {frame.file for sample in recording.samples for frame in sample.user}
    assert any("_json" in file or "python" in file for file in files)
    for file in files - {"[vdso]"}:
        true_id = re.search(r"Build ID: (\w+)", run(need("readelf"), "-n", file).stdout)[1]
        assert table[file] == mapped[file] == true_id
    for path, build_id in table.items():
        leaf = {"[kernel.kallsyms]": "kallsyms", "[vdso]": "vdso"}.get(path, "elf")
        if not path.startswith("[") or leaf != "elf":
            assert Path(f"home/.debug/.build-id/{build_id[:2]}/{build_id[2:]}/{leaf}").is_file()
    assert {"[kernel.kallsyms]", "[vdso]"} <= table.keys()


def test_names_outlive_the_binary_through_the_cache():
    run("cp", program("chains.c"), "app")
    recording = record("./app", "plain", 0.1)
    os.truncate("app", 0)
    os.unlink("app")
    assert {chain[:5] for chain in recording.chains("spin")} == {tuple(CALLS)}
    assert CALLS in [chain[:5] for chain in hotspot_chains(recording.path)]


def test_header_describes_the_recording():
    record("-F", 999, "true")
    header = run(need("perf"), "report", "--header-only").stdout
    system = os.uname()
    for line in (f"hostname : {system.nodename}", f"os release : {system.release}",
                 f"arch : {system.machine}", f"nrcpus online : {os.cpu_count()}",
                 "perf version : perfwalk ", "-F 999 true", "sample_freq } = 999",
                 "time of first sample"):
        assert line in header
