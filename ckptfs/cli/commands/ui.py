"""`ui`: the timeline in a browser."""

import sys

from ckptfs.cli import output
from ckptfs.cli.command import EVERYWHERE, Arguments, command, count, flag, option
from ckptfs.store.location import absolute
from ckptfs.web.server import serve


@command(
    "ui",
    flag("--no-open", help="only print the address"),
    option("--port", type=count, help="listen on this port; by default the workspace's own"),
    EVERYWHERE,
    example="ckptfs ui\nckptfs ui --no-open --port 8040",
)
def ui(args: Arguments) -> None:
    """Serve the timeline to this machine only, until Ctrl-C. The address that it prints
    holds a token: whoever has it can read the history and restore files.
    """

    def announce(url: str) -> None:
        output.report(args.json, {"url": url}, lambda _: [url])
        sys.stdout.flush()
        if sys.stderr.isatty():
            print("Ctrl-C stops it.", file=sys.stderr)

    folder = None if args.everywhere else absolute(args.directory)
    serve(args.root, folder, announce, port=args.port, open_browser=not args.no_open)
