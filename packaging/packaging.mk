# make install, make uninstall and make deb. Included by the top Makefile.

.PHONY: install uninstall deb

GENERATED := $(addprefix $(O)/share/,sure.1 sure.bash sure.zsh sure.fish)
.SECONDARY: $(GENERATED)

$(O)/share/sure.%: $(O)/sure packaging/describe.py packaging/sure.%.in
	@mkdir -p $(@D)
	@echo "  GEN $@"
	@$(O)/sure help --json | $(PYTHON) packaging/describe.py packaging/sure.$*.in > $@

# Through the environment, so that no shell reads a path.
export DESTDIR PREFIX

install: programs $(GENERATED)
	@packaging/install.sh install $(O) $(PROGRAMS) $(SUPPORT)

uninstall:
	@packaging/install.sh uninstall

deb: programs $(GENERATED)
	@scripts/setup.sh deb
	@packaging/deb.sh $(O) $(PROGRAMS) $(SUPPORT)
