#!/bin/bash
# Installs what is missing from each group: build, run, test, bench, deb, dpdk, cluster.
# Every `make` runs this, so it looks for one file of each package instead of asking dpkg.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly RUFF_VERSION=0.6.9
readonly OTLP_VERSION=1.27.0
readonly CLOUDEVENTS_VERSION=1.11.0
readonly WORKERD_VERSION=1.20261217.1
readonly VENV=build/venv
declare -A missing=()
wants_ruff=false
wants_monitors=false
wants_workerd=false

fail() {
    echo "setup.sh: $*" >&2
    exit 1
}

exists() {
    compgen -G "$1" >/dev/null
}

# need PACKAGE PATTERN
need() {
    exists "$2" || missing[$1]=1
}

need_build() {
    need make /usr/bin/make
    need gcc /usr/bin/gcc
    need libc6-dev /usr/include/stdio.h
    need binutils /usr/bin/objcopy
    need python3-kconfiglib /usr/lib/python3/dist-packages/kconfiglib.py
    need node-llhttp /usr/share/llhttp/llhttp.c
    need libyaml-dev /usr/include/yaml.h
    need libjansson-dev /usr/include/jansson.h
    need libcurl4-openssl-dev '/usr/include/*/curl/curl.h' # any TLS flavour will do
    need ca-certificates /etc/ssl/certs/ca-certificates.crt
    need libcoap3-dev /usr/include/coap3/coap.h
    need libev-dev /usr/include/ev.h
    need libmicrohttpd-dev /usr/include/microhttpd.h
    need libsqlite3-dev /usr/include/sqlite3.h
    need libseccomp-dev /usr/include/seccomp.h
    need libssl-dev /usr/include/openssl/ssl.h
    need libdw-dev /usr/include/elfutils/libdwfl.h
    need libiberty-dev /usr/include/libiberty/demangle.h
    need bubblewrap /usr/bin/bwrap
    need pkgconf /usr/bin/pkg-config
    need zlib1g-dev /usr/include/zlib.h # these two for the parking example
    need libpng-dev /usr/include/png.h
}

need_qemu() {
    need qemu-system-x86 /usr/bin/qemu-system-x86_64
}

# Not libvirt-daemon-system, which would start a service. The tests start their own daemon.
need_libvirt() {
    need_qemu
    need libvirt-dev /usr/include/libvirt/libvirt.h
    need libvirt-daemon /usr/sbin/libvirtd
    need libvirt-daemon-driver-qemu '/usr/lib/*/libvirt/connection-driver/libvirt_driver_qemu.so'
    need libvirt-clients /usr/bin/virsh
    need tini /usr/bin/tini
}

# Without KVM, QEMU emulates the VMs. Under sudo, what counts is the access of the user who ran it.
need_run() {
    local as_user=()
    if ((EUID == 0)) && [[ -v SUDO_UID ]]; then
        as_user=(setpriv --reuid "$SUDO_UID" --regid "$SUDO_GID" --init-groups)
    fi
    "${as_user[@]}" test -r /dev/kvm -a -w /dev/kvm || need_qemu
}

# Only libraries, which start nothing. Their packages end in the number of DPDK's ABI.
need_dpdk() {
    local name
    for name in ethdev mempool_ring bus_pci net_af_packet net_af_xdp; do
        need "^librte-${name//_/-}[0-9]+$" "/usr/lib/*/librte_$name.so.*"
    done
    need libbsd-dev /usr/include/bsd/string.h
    need dpkg-dev /usr/bin/dpkg-source
    need iproute2 /bin/ip
    need ethtool /sbin/ethtool
    need nftables /sbin/nft
}

need_cluster() {
    need_dpdk
    need openvswitch-switch /usr/sbin/ovs-vswitchd
}

need_deb() {
    need dpkg-dev /usr/bin/dpkg-shlibdeps
}

# Debian's plain rustc is too old for today's crates. A toolchain from rustup will do.
need_languages() {
    need g++ /usr/bin/g++
    if (PATH=$PATH:${CARGO_HOME:-${HOME:-}/.cargo}/bin && rustup which cargo) &>/dev/null; then
        return
    fi
    need rustc-web /usr/share/doc/rustc-web
    need cargo-web /usr/share/doc/cargo-web
    need rustfmt-web /usr/bin/rustfmt
    need rust-web-clippy /usr/bin/cargo-clippy
}

need_python() {
    need_deb
    need libpython3.11-dev '/usr/lib/python3.11/config-*/libpython3.11.a'
    need python3-pip /usr/lib/python3/dist-packages/pip
    need patch /usr/bin/patch
    need zlib1g-dev /usr/include/zlib.h
    need libexpat1-dev /usr/include/expat.h
    need libbz2-dev /usr/include/bzlib.h
    need liblzma-dev /usr/include/lzma.h
}

need_bench() {
    need_languages
    need openssl /usr/bin/openssl
    need iproute2 /bin/ip
    need nginx-light /usr/sbin/nginx
    need etcd-server /usr/bin/etcd
    need etcd-client /usr/bin/etcdctl
    need wrk /usr/bin/wrk
    need gnuplot-nox /usr/bin/gnuplot
    need python3-yaml /usr/lib/python3/dist-packages/yaml
    need python3-numpy /usr/lib/python3/dist-packages/numpy
    need python3-paho-mqtt /usr/lib/python3/dist-packages/paho/mqtt
    need mosquitto /usr/sbin/mosquitto
    need redis-tools /usr/bin/redis-check-rdb # the server itself; redis-server adds only a service
    need libhiredis-dev /usr/include/hiredis/hiredis.h
    grep -qsF "\"$WORKERD_VERSION\"" build/workerd/package.json || wants_workerd=true
    if $wants_workerd && ! command -v npm >/dev/null; then missing[npm]=1; fi
    need libgrpc++-dev /usr/include/grpcpp/grpcpp.h
    need libprotobuf-dev /usr/include/google/protobuf/message_lite.h
    need protobuf-compiler-grpc /usr/bin/grpc_cpp_plugin
    need libgoogle-perftools-dev '/usr/lib/*/libtcmalloc_minimal.a'
}

