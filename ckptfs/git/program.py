"""The one way to run git. Only the user's own applies filters and settings as they expect."""

import os
import subprocess
from collections.abc import Mapping

from ckptfs.errors import CkptfsError, NotFound

_AIMED_ELSEWHERE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
# Each of these would write beside, or look at, the real index or working tree.
_OFF = ("splitIndex", "fsmonitor", "untrackedCache", "sparseCheckout")


class Git:
    def __init__(self, directory: str, variables: Mapping[str, str] | None = None) -> None:
        self._directory = directory
        inherited = {k: v for k, v in os.environ.items() if k not in _AIMED_ELSEWHERE}
        # A workspace below a repository's top is a file system of its own.
        inherited["GIT_DISCOVERY_ACROSS_FILESYSTEM"] = "1"
        self._environment = inherited | dict(variables or {})

    def attempt(self, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        settings = [word for name in _OFF for word in ("-c", f"core.{name}=false")]
        try:
            return subprocess.run(
                ["git", *settings, "-C", self._directory, *arguments],
                input=stdin,
                capture_output=True,
                env=self._environment,
                check=False,
            )
        except FileNotFoundError:
            raise NotFound("git is not installed.", "Install it, then try again.") from None

    def output(self, *arguments: str, stdin: bytes = b"") -> bytes:
        done = self.attempt(*arguments, stdin=stdin)
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()
            raise CkptfsError(f"git {arguments[0]} failed: {said}", "No branch was changed.")
        return done.stdout

    def output_if_any(self, *arguments: str) -> bytes | None:
        """Run git and return its output, or None if git fails or is not installed."""
        try:
            return self.output(*arguments)
        except CkptfsError:
            return None

    def text(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.output(*arguments, stdin=stdin)).removesuffix("\n")

    def commit_named(self, name: str) -> str | None:
        done = self.attempt("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")
        return done.stdout.decode().strip() or None
