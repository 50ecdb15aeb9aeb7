"""Exact chains through every kind of CFI, and through code that has none."""
import random
import re
import shutil
import struct
from pathlib import Path

import pytest

from harness import PROGRAMS, ROOT, need, run
from recording import in_exec_or_exit, is_whole, record
from scenes import GLIBC_START, NO_EH_FRAME, assert_chains, scene_program, x86_64_only

ANY = "[^;]*"
MUSL_START = ["main", ANY, "_start"]
PLAIN = ["spin", "inner", "plain"]

LIBCS = {"glibc": ((), {}), "musl": ((), {"compiler": "musl-gcc"}),
         "static-musl": (("-static",), {"compiler": "musl-gcc"})}


def play(path, scene, **options):
    return record("-F", 4000, "--", path, scene, **options)


def play_with(libc, scene):
    flags, options = LIBCS[libc]
    return play(scene_program(*flags, **options), scene)


def start_of(libc):
    return GLIBC_START if libc == "glibc" else MUSL_START


@pytest.mark.parametrize("libc", LIBCS)
@pytest.mark.parametrize("scene, frames", [
    ("signalled", ["on_second", ANY, "kill", "send", "signalled"]),
    ("nested", ["on_second", ANY, "kill", "on_first", ANY, "kill", "send", "nested"]),
    ("alternate", ["on_second", ANY, "kill", "on_first", ANY, "kill", "send", "alternate"]),
    ("trapped", ["on_trap", ANY, "faults_at_once", "trapped"]),
])
def test_signals(libc, scene, frames):
    frames = ["_*kill" if name == "kill" else name for name in frames]
    assert_chains(play_with(libc, scene).chains("spin"), "spin", *frames, *start_of(libc))


@pytest.mark.parametrize("libc", ["musl", "static-musl"])
def test_musl(libc):
    assert_chains(play_with(libc, "sorting").chains("compare"),
                  "compare", "...", "sorting", *MUSL_START)
    assert_chains(play_with(libc, "threads").chains("spin"), "spin", "in_thread", ANY, ANY)
    copying = play_with(libc, "copying")
    in_memcpy = [sample.names for sample in copying.samples if "copying" in sample.names[1:]]
    assert len(in_memcpy) > len(copying.samples) / 2
    assert_chains(in_memcpy, ANY, "copying", *MUSL_START)


@pytest.mark.parametrize("linking", ["-pie", "-static"])
@pytest.mark.parametrize("shift", [16, 32, 48, 64])
def test_musl_wherever_its_short_functions_lie(linking, shift):
    """_start and exit lack CFI, and can fit in what would be the padding before the next."""
    Path("shift.s").write_text('.section .note.GNU-stack\n.section .text.unlikely\n.balign 64\n'
                               f".cfi_startproc\n.fill {shift}\n.cfi_endproc\n")
    run(need("musl-gcc"), linking, "-O2", "-D_GNU_SOURCE", "-iquote", ROOT, "-o", "shifted",
        "shift.s", PROGRAMS / "stacks/scenes.c")
    recording = play("./shifted", "plain")
    assert_chains(recording.chains("spin"), *PLAIN, *MUSL_START)
    assert float(re.search(r"([\d.]+)% of stacks whole", recording.stderr)[1]) > 90


def test_realigned_stack():
    assert_chains(play(scene_program(), "realigned").chains("spin"),
                  "spin", "aligned", "realigned", *GLIBC_START)


def test_call_as_last_instruction():
    assert_chains(play(scene_program("-fno-align-functions"), "last_call").chains("spin"),
                  "spin", "never_returns", "last_call", *GLIBC_START)


def test_fiber_ends_at_its_entry():
    recording = play(scene_program("-static"), "fiber")
    assert recording.chains("spin") == {("spin", "in_fiber", "__start_context")}
    assert_chains(play(scene_program(), "fiber").chains("spin"), "spin", "in_fiber", ANY)


@pytest.mark.parametrize("scene, flags, prefix", [
    ("clocks", (), ()),
    ("stubs", (), ()),
    ("stubs", ("-fuse-ld=lld",), ()),
    ("stubs", ("-Wl,-z,lazy",), ("env", "LD_BIND_NOT=1")),
])
def test_assembly_reaches_the_root(scene, flags, prefix):
    samples = record("-F", 2000, "--", *prefix, scene_program(*flags), scene).samples
    first = next(sample.time for sample in samples if scene in sample.names)
    last = next(sample.time for sample in reversed(samples) if scene in sample.names)
    during = [sample for sample in samples
              if first <= sample.time <= last and not in_exec_or_exit(sample) and sample.user]
    assert len(during) >= 20
    assert_chains({tuple(sample.names) for sample in during}, "...", scene, *GLIBC_START)


