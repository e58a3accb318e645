"""Bringing a mount back after a reboot: a systemd user unit, or a shell that enters the folder."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from ckptfs.protocol import process
from ckptfs.store import location
from ckptfs.store.location import Location

_TARGET = "default.target"
_ALLOW_OTHER = "--allow-other "
_UNMOUNTED, _PAUSED, _ALLOWED_OTHER = "unmounted", "paused", "allowed-other"
"""These are empty files in the store."""
# The keeper is the main process. The unit stands back from a mount that runs without it, and once
# its own has ended it unmounts nothing, as the folder may have been mounted again by then.
_UNIT = """\
[Unit]
Description=ckptfs: keep every version in {name}

[Service]
Type=forking
PIDFile=%t/ckptfs-{name}.pid
Environment={variables}
ExecCondition=flock --nonblock --shared {lock} true
ExecStart={program} mount {options}{root}
ExecStop=sh -c '[ -z "$$MAINPID" ] || exec "$$@"' sh {program} unmount --force {root}
TimeoutStartSec={patience}
Restart=on-abnormal
OOMPolicy=continue

[Install]
WantedBy={target}
"""
_PATIENCE = 360
"""Longer than `mount` itself waits, which a busy boot can need."""


def set_wanted(place: Location, wanted: bool) -> None:
    """`shell-init` and `mount --all` mount only what was not unmounted on purpose."""
    _mark(place, _UNMOUNTED, not wanted)
    _mark(place, _PAUSED, False)


def is_wanted(place: Location) -> bool:
    return not Path(place.store, _UNMOUNTED).exists()


def set_paused(place: Location) -> None:
    """Note that `unmount --all` ended the mount, so that `mount --all` brings it back."""
    _mark(place, _PAUSED, True)


def is_paused(place: Location) -> bool:
    return Path(place.store, _PAUSED).exists()


def set_allowed_other(place: Location, allow_other: bool) -> None:
    _mark(place, _ALLOWED_OTHER, allow_other)


def allowed_other(place: Location) -> bool:
    """Whether the last mount let other users in."""
    return Path(place.store, _ALLOWED_OTHER).exists()


def _mark(place: Location, name: str, is_set: bool) -> None:
    with suppress(OSError):  # The store was deleted, or its disk is full.
        if is_set:
            Path(place.store, name).touch()
        else:
            Path(place.store, name).unlink()


def _units_folder() -> Path:
    settings = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return Path(settings, "systemd/user")


def _unit_path(place: Location) -> Path:
    return _units_folder() / f"ckptfs-{os.path.basename(place.store)}.service"


def _link_path(unit: Path) -> Path:
    return unit.parent / f"{_TARGET}.wants" / unit.name


def installed_unit(place: Location) -> str | None:
    unit = _unit_path(place)
    return str(unit) if unit.exists() else None


def unit_allows_other(place: Location) -> bool:
    return f" mount {_ALLOW_OTHER}" in _unit_path(place).read_text()


def install_unit(place: Location, allow_other: bool) -> None:
    """Write and enable the unit."""
    unit = _unit_path(place)
    link = _link_path(unit)
    link.parent.mkdir(parents=True, exist_ok=True)
    variables = {"CKPTFS_HOME": location.home()} | process.library_path()
    text = _UNIT.format(
        name=os.path.basename(place.store),
        variables=" ".join(_quote(f"{name}={value}") for name, value in variables.items()),
        lock=_argument(os.path.join(place.store, "mount.lock")),
        program=f"{_quote(sys.executable)} -P -m ckptfs",
        options=_ALLOW_OTHER if allow_other else "",
        root=_argument(place.root),
        patience=_PATIENCE,
        target=_TARGET,
    )
    unit.write_text(text)
    link.unlink(missing_ok=True)
    link.symlink_to(unit)
    with open(unit, "rb") as file:  # The next boot may follow a power cut.
        os.fsync(file.fileno())
    for directory in (link.parent, unit.parent):
        location.sync_directory(str(directory))
    _systemctl("daemon-reload")


def is_in_unit(place: Location, pid: int) -> bool:
    with suppress(OSError):
        return f"/{_unit_path(place).name}\n" in Path(f"/proc/{pid}/cgroup").read_text()
    return False


def can_start_unit(place: Location, allow_other: bool) -> bool:
    """Whether there is a unit that would make just this mount, and we are not that unit."""
    is_alike = bool(installed_unit(place)) and unit_allows_other(place) == allow_other
    return is_alike and not is_in_unit(place, os.getpid())


def reset_unit(place: Location) -> None:
    """Quick remounts would otherwise reach systemd's limit of starts."""
    _systemctl("reset-failed", _unit_path(place).name)


def start_unit(place: Location) -> None:
    """Returns when it has mounted the folder, or failed to."""
    _systemctl("start", _unit_path(place).name)


def name_main_process(place: Location, keeper: int) -> None:
    if (path := os.environ.get("PIDFILE")) and is_in_unit(place, keeper):
        Path(path).write_text(f"{keeper}\n")


def systemd_answers() -> bool:
    return _systemctl("show", "--property=Version")


def units_of_home() -> list[Path]:
    """List the units that mount this home's workspaces, also those whose store is gone."""
    ours = _quote(f"CKPTFS_HOME={location.home()}")
    units = sorted(_units_folder().glob("ckptfs-*.service"))
    return [unit for unit in units if ours in unit.read_text(errors="replace")]


def remove_unit(place: Location, *, stop: bool = True) -> None:
    if (unit := _unit_path(place)).exists():
        remove_unit_file(unit, stop=stop)


def remove_unit_file(unit: Path, *, stop: bool) -> None:
    """Stopping a unit unmounts its folder by force."""
    if stop:
        _systemctl("stop", unit.name)
    _link_path(unit).unlink(missing_ok=True)
    unit.unlink()
    _systemctl("daemon-reload")


def _quote(word: str) -> str:
    """Quote a word as systemd.syntax(7) and systemd.unit(5) want it."""
    plain = re.sub(rb'[^ -~]|["\\]', lambda match: b"\\x%02x" % match[0][0], os.fsencode(word))
    return '"' + plain.decode().replace("%", "%%") + '"'


def _argument(word: str) -> str:
    return _quote(word).replace("$", "$$")


def _systemctl(*words: str) -> bool:
    try:
        command = ["systemctl", "--user", *words]
        done = subprocess.run(command, capture_output=True, cwd="/", timeout=_PATIENCE)
    except (FileNotFoundError, subprocess.TimeoutExpired):
        return False
    return done.returncode == 0
