# The build itself, on DPF's rules. Makefile runs it.

NAME = Timbrify
FILES_DSP = Backend.cpp Bank.cpp Interpolator.cpp Keys.cpp Looper.cpp Plugin.cpp Session.cpp State.cpp System.cpp Voice.cpp
DPF_PATH = $(BUILD)/dpf
DPF_BUILD_DIR = $(BUILD)/objects
DPF_TARGET_DIR = $(BUILD)/bin

# No -ffast-math: it would undo the checks for values that are not numbers, and change the host's own rounding.
# The optional libraries are left out, so that the binary loads on any desktop.
SETTINGS = BASE_OPTS="-O1 -fdata-sections -ffunction-sections" HAVE_DBUS= HAVE_XCURSOR= HAVE_XRANDR= HAVE_CAIRO=
override BASE_OPTS = -O1 -fdata-sections -ffunction-sections
override HAVE_DBUS =
override HAVE_XCURSOR =
override HAVE_XRANDR =

ifdef SANITIZE
CXXFLAGS += -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
SKIP_STRIPPING = true
else
FILES_UI = Canvas.cpp Editor.cpp Look.cpp
ifdef IMGUI
FILES_UI += imgui.cpp imgui_draw.cpp imgui_tables.cpp imgui_widgets.cpp imgui_impl_opengl2.cpp
vpath %.cpp $(IMGUI) $(IMGUI)/backends
else
EXTRA_LIBS += -limgui -l:libstb.a
endif
endif

include $(DPF_PATH)/Makefile.plugins.mk

BUILD_CXX_FLAGS += -std=gnu++17 -D_USE_MATH_DEFINES -I$(or $(IMGUI),/usr/include/imgui)
$(addprefix $(BUILD_DIR)/,Bank.cpp.o Interpolator.cpp.o Looper.cpp.o Voice.cpp.o): BUILD_CXX_FLAGS += $(if $(SANITIZE),,-O3)

ifeq ($(WINDOWS),true)
EXTRA_LIBS += -lws2_32 -lshell32 -limm32 -pthread
FORMATS ?= vst3 clap
else
EXTRA_LIBS += -pthread
FORMATS ?= vst3 clap lv2_bundle
endif
ifeq ($(LINUX)$(SANITIZE),true)
LINK_FLAGS += -static-libstdc++ -static-libgcc
endif

all: $(FORMATS) $(if $(IMGUI),$(TARGET_DIR)/NOTICES.txt)

# The licences of what is linked in go with any binary that is handed on.
$(TARGET_DIR)/NOTICES.txt:
	mkdir -p $(TARGET_DIR)
	cd $(DPF_PATH) && tail -n +1 LICENSE dgl/src/pugl-upstream/COPYING dgl/src/resources/LICENSE-* $(IMGUI)/LICENSE.txt > $@

$(DPF_PATH)/build/libdgl-opengl.a: MAKE += $(SETTINGS)

lv2_bundle: $(TARGET_DIR)/$(NAME).lv2/manifest.ttl

$(TARGET_DIR)/$(NAME).lv2/manifest.ttl: $(lv2)
	$(MAKE) -C $(DPF_PATH)/utils/lv2-ttl-generator
	cd $(dir $@) && $(DPF_PATH)/utils/lv2_ttl_generator ./$(notdir $<)
