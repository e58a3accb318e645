import json
from contextlib import closing

from ckptfs.web.colouring import Colourer


def test_a_text_that_takes_too_long_stays_plain_and_the_next_is_coloured():
    with closing(Colourer(patience=2)) as colourer:
        assert json.loads(colourer.colour("a.py", ["x = 1\n" * 2_000_000])) == [[]]
        (lines,) = json.loads(colourer.colour("a.py", ["x\r\npass"]))
        assert lines[:2] == [[], [[0, 4, "keyword"]]]
        assert json.loads(colourer.colour("unknown.kind", ["a", "b"])) == [[], []]
