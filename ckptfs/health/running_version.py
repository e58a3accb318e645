"""Whether a mount still runs the code that was installed before an upgrade."""

from typing import Any

from ckptfs.version import VERSION


def warnings(recorder_status: dict[str, Any]) -> list[str]:
    running = recorder_status.get("version") or "0.1.0"  # No mount of 0.1.0 names its version.
    if running == VERSION:
        return []
    return [
        f"This mount still runs ckptfs {running}, and this command is {VERSION}."
        " Remount: run `ckptfs unmount`, then `ckptfs mount`."
    ]
