"""A workspace's settings, kept in `config.toml` in its store. Sizes are bytes, times seconds."""

import fcntl
import os
import re
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta

from ckptfs.errors import BadInput, CkptfsError

MIB = 1024**2
GIB = 1024**3
HOUR = 3600.0
DAY = 24 * HOUR

Size = Annotated[int, Meta(ge=0, le=2**62)]
Seconds = Annotated[float, Meta(ge=0, le=36500 * DAY)]
Delay = Annotated[float, Meta(gt=0, le=36500 * DAY)]
Count = Annotated[int, Meta(ge=1, le=2**31)]
Lists = dict[str, list[str]]


class Config(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    list_checkpoints_dir: bool = False
    xattrs: bool = True
    warm_caches: bool = True
    strict: bool = False

    max_file_size: Size = GIB
    max_store_size: Size = 5 * GIB
    max_spool_size: Size = 2 * GIB
    min_free_space: Size = GIB
    keep_versions: Seconds = 30 * DAY
    keep_hourly: Seconds = 60 * DAY
    keep_daily: Seconds = 90 * DAY

    mode: Literal["auto", "agent", "manual", "chat"] = "auto"
    quiet_time: Delay = 1.0
    idle_time: Delay = 5.0
    interval_time: Delay = 60.0
    checkpoints_per_minute: Count = 10
    lines_threshold: Count = 500
    files_threshold: Count = 3
    files_window: Delay = 10.0
    burst_threshold: Count = 10
    burst_window: Delay = 5.0
    bulk_threshold: Count = 5
    session_pause: Delay = 1800.0
    agent_markers: Lists = {}
    agent_programs: Lists = {}

    tell_agents: bool = True
    keep_conversations: bool = True
    max_conversation_size: Size = 64 * MIB
    layers: Lists = {}


TYPES: dict[str, Any] = Config.__annotations__
KEEPING = ("keep_versions", "keep_hourly", "keep_daily")
"""The stages that history goes through as it ages."""

_UNIT_SECONDS = {
    spelling: seconds
    for seconds, spellings in {
        0.001: "ms",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        HOUR: "h hr hrs hour hours",
        DAY: "d day days",
        7 * DAY: "w week weeks",
    }.items()
    for spelling in spellings.split()
}
_UNIT_BYTES = {"": 1, "b": 1, "byte": 1, "bytes": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1024), ("i", 1024), ("ib", 1024), ("b", 1000))
}
_NUMBER = r"(\d{1,19}(?:\.\d+)?|\.\d+)"
_AMOUNT = rf"{_NUMBER}\s*([a-z]+)\s*"
_SWITCH = dict.fromkeys(("true", "yes", "on", "1"), True)
_SWITCH |= dict.fromkeys(("false", "no", "off", "0"), False)
_WITH_UNIT = (Size, Seconds, Delay)
_EXPECTED = {
    bool: "true or false",
    Size: "a size such as 100MB, 2g or 1.5 GiB",
    Seconds: "a duration such as 90s, 12h or 7d",
    Delay: "a duration above zero, such as 500ms, 30s or 5m",
    Count: "a whole number, 1 or more",
    Lists: 'a table of lists, such as { name = ["one", "two"] }',
}


def parse_duration(text: str) -> float | None:
    """Seconds in `90s`, `1h30m` or `2 days`; None if it is not a duration."""
    text = text.strip().lower()
    amounts = re.findall(_AMOUNT, text) if re.fullmatch(f"(?:{_AMOUNT})+", text) else []
    if not amounts or any(unit not in _UNIT_SECONDS for _, unit in amounts):
        return None
    return sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in amounts)


def parse_size(text: str) -> int | None:
    """Bytes in `100MB` (powers of 1000), `2g` or `1.5 GiB` (of 1024); None if it is not a size."""
    match = re.fullmatch(rf"{_NUMBER}\s*([a-z]*)", text.strip().lower())
    if not match or match[2] not in _UNIT_BYTES:
        return None
    return round(float(match[1]) * _UNIT_BYTES[match[2]])


def config_path(store: str) -> str:
    return os.path.join(store, "config.toml")


def load(store: str) -> Config:
    return from_values(values_set(store))


def from_values(values: dict[str, Any]) -> Config:
    """A default for keeping gives way to a shorter time that is set for a later stage.

    Otherwise `keep_daily = 7d` would keep every version for 30 days. It never falls below a day,
    since `keep_hourly = 0` asks for no hourly checkpoints, and not for no history.
    """
    shortened: dict[str, Any] = {}
    for index, key in enumerate(KEEPING):
        if later := [values[each] for each in KEEPING[index + 1 :] if each in values]:
            shortened[key] = min(getattr(Config(), key), max(min(later), DAY))
    return Config(**shortened | values)


