# make install, make uninstall and make deb. Included by the top Makefile.

.PHONY: install installable installable-by-owner uninstall deb

GENERATED := $(addprefix $(O)/share/,sure.1 sure.bash sure.zsh sure.fish)
.SECONDARY: $(GENERATED)

$(O)/share/sure.%: $(O)/sure packaging/describe.py packaging/sure.%.in
	@mkdir -p $(@D)
	@echo "  GEN $@"
	@$(O)/sure help --json | $(PYTHON) packaging/describe.py packaging/sure.$*.in > $@

# Through the environment, so that no shell reads a path.
export DESTDIR PREFIX

installable: programs python $(GENERATED)

# Under sudo the checkout's owner builds, or root would leave files there that they cannot replace.
ifeq ($(MAKECMDGOALS) $(shell id -u) $(filter-out 0,$(SUDO_UID)),install 0 $(shell stat -c %u .))
install: installable-by-owner
else
install: installable
endif

installable-by-owner:
	@scripts/setup.sh build python
	@setpriv --reuid $(SUDO_UID) --regid $(SUDO_GID) --init-groups $(MAKE) installable

install:
	@$(if $(DESTDIR),,scripts/setup.sh run)
	@packaging/install.sh install $(O) $(PROGRAMS) $(SUPPORT)

uninstall:
	@packaging/install.sh uninstall

deb: programs $(GENERATED)
	@scripts/setup.sh deb
	@packaging/deb.sh $(O) $(PROGRAMS) $(SUPPORT)
