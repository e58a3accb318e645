"""Runs an already built pjdfstest on a plain directory and on a mount, and compares. Needs root.

Usage: python -m tests.trials.posix PATH_TO_PJDFSTEST
"""

import subprocess
import sys
from pathlib import Path

from tests.support import clean_environment
from tests.trials import scratch_workspace


def outcomes(script, directory):
    options = {"cwd": directory, "env": clean_environment(), "capture_output": True, "text": True}
    lines = subprocess.run(["sh", script], errors="replace", **options).stdout.splitlines()
    return [line for line in lines if line.startswith(("ok", "not ok"))]


if __name__ == "__main__":
    suite = Path(sys.argv[1]).resolve() / "tests"
    checks, plain_failures, only_on_mount = 0, 0, []
    with scratch_workspace() as (folder, scratch):
        scratch.chmod(0o755)
        (scratch / "plain").mkdir()
        folder.mount(allow_other=True)
        for script in sorted(suite.glob("*/*.t")):
            plain, mounted = outcomes(script, scratch / "plain"), outcomes(script, folder.root)
            checks += len(mounted)
            plain_failures += sum(line.startswith("not") for line in plain)
            if len(plain) != len(mounted):
                print(f"{script}: {len(plain)} checks on the plain directory, {len(mounted)} here")
            for expected, line in zip(plain, mounted, strict=False):
                if line.startswith("not") and not expected.startswith("not"):
                    only_on_mount.append(line)
                    print(script.relative_to(suite), line, flush=True)
        folder.ckptfs("verify")
        assert "Traceback" not in folder.log_text(), folder.log_text()
    print(f"{checks} checks; {plain_failures} fail on the plain directory,", end=" ")
    print(f"{len(only_on_mount)} more on the mount")
    sys.exit(bool(only_on_mount))
