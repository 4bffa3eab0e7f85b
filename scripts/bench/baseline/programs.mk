# The load generators, the peers and the baselines' objects. programs.py runs this from the top of
# the checkout, with O set to a finished build.

HERE := scripts/bench/baseline
OUT := $(O)/baseline
LLHTTP := $(O)/obj/llhttp.o
OWN_FLAGS := -std=gnu11 -O2 -g -Wall -Wextra -Werror -D_GNU_SOURCE -fno-pie -fvisibility=hidden \
	-flto=auto -I$(O) -Ilib-sure -Ilib-sure/include -Ilib-host -Izstack -isystem /usr/share/include/llhttp

objects = $(patsubst %,$(OUT)/own/%.o,$(wildcard $1))

$(OUT)/own/%.o: % $(HERE)/programs.mk
	@mkdir -p $(@D)
	gcc $(OWN_FLAGS) -MD -MP -c $< -o $@

# As `sure build` compiles them.
$(OUT)/handlers/%.o: % $(HERE)/programs.mk
	@mkdir -p $(@D)
	gcc -O2 -g -fstack-clash-protection -Ilib-sure/include -MD -MP -c $< -o $@

.SECONDARY:
.SECONDEXPANSION:
$(OUT)/%-load: $(call objects,$(HERE)/net/*.c) $$(call objects,scripts/bench/$$*/load/*.c) $(LLHTTP)
	gcc $(OWN_FLAGS) -static $^ -o $@

# Like libsure, one object whose inner names cannot clash with a function's own.
$(OUT)/platform-%.o: $(OUT)/own/$(HERE)/process/transport/%.c.o $(LLHTTP) \
		$(call objects,$(HERE)/net/*.c $(HERE)/process/*.c lib-sure/function/*.[cS] \
		zstack/http/reason.c zstack/http/target.c zstack/http/percent.c lib-host/contract/store_*.c \
		$(filter-out %/service.c,$(wildcard zstack/store/*.c)))
	gcc $(OWN_FLAGS) -r -flinker-output=nolto-rel $^ -o $@
	objcopy --localize-hidden $@

include $(HERE)/grpc/grpc.mk
include scripts/bench/calls/peers.mk

.DELETE_ON_ERROR:
-include $(shell find $(OUT) -name '*.d' 2>/dev/null)
