"""Whether SQLite's write-ahead log can be trusted on the disk that holds a folder."""

from ckptfs.store import location

_SHARED = (
    "nfs", "nfs4", "cifs", "smb3", "9p", "virtiofs", "vboxsf", "vmhgfs", "prl_fs", "ceph", "lustre",
    "gpfs", "beegfs", "afs", "fuse.sshfs", "fuse.rclone", "fuse.s3fs", "fuse.gcsfuse",
    "fuse.glusterfs", "fuse.ceph-fuse", "fuse.juicefs", "fuse.vmhgfs-fuse", "fuse.grpcfuse",
)  # fmt: skip
"""Other machines can reach these, but the log's index is shared through one machine's memory."""


def warning(folder: str) -> str | None:
    """The folder is a real path. It need not exist yet."""
    around = [each for each in location.mount_table() if location.is_within(folder, each.point)]
    # Of two mounts at one point, the later one is on top.
    disk = max(reversed(around), key=lambda each: len(each.point), default=None)
    if disk is None or disk.kind not in _SHARED:
        return None
    return (
        f"{folder} is on a network or shared disk ({disk.kind}), where SQLite's write-ahead log is"
        " unsafe: a second machine, or a lost lock, can damage the history. Unmount, move the"
        " folder to a local disk, and set CKPTFS_HOME to its new place."
    )