need_test() {
    need clang-format /usr/bin/clang-format
    need clang-tidy /usr/bin/clang-tidy
    need shellcheck /usr/bin/shellcheck
    need mypy /usr/bin/mypy
    need python3-pytest /usr/lib/python3/dist-packages/pytest
    need python3-pytest-xdist /usr/lib/python3/dist-packages/xdist
    need_qemu
    need_libvirt
    need kmod /sbin/depmod
    need clang /usr/bin/clang
    need libclang-rt-dev '/usr/lib/llvm-*/lib/clang/*/lib/linux/libclang_rt.fuzzer-x86_64.a'
    need spin /usr/bin/spin
    need gdb /usr/bin/gdb
    need libcmocka-dev /usr/include/cmocka.h
    need curl /usr/bin/curl
    need mosquitto-clients /usr/bin/mosquitto_pub
    need python3-paho-mqtt /usr/lib/python3/dist-packages/paho/mqtt
    need_deb
    need_cluster
    need '^librte-net-tap[0-9]+$' '/usr/lib/*/librte_net_tap.so.*'
    need zsh /usr/bin/zsh
    need fish /usr/bin/fish
    need libcoap3-bin /usr/bin/coap-client-openssl
    need man-db /usr/bin/man
    need systemd /usr/bin/systemd-analyze
    need chromium /usr/bin/chromium
    need chromium-driver /usr/bin/chromedriver
    need python3-selenium /usr/lib/python3/dist-packages/selenium
    need python3-venv '/usr/lib/python3.*/ensurepip/__init__.py'
    need_bench
    need_python
    wants_ruff=true
    wants_monitors=true
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_packages() {
    command -v apt-get >/dev/null || fail "no apt-get here; install your system's version of: $*"
    ((EUID == 0)) || command -v sudo >/dev/null || fail "no sudo here; as root, install: $*"
    echo "Installing $*"
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
}

# Debian starts these now and at every boot. The tests and benchmarks start their own.
disable_service() {
    as_root invoke-rc.d "$1" stop
    as_root update-rc.d "$1" disable
}

install_ruff() {
    echo "Installing ruff $RUFF_VERSION in $VENV"
    /usr/bin/python3 -m venv "$VENV"
    "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check "ruff==$RUFF_VERSION"
}

# Unpacked rather than installed, since Debian would start it as a service.
unpack_prometheus() {
    echo "Unpacking prometheus in build/prometheus"
    mkdir -p build/prometheus
    as_root apt-get update -qq
    (cd build/prometheus && apt-get download -qq prometheus && dpkg -x ./*.deb . && rm ./*.deb)
}

# The package that holds only the program. Packing it runs none of its scripts.
unpack_workerd() {
    echo "Unpacking workerd $WORKERD_VERSION in build/workerd"
    rm -rf build/workerd build/workerd.new
    mkdir -p build/workerd.new
    (cd build/workerd.new && npm pack --loglevel error "@cloudflare/workerd-linux-64@$WORKERD_VERSION" &&
        tar -xzf ./*.tgz && mv package ../workerd)
    rm -r build/workerd.new
}

install_otlp_definitions() {
    echo "Installing opentelemetry-proto $OTLP_VERSION in build/otlp"
    "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check --upgrade \
        --target build/otlp "opentelemetry-proto==$OTLP_VERSION"
}

install_cloudevents_sdk() {
    echo "Installing cloudevents $CLOUDEVENTS_VERSION in build/cloudevents"
    "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check --upgrade \
        --target build/cloudevents "cloudevents==$CLOUDEVENTS_VERSION"
}

(($#)) || fail "name one or more groups: build, run, test, bench"
for group; do
    declare -F "need_$group" >/dev/null || fail "no group '$group'; choose build, run, test or bench"
    "need_$group"
done

# Standard output belongs to the caller, which may be printing JSON.
exec >&2
if ((${#missing[@]})); then install_packages "${!missing[@]}"; fi
if [[ -v missing[nginx-light] ]]; then disable_service nginx; fi
if [[ -v missing[etcd-server] ]]; then disable_service etcd; fi
if [[ -v missing[openvswitch-switch] ]]; then disable_service openvswitch-switch; fi
if [[ -v missing[mosquitto] ]]; then disable_service mosquitto; fi
if $wants_workerd; then unpack_workerd; fi
if $wants_ruff && ! exists "$VENV/lib/*/site-packages/ruff-$RUFF_VERSION.dist-info"; then
    install_ruff
fi
if $wants_monitors; then
    exists build/prometheus/usr/bin/promtool || unpack_prometheus
    exists "build/otlp/opentelemetry_proto-$OTLP_VERSION.dist-info" || install_otlp_definitions
    exists "build/cloudevents/cloudevents-$CLOUDEVENTS_VERSION.dist-info" || install_cloudevents_sdk
fi
