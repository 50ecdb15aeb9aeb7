"""What recording costs, against the same source with frame pointers under `perf record -g`."""
import functools
import re
import statistics

from harness import program
from measure import ROUNDS, interleave, scratch_folder, spread, table, timed, verdict
from real_programs import REAL_PROGRAMS
from recorders import cost, perf, perfwalk, ratios, unrecorded
from subjects import SOURCES, subject
from turns import TURN_SECONDS, side_by_side, slowdown

BASELINE = "perf -g, frame pointers"
SWITCHABLE = {BASELINE: functools.partial(perf, "-g"), "perfwalk": perfwalk}
RECORDERS = {label: recorder() for label, recorder in SWITCHABLE.items()}
RATES = (1000, 10000)
OFF_CPU_TARGET = 0.3


@functools.lru_cache(maxsize=None)
def one_turn(name, frame_pointers):
    """The command whose work for each turn takes about TURN_SECONDS."""
    if frame_pointers:
        return subject(name, True), one_turn(name, False)[1]
    path = subject(name, False)
    pace = 200 / (timed(path, 201).cpu - timed(path, 1).cpu)
    return path, max(round(pace * TURN_SECONDS), 1)


def in_turns(name, rate):
    theirs, ours = interleave({
        label: functools.partial(slowdown, recorder, rate, one_turn(name, label == BASELINE))
        for label, recorder in SWITCHABLE.items()}).values()
    return [name, rate, spread(ours, 3), spread(theirs, 3),
            verdict(statistics.median(ours) <= statistics.median(theirs))]


def all_in(name):
    commands = {"plain": one_turn(name, False), "pointers": one_turn(name, True)}
    for rate in RATES:
        commands[rate, "ours"] = [*perfwalk("-o", "/dev/null")(rate), *commands["plain"]]
        commands[rate, "theirs"] = [*perf("-g", "-o", "/dev/null")(rate), *commands["pointers"]]
    rounds = [side_by_side(commands) for _ in range(ROUNDS)]
    times = {label: [one[label] for one in rounds] for label in commands}
    return [[name, spread(times["pointers"], 3), rate, spread(times[rate, "ours"], 3),
             spread(times[rate, "theirs"], 3),
             verdict(statistics.median(times[rate, "ours"])
                     < statistics.median(times[rate, "theirs"]))] for rate in RATES]


def start_up():
    cases = {label: functools.partial(timed, *RECORDERS[label](4000), "true")
             for label in (BASELINE, "perfwalk")}
    interleave(cases, 1)  # fills the build-id cache
    theirs, ours = ([run.wall for run in runs] for runs in interleave(cases, 3 * ROUNDS).values())
    ratio = statistics.median(ours) / statistics.median(theirs)
    table("`record -- true`, seconds from start to exit",
          ["perfwalk", "perf -g", "Ratio", "Target"],
          [[spread(ours, 3), spread(theirs, 3), f"{ratio:.2f}", f"0.5: {verdict(ratio <= 0.5)}"]])


def has_losses(run):
    """perf drops what it cannot keep up with, and a dropped sample costs it little."""
    return bool(re.search(r"[1-9]\d* lost,|lost [\d.]+%", run.stderr))


def off_cpu():
    """On one CPU, every round is two context switches, and the recorder has the other CPU."""
    private_tracefs = ["unshare", "-m", "sh", "-c",
                       'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "-"]
    command = ["taskset", "-c", 0, program("waits.c"), "pingpong", 30000]
    prefixes = {"none": unrecorded(0), "perfwalk --off-cpu": perfwalk("--off-cpu")(4000)}
    for size in ("16M", "512M"):
        prefixes[f"perf -m {size} -e sched:sched_switch --call-graph dwarf"] = [
            *private_tracefs, "perf", "record", "--no-bpf-event", "-o", "bench.data", "-m", size,
            "-e", "sched:sched_switch", "--call-graph", "dwarf", "--"]
    prefixes["perfwalk, without --off-cpu"] = perfwalk()(4000)
    costs = interleave({label: functools.partial(cost, prefix, command)
                        for label, prefix in prefixes.items()}, 3 * ROUNDS)
    plain = costs.pop("none")
    times = {label: ratios(runs, plain, "wall") for label, runs in costs.items()}
    ours, *theirs, floor = (statistics.median(values) - 1 for values in times.values())
    shares = ["", *(f"{ours / added:.2f}: {verdict(ours / added <= OFF_CPU_TARGET)}"
                    for added in theirs), f"its own share: {floor / theirs[-1]:.2f}"]
    table("Pipe ping-pong",
          ["Recorder", "Time against unrecorded", "Runs with losses",
           f"perfwalk's share, {OFF_CPU_TARGET}"],
          [[label, spread(values), f"{sum(map(has_losses, costs[label]))} of {len(values)}", share]
           for (label, values), share in zip(times.items(), shares)])


if __name__ == "__main__":
    with scratch_folder():
        start_up()
        off_cpu()
        table("Slowdown of each build when sampling is switched on, in turns.",
              ["Program", "Hz", "perfwalk", BASELINE, "Ahead"],
              [in_turns(name, rate) for name in SOURCES for rate in RATES])
        table("All in: time against the plain build unrecorded.",
              ["Program", "Frame pointers, unrecorded", "Hz", "perfwalk", BASELINE, "Faster"],
              [row for name in REAL_PROGRAMS for row in all_in(name)])
