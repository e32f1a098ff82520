#include "Look.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>

void setLook() {
    ImGuiStyle& style = ImGui::GetStyle();
    style.FrameRounding = style.PopupRounding = 6, style.FramePadding = {12, 9}, style.WindowBorderSize = 0;
    style.DisabledAlpha = 0.35f;
    const auto paint = [&style](ImU32 colour, std::initializer_list<ImGuiCol> parts) {
        for (const ImGuiCol part : parts) style.Colors[part] = ImColor(colour);
    };
    paint(IM_COL32(38, 40, 44, 255), {ImGuiCol_WindowBg});
    paint(kInk, {ImGuiCol_Text});
    paint(kWell, {ImGuiCol_FrameBg, ImGuiCol_FrameBgHovered, ImGuiCol_FrameBgActive, ImGuiCol_PopupBg});
    paint(kButton, {ImGuiCol_Button, ImGuiCol_ButtonActive, ImGuiCol_Header});
    paint(IM_COL32(80, 84, 95, 255), {ImGuiCol_ButtonHovered, ImGuiCol_HeaderHovered, ImGuiCol_HeaderActive});
    paint(IM_COL32(255, 122, 51, 110), {ImGuiCol_TextSelectedBg});
}

void label(ImVec2 at, ImVec2 size, const char* text, ImU32 colour, ImFont* font, float alignment) {
    ImGui::PushFont(font);
    const ImVec2 needed = ImGui::CalcTextSize(text, nullptr, false, size.x);
    const ImVec4 bounds{at.x, at.y, at.x + size.x, at.y + size.y};
    const ImVec2 start{at.x + alignment * (size.x - needed.x), at.y + std::max(size.y - needed.y, 0.f) / 2};
    ImGui::GetWindowDrawList()->AddText(nullptr, 0, start, colour, text, nullptr, size.x, &bounds);
    ImGui::PopFont();
}

bool button(const char* name, ImVec2 at, ImVec2 size, bool enabled, bool lit) {
    if (lit) {
        ImGui::PushStyleColor(ImGuiCol_Text, kWell), ImGui::PushStyleColor(ImGuiCol_ButtonHovered, kGlow);
        ImGui::PushStyleColor(ImGuiCol_Button, kAccent), ImGui::PushStyleColor(ImGuiCol_ButtonActive, kAccent);
    }
    ImGui::SetCursorPos(at), ImGui::BeginDisabled(!enabled);
    const bool pressed = ImGui::Button(name, size);
    ImGui::EndDisabled(), ImGui::PopStyleColor(4 * lit);
    return pressed;
}

bool knob(const ParameterSpec& spec, float& value, ImVec2 centre, ImFont* font) {
    constexpr float radius = 21, first = 0.75f * float(M_PI), sweep = 1.5f * float(M_PI);
    // Times get most of the travel for their short values.
    const float skew = spec.low >= 0 && !spec.whole ? 3 : 1, span = spec.high - spec.low, before = value;
    const auto share = [&](float of) { return std::pow(std::clamp((of - spec.low) / span, 0.f, 1.f), 1 / skew); };
    const ImGuiIO& io = ImGui::GetIO();

    ImGui::SetCursorPos({centre.x - radius - 8, centre.y - radius - 8});
    ImGui::InvisibleButton(spec.symbol, {2 * radius + 16, 2 * radius + 16});
    float& held = *ImGui::GetStateStorage()->GetFloatRef(ImGui::GetID(spec.symbol));
    if (!ImGui::IsItemActive() || ImGui::IsItemActivated()) held = share(value);
    const float turn = ImGui::IsItemActive()    ? -io.MouseDelta.y / (io.KeyShift ? 1600 : 200)
                       : ImGui::IsItemHovered() ? io.MouseWheel / (spec.whole ? span : 50)
                                                : 0;
    if (turn != 0) value = spec.low + span * std::pow(held = std::clamp(held + turn, 0.f, 1.f), skew);
    if (ImGui::IsItemHovered() && ImGui::IsMouseDoubleClicked(0)) held = share(value = spec.usual);
    if (spec.whole) value = std::round(value);

    ImDrawList& pen = *ImGui::GetWindowDrawList();
    const auto arc = [&](float from, float to, ImU32 colour) {
        pen.PathArcTo(centre, radius, first + sweep * std::min(from, to), first + sweep * std::max(from, to), 32);
        pen.PathStroke(colour, 0, 4);
    };
    const float angle = first + sweep * share(value), x = std::cos(angle), y = std::sin(angle);
    arc(0, 1, kWell), arc(spec.low == -spec.high ? 0.5f : 0, share(value), kAccent);
    pen.AddCircleFilled(centre, radius - 6, kButton, 32);
    pen.AddLine({centre.x + 4 * x, centre.y + 4 * y}, {centre.x + 14 * x, centre.y + 14 * y}, kInk, 2);
    char text[32];
    std::snprintf(text, sizeof text, spec.low < 0 ? "%+.1f %s" : "%.0f %s", value, spec.unit);
    label({centre.x - 45, centre.y - radius - 23}, {90, 16}, spec.name, kFaint, font, 0.5f);
    label({centre.x - 45, centre.y + radius + 1}, {90, 16}, text, kInk, font, 0.5f);
    return value != before;
}
