// The editor's colours and its own widgets.
#pragma once

#include "Parameters.hpp"
#include "imgui.h"

inline constexpr ImU32 kInk = IM_COL32(233, 230, 223, 255), kFaint = IM_COL32(155, 154, 151, 255),
                       kAccent = IM_COL32(255, 122, 51, 255), kGlow = IM_COL32(255, 194, 122, 255),
                       kWell = IM_COL32(18, 19, 22, 255), kButton = IM_COL32(62, 65, 74, 255),
                       kGood = IM_COL32(110, 224, 130, 255), kBad = IM_COL32(255, 120, 110, 255);

void setLook();
// All that a prompt or a message holds is shown as it is. What does not fit in `size` is cut off.
void label(ImVec2 at, ImVec2 size, const char* text, ImU32 colour, ImFont* font = nullptr, float alignment = 0);
bool button(const char* name, ImVec2 at, ImVec2 size, bool enabled = true, bool lit = false);
// Drag, scroll, or double-click for the usual value. It says whether `value` has changed.
bool knob(const ParameterSpec& spec, float& value, ImVec2 centre, ImFont* font);
