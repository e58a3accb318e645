"""Marks the functions that the store's writer runs on behalf of other processes."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

from ckptfs.errors import BadInput

Function = TypeVar("Function", bound=Callable[..., Any])
_OPERATIONS: dict[str, Callable[..., Any]] = {}


def name_of(function: Callable[..., Any]) -> str:
    return f"{function.__module__}:{function.__name__}"


def operation(function: Function) -> Function:
    """Allow `daemon.writer.perform` to run `function(store, ...)`.

    It runs inside a transaction. A generator is committed at each `yield`, and recording goes on
    between its steps. Arguments and result travel as JSON, by their annotations.
    """
    _OPERATIONS[name_of(function)] = function
    return function


def find(name: str) -> Callable[..., Any]:
    if name.startswith("ckptfs."):
        import_module(name.partition(":")[0])
    if name not in _OPERATIONS:
        raise BadInput(f"{name} is not a store operation.", "Remount after upgrading ckptfs.")
    return _OPERATIONS[name]
