"""Which repository a workspace is backed up to, and what restic needs in order to open it.

The mount's processes have no user's environment, so the variables that restic reads are kept in
a private file of the store. That file is never part of a backup.
"""

import os
import re
import shutil
from contextlib import suppress
from urllib.parse import quote

import msgspec

from ckptfs.errors import BadInput, CkptfsError, Damaged
from ckptfs.store import backup_state, location

PASSWORD = "RESTIC_PASSWORD"
_PASSWORD_SOURCES = (PASSWORD, "RESTIC_PASSWORD_FILE", "RESTIC_PASSWORD_COMMAND")
_COMMON = (
    r"RESTIC_(?!REPOSITORY|FROM_|PROGRESS_)\w+|PATH|TMPDIR|SSH_AUTH_SOCK|SSL_CERT_(?:FILE|DIR)"
    r"|(?i:(?:https?|no)_proxy)|DBUS_SESSION_BUS_ADDRESS|GNUPGHOME|PASSWORD_STORE_DIR"
)
_KEYS_OF_BACKEND = {
    "s3": ("AWS_", "MINIO_"),
    "azure": ("AZURE_",),
    "b2": ("B2_",),
    "gs": ("GOOGLE_",),
    "swift": ("OS_", "ST_"),
    "rclone": ("RCLONE_", "AWS_"),
}
FILE_VARIABLES = (
    "RESTIC_PASSWORD_FILE",
    "RESTIC_TLS_CLIENT_CERT",
    "AWS_SHARED_CREDENTIALS_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "RCLONE_CONFIG",
)
"""These name files that hold secrets."""
_LOGIN = re.compile(r"(://[^/:@\s]*):[^/\s]*@")
_FORMER = "former.json"


class Repository(msgspec.Struct):
    address: str
    """As restic takes it. A folder is an absolute path."""
    environment: dict[str, str]

    @property
    def shown(self) -> str:
        return without_login(self.address)

    @property
    def folder(self) -> str | None:
        return self.address if self.address.startswith("/") else None

    @property
    def has_password(self) -> bool:
        return any(name in self.environment for name in _PASSWORD_SOURCES)

    @property
    def program(self) -> str:
        if found := shutil.which("restic", path=self.environment.get("PATH", os.defpath)):
            return found
        raise CkptfsError(
            "Backups need restic, 0.14 or newer, and it is not installed.",
            "Install it with `sudo apt install restic`, `sudo dnf install restic` or"
            " `sudo pacman -S restic`, or from https://restic.net.",
        )

    @property
    def address_with_login(self) -> str:
        """restic reads a REST server's login from the environment only since 0.16."""
        user = self.environment.get("RESTIC_REST_USERNAME")
        if not user or not self.address.startswith("rest:") or "@" in self.address:
            return self.address
        password = self.environment.get("RESTIC_REST_PASSWORD", "")
        return self.address.replace("://", f"://{quote(user, '')}:{quote(password, '')}@", 1)


def without_login(text: str) -> str:
    return _LOGIN.sub(r"\1:***@", text)


def from_environment(address: str, directory: str) -> Repository:
    """What the environment lacks is taken from a workspace that has used the same repository."""
    if not address.strip():
        raise BadInput("The repository's name is empty.", "Give a folder, or a restic address.")
    scheme = match[1] if (match := re.match(r"([a-z0-9]+):", address)) else "local"
    if scheme == "local":
        if re.match(r"[^/]*[@:]", address := address.removeprefix("local:")):
            raise BadInput(
                f"{without_login(address)} could be a folder or a server.",
                "Write a server like sftp:me@host:/srv/restic, and a folder with ./ before it.",
            )
        address = os.path.realpath(os.path.join(directory, os.path.expanduser(address)))
    keys = _KEYS_OF_BACKEND.get(scheme, ())
    given = {
        name: location.absolute(value) if name in FILE_VARIABLES else value
        for name, value in os.environ.items()
        if value and (re.fullmatch(_COMMON, name) or name.startswith(keys))
    }
    repository = Repository(address, given)
    remembered = _remembered(address)
    if repository.has_password:
        remembered = {k: v for k, v in remembered.items() if k not in _PASSWORD_SOURCES}
    if any(name.startswith(keys) for name in given):
        remembered = {k: v for k, v in remembered.items() if not k.startswith(keys)}
    repository.environment = remembered | given
    return repository


def _remembered(address: str) -> dict[str, str]:
    stores = [place.store for place in location.known()]
    used = []
    for store in stores:
        with suppress(Damaged):
            used.append(current(store))
    used += [repository for store in stores for repository in former(store)]
    return next((it.environment for it in used if it and it.address == address), {})


def current(store: str) -> Repository | None:
    path = backup_state.settings_path(store)
    try:
        with open(path, "rb") as file:
            return msgspec.json.decode(file.read(), type=Repository)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise Damaged(f"{path} is damaged: {error}.", "Run `ckptfs backup REPO` again.") from None


def former(store: str) -> list[Repository]:
    """The repositories that still hold backups of this store, though it no longer writes to them.

    Their passwords are kept, as a password that ckptfs made may be written down nowhere else.
    """
    path = backup_state.path(store, _FORMER)
    with suppress(FileNotFoundError, msgspec.DecodeError), open(path, "rb") as file:
        return msgspec.json.decode(file.read(), type=list[Repository])
    return []


def change(store: str, repository: Repository | None) -> None:
    """Back up to `repository` from now on, or with None, nowhere."""
    used = {each.address: each for each in former(store)}
    with suppress(Damaged):
        if last := current(store):
            used[last.address] = last
    if repository:
        used.pop(repository.address, None)
    _write(backup_state.path(store, _FORMER), list(used.values()))
    if repository:
        _write(backup_state.settings_path(store), repository)
    else:
        with suppress(FileNotFoundError):
            os.unlink(backup_state.settings_path(store))
    location.sync_directory(backup_state.path(store))


def _write(path: str, value: object) -> None:
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    with open(os.open(path + ".new", flags, 0o600), "wb") as file:
        file.write(msgspec.json.encode(value))
        file.flush()
        os.fsync(file.fileno())
    os.replace(path + ".new", path)
