# Builds the plugin into $(BUILD)/bin. No path may hold a space.
#
#   make -j BUILD=/tmp/timbrify                      from Debian's packages
#   make -j BUILD=... DPF=FOLDER IMGUI=FOLDER        from the sources of DPF 1.6 and Dear ImGui 1.86
#   make -j ... CC=x86_64-w64-mingw32-gcc-posix CXX=x86_64-w64-mingw32-g++-posix AR=x86_64-w64-mingw32-ar
#   make -j ... SANITIZE=address FORMATS=vst3        checked, with no editor

BUILD ?= build
DPF ?= /usr/share/dpf
WRAPPERS = $(addprefix distrho/src/DistrhoPlugin,VST3.cpp CLAP.cpp LV2.cpp)

all: $(BUILD)/dpf/corrected
	$(MAKE) -f plugin.mk BUILD=$(abspath $(BUILD))

# DPF builds inside its own tree, so it is copied.
$(BUILD)/dpf/corrected: dpf.sed
	mkdir -p $(BUILD)/dpf
	cp -RLp $(addprefix $(DPF)/,dgl distrho utils LICENSE Makefile.base.mk Makefile.plugins.mk) $(BUILD)/dpf
	for file in $(WRAPPERS); do sed -f dpf.sed $(DPF)/$$file > $(BUILD)/dpf/$$file; done
	touch $@
