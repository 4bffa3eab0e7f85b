# libFuzzer targets, one for each fuzz_*.c here. A long run: make fuzz-gate FUZZ_SECONDS=600
# The corpus grows in $(O)/fuzz/NAME.corpus. To replay a failure, give the target the saved input.

FUZZ_SECONDS ?= 5
FUZZ_SEED ?= 1

FUZZERS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_RUNTIME := $(call objects,fuzz,$(call sources,lib-sure/runtime))
FUZZ_SUPPORT := $(filter-out tests/fuzz/fuzz_%,$(wildcard tests/fuzz/*.c))

fuzz_FLAGS := $(unit_FLAGS) -O1 -fsanitize=fuzzer -Wno-missing-field-initializers
$(eval $(call part,fuzz))
$(O)/obj/fuzz/%.o $(O)/fuzz/%: override CC := clang
# A function may put its batch at any address, and no operations at NULL. Neither does harm.
$(FUZZ_RUNTIME): fuzz_FLAGS += -include tests/fuzz/runtime_prefix.h \
	-fno-sanitize=alignment,pointer-overflow
.SECONDARY: $(call objects,fuzz,$(wildcard tests/fuzz/*.c)) $(FUZZERS:%=$(O)/fuzz/%)

$(O)/obj/fuzz.a: $(call objects,fuzz,$(FUZZ_SUPPORT) $(UNIT_SOURCES)) $(FUZZ_RUNTIME)
	@rm -f $@
	@$(AR) qcs $@ $^

$(O)/fuzz/%: $(O)/obj/fuzz/tests/fuzz/fuzz_%.c.o $(O)/obj/fuzz.a
	@mkdir -p $(@D)
	$(call link,fuzz) $(O)/obj/fuzz.a -Wl,--wrap=clock_gettime $(AGENT_LIBS)

.PHONY: fuzz
fuzz: $(FUZZERS:%=fuzz-%)

fuzz-%: $(O)/fuzz/%
	@mkdir -p $<.corpus
	@FUZZ_CORPUS=$<.corpus $< -seed=$(FUZZ_SEED) -max_total_time=$(FUZZ_SECONDS) -timeout=60 \
		-max_len=6144 -artifact_prefix=$<- $<.corpus 2>$<.log || { tail -n 80 $<.log; exit 1; }
	@echo "  FUZZ  $* $$(awk '/DONE/ { print substr($$1, 2), "runs,", $$4, "edges" }' $<.log)"
