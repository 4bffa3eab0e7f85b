# make python: the interpreter that Python functions are linked with, as one object. It takes a
# download and half a minute, so only what tests or ships it asks for it. Included by the top Makefile.

.PHONY: python

PY := lib-sure/languages/python
PY_OUT := $(O)/obj/python
PY_SOURCE := $(O)/cpython/python3.11/Modules
PY_OBJECT := languages/python/interpreter.o
PY_ARCHIVE := /usr/lib/python3.11/config-3.11-x86_64-linux-gnu/libpython3.11.a
PY_INCLUDES := -isystem /usr/include/python3.11

# These go into the object, and are not installed beside it.
SUPPORT := $(filter-out $(addprefix languages/python/,interpreter/% sure/% python.mk),$(SUPPORT))

python: $(O)/$(PY_OBJECT)
deb e2e lane: python
install deb: SUPPORT += $(PY_OBJECT)

$(O)/cpython/fetched:
	@scripts/setup.sh python
	@scripts/fetch-debian.sh $(@D) python3.11
	@touch $@

# What Debian ships only as shared libraries: each module, and its files under Modules/.
PY_CODECS := $(addprefix _codecs_,cn hk iso2022 jp kr tw)
PY_MODULES := _bz2 _contextvars _decimal _hashlib _json _lsprof _lzma _multibytecodec _queue _sqlite3 \
	_typing mmap resource termios $(PY_CODECS)
$(foreach name,$(PY_CODECS),$(eval $(name)_FILES := cjkcodecs/$(name).c))
_bz2_FILES := _bz2module.c
_contextvars_FILES := _contextvarsmodule.c
_decimal_FILES := _decimal/_decimal.c $(patsubst %,_decimal/libmpdec/%.c,basearith constants context \
	convolute crt difradix2 fnt fourstep io mpalloc mpdecimal numbertheory sixstep transpose)
_decimal_FLAGS := -I$(PY_SOURCE)/_decimal/libmpdec -DCONFIG_64=1 -DANSI=1 -DHAVE_UINT128_T=1
_hashlib_FILES := _hashopenssl.c
_json_FILES := _json.c
_lsprof_FILES := _lsprof.c rotatingtree.c
_lzma_FILES := _lzmamodule.c
_multibytecodec_FILES := cjkcodecs/multibytecodec.c
_queue_FILES := _queuemodule.c
_sqlite3_FILES := $(patsubst %,_sqlite/%.c,blob connection cursor microprotocols module prepare_protocol \
	row statement util)
# To it all requests are one thread, so a connection that was opened on import serves them all.
_sqlite3_FLAGS := -DPyThread_get_thread_ident=pthread_self
_typing_FILES := _typingmodule.c
mmap_FILES := mmapmodule.c
resource_FILES := resource.c
termios_FILES := termios.c

$(PY_OUT)/module%.o: $(O)/cpython/fetched $(PY)/python.mk
	@mkdir -p $(@D)
	@echo "  CC  Python's $*"
	@$(CC) -std=c11 -O2 -w -fwrapv -fno-pie -DNDEBUG -DPy_BUILD_CORE_BUILTIN $(PY_INCLUDES) \
		-isystem /usr/include/python3.11/internal $($*_FLAGS) -r $(addprefix $(PY_SOURCE)/,$($*_FILES)) -o $@

$(PY_OUT)/built_in.h: $(PY)/python.mk
	@mkdir -p $(@D)
	@printf 'MODULE(%s)\n' $(PY_MODULES) > $@

$(PY_OUT)/frozen.o: $(PY)/interpreter/freeze.py $(wildcard $(PY)/sure/*.py) $(wildcard $(PY_ARCHIVE)) \
		| $(O)/cpython/fetched
	@mkdir -p $(@D)
	@echo "  GEN Python's standard library"
	@/usr/bin/python3.11 -I $< $(@:.o=.c)
	@$(CC) -fno-pie $(PY_INCLUDES) -c $(@:.o=.c) -o $@

python_FLAGS := -Ilib-sure/include -I$(PY_OUT) $(PY_INCLUDES) -fno-pie -fno-strict-aliasing -DNDEBUG
$(eval $(call part,python))
PY_BINDING := $(call objects,python,$(call sources,$(PY)/interpreter) lib-sure/function/switch.S)
$(PY_BINDING): $(PY_OUT)/built_in.h | $(O)/cpython/fetched
lint: $(PY_OUT)/built_in.h

# Only what sure.h asks of a function stays global.
$(O)/$(PY_OBJECT): $(PY_BINDING) $(PY_OUT)/frozen.o $(PY_MODULES:%=$(PY_OUT)/module%.o)
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(CC) -r -static $^ $$(sed -n 's/^WRAP(\(.*\));/-Wl,--wrap=\1/p' $(PY)/interpreter/*.c) \
		$(PY_ARCHIVE) -lsqlite3 -lcrypto -lexpat -lz -lbz2 -llzma -o $@
	@objcopy --strip-debug -G sure_init -G sure_reseed -G sure_handle $@
