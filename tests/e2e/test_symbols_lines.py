"""Lines and inline frames that take more than opening a file: packages, compression, modules."""
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import PROGRAMS, need, perfwalk, run
from naming import (build_id, every_offset, functions, inlined, save_kallsyms, symbolize,
                    write_recording)

TEXT = 0xffffffff81000000
MODULE = 0xffffffffc0000000
KERNEL_ID = "12" * 20
FLAGS = ("-O2", "-g", "-fPIC")
SOURCE = PROGRAMS / "naming/module.c"


@pytest.mark.parametrize("compiler, version, packer", [
    ("gcc", 4, "dwp"), ("clang", 4, "llvm-dwp"), ("clang", 5, "llvm-dwp")])
def test_package_says_what_its_dwo_files_said(compiler, version, packer):
    for source in (PROGRAMS / "server.c", SOURCE, PROGRAMS / "plugin.c"):
        run(need(compiler), *FLAGS, "-gsplit-dwarf", f"-gdwarf-{version}", "-D_GNU_SOURCE",
            "-iquote", PROGRAMS.parent.parent, "-c", source)
    run(compiler, "server.o", "module.o", "plugin.o", "-o", "app")
    path, offsets = Path("app").resolve(), every_offset("app")
    expected = symbolize(path, offsets)
    assert ["store", "store_both", "leave"] in [[frame.name for frame in each.frames]
                                                for each in expected[0]]
    run(need(packer), "-o", "app.dwp", *Path().glob("*.dwo"))
    for dwo in Path().glob("*.dwo"):
        dwo.unlink()
    assert symbolize(path, offsets) == expected

    whole = Path("app.dwp").read_bytes()
    Path("app.dwp").write_bytes(whole[:len(whole) // 2])
    assert "or put its .dwp file beside it" in symbolize(path, offsets)[1]


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections_say_what_plain_ones_say(method):
    plain, packed = inlined(), Path("packed").resolve()
    run("objcopy", f"--compress-debug-sections={method}", plain, packed)
    offsets = every_offset(plain)
    expected = symbolize(plain, offsets)
    assert packed.stat().st_size < plain.stat().st_size
    assert any(len(each.frames) > 1 and each.frames[0].line for each in expected[0])
    assert symbolize(packed, offsets) == expected


@pytest.mark.parametrize("at, damage", [(8, b"\xff" * 7), (8, b"\1"), (60, b"\xff" * 8)],
                         ids=["a huge size", "another size", "the stream"])
def test_a_damaged_compressed_section_leaves_the_symbols(at, damage):
    packed, bare = Path("packed").resolve(), Path("bare").resolve()
    run("objcopy", "--compress-debug-sections=zlib", inlined(), packed)
    run("objcopy", "--strip-debug", inlined(), bare)
    start = re.search(r"\.debug_info +PROGBITS +\w+ (\w+)", run("readelf", "-SW", packed).stdout)[1]
    with packed.open("r+b") as file:
        file.seek(int(start, 16) + at)
        file.write(damage)
    offsets = every_offset(bare)
    assert symbolize(packed, offsets)[0] == symbolize(bare, offsets)[0]


@pytest.mark.parametrize("place", ["itself", "compressed", "debug file"])
def test_module(place):
    """The same code as a library is the reference. The kernel has put the sections elsewhere."""
    run("gcc", *FLAGS, "-c", SOURCE)
    run("ld", "-r", "--build-id", "module.o", "-o", "my.ko")
    run("ld", "-shared", "module.o", "-o", "my.so")
    identity, spans = build_id("my.ko"), functions("my.so")
    starts = {"probe": MODULE, "leave": MODULE + 0x740}
    expected = symbolize(Path("my.so").resolve(), [at for name in starts for at in spans[name]])[0]
    addresses = [start + at for name, start in starts.items() for at in range(len(spans[name]))]
    save_kallsyms(KERNEL_ID, f"{TEXT:x} T _text\n" + "".join(
        f"{start:x} t {name}\t[my]\n" for name, start in starts.items()))
    path = Path("my.ko.xz" if place == "compressed" else "my.ko").resolve()
    if place == "compressed":
        run(need("xz"), "my.ko")
    elif place == "debug file":
        run("objcopy", "--only-keep-debug", "my.ko", "my.debug")
        run("objcopy", "--strip-debug", "--add-gnu-debuglink=my.debug", "my.ko")
    found, warnings = symbolize(path, addresses, "--base", f"{MODULE:x}", "--kernel", KERNEL_ID,
                                "--build-id", identity)
    assert [each.frames for each in found] == [each.frames for each in expected] and not warnings

    # As perfwalk records it, a module has a name and no path.
    os.makedirs("lib/modules")
    os.symlink("../..", "lib/modules/9.9")
    os.symlink("home/.debug", ".debug")
    Path("modules.dep").write_text(f"kernel/other.ko: {path.name}\n{path.name}:\n")
    if place != "debug file":
        assert symbolize("[my]", addresses, "--base", f"{MODULE:x}", "--kernel", KERNEL_ID,
                         "--build-id", identity, "--symfs", ".", "--release", "9.9") == (found, "")

    write_recording("perf.data", [(TEXT, 0x200, TEXT, "[kernel.kallsyms]_text", KERNEL_ID),
                                  (MODULE, 0x1000, 0, path, identity)], [[at] for at in addresses])
    convert = ("convert", "-f", "callgrind", "-o", "-", "-i")
    before = perfwalk(*convert, "perf.data")
    perfwalk("archive")
    path.unlink()
    Path("my.debug").unlink(missing_ok=True)
    assert not perfwalk(*convert, "perf.data").stderr
    shutil.rmtree(Path(os.environ["HOME"], ".debug"))
    after = perfwalk(*convert, "perf.data.tar.zst")
    assert (after.stdout, after.stderr) == (before.stdout, "") and "store_both" in after.stdout
