"""The one rule for what is destructive, as the log's rows give it."""

from tests.turns import Agent

_PROJECT = """
git init -q -b main; printf '.env\\n*.db\\ndist/\\n' >.gitignore
for f in README.md a.py b.py c.py; do printf "$f one\\n$f two\\n$f three\\n" >$f; done
git add -A; git commit -qm first
echo KEY=secret >.env; printf 'x\\0y' >dev.db; mkdir dist; echo built >dist/app.js
echo 'def mine(): return 1' >>a.py
"""


def sentences(row):
    return [effect.sentence for effect in row.effects]


def test_what_is_lost_is_judged_by_bytes_and_not_by_words(project, in_project):
    project.sh(_PROJECT)
    agent = Agent(project)
    agent.prompt("tidy up")
    agent.sh(
        "rm -rf dist; echo draft >new; echo MORE=1 >>.env; git stash -q; git stash pop -q;"
        " git branch old; sed -i s/two/2/ b.py; mv c.py d.py"
    )
    agent.sh("rm new; git branch -qD old; git stash -q; git reset -q --hard; git stash pop -q")
    agent.sh("echo DEBUG=1 >.env; rm README.md dev.db; : >b.py; git checkout -q a.py")
    agent.sh("echo 'exit 1' >.git/hooks/pre-commit; git checkout -q README.md")
    agent.stop()

    turn = in_project.timeline(destructive=True).rows[0]
    name = project.root.name
    assert [step.destructive for step in turn.steps] == [False, False, True, True]
    assert f'deleted "{name}/README.md" (committed)' in sentences(turn.steps[2])
    assert sentences(turn) == [
        f'overwrote "{name}/.env" (git-ignored, written by user and claude)',
        f'discarded 1 uncommitted line by user in "{name}/a.py"',
        f'emptied "{name}/b.py" (uncommitted work by claude)',
        f'deleted "{name}/dev.db" (git-ignored, written by user)',
        f'changed git\'s hook "{name}/.git/hooks/pre-commit"',
    ]
    explained = in_project.explain(turn.id)
    assert (explained.impact.significance, explained.headline) == ("high", sentences(turn)[0])
    printed = project.ckptfs("log", "--destructive", "-n", 1).stdout
    assert "[destructive" in printed
    assert f"! {turn.steps[2].id} {turn.effects[0].sentence}\n" in printed


def test_gits_state_counts_only_if_its_work_is_nowhere_else(project, in_project):
    project.sh(
        _PROJECT + "git stash -q; git switch -qc side; echo side work >s; git add s;"
        " git commit -qm side; git switch -q main; echo more work >m; git add m; git commit -qm m"
    )
    project.sh("git reset -q --soft HEAD~; git commit -qm again; git commit -q --amend -m other")
    assert not in_project.timeline(limit=1).rows[0].destructive
    project.sh("git stash clear; git branch -qD side; git reset -q --hard HEAD~")
    place = f' in "{project.root.name}"'
    assert sentences(in_project.timeline(limit=1).rows[0]) == [
        'dropped 1 commit from the branch "main"' + place,
        'deleted, with 1 commit of its own, the branch "side"' + place,
        "dropped 1 stash" + place,
    ]
