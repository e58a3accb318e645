"""Reading and changing a workspace's settings."""

from typing import Any

from msgspec import Struct

from ckptfs import config
from ckptfs.config import Config
from ckptfs.errors import BadInput
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.resolving import catch_up
from ckptfs.history.results import Setting
from ckptfs.protocol import peers
from ckptfs.store import retention

_RETENTION = ("max_store_size", "min_free_space", *config.KEEPING)
_MORE_IS_SAFER = (
    *config.KEEPING, "max_store_size", "max_file_size", "max_spool_size", "max_conversation_size",
    "keep_conversations", "strict",
)  # fmt: skip
_WHO_IS_AN_AGENT = ("agent_markers", "agent_programs")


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
    key = config.find_key(key)
    if unset or value is not None:
        store, value = workspace.place.store, None if unset else value
        if _weakens(store, key, value):
            text = "--unset" if unset else config.format_value(key, config.parse_value(key, value))
            what = f"change {key} so that less is kept or guarded"
            peers.this_process(store).require_person(what, ["config", key, text])
        config.update(store, key, value)
    return _setting(workspace.config, key)


def _weakens(store: str, key: str, value: object) -> bool:
    if key not in (*_MORE_IS_SAFER, "min_free_space", *_WHO_IS_AN_AGENT):
        return False
    try:
        present, wanted = _before_and_after(config.values_set(store), key, value)
    except BadInput:  # What the file's author meant to keep is not known.
        return True
    return (
        any(getattr(wanted, each) < getattr(present, each) for each in _MORE_IS_SAFER)
        or wanted.min_free_space > present.min_free_space
        or any(getattr(wanted, each) != getattr(present, each) for each in _WHO_IS_AN_AGENT)
    )


def _before_and_after(values: dict[str, Any], key: str, value: object) -> tuple[Config, Config]:
    changed = {name: each for name, each in values.items() if name != key}
    if value is not None:
        changed[key] = config.parse_value(key, value)
    return config.from_values(values), config.from_values(changed)


def loss(workspace: OpenWorkspace, key: str, value: object) -> Loss | None:
    key = config.find_key(key)
    if key not in _RETENTION:
        return None
    try:
        values = config.values_set(workspace.place.store)
    except BadInput:  # This may be the change that corrects the file.
        values = {}
    present, wanted = _before_and_after(values, key, value)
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
