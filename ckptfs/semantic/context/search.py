"""Answering one question."""

from collections.abc import Iterator
from contextlib import contextmanager

from ckptfs.semantic.analysis import Analysis
from ckptfs.semantic.context import excerpts
from ckptfs.semantic.context.history import History
from ckptfs.semantic.context.index import Scorer
from ckptfs.semantic.context.ranking import Ranking
from ckptfs.semantic.context.results import Context
from ckptfs.semantic.context.scan import Scan
from ckptfs.semantic.context.weights import readable_text
from ckptfs.semantic.project import Project
from ckptfs.semantic.source import Source
from ckptfs.semantic.structure import Structure

_TERMS_SHOWN = 10
_FILES_FOR_HISTORY = 5
_BYTES_PER_FILE = 2000
"""A small budget is better spent on a few files; the rest are only named."""


def search(
    analysis: Analysis,
    source: Source,
    query: str,
    budget: int,
    limit: int = 10,
    history: History | None = None,
    *,
    words_alone: bool = False,
) -> Context:
    """With `words_alone` no index is needed, and only the files that are quoted are parsed."""
    history = history or History([])
    opened = _scanned(source, query) if words_alone else _indexed(analysis, source)
    with opened as (reader, project):
        ranking = Ranking(query, reader, project)
        files = ranking.best(history, limit)
        paths = [file.path for file in files]
        matching = (episode for episode, _ in history.matching(ranking.terms))
        changes, prompts = history.relevant(matching, paths[:_FILES_FOR_HISTORY])
        past = excerpts.history_text(changes, prompts, budget)
        writer = excerpts.Writer(budget - excerpts.estimate_tokens(past) - bool(past))
        heaviest = sorted(ranking.terms, key=lambda term: -ranking.terms[term])[:_TERMS_SHOWN]
        terms = {term.encode(errors="replace"): ranking.terms[term] for term in heaviest}
        quoted = files[: max(2, writer.room // _BYTES_PER_FILE)]
        named = "".join(f"- {path}\n" for path in paths[len(quoted) :])
        remaining = sum(file.score**2 for file in quoted)
        for file in quoted:
            content = project.content(file.path)
            data = readable_text(source, file.path, content) if content else b""
            structure = analysis.structure(source, file.path, content) if content else Structure()
            found = excerpts.find(data, structure, terms)
            file.symbols = [excerpt.passage for excerpt in found if excerpt.passage.name]
            share = min(1.0, file.score**2 / max(remaining, 1e-9))
            writer.add_file(file.path, data, found, int(share * (writer.room - len(named) - 20)))
            remaining -= file.score**2
        if named:
            writer.add(f"## Other files\n{named}\n")
    text = "\n\n".join(filter(None, (writer.text, past)))
    return Context(files, changes, prompts, text, excerpts.estimate_tokens(text))


@contextmanager
def _indexed(analysis: Analysis, source: Source) -> Iterator[tuple[Scorer, Project]]:
    analysis.follow(source)
    index = analysis.text_index(source)
    with analysis.project(source) as project, index.reading() as reader:
        yield reader, project


@contextmanager
def _scanned(source: Source, query: str) -> Iterator[tuple[Scan, Scan]]:
    scan = Scan(source, query)
    yield scan, scan
