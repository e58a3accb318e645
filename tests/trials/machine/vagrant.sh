#!/usr/bin/env bash
# vagrant.sh CHECKOUT BOX MIRROR: `vagrant up` on the real Vagrantfile, and the manual's steps.
# It is run in mount and process namespaces of its own, so that its libvirt ends with it.
set -euo pipefail
checkout=$1 box=$2 mirror=$3 failed=0

# Like bento's Debian 12, it has the package `fuse` and no git. It has no compiler or package lists.
make_box() (
    : "${mirror:?building the box needs --mirror}"
    mkdir -p "$box"
    cd "$box"
    [[ -f key ]] || ssh-keygen -qN '' -t ed25519 -f key
    mmdebstrap --variant=important --dpkgopt=force-unsafe-io \
        --include=linux-image-amd64,zstd,dbus,libpam-systemd,openssh-server,qemu-guest-agent \
        --include=sudo,ca-certificates,python3,fuse bookworm "$HOME/root" "deb $mirror bookworm main"
    chroot ~/root useradd --create-home --shell /bin/bash vagrant
    install -D -m 644 key.pub ~/root/etc/ssh/keys
    echo 'AuthorizedKeysFile /etc/ssh/keys' >~/root/etc/ssh/sshd_config.d/keys.conf
    echo 'vagrant ALL=(ALL) NOPASSWD: ALL' >~/root/etc/sudoers.d/vagrant
    printf 'auto eth%s\niface eth%s inet dhcp\n' 0 0 1 1 >~/root/etc/network/interfaces.d/both
    echo '127.0.0.1 localhost' >~/root/etc/hosts
    # The guest reaches the network as the host does, through a company's proxy too.
    cp /etc/ssl/certs/ca-certificates.crt ~/root/etc/host-certificates.crt
    printf '[global]\ncert = /etc/host-certificates.crt\n' >~/root/etc/pip.conf
    cp ~/root/vmlinuz ~/root/initrd.img .
    mkfs.ext4 -qF -d ~/root ~/disk 8G
    qemu-img convert -O qcow2 ~/disk box.img
)

# All that differs from a user's run is in the box's own Vagrantfile. QEMU's user-mode network
# needs no bridge on the host: one card leads out, and SSH comes in through the other.
add_box() {
    local to=~/.vagrant.d/boxes/bento-VAGRANTSLASH-debian-12/0/libvirt port
    port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    mkdir -p "$to"
    ln -s "$box/box.img" "$to"
    echo '{"provider": "libvirt", "format": "qcow2", "virtual_size": 8}' >"$to/metadata.json"
    cat >"$to/Vagrantfile" <<RUBY
Vagrant.configure("2") do |config|
  config.ssh.host, config.ssh.port, config.ssh.private_key_path = "127.0.0.1", $port, "$box/key"
  config.vm.allowed_synced_folder_types = ["9p"]
  # With a port group, no device of the host is looked for.
  config.vm.network "public_network", type: "user", portgroup: "unused"
  config.vm.provider "libvirt" do |it|
    it.driver, it.cpu_mode, it.cpu_model, it.graphics_type = "qemu", "custom", "qemu64", "none"
    it.kernel, it.initrd = "$box/vmlinuz", "$box/initrd.img"
    it.cmd_line = "root=/dev/vda rw net.ifnames=0 norandmaps mitigations=off"
    it.mgmt_attach, it.qemu_use_agent = false, true
    it.channel type: "unix", target_type: "virtio", target_name: "org.qemu.guest_agent.0"
    %w[-netdev user,id=ssh,net=10.0.3.0/24,restrict=on,hostfwd=tcp:127.0.0.1:$port-:22
       -device virtio-net-pci,netdev=ssh,addr=0x10].each { |word| it.qemuargs value: word }
  end
end
RUBY
}

start_libvirt() {
    local folder
    for folder in /{etc,run,var/{lib,log,cache}}/libvirt; do
        mkdir -p "$folder"
        mount --bind "$(mktemp -dp ~)" "$folder"
    done
    printf '%s\n' 'user = "root"' 'group = "root"' 'security_driver = "none"' 'namespaces = []' \
        'cgroup_controllers = []' 'stdio_handler = "file"' >/etc/libvirt/qemu.conf
    libvirtd --daemon --pid-file ~/libvirtd.pid
}

# The files as git gives them to Windows, with what a host's own installation leaves beside them.
share_source() {
    git -C "$checkout" ls-files -z | tar -C "$checkout" --null -T - -c | tar -x --one-top-level="$HOME/lf"
    git -C ~/lf init -q -b main
    git -C ~/lf add -A
    git -C ~/lf -c core.autocrlf=true checkout-index -a --prefix="$HOME/source/"
    mkdir -p ~/source/{.venv/bin,ckptfs.egg-info}
    ln -s /nowhere ~/source/.venv/bin/python
    mount --bind -o ro ~/source ~/source
}

check() { if "${@:2}"; then echo "ok: $1"; else echo "FAILED: $1"; failed=1; fi; }
soon() { local end=$((SECONDS + 400)); until "$@"; do ((SECONDS < end)) || return; sleep 5; done; }
# As if typed at the prompt, so that ~/.bashrc is read to its end.
typed() { ssh -F ~/ssh-config ckptfs "bash -lic ${1@Q}"; }
# Root's login starts nothing of the user's, and neither does `runuser -u`.
as_root() { ssh -F ~/ssh-config root@ckptfs "$@"; }
unattended() { as_root "runuser -u vagrant -- bash -ec ${1@Q}"; }

[[ -f $box/box.img ]] || make_box
add_box
start_libvirt
share_source
cd ~/source/vagrant
export VAGRANT_DOTFILE_PATH=~/state

vagrant up --provider libvirt
vagrant ssh-config --host ckptfs >~/ssh-config
check "a login shell has ckptfs, and its shell-init" typed 'ckptfs doctor && declare -F ckptfs'
check "a project can be cloned into the workspace" typed 'git init -q project &&
    git -C project -c user.name=a -c user.email=a@b commit -qm one --allow-empty &&
    git clone -q project workspace'
check "a lost file comes back" typed 'cd workspace && echo precious >a && ckptfs save before &&
    rm a && cp .checkpoints/before/a . && grep precious a && rm a'

state() { as_root 'cat ~vagrant/.bashrc; pgrep -f "ckptfs.daemon.[k]eeper"'; }
before=$(state)
check "provisioning again" vagrant provision
check "leaves the mount and ~/.bashrc as they were" test "$(state)" = "$before"

boot=$(as_root cat /proc/sys/kernel/random/boot_id)
as_root systemctl reboot || true
is_back() { as_root "! grep -q $boot /proc/sys/kernel/random/boot_id && ls /run/user/*/ckptfs-*.pid"; }
check "a reboot mounts the workspace" soon is_back
check "with no login and no source folder" as_root '! ls /opt/ckptfs-source/scripts &&
    loginctl show-user vagrant | grep -x State=lingering'
check "it is protected, and has its history and no gap" unattended 'cd ~/workspace; PATH+=:~/.local/bin
    ckptfs status; ckptfs log; grep precious .checkpoints/before/a
    ! ckptfs status | grep "may be missing"'

check "vagrant reload" vagrant reload
check "and so it is after that" soon typed 'ckptfs -C workspace status &&
    grep precious workspace/.checkpoints/before/a'
check "vagrant destroy" vagrant destroy --force
((!failed))
