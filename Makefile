# make            the sure command and the examples' images
# make run        set up, then serve the chain example
# make test       set up, then lint and run every test
# make dpdk       the programs, with the gateway's TCP stack on DPDK
# make bench      every benchmark, with its tables and plots in build/bench
# make menuconfig, make install PREFIX=..., make uninstall, make deb, make clean

O ?= build
KCONFIG_CONFIG ?= .config
PREFIX ?= /usr/local
LISTEN ?= 127.0.0.1:8080
# Debian's own Python, which sees the packages that scripts/setup.sh installs.
PYTHON := /usr/bin/python3
CC := gcc
export KCONFIG_CONFIG

MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif
.DELETE_ON_ERROR:
.PHONY: all programs examples run test lint unit e2e bench menuconfig clean FORCE

all: programs examples

# Kconfig. genconfig leaves an unchanged header alone, so running it every time rebuilds nothing.

$(O)/config.h: FORCE $(O)/filters.h
	@scripts/setup.sh build
	@mkdir -p $(O)
	@$(PYTHON) -m genconfig --header-path $@

$(O)/filters.h: lib-sure/core/sidecar/chain.sed Kconfig
	@mkdir -p $(O)
	@sed -f $^ > $@

menuconfig:
	@scripts/setup.sh build
	$(PYTHON) -m menuconfig

# Each part has its own object folder and flags, since the core is compiled into several.

LLHTTP := /usr/share/llhttp
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
COMMON := -std=gnu11 -O2 -g $(WARNINGS) -D_GNU_SOURCE -I$(O) -Ilib-sure "-ffile-prefix-map=$(CURDIR)=."
HOSTED := -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fstack-clash-protection
HOST_INCLUDES := -Ilib-host -Ihypervisor-agent -Izstack -isystem /usr/share/include/llhttp
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all

host_FLAGS := $(HOSTED) $(HOST_INCLUDES) -flto=auto
# That tuning clears a small struct with plain stores, not the slow-starting `rep stos`.
runtime_FLAGS := -mtune=icelake-server -ffreestanding -fpie -fvisibility=hidden -mgeneral-regs-only -fno-stack-protector \
	-fno-asynchronous-unwind-tables -fcf-protection=none -flto=auto
function_FLAGS := -Ilib-sure/include -fno-pie -fvisibility=hidden -fstack-clash-protection -flto=auto
unit_FLAGS := $(HOST_INCLUDES) -Ilib-sure/include $(SANITIZE)

