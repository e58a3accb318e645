"""From the words of a command line to an exit code: 0 done, 1 refused or failed, 2 usage."""

import argparse
import errno
import gc
import io
import os
import sys

from ckptfs.cli import output, sandbox
from ckptfs.cli.command import DECLARED, Arguments, UsageError
from ckptfs.cli.grammar import load, parser_for, split_at_command
from ckptfs.cli.table import ALIASES, COMMANDS, GROUPS
from ckptfs.errors import BadInput, CkptfsError
from ckptfs.protocol import client
from ckptfs.store import location
from ckptfs.version import VERSION

FAILED = 1
USAGE = 2
INTERRUPTED = 130
BROKEN_PIPE = 141
FAULT_LOG = "last-fault.log"


def dispatch(words: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")
    try:
        code = _run(words)
        sys.stdout.flush()
        return code
    except BrokenPipeError:
        # Python flushes stdout again on exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except KeyboardInterrupt:
        return INTERRUPTED
    except CkptfsError as error:
        output.error(error.cause, error.hint)
        return USAGE if isinstance(error, UsageError) else FAILED
    except OSError as error:
        path = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str | bytes) else ""
        output.error(f"{path}{error.strerror or error}.", "`ckptfs doctor` checks the set-up.")
        return FAILED
    except Exception as error:
        _report_fault(error)
        return FAILED


def _report_fault(error: Exception) -> None:
    """What nobody foresaw: a line for the user, and the traceback in a file."""
    import traceback

    hint = "`ckptfs doctor` checks the set-up."
    path = os.path.join(location.home(), FAULT_LOG)
    try:
        os.makedirs(location.home(), mode=0o700, exist_ok=True)
        with open(path, "w", errors="backslashreplace") as file:
            traceback.print_exception(error, file=file)
        hint += f" For a bug report, the details are in {path}."
    except OSError:
        pass
    output.error(f"Unexpected {type(error).__name__}: {error}", hint)


def _run(words: list[str]) -> int:
    shared, name, words = split_at_command(words)
    if name == "help" and words:
        name, words = words[0], ["--help"]
    if name in ("", "help", "-h", "--help"):
        print(_overview())
        return 0 if name else USAGE
    if name == "--version":
        print("ckptfs", VERSION)
        return 0
    if name == "--complete":
        from ckptfs.cli.completion import answer

        print(*answer(words), sep="\n")
        return 0
    name = ALIASES.get(name, name)
    parser, arguments = parse(name, shared + words)
    if not gc.isenabled():
        # Imports leave no garbage. Not searching them for it, now or at exit, spares a sixth.
        gc.freeze()
        gc.enable()
    _clear_dead_mounts()
    arguments.directory = location.absolute(arguments.directory)
    if name not in ("mount", "run", "unmount", "doctor"):
        _warn_if_kept_out(arguments.directory)
    if (code := sandbox.forward(name, shared + words, arguments.directory)) is not None:
        return code
    try:
        return DECLARED[name].run(arguments) or 0
    except UsageError:
        parser.print_usage(sys.stderr)
        raise
    except UnicodeEncodeError as error:
        raise BadInput(
            f"{error.object[:200]!r} is not valid text.", "Only file names may hold other bytes."
        ) from error


def parse(name: str, words: list[str]) -> tuple[argparse.ArgumentParser, Arguments]:
    if name not in COMMANDS:
        from difflib import get_close_matches

        near = " or ".join(get_close_matches(name[:64].lower(), COMMANDS, n=2))
        guess = f"Did you mean {near}? " if near else ""
        raise UsageError(f"{name!r} is not a command.", f"{guess}`ckptfs --help` lists them.")
    declared = load(name)
    parser, arguments = parser_for(name, declared), Arguments(rest=[])
    if declared.rest and "--" in words:
        words, arguments.rest = words[: words.index("--")], words[words.index("--") + 1 :]
    # Only the intermixed parser takes `restore 3 -n PATH`, but it loses a `--` before all operands.
    is_plain = "--" in words and not parser.parse_known_args(words, Arguments())[1]
    (parser.parse_args if is_plain else parser.parse_intermixed_args)(words, arguments)
    return parser, arguments


def _clear_dead_mounts() -> None:
    """A mount whose processes have all died hides the files until it is detached."""
    home = location.home()
    for place in location.mounts():
        if location.is_within(place.store, home) and _is_dead(place):
            from ckptfs.daemon.mounting import clear_dead_mount

            if clear_dead_mount(place):
                output.warn(
                    f"The mount of {place.root} had died. The plain files are back; a shell inside"
                    " needs `cd .`, and `ckptfs mount` protects them again."
                )


def _warn_if_kept_out(directory: str) -> None:
    """Whatever needs only the store still works, so this is no error."""
    if any(mount.may_bar_us() for mount in location.mount_rows()):
        from ckptfs.daemon.admission import check_admitted

        try:
            check_admitted(directory)
        except CkptfsError as error:
            output.warn(str(error))


def _is_dead(place: location.Location) -> bool:
    try:
        if not client.is_running(place.store):
            os.statvfs(place.root)
    except OSError as error:
        return error.errno in (errno.ENOTCONN, errno.ECONNABORTED)
    return False


def _overview() -> str:
    lines = [
        "usage: ckptfs [-C DIR] [--json] COMMAND ...",
        "",
        "Keeps every version of every file in a folder, and who made it.",
    ]
    for title, group in GROUPS.items():
        lines += ["", output.style(title, "bold")]
        lines += [f"  {name:<12}{summary}" for name, (_, summary) in group.items()]
    lines += [
        "",
        "A REF is a row of the log (t4, c17), a checkpoint (12, a name, latest~3), a",
        "change (v345) or a time (@10m, @14:30). `ckptfs COMMAND --help` says more.",
        "",
        "example:",
        "  ckptfs mount && cd .",
        "  ckptfs log",
        "  ckptfs undo t4",
        "  cp .checkpoints/c17/.env .",
    ]
    return "\n".join(lines)
