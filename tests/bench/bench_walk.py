"""In-kernel time a sample, against the kernel's walk by frame pointers."""
import contextlib
import functools
import signal
import statistics
import subprocess
import time

from bpf_stats import run_time_statistics, sampling_time
from harness import BUILD, TOOLS
from measure import ROUNDS, interleave, scratch_folder, spread, table, verdict
from pythons import shared_library
from recording import background, record_command, wait_until
from subjects import SOURCES, subject

TARGETS = {name: 0.45 if "recursion" in name else 0.7 for name in SOURCES}
RATES = (1000, 10000)
WARM_UP_SAMPLES = 1000
SLICE = 0.05


def run_slice(workload, sampler, seconds):
    """Lets one workload run, and returns the microseconds that its samples took."""
    before = sampling_time(sampler.pid)
    workload.send_signal(signal.SIGCONT)
    time.sleep(seconds)
    workload.send_signal(signal.SIGSTOP)
    after = sampling_time(sampler.pid)
    return (after[0] - before[0]) / max(after[1] - before[1], 1) / 1000


def take_turns(samplers, rate, rounds=20 * ROUNDS):
    """Each sampler has a workload of its own. They run in short turns, to meet the same noise."""
    with contextlib.ExitStack() as stack:
        cases = {}
        for label, (argv, command) in samplers.items():
            workload = stack.enter_context(background("taskset", "-c", 0, *argv, 10 ** 9))
            sampler = stack.enter_context(background(*command(workload.pid),
                                                     stderr=subprocess.DEVNULL))
            wait_until(lambda: sampling_time(sampler.pid)[1], "samples")
            run_slice(workload, sampler, WARM_UP_SAMPLES / rate)
            cases[label] = functools.partial(run_slice, workload, sampler, SLICE)
        return interleave(cases, rounds)


def peer(name, rate):
    return [subject(name, True)], lambda pid: [
        TOOLS / "sample_with", BUILD / "tests/bench/frame_pointers.bpf.o", "walk_and_deliver", rate,
        pid]


def compare(name, rate, with_python=False):
    prefix = ["env", f"LD_PRELOAD={shared_library()}"] if with_python else []
    ours = ([*prefix, subject(name, False)],
            lambda pid: record_command("-N", "-e", "cpu-clock", "-F", rate, "-p", pid))
    results = take_turns({"perfwalk": ours, "peer": peer(name, rate)}, rate)
    perfwalk, theirs = map(statistics.median, results.values())
    ratio = perfwalk / theirs
    return [name + " with libpython loaded" * with_python, rate,
            *(spread(times, 1) for times in results.values()), f"{ratio:.2f}",
            f"{TARGETS[name]}: {verdict(ratio <= TARGETS[name])}"]


if __name__ == "__main__":
    with scratch_folder(), run_time_statistics():
        table("Microseconds in the kernel for a sample, walked and delivered.",
              ["Program", "Hz", "perfwalk", "Frame pointers", "Ratio", "Target"],
              [compare(name, rate) for name in SOURCES for rate in RATES]
              + [compare("SQLite", rate, with_python=True) for rate in RATES])
