# shellcheck shell=bash
# What scripts/start and scripts/test share: system packages and a virtual environment.

checkout=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
missing=()

say() { printf '==> %s\n' "$*" >&2; }
fail() { printf 'error: %s\n' "$*" >&2; exit 1; }
has() { command -v "$1" >/dev/null; }

package_manager() {
    local manager
    for manager in apt-get dnf pacman; do
        has "$manager" && echo "$manager" && return
    done
    return 0
}

# need APT DNF PACMAN CHECK...: note the package, by its three names, unless CHECK succeeds.
need() {
    "${@:4}" >/dev/null 2>&1 && return
    case $(package_manager) in
        dnf) missing+=("$2") ;;
        pacman) missing+=("$3") ;;
        *) missing+=("$1") ;;
    esac
}

# announce TASK: say what is about to be done as root, and set `as_root` to the way there.
announce() {
    as_root=()
    if ((EUID == 0)); then
        say "Going to $1"
    else
        has sudo || fail "there is no sudo. As root, $1; then run this again."
        say "Using sudo to $1"
        as_root=(sudo)
    fi
}

install_missing() {
    # Without it, as in a bare chroot, fusermount3 lets a user mount but not unmount.
    if ((EUID != 0)) && [[ ! -L /etc/mtab && ! -e /etc/mtab ]]; then
        announce "link /etc/mtab to /proc/self/mounts"
        "${as_root[@]}" ln -s /proc/self/mounts /etc/mtab
    fi
    ((${#missing[@]})) || return 0
    [[ $(package_manager) ]] || fail "install these, as Debian calls them, and run this again: ${missing[*]}"
    announce "install ${missing[*]}"
    case $(package_manager) in
        apt-get)
            "${as_root[@]}" apt-get update -q
            "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
                apt-get install -qy --no-install-recommends "${missing[@]}" ;;
        dnf) "${as_root[@]}" dnf install -y "${missing[@]}" ;;
        pacman) "${as_root[@]}" pacman -S --needed --noconfirm "${missing[@]}" ;;
    esac
    missing=()
}

find_python() {
    local candidate
    for candidate in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11}; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            python=$candidate
            return
        fi
    done
    return 1
}

has_python_headers() {
    [[ -f $("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h ]]
}

# pyfuse3 has no wheels, so it is compiled.
need_build_tools() {
    [[ $(uname -s) == Linux ]] || fail "ckptfs needs Linux. docs/install.md shows how to run it in a virtual machine."
    if ! find_python && { [[ ${PYTHON-} ]] || has python3; }; then
        fail "ckptfs needs Python 3.11 or newer. Install one, and name it: PYTHON=python3.12 $0"
    fi
    python=${python:-python3}
    local name=${python##*/}
    need fuse3 fuse3 fuse3 has fusermount3
    need pkg-config pkgconf-pkg-config pkgconf has pkg-config
    need libfuse3-dev fuse3-devel fuse3 pkg-config --exists fuse3
    need gcc gcc gcc has cc
    need "$name-dev" "$name-devel" python has_python_headers
    need "$name-venv" "$name" python "$python" -c 'import ensurepip'
}

# install_into VENV STAMP PIP_ARGUMENTS...: does nothing if VENV was last installed with this STAMP.
install_into() {
    local venv=$1 stamp=$2
    if ! "$venv/bin/python" -c 'import pip' 2>/dev/null; then
        find_python || fail "this system's python3 is older than 3.11. Install a newer one, and name it in PYTHON."
        "$python" -m venv --clear "$venv"
    fi
    [[ -f $venv/installed && $(<"$venv/installed") == "$stamp" ]] && return
    say "Installing ckptfs and its libraries into $venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
        --constraint "$checkout/scripts/constraints.txt" "${@:3}"
    echo "$stamp" >"$venv/installed"
}
