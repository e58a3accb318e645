"""A workspace's settings, kept in `config.toml` in its store. Sizes are bytes, times seconds."""

import os
import tomllib
from typing import Literal

import msgspec

MIB = 1024**2
GIB = 1024**3
HOUR = 3600.0
DAY = 24 * HOUR


class Config(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    list_checkpoints_dir: bool = False
    xattrs: bool = False
    warm_caches: bool = True
    strict: bool = False

    max_file_size: int = GIB
    max_store_size: int = 5 * GIB
    max_spool_size: int = 2 * GIB
    min_free_space: int = GIB
    keep_versions: float = DAY
    keep_hourly: float = 7 * DAY
    keep_daily: float = 30 * DAY

    mode: Literal["auto", "agent", "manual", "chat"] = "auto"
    quiet_time: float = 1.0
    idle_time: float = 5.0
    interval_time: float = 300.0
    lines_threshold: int = 500
    files_threshold: int = 3
    files_window: float = 10.0
    burst_threshold: int = 10
    burst_window: float = 5.0
    bulk_threshold: int = 5
    session_pause: float = 1800.0
    agent_markers: dict[str, list[str]] = {}
    agent_programs: dict[str, list[str]] = {}

    keep_conversations: bool = True
    max_conversation_size: int = 64 * MIB
    layers: dict[str, list[str]] = {}


def config_path(store: str) -> str:
    return os.path.join(store, "config.toml")


def load(store: str) -> Config:
    try:
        with open(config_path(store), "rb") as file:
            return msgspec.convert(tomllib.load(file), Config)
    except FileNotFoundError:
        return Config()
