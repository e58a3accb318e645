# Lets git find its repository from a mounted subfolder.
set -q GIT_DISCOVERY_ACROSS_FILESYSTEM; or set -gx GIT_DISCOVERY_ACROSS_FILESYSTEM 1

# Step onto a mount that began over the current directory, or off one that ended.
function __ckptfs_reenter --on-event fish_preexec
    test . -ef "$PWD"; or builtin cd "$PWD" 2>/dev/null
    return 0
end

function ckptfs
    __ckptfs_reenter
    CKPTFS_SHELL_PID=$fish_pid command ckptfs $argv
    set -l code $status
    __ckptfs_reenter
    return $code
end

# Mount the known workspace that was just entered, unless it was unmounted on purpose.
function __ckptfs_remount
    set -l home $HOME/.local/share/ckptfs
    test -n "$XDG_DATA_HOME"; and set home $XDG_DATA_HOME/ckptfs
    test -n "$CKPTFS_HOME"; and set home $CKPTFS_HOME
    set -l here (path resolve -- $PWD)/
    for store in $home/stores/*
        test -f $store/root; and not test -e $store/unmounted; or continue
        read -lz root <$store/root
        set -l start (string sub --length (string length -- $root/) -- $here)
        if test "$start" = "$root/"; and not test -e $root/.checkpoints
            ckptfs mount -- $root >&2
        end
    end
end

function __ckptfs_prompt --on-event fish_prompt
    if test "$PWD" != "$__ckptfs_directory"
        set -g __ckptfs_directory $PWD
        __ckptfs_remount
    end
    __ckptfs_reenter
end
