"""Fit the intent model on git repositories whose authors write conventional commits.

    python scripts/fit_intent.py REPOSITORY...

Needs scikit-learn. It prints figures for repositories held out in turn, then fits on all of them
and rewrites ckptfs/semantic/explain/intent_model.json.
"""

import argparse
import json
import random
import tempfile
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
import pygit2
from labelled_commits import edits_of, labelled_commits
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from ckptfs.semantic.analysis import Analysis
from ckptfs.semantic.explain import model, signals
from ckptfs.semantic.explain.refactorings import Refactorings
from ckptfs.semantic.explain.symbols import compare

PER_KIND = {"docs": 120, "test": 120}
PER_OTHER_KIND = 300
MAX_FILES = 25
MIN_REPOSITORIES = 8
MIN_EXAMPLES = {"more": 40, "less": 40, "path": 40}
# A larger input is held back less by regularisation.
FREEDOM = {"path": 0.5, "word": 2, "first": 2, "theme": 3, "opens": 3}
REGULARISATION = 0.05
FOLDS = 4


class Example(NamedTuple):
    repository: int
    kind: int
    weight: float
    """How many of the repository's commits it stands for."""
    signals: signals.Signals
    message: str


def sample(number: int, path: str, analysis: Analysis) -> list[Example]:
    repository = pygit2.Repository(path)
    by_kind = defaultdict(list)
    for labelled in labelled_commits(repository):
        by_kind[labelled.kind].append(labelled)
    examples = []
    for index, kind in enumerate(model.KINDS):
        commits = by_kind[kind]
        size = min(len(commits), PER_KIND.get(kind, PER_OTHER_KIND))
        for labelled in random.Random(0).sample(commits, size):
            try:
                edits = edits_of(repository, labelled.commit, analysis)
                if not 0 < len(edits) <= MAX_FILES:
                    continue
                pairs = compare(edits)
                seen = signals.Signals(edits, pairs, Refactorings(edits, pairs))
            except KeyError:  # A partial clone lacks one of its files.
                continue
            examples.append(Example(number, index, len(commits) / size, seen, labelled.message))
    return examples


def steps(key: str) -> list[str]:
    """A level and those below it: each is fitted as a step up from the last."""
    name, mark, level = key.rpartition("#")
    return [f"{name}#{lower}" for lower in range(1, int(level) + 1)] if mark else [key]


def family(key: str) -> str:
    return key.partition(":")[0]


def keys_of(example: Example, with_message: bool) -> set[str]:
    seen = example.signals
    keys = {step for key in seen.levels() for step in steps(key)} | seen.flags | seen.tokens
    return keys | signals.of_message(example.message).keys() if with_message else keys


def fit(examples: list[Example], with_message: bool) -> model.Weights:
    rows = [keys_of(example, with_message) for example in examples]
    counts = Counter(key for row in rows for key in row)
    homes = defaultdict(set)
    for example, row in zip(examples, rows, strict=True):
        for key in row:
            homes[key].add(example.repository)
    # What only a few repositories say is about them, and not about changes.
    known = {
        key
        for key, count in counts.items()
        if len(homes[key]) >= MIN_REPOSITORIES and count >= MIN_EXAMPLES.get(family(key), 15)
    }
    inputs = []
    for example, row in zip(examples, rows, strict=True):
        tokens = example.signals.tokens & known
        values = {key: FREEDOM.get(family(key), 1) for key in row & known}
        inputs.append(values | dict.fromkeys(tokens, signals.token_scale(len(tokens))))
    vectorizer = DictVectorizer()
    matrix = vectorizer.fit_transform(inputs)
    matrix.indices, matrix.indptr = matrix.indices.astype("int32"), matrix.indptr.astype("int32")
    kinds = [example.kind for example in examples]
    fitted = LogisticRegression(C=REGULARISATION, max_iter=400).fit(matrix, kinds)
    raw = dict(zip(vectorizer.feature_names_, fitted.coef_.T, strict=True))
    weights = {
        key: FREEDOM.get(family(key), 1) * sum(raw.get(step, 0) for step in steps(key))
        for key in sorted(key for key in counts if steps(key)[0] in known)
    }
    # Rare kinds were sampled more often than they occur; this puts their odds back.
    natural = np.bincount(kinds, [example.weight for example in examples])
    bias = fitted.intercept_ + np.log(natural / np.bincount(kinds))
    return model.Weights(
        bias=whole(bias),
        prior=whole(np.log(natural / natural.sum())),
        weights={key: whole(row) for key, row in weights.items()},
    )


def whole(values: np.ndarray) -> list[int]:
    return [round(value * model.UNIT) for value in values]


def cross_validate(examples: list[Example], with_message: bool) -> str:
    scores, gaps = [], []
    for fold in range(FOLDS):
        weights = fit([e for e in examples if e.repository % FOLDS != fold], with_message)
        for number in {e.repository for e in examples if e.repository % FOLDS == fold}:
            own = [e for e in examples if e.repository == number]
            guesses = [
                weights.guess(e.signals, signals.of_message(e.message) if with_message else {})
                for e in own
            ]
            truth, shares = np.array([e.kind for e in own]), np.array([e.weight for e in own])
            said = np.array([model.KINDS.index(guess.kind) for guess in guesses])
            common = np.flatnonzero(np.bincount(truth, shares) >= 20)
            scores.append(
                f1_score(truth, said, labels=common, average="macro", sample_weight=shares)
            )
            confidence = np.array([guess.confidence for guess in guesses])
            gaps.append(np.average(confidence - (said == truth), weights=shares))
    return (
        f"macro-F1 {np.mean(scores):.3f} ({min(scores):.2f} to {max(scores):.2f}),"
        f" confidence less accuracy {np.mean(gaps):+.3f} ({min(gaps):+.2f} to {max(gaps):+.2f})"
    )


def write(examples: list[Example]) -> None:
    parts = []
    for name, with_message in (("change", False), ("message", True)):
        fitted = fit(examples, with_message)
        rows = ",\n".join(f'"{key}":{compact(row)}' for key, row in fitted.weights.items())
        head = f'"bias":{compact(fitted.bias)},"prior":{compact(fitted.prior)}'
        parts.append(f'"{name}":{{{head},"weights":{{\n{rows}}}}}')
    model.FILE.write_text("{" + ",\n".join(parts) + "}\n")


def compact(row: list[int]) -> str:
    return json.dumps(row, separators=(",", ":"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("repositories", nargs="+", metavar="REPOSITORY")
    parser.add_argument("--cache", help="a folder that keeps parsed files between runs")
    args = parser.parse_args()
    if len(args.repositories) < 2 * MIN_REPOSITORIES:
        parser.error(f"give at least {2 * MIN_REPOSITORIES} repositories")
    with tempfile.TemporaryDirectory() as scratch, Analysis(args.cache or scratch) as analysis:
        examples = [e for item in enumerate(args.repositories) for e in sample(*item, analysis)]
    print(f"{len(examples)} commits")
    print("held out, change alone:", cross_validate(examples, with_message=False))
    print("held out, with message:", cross_validate(examples, with_message=True))
    write(examples)


if __name__ == "__main__":
    main()
