"""Kernels and root file systems from Debian's packages, unpacked under the build folder.

Nothing is installed: apt gets a private state for each suite and architecture, and the mirror that
the machine itself uses.
"""
import functools
import lzma
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, ROOT, need, run

GUESTS = BUILD / "guests"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"

# What mounts the host's folders, and overlayfs, in the order of loading. Some may be built in.
MODULES = """virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci netfs fscache
    9pnet 9pnet_virtio 9p overlay""".split()


def fetching(*argv, **options):
    """Runs a command that needs the mirror. If it fails, the test is skipped."""
    done = run(*argv, status=None, timeout=900, **options)
    if done.returncode:
        pytest.skip(f"cannot download from Debian: {done.stderr.strip()[-400:]}")
    return done.stdout


@functools.lru_cache(maxsize=None)
def mirrors():
    """Maps the labels "Debian" and "Debian-Security" to (address, release), from apt's lists."""
    for attempt in range(2):
        text = fetching(need("apt-get"), "indextargets", "--format",
                        "$(LABEL) $(REPO_URI) $(CODENAME)")
        rows = [line.split() for line in text.splitlines() if line.startswith("Debian")]
        if rows:
            return {row[0]: (row[1], row[2].split("-")[0]) for row in rows if len(row) == 3}
        if not attempt:
            fetching("apt-get", "-qq", "update")
    pytest.skip("cannot download from Debian: apt has no Debian mirror")


@functools.lru_cache(maxsize=None)
def apt_options(release, arch):
    state = GUESTS / "apt" / f"{release}-{arch}"
    for folder in ("lists/partial", "cache/archives/partial", "empty"):
        (state / folder).mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    suffixes = {"Debian": "", "Debian-Security": "-security"}
    (state / "sources.list").write_text("".join(
        f"deb [signed-by={KEYRING}] {mirrors()[label][0]} {release}{suffix} main\n"
        for label, suffix in suffixes.items() if label in mirrors()))
    options = [f"-o{setting}" for setting in (
        f"APT::Architecture={arch}", f"APT::Architectures={arch}", "Acquire::Languages=none",
        "APT::Install-Recommends=false", "Debug::NoLocking=true", f"Dir::Cache={state}/cache",
        f"Dir::State::Lists={state}/lists", f"Dir::State::status={state}/status",
        f"Dir::Etc::SourceList={state}/sources.list", f"Dir::Etc::SourceParts={state}/empty",
        "Dir::Cache::pkgcache=pkgcache.bin")]
    fetching("apt-get", "-qq", *options, "update")
    return options


def unfinished(folder):
    """An empty folder to fill, and then to rename to `folder`."""
    partial = folder.with_name(folder.name + ".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    return partial


def library_packages():
    """The libraries that perfwalk is built with."""
    lines = (ROOT / "tests/packages.txt").read_text().splitlines()
    return [line.split()[1] for line in lines if re.fullmatch(r"build \S+-dev", line)]


def unpack(arch, packages, folder):
    """Fills an empty folder with packages and all that they depend on."""
    (folder / "debs/partial").mkdir(parents=True)
    fetching("apt-get", "-qq", *apt_options(mirrors()["Debian"][1], arch),
             f"-oDir::Cache::archives={folder}/debs", "-dy", "install", *packages)
    for package in (folder / "debs").glob("*.deb"):
        run("dpkg-deb", "-x", package, folder)
    shutil.rmtree(folder / "debs")

    # With an absolute link, the linker would silently take the static library.
    for path in list(folder.rglob("*")):
        if path.is_symlink() and (target := os.readlink(path)).startswith("/"):
            path.unlink()
            path.symlink_to(os.path.relpath(f"{folder}{target}", path.parent))


def root(arch):
    """A root to build against and to run in, of the machine's own release."""
    packages = ["busybox-static", "libc6-dbg", "libstdc++6", "python3", "libcmocka-dev",
                *library_packages()]
    folder = GUESTS / arch / "root"
    if (folder / "packages").exists() and (folder / "packages").read_text().split() == packages:
        return folder
    partial = unfinished(folder)
    unpack(arch, packages, partial)
    for name in ("proc", "sys", "dev", "tmp", "share", "run", "bin"):
        (partial / name).mkdir(exist_ok=True)
    for name in ("lib", "lib64"):
        if not (partial / name).exists():
            (partial / name).symlink_to(f"usr/{name}")
    (partial / "packages").write_text("\n".join(packages))
    shutil.rmtree(folder, ignore_errors=True)
    return partial.rename(folder)


def add_to_root(arch, package):
    """For a large package that few tests need. What a running guest has open stays as it is."""
    done = root(arch) / f"has-{package}"
    if not done.exists():
        partial = unfinished(GUESTS / arch / package)
        unpack(arch, [package], partial)
        run("tar", "-cf", archive := partial.with_suffix(".tar"), "-C", partial, ".")
        run("tar", "-xf", archive, "--skip-old-files", "-C", done.parent)
        archive.unlink()
        shutil.rmtree(partial)
        done.touch()


def uncompressed(image):
    """An emulated x86 kernel takes ten seconds to undo its own XZ. QEMU also boots the ELF file."""
    if image[0x202:0x206] != b"HdrS":
        return image
    payload = (image[0x1f1] + 1) * 512 + int.from_bytes(image[0x248:0x24c], "little")
    if not image.startswith(b"\xfd7zXZ\0", payload):
        return image
    return lzma.LZMADecompressor().decompress(image[payload:])


def kernel(release, arch, metapackage):
    """A folder with `image`, and `modules/` numbered in the order of loading."""
    folder = GUESTS / arch / f"{release}-{metapackage}"
    if folder.exists():
        return folder
    partial, options = unfinished(folder), apt_options(release, arch)
    package = re.search(r"Depends: (linux-image-\S+)",
                        fetching("apt-cache", *options, "depends", metapackage))
    if not package:
        pytest.skip(f"cannot download from Debian: {release} has no {metapackage}")
    tree = partial / "tree"
    tree.mkdir()
    fetching("apt-get", "-qq", *options, "download", package[1], cwd=tree)
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", *tree.glob("*.deb")],
                          stdout=subprocess.PIPE) as unpacker:
        run("tar", "-x", "--wildcards", "./boot/vmlinuz-*", *(f"*/{name}.ko*" for name in MODULES),
            stdin=unpacker.stdout, cwd=tree, status=None, timeout=900)
    (partial / "image").write_bytes(uncompressed(next(tree.glob("boot/vmlinuz-*")).read_bytes()))
    (partial / "modules").mkdir()
    for number, name in enumerate(MODULES):
        for path in tree.rglob(f"{name}.ko*"):
            read = lzma.decompress if path.suffix == ".xz" else bytes
            Path(partial, f"modules/{number:02}-{name}.ko").write_bytes(read(path.read_bytes()))
    shutil.rmtree(tree)
    return partial.rename(folder)
