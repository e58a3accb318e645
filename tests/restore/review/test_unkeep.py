import pytest

from ckptfs.errors import Refused
from tests.restore.review.listing import ids, listed


def test_any_keep_is_taken_back_whatever_was_done_around_it(mounted, workspace, claude):
    mounted.sh("echo old >gone; seq 50 60 >moved; echo x >run")
    claude.turn(
        "edit",
        "sed -i 's/^2$/two/; 6d; s/^11$/x/; s/^16$/y/' f",
        "rm gone; mv moved there; chmod +x run; echo new >new",
    )
    everything = workspace.review()
    workspace.review_keep(ids(workspace))
    workspace.review_unkeep("latest")
    assert workspace.review() == everything

    two, six, x, y = (ids(workspace, edit)[0] for edit in ("-2 +two", "-6", "-11 +x", "-16 +y"))
    workspace.review_keep([two, six])
    mounted.sh("sed -i '1i mine' f")
    workspace.review_undo(y)
    workspace.review_keep(x)
    claude.turn("more", "sed -i /^19$/d f")
    workspace.review_unkeep(six)
    assert listed(workspace, "f") == {"f": ["-6", "-19"]}
    workspace.review_unkeep("latest")
    assert listed(workspace, "f") == {"f": ["-6", "-11 +x", "-19"]}

    mounted.sh("sed -i s/two/TWO/ f")
    for hunk, words in ((two, "changed or committed since"), (x, "No Keep of")):
        with pytest.raises(Refused, match=words):
            workspace.review_unkeep(hunk)
    workspace.review_undo([six, x])
    assert mounted.sh("seq 20 | diff - f | grep '^[<>]'").stdout == "> mine\n< 2\n> TWO\n< 19\n"
    mounted.ckptfs("purge", "-y", "f")
    with pytest.raises(Refused, match="No Keep of"):
        workspace.review_unkeep(two)