def test_vfork_keeps_its_return_address_in_a_register():
    samples = record("-e", "context-switches", "-c", 1, "--", scene_program(), "vforks").samples
    waiting = [sample.names for sample in samples if "vfork" in "".join(sample.names[:1])]
    assert len(waiting) >= 20
    assert_chains(waiting, "(_.*vfork;|vfork;)?vforks", *GLIBC_START)


@x86_64_only
def test_rules_that_only_assembly_has():
    assert_chains(play(scene_program(source="odd_rules.c"), "cfa_in_register").chains("spin"),
                  "spin", "cfa_in_memory", "saved_when_aligned", "return_in_register",
                  "register_in_register", "cfa_in_register", *GLIBC_START)


@pytest.mark.parametrize("where", ["plain", "compressed", "debuglink"])
def test_only_debug_frame(where):
    """The realigned frame is one that inference gives up on, so these rules are the file's."""
    path = scene_program(NO_EH_FRAME, *["-gz"] * (where == "compressed"))
    if where == "debuglink":
        run("objcopy", "--only-keep-debug", path, "scenes.debug")
        run("objcopy", "--strip-debug", "--add-gnu-debuglink=scenes.debug", path, "scenes")
        path = "./scenes"
    assert_chains(play(path, "realigned").chains("spin"),
                  "spin", "aligned", "realigned", *GLIBC_START)


@pytest.mark.parametrize("frames", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_no_cfi_at_all(compiler, frames):
    recording = play(scene_program(NO_EH_FRAME, "-g0", frames, compiler=compiler), "plain")
    assert_chains(recording.chains("spin"), *PLAIN, *GLIBC_START)
    assert "guess" in recording.stderr


@x86_64_only
def test_what_nobody_can_unwind_is_cut_and_named():
    recording = play(scene_program(source="odd_rules.c"), "without_rules")
    assert_chains(recording.chains("spin"), "spin", "without_rules")
    assert "odd_rules" in recording.stderr


@x86_64_only
def test_native_generated_native():
    assert_chains(play(scene_program(source="odd_rules.c"), "generated").chains("spin"),
                  "spin", ANY, "generated", *GLIBC_START)


@x86_64_only
@pytest.mark.parametrize("unwind", ["kernel", "user"])
@pytest.mark.parametrize("flags", [("-pie",), ("-static", NO_EH_FRAME)])
def test_32_bit_process(flags, unwind):
    path = scene_program("-m32", *flags)
    assert_chains(play(path, "realigned", unwind=unwind).chains("spin"),
                  "spin", "aligned", "realigned", "main", ANY, ANY, "_start")
    assert_chains(play(path, "threads", unwind=unwind).chains("spin"),
                  "spin", "in_thread", ANY, ANY)


def section(path, name):
    text = run(need("readelf"), "-SW", path).stdout
    offset, size = re.search(rf"{name} +\w+ +\w+ (\w+) (\w+)", text).groups()
    return int(offset, 16), int(size, 16)


def test_corrupt_files_cost_only_their_own_stacks():
    library = scene_program("-DLIBRARY", "-shared", "-fPIC", source="guest.c")
    frames, size = section(library, ".eh_frame")
    header = section(library, ".eh_frame_hdr")[0]
    damages = [
        {frames: random.Random(1).randbytes(size)},
        {frames: b"\xff" * size},
        {frames + 17: b"\x0a" * 7},
        {0x28: struct.pack("<Q", 1 << 60)},  # e_shoff
        {0x28: struct.pack("<Q", 8), 0x3c: b"\xff" * 4},
        {0x28: struct.pack("<Q", frames), 0x3c: bytes(2), header: b"\x01\x1b\0\0\xff\xff\xff\x7f"},
    ]
    for number, damage in enumerate(damages):
        with open(shutil.copy(library, f"{number}.so"), "r+b") as file:
            for offset, data in damage.items():
                file.seek(offset)
                file.write(data)
    recording = record("-F", 2000, "--", scene_program("-DSPINS=30000000", source="guest.c"),
                       *sorted(Path.cwd().glob("*.so")))
    spins = [sample for sample in recording.samples if sample.names[:1] == ["spin"]]
    assert {sample.names[1] for sample in spins} == {"under", "beside"}
    for sample in spins:
        if sample.names[1] == "beside" or len(sample.user) > 3:
            assert is_whole(sample) and sample.names[-4] == "main", sample.names
