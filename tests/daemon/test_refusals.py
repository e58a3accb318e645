"""Mounts that the machine does not allow, or allows only in part."""

import os
import shutil
import sys

import pytest

from ckptfs.daemon import fusermount, mounting
from ckptfs.errors import CkptfsError, Refused
from ckptfs.health import disks, doctor
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.protocol import process
from ckptfs.store import location
from tests.support import BIN, run_detached


@pytest.fixture
def refuse(tmp_path, monkeypatch):
    """Puts a fusermount3 on the PATH that fails if its words match a pattern."""
    real, wrapper = shutil.which("fusermount3"), tmp_path / "fusermount3"
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def install(pattern, reason):
        wrapper.write_text(
            f'#!/bin/sh\ncase "$*" in {pattern}) echo "fusermount3: {reason}" >&2; exit 1; esac\n'
            f'exec {real} "$@"\n'
        )
        wrapper.chmod(0o755)

    return install


@pytest.fixture
def start_python_with(monkeypatch):
    """Has the background processes run some code first."""

    def install(code):
        def python(module, *arguments):
            run = f"{code}\nimport runpy; runpy.run_module({module!r}, run_name='__main__')"
            return [sys.executable, "-P", "-c", run, *arguments]

        monkeypatch.setattr(process, "python", python)

    return install


@pytest.mark.parametrize("denied", ["*,suid*", "*noatime*"])
def test_options_that_apparmor_denies_are_given_up(folder, refuse, denied):
    refuse(denied, "mount failed: Permission denied")
    folder.mount().sh("echo 1 >a; rm a")
    assert folder.versions("a") == [b"1\n"]
    assert bool(os.statvfs(folder.root).f_flag & os.ST_NOATIME) == (denied != "*noatime*")


@pytest.mark.parametrize(
    ("reason", "hint"),
    [
        ("mount failed: Permission denied", "AppArmor lets"),
        ("mounting over filesystem type 0x01021997 is forbidden", "WSL"),
        ("mount failed: Operation not permitted", "container"),
    ],
)
def test_each_refusal_has_its_own_hint(folder, refuse, monkeypatch, reason, hint):
    monkeypatch.setattr(fusermount, "_APPARMOR_PROFILE", __file__)
    refuse("-o*", reason)
    with pytest.raises(Refused, match=reason) as caught:
        folder.mount()
    assert hint in caught.value.hint


@pytest.mark.expects_faults
def test_a_failed_start_shows_its_cause(folder, start_python_with):
    start_python_with("import os; del os.pipe2")
    with pytest.raises(CkptfsError, match=r"did not start: AttributeError: .*pipe2"):
        mounting.mount(str(folder.root))
    assert not folder.place.mounted


def test_doctor_fails_if_a_real_mount_does(tmp_path, start_python_with):
    def trial():
        return next(c for c in doctor.checks(OpenWorkspace(tmp_path)) if c.name == "mount")

    assert trial().ok
    lacking = [sys.executable, "-c", "import os; os.lacking"]
    start_python_with(f"from ckptfs.protocol import process; process.python = lambda *_: {lacking}")
    assert not (failed := trial()).ok and "has no attribute 'lacking'" in failed.detail


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can take on any group")
def test_another_group_is_told_the_cause_and_the_cure(mounted):
    def ckptfs(*words):
        command = ["setpriv", "--regid=54321", "--keep-groups", f"{BIN}/ckptfs", *words]
        return run_detached(command, "/", check=False)

    for words in (["mount"], ["status"], ["log"], ["run", "--", "true"], ["doctor"]):
        done = ckptfs("-C", mounted.root, *words)
        assert "Run `newgrp root`" in done.stdout + done.stderr, words
        assert done.returncode == (words[0] not in ("status", "log")), words
    assert ckptfs("unmount", mounted.root).returncode == 0
    assert ckptfs("mount", "--allow-other", mounted.root).returncode == 0
    mounted.sh("echo 1 >a")


def test_a_python_without_memfd_create_mounts(folder, start_python_with):
    start_python_with("import os; vars(os).pop('memfd_create', None)")
    folder.mount().sh("echo 1 >a; rm a")
    assert folder.versions("a") == [b"1\n"]


def test_the_library_path_is_passed_on_but_for_what_leads_into_a_workspace(folder, tmp_path):
    (tmp_path / "link").symlink_to(folder.root)
    given = {"LD_LIBRARY_PATH": f"lib::{folder.root}/lib:{tmp_path}/link/lib:{tmp_path}/lib"}
    unit = folder.json("mount", "--persist", env=given)["unit"]
    wanted = f"LD_LIBRARY_PATH={tmp_path}/lib"
    with open(f"/proc/{folder.status()['pids']['server']}/environ") as file, open(unit) as text:
        assert wanted in file.read().split("\0") and f'"{wanted}"' in text.read()


def test_a_home_on_a_network_disk_is_named(monkeypatch):
    lines = [b"1 0 8:1 / / rw - ext4 /dev/sda1 rw", b"2 1 0:9 / /home rw - autofs auto rw"]
    lines += [b"3 2 0:8 / /home rw - nfs4 host:/home rw", b"4 3 8:2 / /home/ssd rw - xfs /dev/b rw"]
    with monkeypatch.context() as patch:
        patch.setattr(location, "mount_table", lambda: list(map(location.Mount, lines)))
        found = [disks.warning(path) for path in ("/home/me/ckptfs", "/home/ssd/ckptfs", "/homely")]
    assert "(nfs4)" in found[0] and found[1:] == [None, None]
