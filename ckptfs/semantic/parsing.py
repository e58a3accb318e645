"""Turning a file into its `Structure`. docs/structure.md lists what a query file may capture."""

import codecs
import io
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from itertools import accumulate
from operator import attrgetter
from typing import cast

from tree_sitter import Node

from ckptfs.semantic import collecting, tokens
from ckptfs.semantic.languages import LANGUAGES, language_of
from ckptfs.semantic.languages.language import Language, text_of
from ckptfs.semantic.mentions import attach_uses
from ckptfs.semantic.structure import MAX_SIGNATURE, Kind, Span, Structure, Symbol, outside
from ckptfs.semantic.syntax import Match, run_query
from ckptfs.semantic.text import TOO_COMPLEX, passed_over

_MAX_DOC = 400
_MAX_NESTING = 40
_TYPE_ARGUMENTS = re.compile(r"\s*[<\[(].*", re.DOTALL)
_CPP_ONLY = re.compile(
    rb"(?m)^[ \t]*(class \w+\s*[:;{\w]|namespace\b[\w\s]*{|template\s*<|(public|private):"
    rb"|using \w.*;|virtual .*\(|explicit \w+\(|struct \w+\s*:|#include <\w+>)|\bstd::"
)
_PARAMETERS = re.compile(r"(?<=.)\(\).*", re.DOTALL)
_CALLABLE = ("function", "method")
_IMPORTING_CALLS = ("call", "call_expression")
_QUALIFIED = re.compile(r"\w\s*(::|<\s*[\w'])")
_span_of = attrgetter("byte_range")


def parse(path: str, data: bytes) -> Structure:
    language = language_of(path)
    if language is None:
        return Structure()
    if note := passed_over(path, data):
        return Structure(language.name, note)
    if path.lower().endswith(".h") and _CPP_ONLY.search(data):
        language = LANGUAGES["cpp"]
    try:
        with collecting.paused():
            return _StructureBuilder(language, data).read()
    except TimeoutError:
        return Structure(language.name, TOO_COMPLEX)


def _one_line(code: bytes | bytearray) -> str:
    text = " ".join(code.decode(errors="replace").split())
    return text.replace("( ", "(").replace(", )", ")").replace(" )", ")")


def _plain_name(text: str) -> str:
    """`ns::List<T>` as `ns.List`."""
    if text.isidentifier():
        return text
    while (shorter := re.sub(r"<[^<>]*>", "", text)) != text:
        text = shorter
    return re.sub(r"\s*(::|\\)\s*", ".", _TYPE_ARGUMENTS.sub("", text)).strip(".*& ")


