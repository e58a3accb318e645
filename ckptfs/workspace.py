"""The public API. The command line, the MCP server and the web page are thin over it."""

from ckptfs.api.actors import ActorsMixin
from ckptfs.api.base import WorkspaceBase
from ckptfs.api.restoring import Restoring


class Workspace(
    ActorsMixin,
    Restoring,
    WorkspaceBase,
):
    """The workspace that holds `path`. Its methods are named after the commands.

    Paths given to it are relative to `path`; paths that it returns are relative to `root`.
    Refusals and failures raise `ckptfs.errors.CkptfsError`.
    """
