# `make help` lists the targets.

PREFIX ?= /usr/local
SYSCONFDIR = /etc
LIBEXECDIR = $(PREFIX)/libexec/wpd
UNITDIR = $(PREFIX)/lib/systemd/system

# `make SANITIZE=address,undefined test` builds in a directory of its own.
comma := ,
BUILD ?= build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))
PYTHON ?= python3

CFLAGS ?= -O2 -g -fPIE -D_FORTIFY_SOURCE=2 -fstack-protector-strong
LDFLAGS ?= -Wl,-z,relro,-z,now
WARNINGS = -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wno-missing-field-initializers
DIALECT = -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -pthread -Idaemon -Ictl
# Loading shared libraries is a third of a short wpctl's life. `make STATIC=` links them all the same.
STATIC ?= $(if $(SANITIZE),,-static-pie)
SANITIZER = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -U_FORTIFY_SOURCE -O1)
LINK = $(CC) $(CFLAGS) $(SANITIZER) $(LDFLAGS) -pthread -Wl,--as-needed -o $@

PACKAGES = gcc make libc6-dev libsystemd-dev libconfig-dev libsqlite3-dev libjansson-dev libcmocka-dev python3
LINT_PACKAGES = clang-format clang-tidy shellcheck
BENCH_PACKAGES = task-spooler parallel

