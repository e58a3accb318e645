# shellcheck shell=bash
# The programs that the simulated person and agents use. Every command's shell loads this file.
# A statement has a unique id, such as c07a: its writer's letter, its step, and a running letter.

# statements ID... prints new statements. Some are long enough for a formatter to wrap them.
statements() {
    local id
    for id; do
        case $id in
            *[147][a-c] | *[258][b-d] | *[cg]) echo "$id = wide($id.first, \"$id has a longer text\")" ;;
            *) echo "$id = call($id.x, \"$id ok\")" ;;
        esac
    done
}

# save HOW FILE SED_SCRIPT changes a file in the way that one kind of editor saves it.
save() {
    local file=$2 filter=(sed -zE "$3")
    case $1 in
        sed) "${filter[@]}" -i "$file" ;;
        overwrite) "${filter[@]}" "$file" >"$T/buffer"; cat "$T/buffer" >"$file" ;;
        recreate) "${filter[@]}" "$file" >"$T/buffer"; rm "$file"; cp "$T/buffer" "$file" ;;
        atomic) "${filter[@]}" "$file" >"$file.tmp.$$"; mv "$file.tmp.$$" "$file" ;;
        vim) mv "$file" "$file~"; "${filter[@]}" "$file~" >"$file"; rm "$file~" ;;
        jetbrains)
            "${filter[@]}" "$file" >"${file}___jb_tmp___"
            mv "$file" "${file}___jb_old___"
            mv "${file}___jb_tmp___" "$file"
            rm "${file}___jb_old___"
            ;;
    esac
}

# substitute HOW FILE ID[,ID] PREFIX NEW_ID... does nothing if git has taken the statement away.
substitute() {
    local how=$1 file=$2 old=$3 prefix=$4 rest=' ?=[^)]*\)\n' new
    shift 4
    grep -qs "^${old%%,*}" "$file" || return 0
    new=$(statements "$@")
    new=${new:+$new$'\n'}
    save "$how" "$file" "s/${old//,/$rest}$rest/$prefix${new//$'\n'/\\n}/"
}

# replace HOW FILE ID[,ID] [NEW_ID...] and insert HOW FILE AFTER_ID NEW_ID... are the edits.
replace() { substitute "$1" "$2" "$3" '' "${@:4}"; }
insert() { substitute "$1" "$2" "$3" '&' "${@:4}"; }

# reformat STYLE HOW FILE... changes only spacing, wrapping, quotes and trailing commas.
reformat() {
    local script file
    case $1 in
        tight) script='s/ = /=/g; s/, /,/g' ;;
        spaced) script='s/ ?= ?/ = /g; s/,([^ \n])/, \1/g' ;;
        single-quotes) script="s/\"/'/g" ;;
        double-quotes) script="s/'/\"/g" ;;
        wrapped) script='s/wide\(\s*([^,]*),\s*([^,)\n]*),?\s*\)/wide(\n    \1,\n    \2,\n)/g' ;;
        unwrapped) script='s/\(\s*([^,]*),\s*([^,)\n]*),?\s*\)/(\1, \2)/g' ;;
    esac
    for file in "${@:3}"; do save "$2" "$file" "$script"; done
}

# make_project fills the current folder with a repository of three files and three branches.
# The branch `upstream` has statements that no workspace has had, and `moved` renames a file.
make_project() {
    git init -q -b main --template=
    git config gc.auto 0
    git config maintenance.auto false
    echo '*.bak' >.gitignore
    statements o00{a..h} >a.py
    statements o01{a..h} >b.py
    statements o02{a..h} >c.py
    git add -A
    git commit -qm first
    git switch -qc upstream
    replace sed a.py o00g g00a
    insert sed b.py o01b g01a g01b
    git commit -qam upstream
    git switch -qc moved main
    git mv c.py d.py
    git commit -qm moved
    git switch -q main
    git repack -adq
}
