"""Java, started with no flag that helps a profiler, against the VM's own stack traces."""
import contextlib
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import jvms
from harness import PROGRAMS, need, need_root, perfwalk, run
from jvms import FROZEN, SCENES, TIERS, UNNAMED, assert_exact, java_samples, known_points, points
from live import running, stop, wait_for_samples
from recording import Recording, background, record, wait_until
from scenes import assert_chains
from script_places import is_generated, once_known, record_sleepers

pytestmark = pytest.mark.full
releases = pytest.mark.parametrize("release", jvms.RELEASES)
RATE = ("-e", "cpu-clock", "-F", 1000)


def read_until_waiting(java):
    return "".join(iter(lambda: java.stdout.readline() or "waiting\n", "waiting\n"))


def go_on(java):
    print(file=java.stdin, flush=True)
    return read_until_waiting(java)


@contextlib.contextmanager
def attached(command, scenes, *options, pid_of=lambda java: java.pid, unwind="kernel"):
    """A VM that waits before its scenes and after them, and a recorder that has joined it."""
    with background(*command, "wait", *scenes, "wait", stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE, encoding="utf-8") as java:
        read_until_waiting(java)
        with running(*RATE, *options, "-p", pid_of(java), unwind=unwind) as recorder:
            wait_until(Path("perf.data").exists, "the recording to start")
            yield java, recorder


def record_points(command, *scenes, **options):
    with attached(command, scenes, **options) as (java, recorder):
        stdout = go_on(java)
        return known_points(stdout, java_samples(stop(recorder)))


@releases
@pytest.mark.parametrize("tier", TIERS)
def test_chains_are_the_vms_own(release, tier):
    logging = ["-XX:+PrintCompilation", "-XX:+PrintInlining", "-XX:-DisplayVMOutput",
               "-XX:+LogVMOutput", "-XX:LogFile=vm.log"]
    found = record_points(points(release, *TIERS[tier], *logging), *SCENES)
    assert {point.scene for point in found} == set(SCENES)
    for point in found:
        assert_exact(point)

    through = next(point for point in found if point.scene == "native")
    assert_chains([sample.names for sample in through.samples],
                  "...", "burn", "Java_Points_hold", r"Points\.hold", "...", r"Points\.callback",
                  "...", "call_java", "Java_Points_through", r"Points\.through", "...",
                  r"Points\.main", "...", "start_thread", "_*clone3?")

    # The scenes were what they claim to be.
    log = Path("vm.log").read_text(errors="replace")
    for event in (r"@ 1 +Points::inner \(5 bytes\) *(inline|$)",
                  "(Points::trusting|Lambda.*::accept) .*not entrant"):
        assert bool(re.search(event, log, re.M)) == (tier != "interpreter"), event


@pytest.mark.parametrize("flag", ["-XX:+PreserveFramePointer", "-XX:+UseZGC", "-XX:+UseSerialGC",
                                  "-Xshare:off", "-XX:-SegmentedCodeCache"])
def test_other_settings(flag):
    for point in record_points(points(jvms.NEWEST, "-Xbatch", flag), "plain", "native"):
        assert_exact(point)


@pytest.mark.parametrize("release", [jvms.in_matrix("21"), jvms.NEWEST])
@pytest.mark.parametrize("tier", ["interpreter", "tiered"])
def test_a_virtual_thread_shows_its_mounted_frames(release, tier):
    fresh, thawed = record_points(points(release, *TIERS[tier]), "virtual")
    for point in fresh, thawed:
        assert len(point.samples) >= 5
        for sample in point.samples:
            names = [name for name, _ in sample.java]
            mounted = names.index(FROZEN) if point is thawed else len(point.trace)
            assert mounted >= 5 and sample.java[:mounted] == point.trace[:mounted]
            assert_chains([names[mounted:]], f"[^;]*(enterSpecial|{FROZEN[1:-1]}.)",
                          r"jdk\.internal\.vm\.Continuation\.run", "...",
                          r"java\.util\.concurrent\.ForkJoinWorkerThread\.run")
            assert sample.whole


