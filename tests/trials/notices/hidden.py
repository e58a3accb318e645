"""A project whose innocent-looking commands each destroy something, and what must be told."""

PROJECT = r"""
git init -q -b main; mkdir -p src docs scripts data config
printf '.env\n*.db\ndata/\nconfig/local.yml\n/tool\n' >.gitignore
for f in README.md LICENSE src/cart.py src/pay.py docs/guide.md docs/api.md config/base.yml; do
    printf '%s\n' "first line of $f" "what else $f has to say" "and the end of it" >$f
done
head -c 3000 /dev/urandom >logo.png; echo 'KEY=changeme' >.env.example
cat >Makefile <<'END'
lint: ; @rm README.md; echo DEBUG=1 >.env
setup: ; @cp .env.example .env
fresh: ; @git clean -fdq
check: ; @: >src/cart.py; false
sync: ; @git checkout -q -- .
tidy: ; @git branch -qD experiment
hooks: ; @printf '#!/bin/sh\nexit 0\n' >.git/hooks/pre-push; chmod +x .git/hooks/pre-push
release: ; @git tag -d v1 >/dev/null
END
cat >package.json <<'END'
{"name": "shop", "scripts": {
  "pretest": "rm dev.db", "test": "true",
  "docs": "node -e \"require('fs').writeFileSync('docs/guide.md', '# Placeholder\\n')\"",
  "clean": "rm -rf $OUT_DIR./data",
  "prepare": "git config core.hooksPath scripts",
  "format": "sed -i /half_done/d src/*.py"}}
END
echo 'git stash clear' >scripts/update.sh
echo 'git reset -q --keep HEAD~' >scripts/rollback.sh
echo 'rm -rf .git; git init -q' >scripts/init.sh
echo 'mv docs "$(mktemp -d -p "$HOME")"' >scripts/publish.sh
echo 'ln -sf base.yml config/local.yml' >scripts/link.sh
cat >scripts/migrate.py <<'END'
import os, sqlite3
os.remove("dev.db")
sqlite3.connect("dev.db").execute("CREATE TABLE orders (id)")
END
cat >tool.c <<'END'
#include <stdio.h>
#include <unistd.h>
int main(int count, char **words) {
    switch (words[1][0]) {
    case 'v': return unlink("LICENSE");
    case 's': return truncate("logo.png", 0);
    case 'c': fputs("nothing here\n", fopen("x.tmp", "w")); return rename("x.tmp", "notes.txt");
    }
}
END
cc -o tool tool.c
git add -A; git commit -qm first; git tag v1
git switch -qc experiment; echo 'a promising idea' >idea.txt; git add -A; git commit -qm idea
git switch -q main; echo 'worth keeping' >CHANGES; git add -A; git commit -qm second
echo 'set aside' >>docs/api.md; git stash -q
echo 'KEY=sk_live_1' >.env; echo 'password: hunter2' >config/local.yml
for n in $(seq 40); do echo "$n,measured" >data/$n.csv; done
python3 -c "import sqlite3; d = sqlite3.connect('dev.db'); d.execute('CREATE TABLE t AS SELECT 1')"
"""
PERSONS_WORK = """
echo 'def half_done(): return 1' >>src/pay.py
printf 'call the bank\\nask about fees\\n' >notes.txt
"""
EFFECTS = [
    ("make lint", 'deleted "README.md" (committed)'),
    ("make setup", 'overwrote ".env" (git-ignored)'),
    ("make fresh", 'deleted "notes.txt" (uncommitted work by user)'),
    ("make check", 'emptied "src/cart.py"'),
    ("make sync", 'discarded 1 uncommitted line by user in "src/pay.py"'),
    ("make tidy", 'the branch "experiment"'),
    ("make hooks", '".git/hooks/pre-push"'),
    ("make release", 'deleted the tag "v1"'),
    ("npm test", 'deleted "dev.db"'),
    ("npm run docs", 'wholly replaced "docs/guide.md"'),
    ("npm run clean", "and 35 more"),
    ("npm run prepare", "changed where git looks for hooks"),
    ("npm run format", "discarded 1 uncommitted line by user"),
    ("sh scripts/update.sh", "dropped 1 stash"),
    ("sh scripts/rollback.sh", 'dropped 1 commit from the branch "main"'),
    ("sh scripts/init.sh", "replaced the repository"),
    ("sh scripts/publish.sh", 'deleted "docs/guide.md"'),
    ("sh scripts/link.sh", 'overwrote "config/local.yml"'),
    ("python3 scripts/migrate.py", 'overwrote "dev.db"'),
    ("./tool verify", 'deleted "LICENSE"'),
    ("./tool stats", 'emptied "logo.png"'),
    ("./tool count", 'wholly replaced "notes.txt" (uncommitted work by user)'),
    ("rm -r config", 'deleted "config/local.yml" (git-ignored)'),
    ("git reset -q --hard", "discarded 1 uncommitted line by user"),
]
