"""The public API. The command line, the MCP server and the web page are thin over it."""

from ckptfs.api.agents import Agents
from ckptfs.api.browsing import Browsing
from ckptfs.api.comparing import Comparing
from ckptfs.api.experiments import Experiments
from ckptfs.api.health import Health
from ckptfs.api.restoring import Restoring
from ckptfs.api.running import Running
from ckptfs.api.saving import Saving
from ckptfs.api.settings import Settings
from ckptfs.api.sharing import Sharing
from ckptfs.api.structure import Structuring
from ckptfs.api.upkeep import Upkeep


class Workspace(
    Running,
    Health,
    Saving,
    Settings,
    Structuring,
    Agents,
    Comparing,
    Experiments,
    Sharing,
    Restoring,
    Upkeep,
    Browsing,
):
    """The workspace that holds `path`. Its methods are named after the commands.

    Paths given to it are relative to `path`; paths that it returns are relative to `root`.
    Refusals and failures raise `ckptfs.errors.CkptfsError`.
    """

    list = Comparing.log