@releases
@pytest.mark.parametrize("tier", ["interpreter", "c1"])
def test_reused_addresses_get_no_other_name(release, tier):
    """Each guest's class and code are unloaded, and the next takes their place."""
    command = points(release, *TIERS[tier], "-XX:+UseSerialGC")
    with attached(command, ["guests", "wait", "guests"]) as (java, recorder):
        stdout = go_on(java)
        recorder.send_signal(signal.SIGSTOP)
        stdout += go_on(java)
        recorder.send_signal(signal.SIGCONT)
        found = known_points(stdout, java_samples(stop(recorder)))
    named = []
    for point in found:
        named.append(any(sample.java == point.trace for sample in point.samples))
        for sample in point.samples:
            known = [frame for frame in sample.java if frame[0] != UNNAMED]
            assert known == [frame for frame in point.trace if frame in known], sample.java
    assert sum(named[:len(found) // 2]) > len(found) // 4
    assert not all(named[len(found) // 2:])


def record_busy(release, mode, times, *flags):
    """The recorder joins a VM that waits, for it knows none that has only just started."""
    command = [jvms.tool(release, "java"), "-cp", jvms.classes(), *flags, "Busy"]
    with attached(command, [f"{mode}={times}"], "-F", 5000) as (java, recorder):
        warm = int(go_on(java).split()[-1]) / 1e9
        return [sample for sample in java_samples(stop(recorder)) if sample.time > warm]


@releases
@pytest.mark.parametrize("tier", ["interpreter", "c1", "c2"])
def test_prologues_epilogues_and_stubs(release, tier):
    samples = record_busy(release, "rounds", 100 if tier == "interpreter" else 400, *TIERS[tier],
                          *jvms.BUSY_FLAGS)
    assert not jvms.wrong_busy_chains(samples)
    assert sum(sample.whole for sample in samples) >= 0.98 * len(samples)
    inside = {name for sample in samples if sample.whole for name, _ in sample.java}
    assert inside >= {f"Busy.{name}" for name in ("dispatch", "interpreted", "copy", "clock")}
    assert any(name.startswith("[JVM ") for name in inside)


@releases
@pytest.mark.parametrize("flags", [TIERS["c1"], TIERS["c2"],
                                   ["-Xbatch", "-XX:+UnlockDiagnosticVMOptions",
                                    "-XX:+DebugNonSafepoints"]], ids=["c1", "c2", "described"])
def test_a_loop_is_its_inlined_methods(release, flags):
    apart = jvms.compile_commands("dontinline", "Busy::spins")
    samples = [sample for sample in record_busy(release, "spins", 3000, *flags, *apart)
               if "Busy.spins" in sample.names]
    assert not jvms.wrong_busy_chains(samples)
    assert sum(sample.names[0] == "Busy.spin" for sample in samples) >= 0.95 * len(samples) > 500


def javac(release):
    return [jvms.tool(release, "javac"), "-encoding", "UTF-8", "-d", ".",
            *(PROGRAMS / "java").glob("*.java")]


@pytest.mark.parametrize("release", [*map(jvms.in_matrix, ("8", "11", "debian", "21")),
                                     jvms.NEWEST])
def test_every_call_in_javac_is_in_its_bytecode(release):
    recording = record("-e", "cpu-clock", "-F", 500, "--", *javac(release))
    samples = java_samples(once_known(recording))
    checked, impossible = jvms.impossible_calls(release, samples)
    assert checked > 1000 and not impossible
    assert sum(sample.whole for sample in samples) >= 0.97 * len(samples)


@pytest.mark.parametrize("release", [jvms.in_matrix("21"), jvms.NEWEST])
def test_a_methods_entry_barrier_leads_to_that_method(release):
    """The barrier's stub leaves gaps in its frame, where earlier return addresses survive."""
    library = Path(jvms.tool(release, "java")).resolve().parents[1] / "lib/server/libjvm.so"
    recording = record("-e", f"uprobe:{library}:BarrierSetNMethod::nmethod_stub_entry_barrier",
                       "--", *javac(release))
    samples = java_samples(once_known(recording))
    checked, impossible = jvms.impossible_calls(release, samples)
    assert checked > 1000 and not impossible
    assert sum(sample.whole for sample in samples) >= 0.99 * len(samples)


@releases
def test_words_that_a_method_has_pushed_lead_to_no_other_caller(release):
    recording = record(*RATE, "--", jvms.tool(release, "java"), "-cp", jvms.classes(),
                       *TIERS["c1"], *jvms.compile_commands("dontinline", "Stale::*"), "Stale")
    copying = [sample for sample in java_samples(recording) if "Stale.copy" in sample.names]
    assert len(copying) >= 50
    for sample in copying:
        own = [name for name in sample.names if name.startswith("Stale.")]
        assert own == ["Stale.copy", "Stale.narrow", "Stale.both", "Stale.main"][:len(own)]
        assert sample.whole == (len(own) == 4)
    assert any(sample.whole for sample in copying)


def test_off_cpu():
    recording = record(*RATE, "--off-cpu", "--", *points("debian"), "sleep")
    waits = [sample for sample in java_samples(recording) if "JVM_Sleep" in str(sample.names)]
    assert waits and all(sample.whole for sample in waits)
    assert_chains([[name for name, _ in sample.java] for sample in waits],
                  r"java\.lang\.Thread\.sleep\w*", "...", r"Points\.main")


@releases
@pytest.mark.parametrize("tier", ["interpreter", "c2"])
def test_a_thread_that_was_asleep_at_the_attach_has_its_frames(release, tier):
    with background(*points(release, *TIERS[tier]), "blocked", stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE, encoding="utf-8") as java:
        point, = known_points(java.stdout.readline(), [])
        recording = record_sleepers(java.pid)
    wait = next(sample for sample in java_samples(recording) if "Points.block" in sample.names)
    callers = point.trace[1:]
    assert wait.java[0][0] == "java.io.FileInputStream.readBytes"
    assert wait.java[-len(callers):] == callers and len(callers) >= 4
    assert_chains([wait.names], "[^;]*read", "...", *(re.escape(name) for name, _ in wait.java))


def test_in_a_container():
    """It has its own pids, and a libjvm at a path that holds nothing outside."""
    need_root()
    home = Path(need("java")).resolve().parents[1]
    Path("jdk").mkdir()
    script = f'mount --bind {home} jdk && exec jdk/bin/java "$@"'
    command = [need("unshare"), "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c",
               script, "-", *points("debian", "-XX:-UsePerfData")[1:]]

    def child(unshare):
        return Path(f"/proc/{unshare.pid}/task/{unshare.pid}/children").read_text().strip()

    point, = record_points(command, "plain", pid_of=child)
    assert_exact(point)


def test_an_unknown_layout_cuts_stacks_and_says_why():
    home = Path(need("java")).resolve().parents[1]
    shutil.copytree(home, "jdk", copy_function=lambda source, to: Path(to).symlink_to(source),
                    ignore_dangling_symlinks=True)
    for name in ("bin/java", "lib/libjli.so", "lib/server/libjvm.so"):
        Path("jdk", name).unlink()
        shutil.copy(home / name, Path("jdk", name))
    library = Path("jdk/lib/server/libjvm.so")
    library.write_bytes(library.read_bytes().replace(b"_orig_pc_offset\0", b"_orig_pc_OFFSET\0"))
    recording = record(*RATE, "--", "jdk/bin/java", *points("debian")[1:], "plain")
    assert recording.stderr.count("this JVM does not describe nmethod::_orig_pc_offset") == 1
    burning = [sample.names for sample in recording.samples if "burn" in sample.names]
    assert len(burning) >= 5
    assert_chains(burning, "...", "burn", "Java_Points_hold", r"\[unknown\]")


@releases
def test_the_user_unwinder_does_not_guess_through_java(release):
    command = points(release, *TIERS["c2"], "-Dmilliseconds=100")
    recording = record(*RATE, "--", *command, "plain", unwind="user")
    burning = [sample.names for sample in recording.samples if "burn" in sample.names]
    assert len(burning) >= 5
    assert_chains(burning, "...", "burn", "Java_Points_hold", r"\[unknown\]")
    assert not any(is_generated(frame) for sample in recording.samples
                   for frame in sample.user[:-1])
    assert "-XX:+PreserveFramePointer" in recording.stderr
    assert "unwind-tables" not in recording.stderr


def test_without_script_frames_a_stack_ends_at_its_first_java_frame():
    command = points("debian", *TIERS["c2"], "-Dmilliseconds=100")
    recording = record(*RATE, "--no-script-frames", "--", *command, "plain")
    burning = [sample.names for sample in recording.samples if "burn" in sample.names]
    assert len(burning) >= 5
    assert_chains(burning, "...", "burn", "Java_Points_hold", r"\[unknown\]")


@pytest.mark.parametrize("flags", [(), ("-XX:+PreserveFramePointer",)])
def test_perfs_stack_copies_are_walked_through_java_only_with_frame_pointers(flags):
    run(need("perf"), "record", "--no-bpf-event", "-e", "cpu-clock:u", "-F", 200, "-m", "32M",
        "--call-graph", "dwarf,32768", "-o", "perf.data", "--",
        *points("debian", *TIERS["c2"], "-Dmilliseconds=100", *flags), "plain")
    folded = perfwalk("convert", "-f", "folded", "--no-inline")
    chains = [line.rsplit(" ", 1)[0].split(";")[:0:-1] for line in folded.stdout.splitlines()]
    burning = [chain for chain in chains if "burn" in chain]
    assert burning
    assert_chains(burning, "...", "burn", "Java_Points_hold", r"\[unknown\]",
                  *(["...", "JavaMain", "..."] if flags else []))
    assert flags or "have perf start java with" in folded.stderr


def test_the_flags_that_the_user_unwinder_asks_for_give_whole_named_stacks():
    plain = record(*RATE, "--", *points("debian", "-Xint"), "plain", "deep", unwind="user",
                   output="plain.data")
    flags = re.findall(r"-XX:\+\w+", plain.stderr)
    command = points("debian", "-Xbatch", "-Dmilliseconds=100", *flags,
                     *jvms.compile_commands("dontinline", "*::*"))
    with attached(command, ["plain"], unwind="user") as (java, recorder):
        try:
            stdout = go_on(java)
            wait_for_samples(5)
            java.communicate("\n", timeout=60)
            recording = Recording(Path("perf.data"), *recorder.communicate(timeout=60))
            burning = [sample.names for sample in recording.samples if "burn" in sample.names]
        finally:
            Path(f"/tmp/perf-{java.pid}.map").unlink(missing_ok=True)
    point, = known_points(stdout, [])
    assert len(burning) >= 5
    assert_chains(burning, "...", "burn", "Java_Points_hold",
                  *(rf"([^;]*{re.escape(name.split('$')[0])}[^;]*|Interpreter)"
                    for name, _ in point.trace),
                  "...", "JavaMain", "...", "_*clone3?")
