# shellcheck shell=bash

# Lets git find its repository from a mounted subfolder.
export GIT_DISCOVERY_ACROSS_FILESYSTEM="${GIT_DISCOVERY_ACROSS_FILESYSTEM:-1}"

# Step onto a mount that began over the current directory, or off one that ended.
__ckptfs_reenter() {
    if ! [[ . -ef $PWD ]]; then
        local previous=${OLDPWD-}
        builtin cd -- "$PWD" >/dev/null 2>&1 && OLDPWD=$previous
    fi
    return 0
}

ckptfs() {
    local code=0
    __ckptfs_reenter
    CKPTFS_SHELL_PID=$$ command ckptfs "$@" || code=$?
    __ckptfs_reenter
    return "$code"
}

# Mount the known workspace that was just entered, unless it was unmounted on purpose.
__ckptfs_remount() {
    [[ -z ${ZSH_VERSION-} ]] || setopt local_options null_glob
    local here store root
    here=$(builtin cd -P -- "$PWD" >/dev/null 2>&1 && builtin pwd -P) || here=$PWD
    for store in "${CKPTFS_HOME:-${XDG_DATA_HOME:-$HOME/.local/share}/ckptfs}"/stores/*; do
        [[ -f $store/root && ! -e $store/unmounted ]] || continue
        IFS= read -r -d '' root <"$store/root" || true
        if [[ $here/ == "$root"/* && ! -e $root/.checkpoints ]]; then
            ckptfs mount -- "$root" >&2
        fi
    done
}

__ckptfs_prompt() {
    local code=$?
    if [[ $PWD != "${__ckptfs_directory-}" ]]; then
        __ckptfs_directory=$PWD
        __ckptfs_remount
    fi
    __ckptfs_reenter
    return "$code"
}

if [[ -n ${ZSH_VERSION-} ]]; then
    autoload -Uz add-zsh-hook
    add-zsh-hook precmd __ckptfs_prompt
    add-zsh-hook preexec __ckptfs_reenter
elif [[ ${PROMPT_COMMAND-} != *__ckptfs_prompt* ]]; then
    PROMPT_COMMAND="__ckptfs_prompt${PROMPT_COMMAND:+; $PROMPT_COMMAND}"
fi
