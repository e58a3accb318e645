"""What `explain` returns. The fields are the keys of `--json`; paths start at the root."""

from typing import Literal

from msgspec import Struct

IntentKind = Literal[
    "feature", "fix", "refactor", "perf", "security", "docs", "test", "maintenance"
]
RefactoringKind = Literal["rename", "move", "extract", "inline"]
Significance = Literal["low", "medium", "high", "critical"]


class ExplainedFile(Struct, kw_only=True):
    path: str
    change: str
    old_path: str | None = None
    lines_added: int = 0
    lines_deleted: int = 0
    role: str
    """`code`, `test`, `docs`, `example`, `manifest`, `lock`, `ci`, `config` or `other`."""
    layer: str | None = None
    cosmetic: str | None = None
    """`formatting` or `comments`, if nothing else in it changed."""
    note: str | None = None
    """Why its symbols are missing or may be incomplete."""
    rank: int = 0
    """1 for the file that matters most."""
    folded: bool = False
    """Whether it is `cosmetic` and kept its path, so that it needs no place of its own."""


class SymbolChange(Struct, kw_only=True):
    path: str
    name: str
    kind: str
    change: str
    """`added`, `deleted`, `modified`, `renamed` or `moved`."""
    line: int
    old_path: str | None = None
    old_name: str | None = None
    signature: str = ""
    old_signature: str | None = None
    """The old signature is set only if the signature changed."""
    body_changed: bool = False
    exported: bool = False
    calls_added: list[str] = []
    calls_removed: list[str] = []
    rank: int = 0
    """1 for the symbol that matters most."""


class CosmeticChange(Struct, kw_only=True):
    """A symbol whose text changed while its code did not."""

    path: str
    name: str
    kind: str
    change: str
    """`formatting` or `comments`."""


class Refactoring(Struct, kw_only=True):
    kind: RefactoringKind
    path: str
    description: str


class Intent(Struct, kw_only=True):
    kind: IntentKind
    confidence: float
    """The estimated chance that the author would name the same kind."""
    evidence: list[str]
    refactoring: str | None = None
    """In a refactor, this is the main kind among `refactorings`."""
    refactorings: list[Refactoring] = []
    features: list[str] = []
    """The areas of the product that it affects."""
    decisions: list[str] = []
    """Sentences of the conversation or message that state a choice."""
    likely: bool = False
    """Whether `confidence` is at least 50%. If not, `kind` is only the best guess."""

    def __post_init__(self) -> None:
        self.likely = self.confidence >= 0.5


class PatternChange(Struct, kw_only=True):
    name: str
    change: str
    path: str
    symbol: str


class DependencyChange(Struct, kw_only=True):
    """An outside package, as a manifest declares it or a source file imports it."""

    name: str
    change: str
    path: str
    source: Literal["manifest", "import"]
    version: str | None = None
    old_version: str | None = None


class ImportChange(Struct, kw_only=True):
    """An edge between two of the project's own files."""

    path: str
    target: str
    change: str


class BoundaryChange(Struct, kw_only=True):
    kind: Literal["api", "route", "table"]
    name: str
    change: str
    path: str


class Caller(Struct, kw_only=True):
    """A place that uses a changed symbol, and so may break."""

    path: str
    symbol: str
    """The symbol is empty at a file's top level."""
    line: int
    uses: str
    reason: Literal["deleted", "renamed", "moved", "signature", "behaviour"]
    certain: bool
    """A method call on a value whose type is not known is not certain."""
    updated: bool
    """Whether this change edits the caller as well."""
    defined_in: str = ""
    """The file that has `uses`, or had it."""


class Impact(Struct, kw_only=True):
    significance: Significance
    reason: str
    layers: list[str] = []
    patterns: list[PatternChange] = []
    dependencies: list[DependencyChange] = []
    imports: list[ImportChange] = []
    boundaries: list[BoundaryChange] = []
    cycles: list[list[str]] = []
    """Each new import cycle is listed from a file back to itself."""
    callers: list[Caller] = []
    dependents: list[str] = []
    """Unchanged files that import a changed one."""
    tests: list[str] = []


class Highlight(Struct, kw_only=True):
    """Something that a reviewer should look at."""

    significance: Significance
    text: str
    path: str
    """The changed file that gives rise to it."""
    symbols: list[str] = []
    """The highlight is about these symbols of its file."""


class Explanation(Struct, kw_only=True):
    start: str = ""
    end: str = ""
    """The two REFs compared."""
    session: str | None = None
    scope: str = ""
    """What was selected, in words, if it is not everything between them."""
    headline: str = ""
    """The first highlight if that is `critical` or `high`, else the summary."""
    highlights: list[Highlight] = []
    """The gravest first."""
    summary: str
    """The summary is one line, such as `+ login, ~ Cart.total`."""
    files: list[ExplainedFile]
    symbols: list[SymbolChange]
    cosmetic: list[CosmeticChange]
    intent: Intent
    impact: Impact
    notes: list[str] = []
    """What was left out, and why."""
