# The gateway's user-space TCP stacks. Included by the top Makefile.
# `make dpdk` fetches and builds lwIP on DPDK; from then on `make` keeps it up to date.

.PHONY: dpdk
FETCHED := build/fetched
LWIP := $(FETCHED)/lwip/src
LWIP_SOURCES := $(addprefix $(LWIP)/,netif/ethernet.c $(addprefix core/,def.c inet_chksum.c init.c \
	ip.c mem.c memp.c netif.c pbuf.c tcp.c tcp_in.c tcp_out.c \
	$(addprefix ipv4/,etharp.c icmp.c ip4.c ip4_addr.c)))
# By their full names, since only the libraries' run-time packages are installed.
DPDK_LIBS = $(foreach name,eal ethdev mbuf mempool,\
	$(lastword $(wildcard /usr/lib/*/librte_$(name).so.??)))

dpdk_FLAGS := $(HOSTED) -Ilib-host -Izstack -fPIC -fvisibility=hidden -O3 -flto=auto -march=corei7 \
	-Izstack/tcp/dpdk -isystem $(LWIP)/include \
	-isystem $(FETCHED)/include/dpdk -isystem $(FETCHED)/include/x86_64-linux-gnu/dpdk \
	-include rte_config.h
lwip_FLAGS := $(dpdk_FLAGS) -w
$(foreach name,dpdk lwip,$(eval $(call part,$(name))))
DPDK_OBJECTS := $(call objects,dpdk,$(call sources,zstack/tcp/dpdk)) \
	$(call objects,lwip,$(LWIP_SOURCES))

$(FETCHED)/fetched: | $(O)/config.h
	@scripts/setup.sh dpdk
	@scripts/fetch-dpdk.sh $(@D)
$(LWIP_SOURCES): | $(FETCHED)/fetched ;
$(DPDK_OBJECTS): $(FETCHED)/fetched

$(O)/sure-dpdk.so: $(DPDK_OBJECTS)
	$(call link,dpdk) -shared -Wl,-z,defs $(DPDK_LIBS) -lev -lcrypto

dpdk: programs $(O)/sure-dpdk.so $(O)/zstack-echo
MODULES := $(if $(wildcard $(O)/sure-dpdk.so)$(filter dpdk deb,$(MAKECMDGOALS)),sure-dpdk.so)

SUPPORT += $(MODULES)

# F-Stack, only where it is installed already, with the DPDK that it was built against.
FSTACK ?= /usr/local
ifneq ($(wildcard $(FSTACK)/lib/libfstack.a),)
PROGRAMS += sure-gateway-fstack
fstack_FLAGS := $(host_FLAGS) -isystem $(FSTACK)/include
$(eval $(call part,fstack))

$(O)/sure-gateway-fstack: $(call objects,host,$(GATEWAY)) $(O)/obj/llhttp.o \
		$(call objects,fstack,$(call sources,zstack/tcp/fstack))
	$(call link,fstack) -Wl,-z,nostart-stop-gc,--whole-archive $(FSTACK)/lib/libfstack.a \
		-Wl,--no-whole-archive $$(pkg-config --libs libdpdk) $(GATEWAY_LIBS) -lm
endif

programs: $(addprefix $(O)/,$(PROGRAMS) $(MODULES))

# For bench-zstack.sh and the tests. It lies beside the modules, to find them as the gateway does.
$(O)/zstack-echo: $(call objects,host,$(call sources,scripts/bench/zstack zstack/tcp) lib-host/host/channel.c)
	$(call link,host) -lev