def values_set(store: str) -> dict[str, Any]:
    """The settings that the file has, without the defaults."""
    path = config_path(store)
    text = _read(path)
    try:
        table = _parse_toml(text) if text else {}
    except ValueError as error:
        raise _unreadable(path, error) from None
    values: dict[str, Any] = {}
    for typed, value in table.items():
        try:
            if (key := find_key(typed)) in values:
                raise BadInput(f"{key} is set twice.", "Keep one of the two lines.")
            values[key] = parse_value(key, value)
        except BadInput as error:
            raise BadInput(f"{path}: {error.cause}", error.hint) from None
    return values


def _parse_toml(text: str) -> dict[str, Any]:
    import tomllib

    return tomllib.loads(text)


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read()
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8.", "Save it as UTF-8.") from None


def _unreadable(path: str, error: Exception) -> BadInput:
    return BadInput(
        f"{path} is not valid TOML: {error}.",
        'Correct that line. Text and units go in straight quotes: max_store_size = "2 GiB".',
    )


def _spelling(typed: str) -> str:
    return typed.strip().lower().replace("-", "_")


def find_key(typed: str) -> str:
    key = _spelling(typed)
    if key not in TYPES:
        from difflib import get_close_matches

        near = "".join(f"Did you mean {name}? " for name in get_close_matches(key[:64], TYPES, 1))
        raise BadInput(f"There is no setting {typed!r}.", f"{near}`ckptfs config` lists them.")
    return key


def choices(key: str) -> tuple[str, ...]:
    return get_args(TYPES[key]) if get_origin(TYPES[key]) is Literal else ()


def parse_value(key: str, value: object) -> Any:
    """A setting's value from text as people type it, or from TOML or JSON."""
    kind = TYPES[key]
    try:
        return msgspec.convert(_from_text(kind, value) if isinstance(value, str) else value, kind)
    except (ValueError, msgspec.ValidationError):
        expected = _EXPECTED.get(kind) or f"one of {', '.join(choices(key))}"
        raise BadInput(
            f"{key} cannot be {repr(value)[:100]}.",
            f"Give {expected}: `ckptfs config {key} VALUE`.",
        ) from None


def _from_text(kind: Any, typed: str) -> object:
    text = typed.strip().lower()
    if kind is bool:
        return _SWITCH.get(text)
    if kind == Size:
        return parse_size(text)
    if kind in (Seconds, Delay):
        return float(text) if re.fullmatch(_NUMBER, text) else parse_duration(text)
    if kind == Count:
        return int(text)
    return _parse_toml(f"value = {typed}")["value"] if kind == Lists else text


def format_value(key: str, value: Any) -> str:
    """Text that `parse_value` reads back as the same value."""
    kind = TYPES[key]
    if kind == Size:
        units = ("TiB", "TB", "GiB", "GB", "MiB", "MB", "KiB", "KB", "B")
        exact = [unit for unit in units if value % _UNIT_BYTES[unit.lower()] == 0]
        return f"{value // _UNIT_BYTES[exact[0].lower()]} {exact[0]}" if value else "0 B"
    if kind in (Seconds, Delay):
        unit = next((unit for unit in "dhm" if value and value % _UNIT_SECONDS[unit] == 0), "s")
        return f"{value / _UNIT_SECONDS[unit]:f}".rstrip("0").rstrip(".") + unit
    if kind == Lists:
        import tomlkit

        table = tomlkit.inline_table()
        table.update(value)
        return table.as_string()
    return str(value).lower()


def update(store: str, key: str, value: object | None) -> None:
    """Set one setting, or with None put back its default. All else in the file is kept."""
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    key, path = find_key(key), config_path(store)
    directory = os.open(store, os.O_RDONLY)
    try:
        fcntl.flock(directory, fcntl.LOCK_EX)
        try:
            document = tomlkit.parse(_read(path))
        except TOMLKitError as error:
            raise _unreadable(path, error) from None
        for typed in list(document):
            if _spelling(typed) == key and (value is None or typed != key):
                del document[typed]
        if value is not None:
            parsed = parse_value(key, value)
            document[key] = format_value(key, parsed) if TYPES[key] in _WITH_UNIT else parsed
        with open(path + ".new", "w", encoding="utf-8") as file:
            file.write(document.as_string())
            file.flush()
            os.fsync(file.fileno())
        os.replace(path + ".new", path)
        os.fsync(directory)
    finally:
        os.close(directory)


class WatchedConfig:
    """The settings, for a process that outlives edits to them."""

    def __init__(self, store: str) -> None:
        self.current = Config()
        self.problem = ""
        """Why the file is being ignored, in which case the last good settings hold."""
        self._store = store
        self._path = config_path(store)
        self._seen: tuple[int, ...] = ()
        self.reload()

    def reload(self) -> bool:
        """True if the settings changed."""
        try:
            st = os.stat(self._path)
            seen: tuple[int, ...] = (st.st_ino, st.st_size, st.st_mtime_ns)
        except OSError:
            seen = ()
        if seen == self._seen:
            return False
        self._seen, before = seen, self.current
        try:
            self.current, self.problem = load(self._store), ""
        except CkptfsError as error:
            self.problem = error.cause
        return self.current != before
