"""Reading and changing a workspace's settings."""

from msgspec import Struct

from ckptfs import config
from ckptfs.config import Config
from ckptfs.errors import BadInput
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.resolving import catch_up
from ckptfs.history.results import Setting
from ckptfs.store import retention

_RETENTION = ("max_store_size", "min_free_space", *config.KEEPING)


class Mode(Struct):
    mode: str


class Loss(Struct):
    checkpoints: list[int]
    versions: int
    warning: str


def settings(workspace: OpenWorkspace) -> list[Setting]:
    current = workspace.config
    return [_setting(current, key) for key in config.TYPES]


def setting(workspace: OpenWorkspace, key: str, value: object, *, unset: bool) -> Setting:
    if unset or value is not None:
        config.update(workspace.place.store, key, None if unset else value)
    return _setting(workspace.config, config.find_key(key))


def loss(workspace: OpenWorkspace, key: str, value: object) -> Loss | None:
    key = config.find_key(key)
    if key not in _RETENTION:
        return None
    try:
        values = config.values_set(workspace.place.store)
    except BadInput:  # This may be the change that corrects the file.
        values = {}
    present = config.from_values(values)
    values.pop(key, None)
    if value is not None:
        values[key] = config.parse_value(key, value)
    wanted = config.from_values(values)
    catch_up(workspace)
    store = workspace.store
    with store.snapshot():
        after = retention.preview(store, wanted)
        if not (after.checkpoints or after.versions):
            return None
        anyway = retention.preview(store, present)
        total = sum(1 for _ in store.checkpoints.newest_first())
    checkpoints = sorted({*after.checkpoints} - {*anyway.checkpoints})
    versions = max(after.versions - anyway.versions, 0)
    if not (checkpoints or versions):
        return None
    text = config.format_value(key, getattr(wanted, key))
    warning = (
        f"With {key} = {text}, retention drops {len(checkpoints):,} of {total:,} checkpoints and"
        f" {versions:,} version(s) of files, for good."
    )
    return Loss(checkpoints, versions, warning)


def mode(workspace: OpenWorkspace, mode: str | None) -> Mode:
    if mode is not None:
        config.update(workspace.place.store, "mode", mode)
    return Mode(workspace.config.mode)


def _setting(current: Config, key: str) -> Setting:
    value, default = getattr(current, key), getattr(config.Config(), key)
    texts = (config.format_value(key, value), config.format_value(key, default))
    return Setting(key, value, *texts, list(config.choices(key)))
