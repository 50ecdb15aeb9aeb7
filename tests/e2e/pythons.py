"""Interpreters to record, and their script frames as perf and addr2line read them."""
import json
import re

from harness import PROGRAMS, conda, need, run

SCENES = PROGRAMS / "python/scenes.py"
EVERY_FAULT = ("-e", "page-faults", "-c", 1, "-m", "16M")
GAP = "[native frames missing]"
LOOP = "_PyEval_EvalFrameDefault"
EXACT_SCENES = ("through_c", "lines", "methods", "generators", "coroutines", "threads", "forks",
                "names", "reuse", "recursion")
CONDA_VERSIONS = ("3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t")


def interpreter(version):
    if version == "debian":
        return need("python3")
    if version.endswith("t"):
        return conda(f"python-freethreading={version[:-1]}") / "python"
    return conda(f"python={version}") / "python"


def shared_library():
    """The name of Debian's libpython."""
    return "libpython{}.{}.so.1".format(
        *run(interpreter("debian"), "-V").stdout.split()[1].split("."))


def is_script(frame):
    return frame.file.endswith("/scripts")


def script_chains(samples, file=None):
    """Each sample's script frames as (name, file, line). `file` stands for the one they are in."""
    frames = [frame for sample in samples for frame in sample.user if is_script(frame)]
    offsets = sorted({frame.address for frame in frames})
    assert frames, "no script frames"
    lines = run(need("addr2line"), "-e", file or frames[0].file,
                input="".join(f"{offset:#x}\n" for offset in offsets)).stdout.splitlines()
    places = {offset: re.fullmatch(r"(.*):(\d+|\?)", line).groups()
              for offset, line in zip(offsets, lines)}
    return [tuple((frame.symbol, places[frame.address][0], int(places[frame.address][1].strip("?")
                                                               or 0))
                  for frame in sample.user if is_script(frame) and frame.symbol != GAP)
            for sample in samples]


def stated_chains(stdout):
    return {tuple(map(tuple, json.loads(line))) for line in stdout.splitlines()}


def chains_at_points(samples, act="touch", file=None):
    """What lies above point(), in the samples that were taken while it acted."""
    return {chain[2:] for chain in script_chains(samples, file)
            if [name for name, _, _ in chain[:2]] == [act, "point"]}


def assert_exact(recording, act="touch", file=None):
    assert recording.lost == 0
    found, stated = chains_at_points(recording.samples, act, file), stated_chains(recording.stdout)
    assert stated and not found - stated
    assert not stated - found
