"""A kernel booted under QEMU, which runs shell commands. Recordings are judged on the host."""
import functools
import os
import platform
import re
import select
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import debian
from harness import BUILD, PROGRAMS, ROOT, need, run
from recording import Recording

READY = re.compile(rb"guest is ready: (\d+)\s")
KERNEL_TROUBLE = re.compile(rb"Kernel panic|BUG:|WARNING:|Oops|soft lockup")

# With a thread for each CPU, QEMU 7.2 can go on running code that another CPU has just rewritten.
# The kernel patches its scheduler when the first perf event opens, and crashes on half a patch.
EMULATION = "tcg,thread=single"


@dataclass(frozen=True)
class Architecture:
    name: str  # as uname gives it
    debian: str
    console: str
    machine: str


X86_64 = Architecture("x86_64", "amd64", "ttyS0", "-M q35 -cpu max,la57=off")
# The standard algorithm for signing pointers, and SVE, are slow to emulate.
ARM64 = Architecture("aarch64", "arm64", "ttyAMA0",
                     "-M virt,gic-version=3 -cpu max,pauth-impdef=on,sve=off")


@dataclass(frozen=True)
class Kernel:
    name: str
    arch: Architecture
    release: str
    metapackage: str


KERNELS = [
    Kernel("x86_64-5.10", X86_64, "bullseye", "linux-image-amd64"),
    Kernel("x86_64-6.1", X86_64, "bookworm", "linux-image-amd64"),
    Kernel("x86_64-6.12", X86_64, "bookworm", "linux-image-6.12-amd64"),
    Kernel("arm64-6.1", ARM64, "bookworm", "linux-image-arm64"),
    Kernel("arm64-6.12", ARM64, "bookworm", "linux-image-6.12-arm64"),
    Kernel("arm64-6.12-16k", ARM64, "bookworm", "linux-image-6.12-arm64-16k"),
]


def compiler(arch):
    triple = f"{arch.name}-linux-gnu"
    if arch.name == platform.machine():
        return [need("gcc")]

    # A cross compiler would prefer a C library of its own, if one is installed.
    root = debian.root(arch.debian)
    return [need(f"{triple}-gcc"), f"--sysroot={root}", f"-B{root}/usr/lib/{triple}",
            f"-L{root}/usr/lib/{triple}", f"-isystem{root}/usr/include/{triple}",
            f"-isystem{root}/usr/include"]


@functools.lru_cache(maxsize=None)
def build(arch, *names):
    """Builds files of the build folder for an architecture, and returns their paths."""
    folder, settings = BUILD, []
    if arch.name != platform.machine():
        folder, root = debian.GUESTS / arch.debian / "build", debian.root(arch.debian)
        libraries = f"{root}/usr/lib/{arch.name}-linux-gnu"
        settings = [
            f"CC={' '.join(compiler(arch))}", f"SYSROOT={root}", "CFLAGS=-O1",
            f"LDFLAGS=-Wl,-rpath-link={libraries}:{root}/lib/{arch.name}-linux-gnu",
            f"PKG_CONFIG=PKG_CONFIG_SYSROOT_DIR={root} "
            f"PKG_CONFIG_LIBDIR={libraries}/pkgconfig:{root}/usr/share/pkgconfig pkg-config"]
    folder = Path(os.path.relpath(folder, ROOT))
    targets = [folder / name for name in names]
    run("make", "-s", f"-j{os.cpu_count()}", f"BUILD={folder}", *settings, *targets, cwd=ROOT,
        timeout=1800)
    return [ROOT / target for target in targets]


