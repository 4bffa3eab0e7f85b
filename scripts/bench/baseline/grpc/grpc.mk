# unary.h as one object. Included by programs.mk.

GENERATED := $(OUT)/generated
GRPC_FLAGS := -std=gnu++17 -DNDEBUG -DGRPC_USE_PROTO_LITE -isystem $(GENERATED)

$(GENERATED)/unary.grpc.pb.h: $(HERE)/grpc/unary.proto
	@mkdir -p $(@D)
	protoc -I$(<D) --cpp_out=$(@D) --grpc_out=$(@D) \
		--plugin=protoc-gen-grpc=/usr/bin/grpc_cpp_plugin $<

# For lint.sh. As a system header, the generated one is not linted.
.PHONY: grpc-flags
grpc-flags: $(GENERATED)/unary.grpc.pb.h
	@echo $(GRPC_FLAGS)

# One translation unit with the generated code, so that gRPC's headers are read once.
$(OUT)/unary.o: $(HERE)/grpc/unary.cpp $(HERE)/grpc/unary.h $(GENERATED)/unary.grpc.pb.h \
		$(HERE)/grpc/grpc.mk
	g++ $(GRPC_FLAGS) -O2 -Wall -Wextra -Werror -fno-pie -fvisibility=hidden \
		-include unary.pb.cc -include unary.grpc.pb.cc -c $< -o $@

# What follows a program's own objects, as `g++ @grpc.link`. Static linking and tcmalloc make gRPC
# faster, and gold the link. Debian's .pc file leaves out the last five libraries.
$(OUT)/grpc.link: $(OUT)/unary.o
	libs=$$(pkg-config --static --libs grpc++_unsecure protobuf-lite) && \
		echo -static -fuse-ld=gold "'$<'" -ltcmalloc_minimal -Wl,--start-group $$libs \
		-lupb -laddress_sorting -lcares -lre2 -lz -Wl,--end-group > $@
