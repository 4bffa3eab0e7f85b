# The tests and benchmarks. Included by the top Makefile.

test:
	@scripts/setup.sh build test
	@$(MAKE) all dpdk
	@$(MAKE) lane checks
	@$(MAKE) e2e

# The lane keeps one core busy, and has timeouts to meet. These take what it leaves.
.PHONY: checks
checks:
	@for target in lint unit model fuzz baselines; do nice $(MAKE) $$target || exit; done

# Now, or the benchmarks' tests would have to.
.PHONY: baselines
baselines:
	@$(MAKE) --silent -f scripts/bench/baseline/programs.mk O=$(O) \
		$(addprefix $(O)/baseline/,platform-http.o platform-grpc.o boutique-load events-load)

lint: $(FETCHED)/fetched $(O)/config.h $(O)/syscall_names.h
	@scripts/lint.sh $(O)

# A unit test links against an archive, so it gets only the files that it needs, and may stand in
# for one of them.
UNIT_SOURCES := $(filter-out %/main.c,$(sort $(AGENT) $(GATEWAY)))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(O)/unit/%,$(wildcard tests/unit/test_*.c))
.SECONDARY: $(call objects,unit,$(wildcard tests/unit/test_*.c))

$(O)/obj/unit.a: $(call objects,unit,$(UNIT_SOURCES)) $(O)/obj/llhttp.o
	@rm -f $@
	@$(AR) qcs $@ $^

$(O)/unit/%: $(O)/obj/unit/tests/unit/%.c.o $(O)/obj/unit.a
	@mkdir -p $(@D)
	$(call link,unit) $(O)/obj/unit.a $(AGENT_LIBS) -lcmocka

$(O)/unit/test_runtime: $(call objects,unit,$(call sources,lib-sure/runtime))
$(O)/unit/test_sleep: $(call objects,unit,lib-sure/runtime/idle.c tests/unit/kernel_traps.S)

unit: $(UNIT_TESTS)
	@for test in $^; do $$test || exit; done

include tests/fuzz/fuzz.mk

# Each Promela model, searched in full by spin.
.PHONY: model
model: $(patsubst tests/model/%.pml,model-%,$(wildcard tests/model/*.pml))

model-%: tests/model/%.pml
	@tests/model/check.sh $< $(O)/model/$*

# Many tests wait rather than compute.
TEST_PROCESSES ?= $(shell expr $$(nproc) + 1)

# The second build never copies a body.
.PHONY: no-copy
no-copy: | $(O)/config.h
	@$(MAKE) O=$(O)/no-copy KCONFIG_CONFIG=tests/no-copy.config programs

e2e: dpdk no-copy
	SURE_BUILD=$(O) $(PYTHON) -m pytest -n $(TEST_PROCESSES) --dist loadfile

# The end-to-end tests on ordinary KVM with protection keys, which this machine may not have.
.PHONY: lane
lane: programs $(O)/lane/vmlinuz
	@SURE_BUILD=$(O) PYTHONPATH=scripts:tests/e2e $(PYTHON) tests/lane/prebuild.py >/dev/null
	tests/lane/run.sh $(O)/lane env SURE_BUILD=$(O) tests/lane/suite.sh

$(O)/lane/vmlinuz: tests/lane/kernel.sh
	@scripts/setup.sh test
	$< $(@D)

bench: programs no-copy
	@env -u MAKEFLAGS -u MAKELEVEL scripts/figures.sh $(O)
