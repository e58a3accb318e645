"""`deps` and `context`."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator

from ckptfs.cli import output
from ckptfs.cli.command import EVERYWHERE, Arguments, UsageError, command, count, flag, option
from ckptfs.semantic.deps import Deps, Named, SymbolUses
from ckptfs.semantic.diagrams import draw
from ckptfs.wording import and_more
from ckptfs.workspace.explain import DEFAULT_BUDGET, ExplainMixin

_SHOWN = 15
_INDEXING = "Indexing the code"


@command(
    "deps",
    option("path", metavar="PATH", help="a file or a folder"),
    option("--at", metavar="REF", help="as it was then"),
    option("--symbol", metavar="NAME", help="list every use, caller and callee of one symbol"),
    flag("--all", help="do not shorten long lists"),
    option("--format", choices=("text", "mermaid", "dot"), default="text", help="draw a diagram"),
    option(
        "--graph",
        choices=("imports", "calls", "inheritance"),
        help="what the diagram shows (default: imports, or calls with --symbol)",
    ),
    example="ckptfs deps src/cart.py\nckptfs deps src/cart.py --symbol Cart.total\n"
    "ckptfs deps src/cart.py --at 12 --format dot | dot -Tsvg > cart.svg",
)
def deps(args: Arguments) -> None:
    """List what a file imports, what depends on it, and where and how its symbols are used."""
    if args.json and args.format != "text":
        raise UsageError("--json and --format cannot be given together.")
    if args.graph and args.format == "text":
        raise UsageError("--graph needs --format mermaid or --format dot.")
    with output.progress(_INDEXING) as progress:
        args.open(ExplainMixin).on_indexing(progress)
        found = args.open(ExplainMixin).deps(args.path, args.at, symbol=args.symbol)
    if args.format == "text":
        output.report(args.json, found, _DepsPrinter(args, found).lines, page=True)
    else:
        print(draw(found, args.format, args.graph or ("calls" if args.symbol else "imports")))


@command(
    "context",
    option("query", nargs="+", metavar="QUERY", help="a question, or - to read it from stdin"),
    option(
        "--budget",
        type=count,
        default=DEFAULT_BUDGET,
        metavar="TOKENS",
        help=f"the most text to give (default: {DEFAULT_BUDGET})",
    ),
    option("-n", "--limit", type=count, default=10, metavar="N", help="files (default: 10)"),
    EVERYWHERE,
    example='ckptfs context "where are passwords checked" --budget 2000\n'
    "ckptfs context - --json < issue.md",
)
def context(args: Arguments) -> None:
    """Give the code, recent changes and prompts that matter for a question, best first."""
    query = " ".join(args.query)
    if query == "-":
        query = sys.stdin.buffer.read(1 << 20).decode(errors="replace")
    with output.progress(_INDEXING) as progress:
        args.open(ExplainMixin).on_indexing(progress)
        found = args.open(ExplainMixin).context(query, args.budget, limit=args.limit)
    if args.json:
        output.print_json(found)
        return
    for note in found.notes:
        output.note(note)
    if found.text:
        print(output.safe(found.text, keep="\n\t"))
    elif found.files:
        output.note("Nothing fits in that budget. Raise --budget.")
    else:
        output.note("Nothing matches. Try words that the code itself would use.")


class _DepsPrinter:
    def __init__(self, args: Arguments, deps: Deps) -> None:
        self._args = args
        self._deps = deps

    def _path(self, path: str) -> str:
        return output.path(path, self._args.root, self._args.directory) or "."

    def _paths(self, paths: list[str]) -> list[str]:
        return list(map(self._path, paths))

    def _named(self, named: Named) -> str:
        if named.path in ("", self._deps.path):
            return output.safe(named.name)
        return f"{output.safe(named.name)} ({self._path(named.path)})"

    def _section(self, title: str, lines: list[str], empty: str = "") -> Iterator[str]:
        if lines or empty:
            yield from ("", output.style(title, "bold"))
            whole = self._args.all or self._args.symbol or len(lines) <= _SHOWN + 1
            yield from (f"  {line}" for line in (lines if whole else lines[:_SHOWN]) or [empty])
            if not whole:
                yield output.style(f"  {and_more(len(lines) - _SHOWN)}; --all lists them", "dim")

    def lines(self, deps: Deps) -> Iterator[str]:
        facts = [deps.language, deps.note]
        facts += [
            f"{name} {value:.2f}"
            for name, value in (("cohesion", deps.cohesion), ("instability", deps.instability))
            if value is not None
        ]
        yield f"{self._path(deps.path)}  {output.style(', '.join(filter(None, facts)), 'dim')}"
        if self._args.symbol:
            for symbol in deps.symbols:
                yield from self._section(symbol.signature, self._uses(symbol), "no use found")
        else:
            yield from self._files(deps)
            yield from self._section("Symbols", output.table(map(self._summary, deps.symbols)))
        chains = [
            " -> ".join(("" if step.certain else "?") + self._named(step) for step in chain)
            for chain in deps.call_chains
        ]
        yield from self._section("Call chains", chains)
        yield from self._section("Inheritance", list(self._inheritance_tree()))

    def _files(self, deps: Deps) -> Iterator[str]:
        coupled = output.table(
            (
                self._path(coupling.path),
                f"coupling {coupling.strength:.2f}",
                output.safe(output.shorten(", ".join(coupling.symbols), 60)),
            )
            for coupling in deps.coupling
        )
        yield from self._section("Imports", coupled or self._paths(deps.imports), "no file here")
        yield from self._section(
            "Imports indirectly", self._paths(deps.transitive[len(deps.imports) :])
        )
        if deps.packages:
            yield from self._section("Packages", [output.safe(", ".join(deps.packages))])
        yield from self._section("Not found", list(map(output.safe, deps.unresolved)))
        yield from self._section("Dependents", self._paths(deps.dependents), "none")
        indirect = deps.transitive_dependents[len(deps.dependents) :]
        yield from self._section("Indirect dependents", self._paths(indirect))
        if deps.cycle:
            yield from self._section("Import cycle", [" -> ".join(self._paths(deps.cycle))])

    @staticmethod
    def _summary(symbol: SymbolUses) -> tuple[str, str, str]:
        hows = Counter(reference.how for reference in symbol.used_by)
        files = output.plural(len({reference.path for reference in symbol.used_by}), "file")
        counts = ", ".join(f"{how} {number}" for how, number in hows.most_common())
        return output.safe(symbol.name), symbol.kind, f"{counts}; in {files}" if hows else ""

    def _uses(self, symbol: SymbolUses) -> list[str]:
        return output.table(
            (
                f"{self._path(reference.path)}:{reference.line}",
                reference.how if reference.certain else f"{reference.how}?",
                output.safe(reference.symbol),
            )
            for reference in symbol.used_by
        )

    def _inheritance_tree(self) -> Iterator[str]:
        children = defaultdict(list)
        for link in self._deps.inheritance:
            children[link.parent].append(link.child)
        inner = {link.child for link in self._deps.inheritance}
        pending = [(root, 0) for root in reversed(children) if root not in inner]
        while pending:
            named, depth = pending.pop()
            yield "  " * depth + self._named(named)
            pending += ((child, depth + 1) for child in reversed(children.pop(named, [])))
