#!/bin/bash
# run.sh FOLDER COMMAND...: runs a command on ordinary KVM with protection keys, whatever this
# machine has: in the kernel that kernel.sh put in FOLDER, with kvm-amd, on an emulated processor.
# The command sees this machine's files, but what it writes stays in the lane's memory. It has no
# network but its own loopback.
set -euo pipefail

readonly FOLDER=${1:?usage: run.sh FOLDER COMMAND...}
shift
readonly SUCCESS=33 # see init.sh
readonly PATIENCE=20m

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

mkdir "$scratch/root"
cp -r "$FOLDER/busybox" "$FOLDER/modules" "$scratch/root"
install "$(dirname "$0")/init.sh" "$scratch/root/init"
# The lane's user is root, but in /tmp it has only our rights.
environment="PATH=/usr/bin:/bin LANG=C.UTF-8 TMPDIR=/dev/shm"
echo "cd ${PWD@Q} && $environment exec ${*@Q}" >"$scratch/root/job"
(cd "$scratch/root" && find . | ./busybox cpio -o -H newc >../initrd 2>/dev/null)

status=0
timeout --foreground "$PATIENCE" qemu-system-x86_64 -nodefaults -no-user-config -no-reboot \
    -display none -nic none -accel tcg -cpu max -m 3G \
    -kernel "$FOLDER/vmlinuz" -initrd "$scratch/initrd" \
    -append 'console=ttyS0 quiet panic=-1 mitigations=off tsc=reliable cryptomgr.notests' \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
    -serial "file:$scratch/console" -serial stdio -device isa-debug-exit,iobase=244 \
    </dev/null || status=$?

if ((status != SUCCESS)); then
    echo "run.sh: failed. The last that the lane's kernel said:" >&2
    tail -n 30 "$scratch/console" >&2
    exit 1
fi