class _StructureBuilder:
    def __init__(self, language: Language, data: bytes) -> None:
        self.language = language
        self.data = data
        self.structure = Structure(language.name)
        self.line_starts = [0, *accumulate(map(len, io.BytesIO(data)))]
        if not data.endswith(b"\n"):
            self.line_starts[-1] += 1
        self.captured: dict[str, list[Node]] = defaultdict(list)
        self.code = bytearray(data)
        """The file with its comments blanked."""
        self.comments: list[Span] = []
        self.decorators: list[Span] = []
        self.docstrings: list[Span] = []

    def line(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset) or 1

    def spans(self, capture: str) -> list[Span]:
        return sorted(dict.fromkeys(map(_span_of, self.captured[capture])))

    def read(self) -> Structure:
        structure = self.structure
        definitions = self._run_query()
        self._read_marks()
        imports = dict.fromkeys(self.captured["import"])
        for node in sorted(imports, key=lambda node: node.start_byte):
            structure.imports += self.language.read_imports(node, self.line(node.start_byte))
        if packages := self.captured["package"]:
            structure.package = _plain_name(text_of(packages[0]))
        structure.exports = [text_of(node).strip("'\"") for node in self.captured["export"]]
        self._read_symbols(definitions)
        self.language.mark_exported(structure, self.captured)
        exported = [s.name for s in structure.symbols if s.exported and "." not in s.name]
        for statement in structure.imports:
            if statement.form == "reexport":
                exported += statement.names
        structure.exports = list(dict.fromkeys(exported + structure.exports))
        statements = [node.byte_range for node in imports if node.type not in _IMPORTING_CALLS]
        code = bytes(self.code)
        attach_uses(self.language, structure, code, self.captured, statements, self.line_starts)
        return structure

    def _run_query(self) -> list[tuple[str, Node, Match]]:
        """Collect the captures. Of two patterns that define one name, the earlier one wins."""
        matches, self.captured, has_errors = run_query(self.language, self.data)
        if has_errors:
            self.structure.note = "syntax errors"
        definitions: dict[int, tuple[str, Node, Match]] = {}
        for match in matches:
            name = match["name"][0]
            if not name.is_missing and name.start_byte not in definitions:
                capture = next(key for key in match if key.startswith("define."))
                definitions[name.start_byte] = capture[7:], match[capture][0], match
        return [definitions[at] for at in sorted(definitions)]

    def _read_marks(self) -> None:
        self.comments, self.docstrings = self.spans("comment"), self.spans("doc")
        self.decorators = self.spans("decorator")
        remarks = sorted(self.comments + self.docstrings)
        for start, end in remarks:
            self.code[start:end] = b" " * (end - start)
        marks = [(start, end, tokens.COMMENT) for start, end in remarks]
        marks += [(start, end, tokens.STRING) for start, end in self.spans("string")]
        marks += [(start, end, tokens.LAYOUT) for start, end in self.spans("layout")]
        marks += [(end, end, tokens.BLOCK_END) for _, end in self.spans("block")]
        if self.data.startswith(codecs.BOM_UTF8):
            self.code[:3] = b"   "
            marks.append((0, 3, tokens.LAYOUT))
        reached = 0
        for mark in sorted(marks):
            if mark[0] >= reached:
                self.structure.marks.append(mark)
                reached = mark[1]

    def _read_symbols(self, definitions: list[tuple[str, Node, Match]]) -> None:
        symbols = self.structure.symbols
        # Each: where it ends, its name, its kind, and the nearest symbol. An `impl` is no symbol.
        scopes: list[tuple[int, str, str, int]] = []
        closures = self.spans("closure")
        next_closure = closure_end = 0
        implemented: dict[str, list[str]] = defaultdict(list)
        bases = self.spans("base")
        for kind, node, match in definitions:
            name_node = match["name"][0]
            at = name_node.start_byte
            # In `A = B = 1`, B is not inside A.
            while scopes and (scopes[-1][0] <= at or scopes[-1][2] == kind == "constant"):
                scopes.pop()
            while next_closure < len(closures) and closures[next_closure][0] < node.start_byte:
                closure_end = max(closure_end, closures[next_closure][1])
                next_closure += 1
            _, prefix, around, parent = scopes[-1] if scopes else (0, "", "", -1)
            local = at < closure_end or around in _CALLABLE
            local = local or (parent >= 0 and symbols[parent].local)
            if (local and kind in ("constant", "variable")) or len(scopes) > _MAX_NESTING:
                continue
            name = self._name(match)
            if kind == "function" and ("." in name or around in self.language.method_holders):
                kind = "method"
            name = f"{prefix}.{name}" if prefix else name
            body = match["body"][0] if "body" in match else node.child_by_field_name("body")
            header_end = body.start_byte if body else node.end_byte
            inherited = [
                _plain_name(self.code[start:end].decode(errors="replace"))
                for start, end in _within(bases, node.start_byte, header_end)
                if kind not in _CALLABLE and kind != "constant"
            ]
            if kind == "scope":
                implemented[name] += inherited
                scopes.append((node.end_byte, name, "class", parent))
                continue
            symbol = self._symbol(name, cast(Kind, kind), node, name_node, header_end)
            symbol.parent, symbol.local, symbol.bases = parent, local, inherited
            if body is not None or kind not in ("constant", "variable"):
                scopes.append((symbol.end, name, kind, len(symbols)))
            symbols.append(symbol)
        for symbol in symbols:
            symbol.bases += implemented.get(symbol.name, ())
        self._read_mixins()

    def _read_mixins(self) -> None:
        """Bases that are named in a body, such as Ruby's `include` and Go's embedded types."""
        holders = [s for s in self.structure.symbols if s.kind in ("class", "interface", "module")]
        for start, end in self.spans("mixin"):
            index = bisect_right(holders, start, key=lambda symbol: symbol.start)
            holder = next((s for s in reversed(holders[:index]) if end <= s.end), None)
            if holder is not None:
                holder.bases.append(_plain_name(self.code[start:end].decode(errors="replace")))

    def _name(self, match: Match) -> str:
        name = text_of(match["name"][0]).strip("'\"")
        if "prefix" in match:
            name = text_of(match["prefix"][0]) + name
        before, operator, sign = name.partition("operator")
        if operator and before[-2:] in ("", "::") and not re.fullmatch(r"[\w:<>]*\w|", sign):
            name = _plain_name(before + operator) + "".join(_PARAMETERS.sub("", sign).split())
        elif name[:1] == "[":
            name = name.replace(".", "@")
        elif _QUALIFIED.search(name):
            name = _plain_name(name)
        if "owner" in match:
            owner = _plain_name(text_of(match["owner"][0])).removesuffix(".prototype")
            return f"{owner}.{name}"
        return name

    def _symbol(self, name: str, kind: Kind, node: Node, named: Node, header_end: int) -> Symbol:
        start, end = self._with_wrappers(node)
        index = bisect_left(self.decorators, (start,))
        while index and self._only_space(self.decorators[index - 1][1], start):
            index -= 1
            start = self.decorators[index][0]
        decorators = _within(self.decorators, start, named.start_byte)
        header = outside((start, header_end), decorators)
        signature = _one_line(b" ".join([self.code[a : min(b, a + 4000)] for a, b in header]))
        return Symbol(
            name,
            kind,
            line=self.line(named.start_byte),
            start_line=self.line(start),
            end_line=self.line(end - 1),
            start=start,
            end=end,
            signature=signature.rstrip(" :;={").removesuffix(" =>")[:MAX_SIGNATURE],
            named=named.byte_range,
            header=list(outside((start, header_end), [*decorators, named.byte_range])),
            decorators=[_one_line(self.code[a:b]) for a, b in decorators],
            doc=self._doc(start, header_end),
        )

    def _only_space(self, start: int, end: int) -> bool:
        return start <= end < start + 2000 and not self.code[start:end].strip()

    def _with_wrappers(self, node: Node) -> Span:
        """Widen a definition to the `export`, `const` or `template` that holds only it."""
        while (parent := node.parent) and parent.type in self.language.wrappers:
            if parent.child_count > 8 or [c.type for c in parent.children].count(node.type) > 1:
                break
            node = parent
        return node.byte_range

    def _doc(self, start: int, body_start: int) -> str:
        spans = _within(self.docstrings, body_start, body_start + 1)
        if not spans:
            index = bisect_left(self.comments, (start,))
            while index and len(spans) < 40:
                index -= 1
                comment_start, comment_end = self.comments[index]
                line_start = self.data.rfind(b"\n", 0, comment_start) + 1
                adjacent = self.line(start) - self.line(comment_end - 1) <= 1
                if not (adjacent and self._only_space(line_start, start)):
                    break
                spans.insert(0, self.comments[index])
                start = comment_start
        remarks = [tokens.remark(self.data[start:end]) for start, end in spans]
        return _one_line(b" ".join(remarks))[:_MAX_DOC] if remarks else ""


def _within(spans: list[Span], start: int, end: int) -> list[Span]:
    """Return those of the sorted spans that start in a range."""
    return spans and spans[bisect_left(spans, (start,)) : bisect_left(spans, (end,))]
