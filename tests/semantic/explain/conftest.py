from textwrap import dedent

import pytest

from ckptfs.semantic.analysis import Analysis
from ckptfs.semantic.explain.explainer import explain
from ckptfs.semantic.source import MemorySource


def _source(files):
    return MemorySource(
        {
            path: dedent(text).encode() if isinstance(text, str) else text
            for path, text in files.items()
            if text is not None
        }
    )


@pytest.fixture
def explained(tmp_path):
    """Explains `changes` to `files`; None deletes a file."""
    with Analysis(str(tmp_path / "cache")) as analysis:

        def run(files, changes, *messages, **options):
            before, after = _source(files), _source(files | changes)
            return explain(analysis, before, after, messages=messages, **options)

        yield run
