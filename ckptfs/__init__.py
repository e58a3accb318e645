"""A file system over your workspace that keeps every version of every file."""

TYPE_CHECKING = False  # Importing `typing` would slow every hook down.
if TYPE_CHECKING:
    from ckptfs.workspace import Workspace

__all__ = ["Workspace"]


def __getattr__(name: str) -> "type[Workspace]":
    if name != "Workspace":
        raise AttributeError(f"module 'ckptfs' has no attribute {name!r}")
    from ckptfs.workspace import Workspace

    return Workspace
