"""Ordinary work in two real projects: what the person does before each turn, and its commands."""


def _version_control(source, comment, doc):
    """The same day of work with git, for a source file, its sign for comments, and a text."""
    work = f"""
git switch -qc feature
echo '{comment} first note' >>{source}
git commit -qam 'Add a note'
echo 'A sentence about the feature.' >>{doc}
git add -A
git commit -q -m 'Describe it'
git commit -q --amend -m 'Describe the feature'
git switch -q main
printf 'one\\ntwo\\nthree\\n' >NOTES.md
git add NOTES.md
git commit -qm 'Add notes'
git switch -q feature
git rebase -q main
git reset -q --soft HEAD~2
git commit -qm 'Add the feature'
git checkout -q main
git merge -q --no-ff feature -m 'Merge the feature'
git branch -qd feature
git tag v9.0.0
git log --oneline -3
"""
    around_the_person = f"""
git status --short
git diff
git stash -q
git switch -qc hotfix
sed -i 's/first note/corrected note/' {source}
git commit -qam 'Correct the note'
git switch -q main
git stash pop -q
git stash -qu
git merge -q --squash hotfix
git commit -qm 'Take the fix'
git branch -qD hotfix
git stash apply -q
git stash drop -q
git switch -qc side HEAD~1
git switch -q -
git rebase -q --autostash --force-rebase HEAD~1
git worktree add -q .worktrees/side side
echo 'From the side.' >.worktrees/side/SIDE.md && git -C .worktrees/side add -A
git -C .worktrees/side commit -q --no-verify -m 'Work on the side'
git cherry-pick side
git worktree remove .worktrees/side
git branch -qD side
git add -A && git commit -qm 'Keep what the person wrote'
"""
    conflicts = f"""
git switch -qc left
echo left >NOTES.md && git commit -qam Left
git switch -q main
echo right >NOTES.md && git commit -qam Right
git merge left || true
git merge --abort
git switch -q left
git rebase main || true
git rebase --abort
git rebase main || true
git checkout -q --theirs NOTES.md
git add NOTES.md && GIT_EDITOR=true git rebase --continue
git switch -q main && git merge -q left
git revert --no-edit HEAD
git checkout -q HEAD~8
git checkout -q main
git mv NOTES.md IDEAS.md
git commit -qm 'Rename the notes'
git rm -q IDEAS.md SIDE.md
git commit -qm 'Drop the notes'
echo '{comment} an experiment' >>{source}
git diff >"$HOME/try.patch"
git restore {source}
git apply "$HOME/try.patch"
git reset -q --hard
mkdir scratch && echo tried >scratch/out.txt
git clean -fdq scratch
git bisect start HEAD HEAD~4
git bisect run true
git bisect reset
git gc -q
"""
    persons = f"printf '\\nThe person is still writing this.\\n' >>{doc}; echo 'my list' >TODO.md"
    return [("", work), (persons, around_the_person), ("", conflicts)]


_PYTHON_CHECKS = """
pytest -q
coverage run -m pytest -q
coverage html -q
coverage xml -q
ruff check --fix -q --exit-zero
ruff format -q
python -m build --no-isolation
sphinx-build -q docs docs/_build/html
"""
PYTHON = [
    (
        "printf '.venv/\\n.worktrees/\\ncoverage.xml\\n' >>.git/info/exclude",
        """
python3 -m venv .venv
pip install -q pytest freezegun ruff coverage build 'flit_core<4' mypy
pip install -q sphinx pallets-sphinx-themes sphinxcontrib-log-cabinet
pip install -q --no-build-isolation -e .
mypy src || true"""
        + _PYTHON_CHECKS,
    ),
    (
        """printf 'def mine( a,b ):\\n    return {"a":a,\\n "b":b}\\n' >>src/itsdangerous/exc.py""",
        """
sed -i 's/want_bytes/to_bytes/g' $(git grep -l want_bytes -- src tests)
ruff format -q --line-length 60"""
        + _PYTHON_CHECKS
        + """git commit -qam 'Rename a helper'
rm -rf dist htmlcov docs/_build .coverage
find src tests -name __pycache__ -prune -exec rm -r {} +""",
    ),
    *_version_control("src/itsdangerous/timed.py", "#", "README.md"),
    (
        "",
        _PYTHON_CHECKS
        + """make -s -C docs clean
coverage erase
ruff clean
pip uninstall -qy mypy
git clean -fdXq""",
    ),
]

_NODE_CHECKS = """
pnpm test:nodejs
pnpm build
pnpm typecheck
pnpm lint || true
pnpm exec biome format --write
pnpm pack --pack-destination dist
"""
NODE = [
    (
        "printf '.worktrees/\\n.pnpm-store/\\n' >>.git/info/exclude",
        """
npm install -g --silent --prefix "$HOME/.local" pnpm@10.14.0
pnpm install --silent"""
        + _NODE_CHECKS,
    ),
    (
        """printf 'export const mine = { a:1,\\n "b":2 }\\n' >>src/index.ts""",
        """
sed -i 's/fmtShort/formatShort/g' src/index.ts
pnpm exec biome format --write --line-width 50 --indent-style tab src/index.ts
pnpm add --silent -D is-odd
pnpm remove --silent is-odd"""
        + _NODE_CHECKS
        + """git commit -qam 'Rename a helper'
rm -rf dist coverage""",
    ),
    *_version_control("src/index.ts", "//", "readme.md"),
    (
        "",
        """
rm -rf node_modules
pnpm install --silent
pnpm dedupe --silent"""
        + _NODE_CHECKS
        + """npm version patch --no-git-tag-version
git commit -qam Release
git clean -fdXq""",
    ),
]
