from contextlib import ExitStack
from textwrap import dedent

import pytest

from ckptfs.semantic.analysis import Analysis
from ckptfs.semantic.source import MemorySource


@pytest.fixture
def analysis(tmp_path):
    with Analysis(str(tmp_path / "cache")) as analysis:
        yield analysis


@pytest.fixture
def project_of(analysis):
    """Makes a project of {path: text}."""
    with ExitStack() as stack:

        def make(files):
            source = MemorySource({path: dedent(text).encode() for path, text in files.items()})
            return stack.enter_context(analysis.project(source))

        yield make