sources = $(wildcard $(foreach folder,$1,$(folder)/*.c $(folder)/*.S))
objects = $(patsubst %,$(O)/obj/$1/%.o,$2)

define part
$(O)/obj/$1/%.o: % Makefile | $(O)/config.h
	@mkdir -p $$(@D)
	@echo "  CC  $$<"
	@$$(CC) $$(COMMON) $$($1_FLAGS) -MD -MP -c $$< -o $$@
endef
$(foreach name,host runtime function unit,$(eval $(call part,$(name))))
-include $(shell find $(O)/obj -name '*.d' 2>/dev/null)

link = @echo "  LD  $@"; $(CC) $(COMMON) $($1_FLAGS) $(filter %.o,$^) -o $@

CORE := $(call sources,lib-sure/core lib-sure/core/sidecar)
RUNTIME := $(CORE) $(call sources,lib-sure/runtime lib-sure/platform lib-sure/platform/vm)
NATIVE_RUNTIME := $(CORE) $(call sources,lib-sure/runtime lib-sure/platform lib-sure/platform/native) \
	lib-sure/platform/vm/string.S
FUNCTION := $(call sources,lib-sure/function lib-sure/function/linux lib-sure/function/native)
CONTRACT := $(call sources,lib-host/contract)
NODE := node $(addprefix node/,backend cluster deploy gateway monitoring scaling)
AGENT := $(CORE) $(CONTRACT) \
	$(call sources,lib-host/host $(addprefix hypervisor-agent/,app cli image log state $(NODE)))
KVM_JAIL := $(addprefix hypervisor-agent/jail/,privileges.c kvm.c kvm_filter.S)
QEMU_JAIL := $(addprefix hypervisor-agent/jail/,privileges.c main.c libvirt.c qemu_files.c qemu_rules.c)
MONITOR := $(call sources,hypervisor-agent/kvm) $(KVM_JAIL) lib-host/host/channel.c
HOST := lib-host/host/channel.c lib-host/host/host.c
KEEPER := $(call sources,hypervisor-agent/libvirt) $(HOST) \
	$(addprefix hypervisor-agent/app/,files.c text.c)
GATEWAY := $(CORE) $(CONTRACT) $(HOST) \
	$(call sources,zstack $(addprefix zstack/,coap events http mqtt outbound peer plane store tcp tls))
GATEWAY_LIBS := -lev -ljansson -lsqlite3 -lssl -lcrypto
AGENT_LIBS := -lyaml -ljansson -lcurl -lev -lmicrohttpd -lsqlite3 -lssl -lcrypto -lm

$(O)/obj/llhttp.o: | $(O)/config.h
	@mkdir -p $(@D)
	@echo "  CC  llhttp"
	@$(CC) -O2 -g $(HOSTED) $(HOST_INCLUDES) -r $(LLHTTP)/api.c $(LLHTTP)/http.c $(LLHTTP)/llhttp.c -o $@

$(O)/sure: $(call objects,host,$(AGENT))
	$(call link,host) $(AGENT_LIBS)

$(O)/sure-gateway: $(call objects,host,$(GATEWAY)) $(O)/obj/llhttp.o
	$(call link,host) $(GATEWAY_LIBS)

# Static, because it starts once per instance.
$(O)/sure-kvm: $(call objects,host,$(MONITOR))
	$(call link,host) -static-pie

$(O)/obj/kvm_rules: $(call objects,host,hypervisor-agent/jail/kvm_rules.c)
	$(call link,host) -lseccomp

$(O)/kvm.bpf: $(O)/obj/kvm_rules
	@$< > $@
$(call objects,host,hypervisor-agent/jail/kvm_filter.S): $(O)/kvm.bpf

$(O)/sure-jail: $(call objects,host,$(QEMU_JAIL))
	$(call link,host) -lseccomp

$(O)/sure-backtrace: $(call objects,host,$(call sources,hypervisor-agent/backtrace) \
		hypervisor-agent/jail/privileges.c)
	$(call link,host) -ldw -lelf -liberty -lseccomp

$(O)/sure-libvirt: $(call objects,host,$(KEEPER))
	$(call link,host) -lvirt

$(O)/obj/runtime.ld: lib-sure/platform/vm/runtime.lds lib-sure/abi/guest.h | $(O)/config.h
	@mkdir -p $(@D)
	@$(CC) -E -P -x assembler-with-cpp -I$(O) -Ilib-sure $< -o $@

$(O)/runtime.elf: $(call objects,runtime,$(RUNTIME)) $(O)/obj/runtime.ld
	$(call link,runtime) -nostdlib -static -no-pie -Wl,--build-id=none -T $(O)/obj/runtime.ld

$(O)/runtime-native.elf: $(call objects,runtime,$(NATIVE_RUNTIME)) lib-sure/platform/native/runtime.lds
	$(call link,runtime) -nostdlib -static-pie -Wl,--build-id=none -T $(filter %.lds,$^)

$(O)/firmware.bin: $(call objects,host,hypervisor-agent/qemu/firmware.S)
	@echo "  LD  $@"
	@$(LD) -Ttext=0xf0000 --oformat=binary $< -o $@

$(O)/syscall_names.h: | $(O)/config.h
	@$(CC) -E -dM -include sys/syscall.h -x c /dev/null | \
		sed -n 's/^#define __NR_\([a-z0-9_]*\) .*/SYSCALL(\1)/p' > $@
$(call objects,function,lib-sure/function/linux/console.c): $(O)/syscall_names.h

# One object whose inner names are local, so that they cannot clash with a function's own.
$(O)/obj/libsure.o: $(call objects,function,$(FUNCTION))
	$(call link,function) -r -flinker-output=nolto-rel
	@objcopy --localize-hidden $@

$(O)/libsure.a: $(O)/obj/libsure.o
	@$(AR) rcs $@ $<

$(O)/include/%: lib-sure/include/%
	@install -D -m 644 $< $@

$(O)/languages/%: lib-sure/languages/%
	@install -D -m 644 $< $@

PROGRAMS := sure sure-gateway sure-kvm sure-jail sure-backtrace \
	$(if $(wildcard /usr/include/libvirt/libvirt.h),sure-libvirt)
SUPPORT := runtime.elf runtime-native.elf firmware.bin libsure.a \
	$(patsubst lib-sure/%,%,$(shell find lib-sure/include lib-sure/languages -name __pycache__ -prune -o -type f -print))
include lib-sure/languages/python/python.mk
programs: $(addprefix $(O)/,$(PROGRAMS) $(SUPPORT))

EXAMPLES := $(patsubst unikraft-apps/%/sure.yaml,images/%/.built,$(wildcard unikraft-apps/*/sure.yaml))
# That one needs Rust and Python.
EXAMPLES := $(filter-out images/polyglot/%,$(EXAMPLES))
examples: $(EXAMPLES)

.SECONDEXPANSION:
images/%/.built: $$(shell find unikraft-apps/$$*) $(addprefix $(O)/,sure $(SUPPORT))
	@$(O)/sure build unikraft-apps/$* --out $(@D)
	@touch $@

run: all
	@scripts/setup.sh run
	$(O)/sure up unikraft-apps/chain --listen $(LISTEN) --state $(O)/state

clean:
	rm -rf $(O) images/*/

include zstack/zstack.mk
include packaging/packaging.mk
include tests/tests.mk
