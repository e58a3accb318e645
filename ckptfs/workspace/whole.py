"""Every mixin in one class."""

from ckptfs.workspace.backup import BackupMixin
from ckptfs.workspace.bisect import BisectMixin
from ckptfs.workspace.config import ConfigMixin
from ckptfs.workspace.conversation import ConversationMixin
from ckptfs.workspace.diff import DiffMixin
from ckptfs.workspace.doctor import DoctorMixin
from ckptfs.workspace.every_workspace import EveryWorkspaceMixin
from ckptfs.workspace.explain import ExplainMixin
from ckptfs.workspace.export import ExportMixin
from ckptfs.workspace.gc import GcMixin
from ckptfs.workspace.guard import GuardMixin
from ckptfs.workspace.history import HistoryMixin
from ckptfs.workspace.log import LogMixin
from ckptfs.workspace.mount import MountMixin
from ckptfs.workspace.restore import RestoreMixin
from ckptfs.workspace.review import ReviewMixin
from ckptfs.workspace.save import SaveMixin
from ckptfs.workspace.sessions import SessionsMixin
from ckptfs.workspace.setup import SetupMixin
from ckptfs.workspace.show import ShowMixin
from ckptfs.workspace.status import StatusMixin
from ckptfs.workspace.workspaces import WorkspacesMixin


class Workspace(
    BackupMixin,
    BisectMixin,
    ConfigMixin,
    ConversationMixin,
    DiffMixin,
    DoctorMixin,
    EveryWorkspaceMixin,
    ExplainMixin,
    ExportMixin,
    GcMixin,
    GuardMixin,
    HistoryMixin,
    LogMixin,
    MountMixin,
    RestoreMixin,
    ReviewMixin,
    SaveMixin,
    SessionsMixin,
    SetupMixin,
    ShowMixin,
    StatusMixin,
    WorkspacesMixin,
):
    """The workspace that holds `path`. Its methods are named after the commands.

    Paths given to it are relative to `path`; paths that it returns are relative to `root`.
    Refusals and failures raise `ckptfs.errors.CkptfsError`.
    """

    list = LogMixin.log
