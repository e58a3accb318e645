"""Another commit's ckptfs, to run beside today's."""

import compileall
import subprocess
import sysconfig
import venv
from pathlib import Path

CLONE = Path(__file__).parents[1]


def install(commit, top):
    """Returns a folder with `python` and `ckptfs` of a commit, over today's libraries."""
    archive = ["git", "-c", "safe.directory=*", "archive", commit, "ckptfs", "docs"]
    code = subprocess.check_output(archive, cwd=CLONE)
    subprocess.run(["tar", "-xC", top], input=code, check=True)
    compileall.compile_dir(top / "ckptfs", quiet=1)
    venv.create(top / "venv", symlinks=True)
    (libraries,) = top.glob("venv/lib/python*/site-packages")
    (libraries / "commit.pth").write_text(f"{top}\n{sysconfig.get_path('purelib')}\n")
    program = top / "venv/bin/ckptfs"
    program.write_text(f'#!/bin/sh\nexec {top}/venv/bin/python -P -m ckptfs "$@"\n')
    program.chmod(0o755)
    return program.parent
