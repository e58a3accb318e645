"""Choosing the parts of a file to show, and fitting them into a budget."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ckptfs.semantic.context.results import Episode, Passage
from ckptfs.semantic.structure import Structure, Symbol

BYTES_PER_TOKEN = 3.5
_HITS_PER_TERM = 100
_HITS_PER_SYMBOL = 2
_PASSAGES_PER_FILE = 4
_LINES_AROUND = 4
_LONGEST_LINE = 300
_LEAST_ROOM = 120
_HISTORY_SHARE = 0.2


class Excerpt(NamedTuple):
    passage: Passage
    best_line: int


def estimate_tokens(text: str) -> int:
    return math.ceil(_size(text) / BYTES_PER_TOKEN)


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def find(data: bytes, structure: Structure, terms: Mapping[bytes, float]) -> list[Excerpt]:
    """The symbols, or stretches outside any, that hold most of the terms; best first."""
    symbols = [symbol for symbol in structure.symbols if not symbol.local]
    starts = [symbol.start for symbol in symbols]
    lower = data.lower()
    # A place is a symbol's index, or the complement of a stretch's.
    scores: dict[int, float] = defaultdict(float)
    rarest: dict[int, int] = {}
    for term, weight in terms.items():
        places: dict[int, int] = defaultdict(int)
        at = lower.find(term)
        for _ in range(_HITS_PER_TERM):
            if at < 0:
                break
            index = bisect_right(starts, at) - 1
            if index < 0 or at >= symbols[index].end:
                index = _documented(symbols, index + 1, data, at)
            places[index] += 1
            rarest.setdefault(index, at)
            at += len(term)
            if index >= 0 and places[index] >= _HITS_PER_SYMBOL:
                at = max(at, min([symbols[index].end, *starts[index + 1 : index + 2]]))
            at = lower.find(term, at)
        word = term.decode(errors="replace")
        for index, count in places.items():
            if index >= 0 and word in symbols[index].short_name.lower():
                scores[index] += weight
            scores[index] += weight * count / (count + 0.5) * (0.6 if index < 0 and symbols else 1)
    best = sorted(scores, key=lambda index: -scores[index])[:_PASSAGES_PER_FILE]
    if not best:
        outermost = [index for index, symbol in enumerate(symbols) if symbol.exported]
        best = outermost[:_PASSAGES_PER_FILE] or ([-1] if data else [])
    excerpts = []
    for index in best:
        if scores[index] < scores[best[0]] / 3:
            break
        line = data.count(b"\n", 0, rarest.get(index, 0)) + 1
        if index < 0:
            passage = Passage("", "text", max(1, line - _LINES_AROUND), line + _LINES_AROUND)
        else:
            symbol = symbols[index]
            passage = Passage(symbol.name, symbol.kind, symbol.start_line, symbol.end_line)
        excerpts.append(Excerpt(passage, max(line, passage.line)))
    return excerpts


def _documented(symbols: list[Symbol], following: int, data: bytes, at: int) -> int:
    """The symbol whose leading comment holds an offset, or else the stretch that does."""
    symbol = symbols[following] if following < len(symbols) else None
    if symbol and symbol.doc and symbol.start - at < len(symbol.doc) + 40:
        return following
    return ~(at // 600)


class Writer:
    """Builds the text; whatever does not fit is left out."""

    def __init__(self, budget: int) -> None:
        self.room = int(budget * BYTES_PER_TOKEN)
        self._parts: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._parts).rstrip("\n")

    def add(self, text: str) -> bool:
        fits = _size(text) <= self.room
        if fits:
            self._parts.append(text)
            self.room -= _size(text)
        return fits

    def add_file(self, path: str, data: bytes, excerpts: list[Excerpt], room: int) -> None:
        if not self.add(f"## {path}\n"):
            return
        lines = data.removeprefix(b"\xef\xbb\xbf").removesuffix(b"\n").split(b"\n")
        shown: set[int] = set()
        blocks: list[tuple[int, str]] = []
        room = min(max(room, 3 * _LEAST_ROOM), self.room - 1)
        for number, (passage, best_line) in enumerate(excerpts):
            wanted = range(passage.line, min(passage.end_line, len(lines)) + 1)
            if (blocks and room < 2 * _LEAST_ROOM) or best_line in shown:
                continue
            share = room if number == len(excerpts) - 1 else max(room * 2 // 3, 3 * _LEAST_ROOM)
            block = _block(passage, lines, wanted, best_line, shown, min(room, share))
            blocks.append((passage.line, block))
            room -= _size(block)
        self.add("".join(block for _, block in sorted(blocks)) + "\n")


def _block(
    passage: Passage, lines: list[bytes], wanted: range, best_line: int, shown: set[int], room: int
) -> str:
    """A passage, or else its first lines and those around the best match."""
    title = f"{passage.kind} {passage.name}, " if passage.name else ""
    heading = f"### {title}lines {wanted.start}-{wanted.stop - 1}\n"
    room -= _size(heading) + len("```\n```\n...\n...\n") + 8
    middle = max(wanted.start, best_line - 3)
    kept: dict[int, str] = {}
    for number in (*wanted[:2], *range(middle, wanted.stop), *range(middle, wanted.start, -1)):
        if number not in kept and number not in shown and number in wanted:
            line = lines[number - 1][:_LONGEST_LINE].rstrip()
            text = line.decode(errors="replace") + "\n"
            room -= len(text) if line.isascii() else _size(text)
            if room < 0:
                break
            kept[number] = text
    if not kept:
        return ""
    shown.update(kept)
    body = "".join(
        kept[number] + ("...\n" if number + 1 not in kept and number + 1 in wanted else "")
        for number in sorted(kept)
    )
    fence = "`" * (6 if "```" in body else 3)
    return f"{heading}{fence}\n{body}{fence}\n"


def history_text(changes: list[Episode], prompts: list[Episode], budget: int) -> str:
    writer = Writer(int(budget * _HISTORY_SHARE))
    for title, episodes in (("Prompts", prompts), ("Recent changes", changes)):
        heading = f"## {title}\n"
        for episode in episodes:
            if episodes is prompts:
                what = _brief(episode.prompt)
            else:
                what = ": ".join(filter(None, (_brief(episode.message), ", ".join(episode.paths))))
            when = episode.time[:16].replace("T", " ")
            who = "".join(f", {actor}" for actor in episode.actors)
            if writer.add(f"{heading}- {episode.ref} ({when}{who}) {what}\n"):
                heading = ""
        if not heading:
            writer.add("\n")
    return writer.text


def _brief(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE] + "..."
