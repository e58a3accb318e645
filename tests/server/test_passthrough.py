"""The live tree behaves as a plain directory does."""

import contextlib
import ctypes
import errno
import fcntl
import os
import re
import socket
import threading

import pytest

from ckptfs.server.listings import with_offsets
from tests.support import snapshot, wait_for
from tests.trials import exerciser

AT_FDCWD = -100
RWF_NOAPPEND = 0x20


def rename2(old, new, flags):
    libc = ctypes.CDLL(None, use_errno=True)
    failed = libc.renameat2(AT_FDCWD, bytes(old), AT_FDCWD, bytes(new), flags)
    return ctypes.get_errno() if failed else 0


def test_truncation_on_open(mounted):
    assert mounted.sh("printf 0123456789 >a; printf ab >a; cat a").stdout == "ab"


def test_truncating_a_new_empty_file_still_moves_its_times(mounted):
    path = mounted.root / "stamp"
    path.touch(exist_ok=False)
    made = path.stat()

    def has_moved():
        os.close(os.open(path, os.O_WRONLY | os.O_TRUNC))
        now = path.stat()
        return now.st_mtime_ns > made.st_mtime_ns and now.st_ctime_ns > made.st_ctime_ns

    wait_for(has_moved)
    assert mounted.versions("stamp")[-1] == b""


def test_a_write_may_opt_out_of_appending(mounted, tmp_path):
    def written(path):
        with open(path, "ab", buffering=0) as file:
            file.write(b"abcdef")
            with contextlib.suppress(OSError):  # Linux 6.9 added the flag.
                os.pwritev(file.fileno(), [b"X"], 0, RWF_NOAPPEND)
            file.write(b"g")
        return path.read_text()

    assert written(mounted.root / "a") == written(tmp_path / "plain")


def test_birth_times_are_those_of_the_real_files(folder):
    folder.sh("echo old >a; mkdir d; ln -s a link; mkfifo pipe; touch -d 2001-02-03 a")
    show = "stat -c '%n %i %f %h %u %g %s %b %y %z %w' . a d link pipe"
    plain = folder.sh(show).stdout
    shown = folder.mount().sh(show).stdout
    if "statx" in folder.status()["counters"]:
        assert shown == plain
    else:
        assert tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 6)
    assert folder.sh("stat -c '%s %W' .checkpoints/1/a").stdout == "4 0\n"


def test_a_request_that_is_set_aside_counts_once(mounted):
    mounted.sh("touch old; head -c 20M /dev/zero >large; mv large old")
    assert mounted.status()["counters"]["rename"] == 1


def test_rename_flags(mounted):
    mounted.sh("echo file >a; mkdir d; echo inside >d/f")
    a, d = mounted.root / "a", mounted.root / "d"
    assert rename2(a, d, 1) == errno.EEXIST
    assert rename2(a, d, 2) == 0
    assert mounted.sh("echo more >>a/f; cat d a/f").stdout == "file\ninside\nmore\n"
    assert snapshot(mounted.checkpoint(mounted.save())) == snapshot(mounted.root)


@pytest.mark.parametrize("size", [10, 5_000_000])
def test_an_unlinked_file_stays_usable_and_its_own(mounted, size):
    with open(mounted.root / "a", "w+b", buffering=0) as file:
        file.write(b"x" * size)
        os.unlink(mounted.root / "a")
        mounted.sh("for i in $(seq 300); do echo new >n$i; done")
        os.pwrite(file.fileno(), b"still", 0)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        assert os.pread(file.fileno(), 6, 0) == b"stillx"
        assert os.fstat(file.fileno()).st_nlink == 0
    assert set(mounted.sh("cat n*").stdout.split()) == {"new"}
    assert mounted.versions("a") == [b"x" * size]


def test_deleting_while_listing_misses_nothing(folder):
    folder.sh("mkdir d; cd d; seq 3000 | xargs touch")
    for entry in os.scandir(folder.mount().root / "d"):
        os.unlink(entry.path)
    assert os.listdir(folder.root / "d") == []


def test_locks_sockets_fifos_and_programs(mounted):
    mounted.sh("cp /bin/echo mine; ./mine; mkfifo pipe; touch lock")
    with open(mounted.root / "lock") as held, socket.socket(socket.AF_UNIX) as listener:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert mounted.sh("flock -n lock true", check=False).returncode == 1
        listener.bind(str(mounted.root / "s"))
        assert sorted(os.listdir(mounted.checkpoint(mounted.save()))) == ["lock", "mine"]
    assert mounted.sh("echo through >pipe & cat pipe").stdout == "through\n"


def test_odd_names_and_deep_paths(mounted):
    for name in (b"\xff\xfe", b"new\nline", b" ", b"x" * 255):
        with open(os.path.join(bytes(mounted.root), name), "wb") as file:
            file.write(name)
    mounted.sh("p=$(printf 'd/%.0s' $(seq 300)); mkdir -p $p; echo deep >$p/f")
    assert snapshot(mounted.checkpoint(mounted.save())) == snapshot(mounted.root)


def test_extended_attributes_are_unharmed_and_can_pass_through(folder):
    path = folder.root / "a"
    path.write_text("1")
    os.setxattr(path, "user.tag", b"mine")
    folder.configure(xattrs=False).mount().sh("echo 2 >a; chmod 600 a")
    with pytest.raises(OSError, match="not supported"):
        os.getxattr(path, "user.tag")
    folder.unmount()
    folder.configure(xattrs=True).mount()
    os.setxattr(path, "user.other", b"new")
    assert {name: os.getxattr(path, name) for name in os.listxattr(path)} == {
        "user.tag": b"mine",
        "user.other": b"new",
    }


def test_read_ahead_never_outlives_its_reader(folder):
    """If it did, a server that is short of memory could deadlock on evicting the file."""
    (folder.root / "a").write_bytes(bytes(1 << 20))
    with open(folder.mount().root / "a", "rb") as file, folder.paused("server"):
        arguments = (file.fileno(), 0, 0, os.POSIX_FADV_WILLNEED)
        reader = threading.Thread(target=os.posix_fadvise, args=arguments)
        reader.start()
        reader.join(0.3)
        is_held = reader.is_alive()
    reader.join()
    assert is_held


def test_make_does_nothing_the_second_time(mounted):
    mounted.sh("echo 'int main(){}' >m.c; printf 'm: m.c\\n\\tcc -o m m.c\\n' >Makefile; make")
    mounted.save()
    assert mounted.sh("make -q && ./m", check=False).returncode == 0


def test_random_reads_writes_truncates_and_maps(mounted, tmp_path):
    assert exerciser.run(mounted, tmp_path / "plain", steps=600, seed=1) > 0


def test_stress_ng_finds_nothing(mounted):
    stressors = "--hdd 1 --hdd-bytes 4M --rename 1 --dentry 1 --dentries 200"
    result = mounted.sh(f"stress-ng --verify --timeout 1 --temp-path . {stressors}")
    assert "successful run completed" in result.stderr + result.stdout


def test_offsets_in_a_listing_fit_32_bits_and_outlast_a_name_with_the_same_hash():
    twins, shifted = [b"f17696", b"f33947"], {}
    (first, _), second = with_offsets(twins, shifted)
    assert second == (first + 1, twins[1]) and first + 1 < 2**31
    assert with_offsets(twins[1:], {}) == [(first, twins[1])]
    assert with_offsets(twins[1:], shifted) == with_offsets(twins[1:], shifted) == [second]
