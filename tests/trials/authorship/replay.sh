# shellcheck shell=bash
# A printed script loads this file first. It mounts a fresh project, and gives the script its words.
# Run the script with bash from the clone's root, with `ckptfs` on the PATH.
for name in $(compgen -e); do [[ $name == PATH ]] || export -n "${name?}"; done
T=$(mktemp -d)
BASH_ENV=$(realpath "$(dirname "${BASH_SOURCE[0]}")/tools.sh")
export T BASH_ENV HOME=$T/home CKPTFS_HOME=$T/home/ckptfs CKPTFS_ACTOR=user LANG=C.UTF-8
export GIT_{AUTHOR,COMMITTER}_NAME=Test GIT_{AUTHOR,COMMITTER}_EMAIL=test@example.invalid

# as ACTOR COMMAND runs one command line.
as() {
    if [[ $1 == user ]]; then
        setsid -w bash -ec "$2"
    else
        CKPTFS_ACTOR=$1 CKPTFS_SESSION=$1-session setsid -w bash -ec "$2"
    fi
}

hook() {
    printf '{"hook_event_name": "%s", "session_id": "%s", "cwd": "%s", "prompt": "%s"}' \
        "$2" "$1-session" "$PWD" "$3" | CKPTFS_ACTOR=$1 ckptfs hook "$1" >/dev/null
    sleep 0.3
}
prompt() { hook "$1" UserPromptSubmit "$2"; }
stop() { hook "$1" Stop ''; }

# turn PROMPT and hunk FILE NUMBER print the ids that ckptfs has given.
pick() { python3 -c "import json, sys; print([$1][${2-0}]['id'])"; }
turn() { ckptfs log --turns --json | pick "t for t in json.load(sys.stdin) if t['prompt'] == '$1'"; }
hunk() {
    ckptfs review --json | pick "h for f in json.load(sys.stdin) if f['path'] == '$1' for h in f['hunks']" "$2"
}

remount() { cd / && ckptfs unmount "$T/work" && ckptfs mount "$T/work" && cd "$T/work" || exit; }

clean_up() {
    cd / || exit
    for folder in "$T"/work "$T"/fork*; do ckptfs unmount --force "$folder" >/dev/null 2>&1; done
    grep -q " $T/" /proc/self/mountinfo || rm -rf "$T"
}
trap clean_up EXIT

mkdir "$T/work" "$HOME"
(cd "$T/work" && bash -ec make_project)
ckptfs mount "$T/work" >/dev/null && cd "$T/work" && ckptfs save >/dev/null || exit
