#!/busybox sh
# shellcheck shell=dash
# The lane's first process. Runs /job in the host's file system, and tells QEMU if that succeeded.
# Any other end is a kernel panic, which run.sh takes for a failure.
set -eu
/busybox mkdir /bin
/busybox --install /bin
PATH=/bin

for module in /modules/*; do insmod "$module"; done
mkdir /shared /scratch /host
mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /shared
mount -t tmpfs tmpfs /scratch
mkdir /scratch/changes /scratch/work
mount -t overlay -o lowerdir=/shared,upperdir=/scratch/changes,workdir=/scratch/work overlay /host
mount -t proc proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t cgroup2 cgroup2 /host/sys/fs/cgroup
mount -t devtmpfs devtmpfs /host/dev
mkdir /host/dev/shm
mount -t tmpfs tmpfs /host/dev/shm
ip link set lo up

# Under a mere chroot the kernel allows no user namespaces.
cd /host
mount --move . /

# Closing the terminal waits for its last line to go out.
stty -F dev/ttyS1 -opost
status=0
chroot . /bin/bash -c "$(cat /job)" <dev/null >dev/ttyS1 2>&1 || status=$?

# QEMU's isa-debug-exit device, at port 244, turns this 16 into the exit status 33.
[ "$status" != 0 ] || printf '\020' | dd of=dev/port bs=1 seek=244
reboot -f