class Guest:
    """The host's folder `share` is the guest's /share."""

    def __init__(self, kernel, share):
        self.kernel, self.arch, self.share = kernel, kernel.arch, share
        self.console = b""
        root = self.root = debian.root(self.arch.debian)
        files = debian.kernel(kernel.release, self.arch.debian, kernel.metapackage)
        for folder in ("bin", "home"):
            (share / folder).mkdir()
        for program in build(self.arch, "perfwalk", "perfwalk-static", "tests/guests/verify"):
            shutil.copy(program, share / "bin")
        exported = "security_model=none,multidevs=remap"
        self.qemu = subprocess.Popen(
            [need(f"qemu-system-{self.arch.name}"), *self.arch.machine.split(), "-accel", EMULATION,
             "-smp", "2", "-m", "1G", "-nodefaults", "-no-reboot", "-display", "none", "-nic",
             "none", "-serial", "stdio", "-kernel", files / "image",
             "-initrd", self.make_initrd(root, files),
             "-append", f"console={self.arch.console} loglevel=5 panic=-1 mitigations=off "
                        "cryptomgr.notests no_timer_check",
             "-virtfs", f"local,path={root},mount_tag=root,readonly=on,{exported}",
             "-virtfs", f"local,path={share},mount_tag=share,{exported}"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0)

    def make_initrd(self, root, files):
        tree = self.share / "initrd"
        shutil.copytree(files / "modules", tree / "modules")
        (tree / "bin").mkdir()
        shutil.copy(next(root.glob("**/bin/busybox")), tree / "bin")
        shutil.copy(Path(__file__).with_name("init"), tree)
        names = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
        run(need("cpio"), "-o", "-H", "newc", "-O", "../initrd.cpio", input=names, cwd=tree)
        return self.share / "initrd.cpio"

    def stop(self):
        self.qemu.kill()
        self.qemu.communicate()

    def wait(self, seconds=300):
        """Waits until the guest is ready for a command, and returns the last one's status."""
        start, deadline = len(self.console), time.monotonic() + seconds
        while not (ready := READY.search(self.console, start)):
            left = max(deadline - time.monotonic(), 0)
            readable = select.select([self.qemu.stdout], [], [], left)[0]
            more = self.qemu.stdout.read(65536) if readable else b""
            if not more:
                self.qemu.kill()
            assert more, f"the guest stopped answering:\n{self.console[-4000:].decode('latin1')}"
            self.console += more
        assert not start or not KERNEL_TROUBLE.search(self.console, start), self.console[start:]
        return int(ready[1])

    def run(self, script, status=0):
        """Runs shell commands in /share; the first that fails ends them. Returns both outputs."""
        (self.share / "job").write_text(f"set -e\ncd /share\n{script}\n")
        self.qemu.stdin.write(b"\n")
        found = self.wait()
        stdout, stderr = ((self.share / name).read_text(errors="replace")
                          for name in ("stdout", "stderr"))
        print(script, stderr, sep="\n")
        self.link_debug_files()
        assert status in (None, found), f"{script} gave {found}:\n{stdout}{stderr}"
        return stdout, stderr

    def link_debug_files(self):
        """Puts the root's debug files where the host's perf looks: beside the cached binaries."""
        for entry in self.share.glob("home/.debug/.build-id/*/*"):
            debug = self.root / f"usr/lib/debug/.build-id/{entry.parent.name}/{entry.name}.debug"
            if debug.exists() and not (entry / "debug").exists():
                (entry / "debug").symlink_to(debug)

    def record(self, arguments, unwind="kernel", script="{}", output=None):
        """Runs `perfwalk record`, at the {} of `script`."""
        choice = f"--unwind={unwind}" if unwind else ""
        output = output or f"{len(list(self.share.glob('*.data')))}.data"
        command = script.format(f"perfwalk record -o {output} {choice} {arguments}")
        return Recording(self.share / output, *self.run(command))

    def program(self, source, *flags):
        """Builds a file of tests/programs as harness.program() does, and returns its command."""
        name = re.sub(r"\W+", "_", "".join((Path(source).stem, *flags)))
        if not (self.share / "bin" / name).exists():
            run(*compiler(self.arch), "-O2", "-g", "-fomit-frame-pointer", "-D_GNU_SOURCE",
                "-pthread", "-iquote", ROOT, "-o", self.share / "bin" / name, PROGRAMS / source,
                *flags)
        return name
