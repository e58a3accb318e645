"""What recent checkpoints add to a search: which files are fresh, and which prompts match."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from ckptfs.semantic.context.results import Episode
from ckptfs.semantic.context.words import count_terms

_HALF_LIFE = 10
"""A change counts half as much after this many checkpoints that changed a file."""
_FEW_FILES = 5
_LEAST_MATCH = 0.3
_MOST_LISTED = 5
_LISTED_PATHS = 8


@lru_cache(maxsize=2048)
def _terms(text: str) -> frozenset[str]:
    return frozenset(count_terms(text))


def focus(episode: Episode) -> float:
    """A change to many files says little about each."""
    return min(1.0, _FEW_FILES / max(1, len(episode.paths)))


class History:
    def __init__(self, episodes: list[Episode]) -> None:
        """The episodes are given newest first."""
        self._changes = [episode for episode in episodes if episode.paths]
        self._worded = [(e, _terms(f"{e.prompt} {e.message}")) for e in episodes]
        self.freshness: dict[str, float] = {}
        """Freshness is 1 for a file that has just changed, and falls towards 0."""
        for age, episode in enumerate(self._changes[: 10 * _HALF_LIFE]):
            weight = focus(episode) * 0.5 ** (age / _HALF_LIFE)
            for path in episode.paths:
                self.freshness[path] = max(weight, self.freshness.get(path, 0.0))

    def matching(self, terms: Mapping[str, float]) -> list[tuple[Episode, float]]:
        """Return the episodes that share many words with the query, with that share, best first."""
        whole = sum(sorted(terms.values())[-8:])
        found = [
            (episode, min(1.0, sum(terms[term] for term in shared) / whole))
            for episode, said in self._worded
            if (shared := said.intersection(terms))
        ]
        found = [(episode, share) for episode, share in found if share >= _LEAST_MATCH]
        return sorted(found, key=lambda match: -match[1])[: 4 * _MOST_LISTED]

    def relevant(
        self, matching: Iterable[Episode], paths: list[str]
    ) -> tuple[list[Episode], list[Episode]]:
        """The changes and the prompts that match, or that touched these files."""
        wanted = set(paths)
        touching = (episode for episode in self._changes if not wanted.isdisjoint(episode.paths))
        changes: dict[str, Episode] = {}
        prompts: dict[str, Episode] = {}
        for episode in (*matching, *touching):
            if len(changes) < _MOST_LISTED and (episode.paths or episode.message):
                changes.setdefault(episode.ref, _abridged(episode, wanted))
            if len(prompts) < _MOST_LISTED and episode.prompt:
                prompts.setdefault(episode.prompt, _abridged(episode, wanted))
        return list(changes.values()), list(prompts.values())


def _abridged(episode: Episode, wanted: set[str]) -> Episode:
    paths = sorted(episode.paths, key=lambda path: path not in wanted)[:_LISTED_PATHS]
    return Episode(
        episode.ref, episode.time, episode.actors, paths, episode.message, episode.prompt
    )
