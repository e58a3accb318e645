"""Measures ckptfs beside its peers on copies of real source trees, and prints medians and ratios.

Needs git, rg, bindfs, jj and uv on the PATH. Nothing else should be running.
"""

import json
import os
import shutil
from pathlib import Path

from scripts.benchmarks.mounts import Folder, scratch_folder
from scripts.benchmarks.peers import checkpoints, files, footprint, stalls
from scripts.benchmarks.peers.timing import ROWS, count_files

PARTS = {
    "files": files.run,
    "checkpoints": checkpoints.run,
    "history": checkpoints.run_long_history,
    "footprint": footprint.run,
    "size": footprint.run_store_size,
    "stalls": stalls.run,
}


def main(parser):
    parser.add_argument("trees", nargs="+", type=Path, metavar="TREE", help="a source tree to copy")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument(
        "--match", default="", help="only the file operations with this in their name"
    )
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument(
        "--beside", type=os.path.abspath, help="also time file operations on this other `ckptfs`"
    )
    parser.add_argument(
        "--project",
        nargs=4,
        action="append",
        default=[],
        metavar=("NAME", "DIR", "PREPARE", "COMMAND"),
        help="also time COMMAND in a copy of DIR, with PREPARE run untimed before each round",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    options = parser.parse_args()
    if missing := [tool for tool in ("git", "rg", "bindfs", "jj", "uv") if not shutil.which(tool)]:
        parser.error(f"install {', '.join(missing)} first")

    for tree in options.trees:
        print(f"\n{tree.name}: {count_files(tree):,} files")
        for part in options.only:
            with scratch_folder() as scratch:
                PARTS[part](tree.resolve(), Folder(scratch / "work"), scratch, options)
    if options.json:
        options.json.write_text(json.dumps(ROWS, indent=1))
