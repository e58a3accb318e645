"""ckptfs on other machines: a fresh Debian 13, older kernels, a live systemd and power cuts.

Usage, as root, with mmdebstrap and qemu-system-x86: python -m tests.trials.machine [PART...]

kernels  the mount, crash, restore and bisect tests in a guest, as an ordinary user
logins   `mount --persist` through logins and logouts; newgrp; AppArmor
memory   reading three times as much as the guest has memory
cuts     power cuts under load
drops    the same on this machine, where an ext4 image drops what it has not written
disks    more tests like those of `kernels`, on this machine, over btrfs and xfs
suite    every test, as an ordinary user in the Debian root, on this machine's kernel
vagrant  `vagrant up` and the manual's steps, on a Debian 12 box that is made here; it also needs
         vagrant-libvirt, libvirt-daemon-system and qemu-utils
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.trials.machine import debian, guest, loop_disk, power_cuts

SHORT = [
    "tests/server/test_permissions.py::test_acls_are_kept_inherited_and_copied",
    "tests/server/test_permissions.py::test_writing_clears_setuid_bits",
    "tests/daemon/test_crashes.py::test_a_shell_inside_carries_on_after_the_server_is_killed",
    "tests/restore/test_restore.py::test_bytes_modes_links_and_types_come_back",
    "tests/experiments/test_bisect.py::test_each_run_starts_clean_and_skipped_folders_cannot_be_harmed",
]  # fmt: skip
"""Emulation is some fifteen times slower, so a guest runs only these, unless told otherwise."""
LONG = [
    *dict.fromkeys(test.partition("::")[0] for test in SHORT),
    "tests/server/test_passthrough.py",
    "tests/daemon/test_mounting.py",
    "tests/health/test_moved_folders.py",
]
SUBVOLUME = "tests/server/test_other_file_systems.py::test_btrfs_subvolumes_repeat_inode_numbers"
_PRESSURE = """
uname -r; login 'mkdir -p work/node_modules; cd work/node_modules; truncate -s 512k $(seq 1500)
    ckptfs mount ..; cd .
    for _ in 1 2 3; do ls | shuf | timeout 900 xargs head -qc 70000 >/dev/null & done
    timeout 900 cat * >/dev/null; wait; ckptfs save' && echo "ok: reached the end"
grep -E '^(pgsteal_(direct|kswapd)|slabs_scanned) ' /proc/vmstat
"""


def _show(machine):
    lines = []
    for line in machine:
        print(line, flush=True)
        lines.append(line)
    return "ok: reached the end" in lines and not any("FAILED" in line for line in lines)


def kernels(root, image, arguments):
    tests = " ".join(LONG if arguments.long else SHORT)
    pytest = f"pytest -v --assert=plain --color=no --timeout 900 {tests}"
    script = f'uname -r; login "cd {debian.CLONE}; {pytest}" && echo "ok: reached the end"'
    results = []
    for kernel in arguments.kernel:
        with guest.boot(root, kernel, image, script) as machine:
            results.append(_show(machine))
    return all(results)


def logins(root, image, arguments):
    script = Path(__file__).with_name("logins.sh").read_text()
    with guest.boot(root, arguments.kernel[-1], image, script) as machine:
        return _show(machine)


def memory(root, image, arguments):
    with guest.boot(root, arguments.kernel[0], image, _PRESSURE, memory=256) as machine:
        return _show(machine)


def cuts(root, image, arguments):
    boot = power_cuts.guests(root, image, arguments.kernel)
    return power_cuts.run(boot, arguments.cuts, arguments.seed)


def drops(root, image, arguments):
    with loop_disk.image("ext4") as disk:
        return power_cuts.run(partial(loop_disk.boot, disk), arguments.cuts, arguments.seed)


def disks(root, image, arguments):
    results = []
    for kind in ("btrfs", "xfs"):
        with loop_disk.image(kind) as disk, loop_disk.mounted(disk) as point:
            files = [*LONG, *[SUBVOLUME] * (kind == "btrfs")]
            pytest = [sys.executable, "-m", "pytest", "-qrs", f"--basetemp={point}/tests"]
            print(kind, flush=True)
            results.append(subprocess.run([*pytest, *files], cwd=debian.CHECKOUT).returncode)
    return not any(results)


def suite(root, image, arguments):
    if micromamba := shutil.which("micromamba"):  # For the programs that Debian lacks.
        shutil.copy(micromamba, root.path / "usr/local/bin")
    return not root.run(f"cd {debian.CLONE}; scripts/test -n 2 -q -rsfE", check=False).returncode


def vagrant(root, image, arguments):
    apart = ["nice", "unshare", "--mount-proc", "--pid", "--kill-child"]
    script, box = Path(__file__).with_name("vagrant.sh"), arguments.keep_in.resolve() / "box"
    command = [*apart, "bash", script, debian.CHECKOUT, box, arguments.mirror or ""]
    with tempfile.TemporaryDirectory() as home:
        environment = {"HOME": home, "PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"}
        return not subprocess.run(command, env=environment, stdin=subprocess.DEVNULL).returncode


PARTS = {
    part.__name__: part for part in (kernels, logins, memory, cuts, drops, disks, suite, vagrant)
}
_WITHOUT_DEBIAN = {"drops", "disks", "vagrant"}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default all")
    parser.add_argument("--kernel", nargs="+", choices=debian.KERNELS, default=[*debian.KERNELS])
    parser.add_argument("--long", action="store_true", help="in a guest, all the tests of `disks`")
    parser.add_argument("--cuts", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--mirror", help="the address of a Debian mirror, for the first run")
    parser.add_argument(
        "--keep-in",
        type=Path,
        default=Path("/var/tmp/ckptfs-machine"),
        help="where the root and its disk are built once; delete it to start afresh",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    root, image = debian.Root(arguments.keep_in / "root"), arguments.keep_in / "disk.img"
    parts = arguments.parts or list(PARTS)
    if not _WITHOUT_DEBIAN.issuperset(parts):
        if not image.exists():
            if not arguments.mirror:
                parser.error("building Debian needs --mirror")
            arguments.keep_in.mkdir(parents=True, exist_ok=True)
            root.build(arguments.mirror)
            guest.make_disk(root, image)
        root.take_checkout()
    failed = [name for name in parts if not PARTS[name](root, image, arguments)]
    sys.exit(f"These parts failed: {' '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
