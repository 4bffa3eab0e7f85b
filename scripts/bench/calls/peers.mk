# The calls benchmark's peers. Included by baseline/programs.mk.

CALLS := scripts/bench/calls
CRATE := $(CALLS)/iceoryx
RELEASE := $(OUT)/iceoryx/release
export PATH := $(PATH):$(or $(CARGO_HOME),$(HOME)/.cargo)/bin

$(OUT)/calls-grpc: $(call objects,$(CALLS)/grpc.c) $(OUT)/grpc.link
	g++ -O2 -flto=auto $< @$(OUT)/grpc.link -o $@

$(OUT)/calls-iceoryx: $(call objects,$(CALLS)/iceoryx.c) $(RELEASE)/libiceoryx.a
	gcc $(OWN_FLAGS) -no-pie $^ -lm -o $@

$(RELEASE)/libiceoryx.a: $(addprefix $(CRATE)/,Cargo.toml Cargo.lock src/lib.rs)
	+cargo build --quiet --locked --release --manifest-path $< --target-dir $(dir $(RELEASE))
	@touch $@

# Against the crates as they were built. `cargo clippy` would go through all of them again.
.PHONY: clippy
clippy: $(RELEASE)/libiceoryx.a
	clippy-driver $(CRATE)/src/lib.rs --edition 2021 --crate-type lib -C panic=abort -D warnings \
		--emit metadata --out-dir $(RELEASE) -L $(RELEASE)/deps \
		--extern iceoryx2="$$(ls -t $(RELEASE)/deps/libiceoryx2-*.rlib | head -n 1)"
