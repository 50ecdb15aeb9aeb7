# perfwalk. `make help` lists the targets.

BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(firstword $(wildcard /usr/sbin/bpftool /usr/lib/linux-tools/*/bpftool) bpftool)
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

# A newer compiler's new warning must not stop a user's build.
WERROR ?= $(if $(CI),-Werror)

MACHINE := $(shell $(CC) -dumpmachine 2>/dev/null)
ARCH := $(firstword $(subst -, ,$(MACHINE)))
WARNINGS := -Wall -Wextra -Wshadow -Wmissing-prototypes -Wformat=2 -Wno-format-nonliteral $(WERROR)
LIBBPF_NEEDED := 1.1
PKGS := libbpf libelf libdw libtraceevent libtracefs libzstd zlib libdeflate liblzma libarchive \
	nettle ncursesw

# -iquote, because bpf/ and others collide with system headers. Expanded late, so that the
# targets that install packages can run before pkg-config exists.
BASE_FLAGS = -std=gnu11 -D_GNU_SOURCE -iquote . -isystem $(BUILD)/generated $(PKG_FLAGS)
PKG_FLAGS = $(eval PKG_FLAGS := $$(patsubst -I%,-isystem %, \
	$$(shell $(PKG_CONFIG) --cflags $(PKGS))))$(PKG_FLAGS)
LIBS = -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(PKGS)) -liberty -lZydis -lm -pthread
COMPILE = $(CC) $(BASE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) $(CFLAGS) $(LDFLAGS)

BPF_FLAGS := -target bpf -mcpu=v2 -std=gnu11 -O2 -g -ffreestanding -iquote . -DTARGET_$(ARCH) \
	-idirafter $(SYSROOT)/usr/include/$(ARCH)-linux-gnu -idirafter $(SYSROOT)/usr/include \
	-fdebug-prefix-map=$(CURDIR)=. -Wall -Wextra $(WERROR)

SOURCES := $(sort $(shell find format record convert -name '*.c'))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
SKELETONS := $(patsubst bpf/%.bpf.c,$(BUILD)/generated/%.skel.h,$(wildcard bpf/*.bpf.c))
LIBRARY := $(BUILD)/libperfwalk.a

say = $(if $(V),,@printf '  %-6s %s\n' $(1) $@;) mkdir -p $(@D);

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean help

all: $(BUILD)/perfwalk ## Build build/perfwalk

$(BUILD)/perfwalk: $(BUILD)/main.o $(OBJECTS)
	$(call say,LINK) $(LINK) -o $@ $^ $(LIBS)

$(LIBRARY): $(OBJECTS)
	$(call say,AR) rm -f $@; $(AR) rcs $@ $^

# Checked before anything is compiled, so that the cause is not buried under compiler errors.
$(BUILD)/generated/libbpf-checked:
	@$(PKG_CONFIG) --atleast-version=$(LIBBPF_NEEDED) libbpf || { \
		found=$$($(PKG_CONFIG) --modversion libbpf 2>/dev/null); \
		echo "perfwalk needs libbpf $(LIBBPF_NEEDED) or later, and found $${found:-none}." \
			"On Debian 12, Ubuntu 24.04 or later, run tests/install-packages build." \
			"For an older system, run make static on one of those, and copy the file." \
			>&2; exit 1; }
	@mkdir -p $(@D) && touch $@

$(BUILD)/%.o: %.c | $(BUILD)/generated/libbpf-checked
	$(call say,CC) $(COMPILE) -c -o $@ $<

$(filter $(BUILD)/record/stacks/kernel/%,$(OBJECTS)): $(SKELETONS)

# Linking through bpftool drops the DWARF, which would otherwise be embedded too.
$(BUILD)/%.bpf.o: %.bpf.c | $(BUILD)/generated/libbpf-checked
	$(call say,BPF) $(CLANG) $(BPF_FLAGS) -MMD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.full $< && \
		$(BPFTOOL) gen object $@ $@.full

$(BUILD)/generated/%.skel.h: $(BUILD)/bpf/%.bpf.o
	$(call say,SKEL) $(BPFTOOL) gen skeleton $< name $*_bpf > $@

clean: ## Remove everything that was built
	rm -rf $(BUILD)

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | sort | expand -t 16

include .packaging/rules.mk .packaging/static/rules.mk tests/rules.mk $(wildcard tests/*/rules.mk)
-include $(wildcard $(BUILD)/main.d $(OBJECTS:.o=.d) $(BUILD)/bpf/*.d $(BUILD)/tests/*/*.d)
