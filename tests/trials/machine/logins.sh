# shellcheck shell=bash
# In the guest, as root: `mount --persist` under a live systemd, and what needs a whole machine.

check() { if eval "$2"; then echo "ok: $1"; else echo "FAILED: $1"; fi; }
soon() { local end=$((SECONDS + 120)); until "$@"; do ((SECONDS < end)) || return; sleep 2; done; }
mounted() { grep -q ' /home/user/work .* fuse.ckptfs ' /proc/self/mountinfo; }
unmounted() { ! mounted; }
pid() { grep -oP "\"$1\": \K\d+" /home/user/.local/share/ckptfs/stores/work-*/pids.json; }
in_unit() {
    for role in keeper server recorder; do
        grep -q '/ckptfs-work-.*\.service$' "/proc/$(pid $role)/cgroup" || return
    done 2>/dev/null
}
state() { login 'systemctl --user show --value -p ActiveState $(basename .config/*/*/ckptfs-*)'; }
is() { [[ $(state) == "$1" ]]; }
logged_out() { [[ ! -e /run/user/1000 && ! -e /run/systemd/users/1000 ]]; }
log_in() { login 'while [ -e /run/stay ]; do sleep 2; done' & }
sit_down() { touch /run/stay; log_in; }
leave() { rm /run/stay; wait; }

mkdir -p /run/systemd/logind.conf.d
printf '[Login]\nUserStopDelaySec=0\nKillUserProcesses=yes\n' >/run/systemd/logind.conf.d/now.conf
systemctl restart systemd-logind

sit_down
login 'mkdir work; echo one >work/a; ckptfs mount work; ckptfs mount work --persist'
check "--persist moves a running mount into the unit" 'in_unit && is active'
killed=$(pid keeper); kill -9 "$killed"
replaced() { [[ $(pid keeper) != "$killed" ]] && in_unit && is active; } 2>/dev/null
check "systemd mounts again when the keeper is killed" 'soon replaced && login "echo two >work/a"'
login 'ckptfs unmount work'
check "systemd notices an unmount" 'soon is inactive'
login 'ckptfs mount work; echo three >work/a'
check "a plain mount starts the unit" 'in_unit && is active'

groupadd docker; usermod -aG docker user
check "after newgrp, mount gives the cause and the cure" \
    "login 'sg docker \"ckptfs mount work\" 2>&1 | grep \"newgrp user\"'"
check "the cure works" "login 'sg docker \"sg user \\\"cat work/a\\\"\"'"

leave
check "without lingering, logging out unmounts" 'soon logged_out && unmounted'
sit_down
check "logging in mounts again" 'soon in_unit && soon is active'
check "no version was lost, and there is no gap" \
    "login 'cd work; ckptfs search -E \"^(one|two|three)$\" --all | grep -c . | grep -x [3-9]
        ! ckptfs status | grep \"may be missing\"'"
loginctl enable-linger user; kept=$(pid keeper)
leave; sleep 3
check "with lingering, the mount outlives the login" '! logged_out && [[ $(pid keeper) == $kept ]]'

login 'ckptfs unmount work; unit=$(echo .config/systemd/user/ckptfs-*)
    sed -i -e "s/^Type=.*/Type=oneshot\nRemainAfterExit=yes/" \
        -e "/^PIDFile\|^ExecCondition\|^Timeout\|^Restart\|^OOMPolicy/d" \
        -e "s/^ExecStop=.* sh /ExecStop=/" $unit
    systemctl --user daemon-reload'
systemctl restart user@1000
check "a unit as 0.1.0 wrote it still mounts" 'soon in_unit && soon is active'
login 'ckptfs unmount work --no-persist; ckptfs mount work --persist'
check "and --persist replaces it" 'in_unit && ! grep -q oneshot /home/user/.config/*/*/ckptfs-*'
login 'ckptfs unmount work --no-persist'
check "--no-persist removes it" 'unmounted && ! ls /home/user/.config/*/*/ckptfs-* 2>/dev/null'

# The strictest rules that AppArmor has shipped for fusermount3.
mount -t securityfs none /sys/kernel/security 2>/dev/null
cat >/etc/apparmor.d/fusermount3 <<'PROFILE'
abi <abi/3.0>,
profile fusermount3 /usr/bin/fusermount3 flags=(attach_disconnected) {
  capability, file, unix, signal,
  mount fstype=fuse.* options=(nosuid,nodev,rw) -> /home/*/**/,
  umount /home/*/**/,
  include if exists <local/fusermount3>
}
PROFILE
apparmor_parser -r /etc/apparmor.d/fusermount3
as_root() { /home/user/ckptfs/.venv/bin/ckptfs "$@"; }
export HOME=/root
mkdir /home/user/roots /srv/outside; chown user /srv/outside
check "under AppArmor a user can mount" \
    "login 'ckptfs mount work; grep work /proc/mounts | grep -v noatime; ckptfs unmount work'"
check "and root can" 'as_root mount /home/user/roots && as_root unmount /home/user/roots'
login 'ckptfs mount /srv/outside' 2>&1 | grep '^  u\?mount' >/etc/apparmor.d/local/fusermount3
apparmor_parser -r /etc/apparmor.d/fusermount3
check "elsewhere, the rules that the hint gives let it" \
    "[[ -s /etc/apparmor.d/local/fusermount3 ]] &&
        login 'ckptfs mount /srv/outside; ckptfs unmount /srv/outside'"
echo "ok: reached the end"
