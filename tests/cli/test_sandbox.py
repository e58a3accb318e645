"""Commands from a sandbox like Codex's: `connect` fails, and the store is read-only."""

import json
import platform
import sys

import pytest

from ckptfs.cli import bridge
from tests.support import BIN, run_detached

CONNECT = {"x86_64": 42, "aarch64": 203}[platform.machine()]
BAR_SOCKETS = f"""
import ctypes, os, struct, sys
rules = [(0x20, 0, 0, 0), (0x15, 0, 1, {CONNECT}), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0  # PR_SET_NO_NEW_PRIVS
assert prctl(22, 2, struct.pack("HP", len(rules), ctypes.addressof(code)), 0, 0) == 0  # seccomp
os.execv(sys.argv[1], sys.argv[1:])
"""
HIDE_STORE = 'mount -t tmpfs -o ro none "$CKPTFS_HOME" && exec "$@"'
SANDBOXES = {
    "no sockets": [sys.executable, "-c", BAR_SOCKETS],
    "no store": ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", HIDE_STORE, "sh"],
}


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_save_log_and_diff_go_through_the_mount(sandbox, mounted):
    def inside(*words, check=True):
        command = [*SANDBOXES[sandbox], f"{BIN}/ckptfs", *words]
        return run_detached(command, mounted.root / "src", check=check)

    mounted.sh("mkdir src; echo one >src/a; echo one >b")
    saved = json.loads(inside("--json", "save", "first", "-m", "-- it's mine").stdout)
    mounted.sh(r"printf 'tw\xff\n' | tee src/a >b")
    (listed,) = json.loads(inside("log", "--json", "--grep", "mine").stdout)
    assert (listed["id"], listed["message"]) == (saved["id"], "-- it's mine")
    patch = inside("diff", "first", "--", "a").stdout
    assert "+tw\udcff" in patch and "b/b" not in patch
    assert inside("search", "one", "a").stdout.split()[-3:] == ["gone", "a:1", "one"]
    assert json.loads(inside("blame", "a", "--at", "first", "--json").stdout)[0]["text"] == "one"

    unknown = inside("diff", "frist", check=False)
    assert unknown.returncode == 1 and "Did you mean first" in unknown.stderr
    refused = inside("delete", "first", check=False)
    assert refused.returncode == 1 and "sandbox" in refused.stderr


@pytest.mark.parametrize(
    "request_",
    [
        {"words": ["purge", "a"]},
        {"words": ["delete", "1"]},
        {"words": ["log"], "directory": ".."},
        {"words": ["diff", "../other"]},
        {"words": ["diff", "1...."]},
        {"words": ["save", "--conversation", "chat.json"]},
        {"words": ["review", "--keep-all"]},
        {"words": ["sessions", "end"]},
        {"words": [1]},
        [],
    ],
)
def test_the_bridge_refuses_all_but_harmless_commands(request_, folder):
    folder.configure()
    code, errors = json.loads(bridge.answer(json.dumps(request_).encode(), str(folder.root)))
    assert code == 1
    assert "not available in a sandbox" in errors or "A request is JSON" in errors