objects = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(addsuffix /*.c,$(1))))
LAYERS = base core exec store config proto control manager methods
UNIT_TESTS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
SOURCES = $(wildcard daemon/*.c daemon/*/*.c ctl/*.c ctl/*/*.c tests/*/*.c)
HEADERS = $(wildcard daemon/*/*.h ctl/*.h ctl/*/*.h tests/*/*.h)
DAEMON_LIBRARIES = -lsystemd -lsqlite3 -lconfig -ljansson

.PHONY: all help deps deps-lint deps-bench test test-unit test-e2e demo bench lint format install uninstall clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/wpd $(BUILD)/wpctl $(BUILD)/wpd-runner ## build the programs

help:
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile | expand -t 14

$(BUILD)/%.o: %.c Makefile | $(filter deps%,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(DIALECT) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZER) -MMD -MP -c $< -o $@

$(BUILD)/daemon/proto/interfaces.o: $(wildcard daemon/proto/*.varlink)

# An archive, so that each program takes only the objects, and so the libraries, that it needs.
$(BUILD)/libwpd.a: $(call objects,$(addprefix daemon/,$(LAYERS)))
$(BUILD)/libbase.a: $(call objects,daemon/base)
$(BUILD)/%.a:
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/wpd: $(BUILD)/daemon/main.o $(BUILD)/libwpd.a | $(BUILD)/wpd-runner
	@$(LINK) $^ $(DAEMON_LIBRARIES)

$(BUILD)/wpctl: $(call objects,ctl ctl/map) $(BUILD)/libwpd.a
	@$(LINK) $(STATIC) $^ -ljansson

ifeq ($(SANITIZE),thread)
# The runner has one thread, and the sanitizer would take its clone() for a fork().
$(BUILD)/wpd-runner: $(wildcard daemon/runner/* daemon/base/*)
	@$(MAKE) --no-print-directory SANITIZE= BUILD=$(BUILD)/plain $(BUILD)/plain/wpd-runner
	@cp $(BUILD)/plain/wpd-runner $@
else
$(BUILD)/wpd-runner: $(call objects,daemon/runner) $(BUILD)/libbase.a
	@$(LINK) $(STATIC) $^
endif

$(BUILD)/wpd-faulty: $(BUILD)/daemon/main.o $(BUILD)/tests/e2e/faults.o $(BUILD)/libwpd.a
	@$(LINK) -Wl,--wrap=runner_read_news,--wrap=clock_gettime $^ $(DAEMON_LIBRARIES)

UNIT_HELPERS = $(BUILD)/tests/unit/world.o $(BUILD)/tests/unit/invariants.o
$(BUILD)/tests/unit/test_%: $(BUILD)/tests/unit/test_%.o $(UNIT_HELPERS) $(BUILD)/libwpd.a
	@$(LINK) $^ $(DAEMON_LIBRARIES) -lcmocka

deps: ## install what building and testing need (Debian and Ubuntu)
	@.ci/install-packages $(PACKAGES)

deps-lint:
	@.ci/install-packages $(LINT_PACKAGES)

deps-bench: ## install the peers that `bench` runs beside
	@.ci/install-packages $(BENCH_PACKAGES)

test: test-unit test-e2e ## run the unit and end-to-end tests

test-unit: $(UNIT_TESTS)
	@set -e; for program in $^; do $$program; done

test-e2e: all $(BUILD)/wpd-faulty
	@WPD_BUILD=$(BUILD) $(PYTHON) -B tests/e2e/run.py $(ONLY)

demo: all ## watch a private daemon at work, for 15 seconds
	@PATH="$(abspath $(BUILD)):$$PATH" docs/demo.sh

bench: all ## measure wpd beside its peers
	@WPD_BUILD=$(BUILD) $(PYTHON) -B tests/bench/run.py $(ONLY)

lint: $(patsubst %.c,$(BUILD)/%.tidy,$(SOURCES)) ## check format and style
	@clang-format --dry-run --Werror $(SOURCES) $(HEADERS)
	shellcheck .ci/run .ci/install-packages docs/demo.sh

$(BUILD)/%.tidy: %.c $(HEADERS) .clang-tidy
	@mkdir -p $(@D)
	@echo "  TIDY $<"
	@clang-tidy --quiet $< -- $(DIALECT) $(WARNINGS) 2>$@.log || { cat $@.log; false; }
	@touch $@

format:
	@clang-format -i $(SOURCES) $(HEADERS)

# WirePlumber has a wpctl too. The name is taken only where no other program has it.
OUR_WPCTL = [ "$$(readlink "$(1)")" = workpoolctl ]
OTHER_WPCTL = for path in "$(DESTDIR)$(PREFIX)/bin" "$(DESTDIR)/usr/local/bin" "$(DESTDIR)/usr/bin" "$(DESTDIR)/bin"; do \
	[ ! -e "$$path/wpctl" ] && [ ! -L "$$path/wpctl" ] || $(call OUR_WPCTL,$$path/wpctl) || echo "$$path/wpctl"; done
REMOVE_OUR_WPCTL = if $(call OUR_WPCTL,$(DESTDIR)$(PREFIX)/bin/wpctl); then rm "$(DESTDIR)$(PREFIX)/bin/wpctl"; fi

install: all ## install the programs and the service (PREFIX, DESTDIR)
	install -d "$(DESTDIR)$(PREFIX)/bin" "$(DESTDIR)$(UNITDIR)" "$(DESTDIR)$(SYSCONFDIR)/wpd"
	install -D -t "$(DESTDIR)$(LIBEXECDIR)" $(BUILD)/wpd $(BUILD)/wpd-runner
	ln -sfr "$(DESTDIR)$(LIBEXECDIR)/wpd" "$(DESTDIR)$(PREFIX)/bin/wpd"
	install $(BUILD)/wpctl "$(DESTDIR)$(PREFIX)/bin/workpoolctl"
	sed 's|/usr/local/|$(PREFIX)/|' systemd/wpd.service | install -m 644 /dev/stdin "$(DESTDIR)$(UNITDIR)/wpd.service"
	[ -e "$(DESTDIR)$(SYSCONFDIR)/wpd/wpd.conf" ] || install -m 644 etc/wpd.conf "$(DESTDIR)$(SYSCONFDIR)/wpd/"
	@$(REMOVE_OUR_WPCTL); other=$$($(OTHER_WPCTL) | head -n 1); \
	if [ -z "$$other" ]; then ln -s workpoolctl "$(DESTDIR)$(PREFIX)/bin/wpctl"; \
	else echo "$$other is another program (WirePlumber has one), so the client is installed only as workpoolctl."; fi

uninstall: ## remove them, and keep the configuration and the jobs
	@$(REMOVE_OUR_WPCTL)
	rm -f "$(DESTDIR)$(PREFIX)/bin/wpd" "$(DESTDIR)$(PREFIX)/bin/workpoolctl" "$(DESTDIR)$(UNITDIR)/wpd.service"
	rm -rf "$(DESTDIR)$(LIBEXECDIR)"

clean:
	rm -rf build

-include $(patsubst %.c,$(BUILD)/%.d,$(SOURCES))
