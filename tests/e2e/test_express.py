"""Common samples take the express path. The full path gives the same stacks, so only the lanes
themselves show which it was."""
import json
import platform
import re
import subprocess
from pathlib import Path

import pytest

from harness import need, need_root, program, run
from live import bpf_objects
from pythons import GAP, shared_library
from recording import background, read_samples, record, record_command
from waiting import read_waits

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has the lanes")

HEAD_WORDS = 5  # of struct express_sample
CONTAINER = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]


def words_in_lanes(pid):
    """How many words have been written to a recorder's express lanes."""
    def bpftool(verb, number):
        return json.loads(run(need("bpftool"), "-j", "map", verb, "id", number).stdout)

    lanes, = (number for kind, number in bpf_objects(pid)
              if kind == "map" and bpftool("show", number).get("name") == "express_lanes")
    heads = (bytes(int(byte, 16) for byte in lane["value"][:8]) for lane in bpftool("dump", lanes))
    return sum(int.from_bytes(head, "little") for head in heads)


def express_words(command, *options, contained=False):
    """Records a shell command, and looks at the lanes before the recorder ends."""
    need_root()
    argv = record_command(*options, "sh", "-c", f"{command} >/dev/null; echo; read end")
    with background(*CONTAINER * contained, *argv, stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        words = words_in_lanes(int(children.read_text()) if contained else process.pid)
        process.communicate("\n", timeout=60)
    assert process.returncode == 0
    return words


def words_of(sample):
    return HEAD_WORDS + len(sample.user) + len(sample.kernel)


@pytest.mark.parametrize("shape, contained", [
    ("threads 0.5", False), ("deep 1 200", False), ("kernel 1", False), ("plain 1", True)])
def test_samples_are_express(shape, contained):
    """But for a process's first, which come before it has a view."""
    express = express_words(f"{program('chains.c')} {shape}", "-F", 200, contained=contained)
    samples = read_samples("perf.data")
    assert len(samples) > 100 and express > 0.6 * sum(map(words_of, samples))


def test_inferred_rules_are_express_and_still_count_as_guesses():
    """musl has no CFI, and one of its frames lies above main()."""
    command = [program("chains.c", compiler="musl-gcc"), "plain", 1]
    express = express_words(" ".join(map(str, command)), "-F", 200)
    samples = read_samples("perf.data")
    assert len(samples) > 100 and express > 0.6 * sum(map(words_of, samples))
    recording = record(*command)
    guessed = re.search(r"(\d+)  whole, by guesses in code without CFI \(\S*musl", recording.stderr)
    assert int(guessed[1]) > 0.9 * len(recording.samples)


def python_host():
    return program("python/host.c", "-rdynamic", f"-l:{shared_library()}")


@pytest.mark.parametrize("shape", ["idle", "pool"])
def test_threads_that_run_no_script_are_express(shape):
    express = express_words(f"{python_host()} {shape}", "-F", 200)
    samples = [sample for sample in read_samples("perf.data") if "alone" in sample.names]
    assert len(samples) > 100 and express > 0.6 * sum(map(words_of, samples))


def test_no_script_is_passed_over():
    """Not even from a fiber, whose own stack is whole and never enters the runtime."""
    stacks = [sample.names for sample in record("-F", 4000, python_host(), "turns").samples]
    for function, callers in ("scripted", {"script"}), ("on_fiber", {GAP, "script"}):
        found = [set(names) for names in stacks if function in names]
        assert len(found) > 200 and all(callers <= names for names in found)


def test_waits_are_express():
    """Each has a wake-up and a return too."""
    express = express_words(f"{program('reasons.c')} naps 1000", "--off-cpu", "-F", 1)
    waits = [wait.sample for wait in read_waits() for _ in range(wait.summed or 1)]
    assert len(waits) > 100
    assert express > 0.6 * sum(words_of(sample) + 2 * HEAD_WORDS for sample in waits)
