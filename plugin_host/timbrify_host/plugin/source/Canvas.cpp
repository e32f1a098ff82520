#include "Canvas.hpp"

#include <utility>

#include "Backend.hpp"
#include "backends/imgui_impl_opengl2.h"
#include "src/Resources.hpp"

using namespace DGL_NAMESPACE;

namespace {

constexpr std::pair<ImGuiKey, uint> kKeys[] = {{ImGuiKey_Tab, '\t'},
                                               {ImGuiKey_LeftArrow, kKeyLeft},
                                               {ImGuiKey_RightArrow, kKeyRight},
                                               {ImGuiKey_Home, kKeyHome},
                                               {ImGuiKey_End, kKeyEnd},
                                               {ImGuiKey_Insert, kKeyInsert},
                                               {ImGuiKey_Enter, '\r'},
                                               {ImGuiKey_Delete, kKeyDelete},
                                               {ImGuiKey_Backspace, kKeyBackspace},
                                               {ImGuiKey_Escape, kKeyEscape},
                                               {ImGuiKey_A, 'a'},
                                               {ImGuiKey_C, 'c'},
                                               {ImGuiKey_V, 'v'},
                                               {ImGuiKey_X, 'x'},
                                               {ImGuiKey_Y, 'y'},
                                               {ImGuiKey_Z, 'z'}};
// Latin, Greek and Cyrillic, with punctuation and music's signs. Other letters show as "?", and are kept.
constexpr ImWchar kLetters[] = {0x20, 0x52F, 0x1E00, 0x1EFF, 0x2010, 0x2044, 0x2669, 0x266F, 0};

void setModifiers(ImGuiIO& io, uint held) {
    io.KeyShift = held & kModifierShift, io.KeyCtrl = held & kModifierControl;
    io.KeyAlt = held & kModifierAlt, io.KeySuper = held & kModifierSuper;
}

}  // namespace

Canvas::Canvas() : context(ImGui::CreateContext()), scale(float(getScaleFactor())) {
    if (scale != 1) setSize(uint(DISTRHO_UI_DEFAULT_WIDTH * scale), uint(DISTRHO_UI_DEFAULT_HEIGHT * scale));
    ImGui::SetCurrentContext(context);
    ImGuiIO& io = ImGui::GetIO();
    io.IniFilename = io.LogFilename = nullptr;
    io.DisplaySize = {DISTRHO_UI_DEFAULT_WIDTH, DISTRHO_UI_DEFAULT_HEIGHT};
    io.FontGlobalScale = 1 / scale;
    for (const auto& [key, code] : kKeys) io.KeyMap[key] = key;

    io.ClipboardUserData = this;
    io.GetClipboardTextFn = [](void* self) { return static_cast<Canvas*>(self)->pasted.c_str(); };
    io.SetClipboardTextFn = [](void* self, const char* text) {
        static_cast<Canvas*>(self)->setClipboard("text/plain", text, std::strlen(text));
    };

    ImFontConfig config;
    config.FontDataOwnedByAtlas = false, config.OversampleH = 2;
    const auto font = [&](float points) {
        return io.Fonts->AddFontFromMemoryTTF(const_cast<char*>(dpf_resources::dejavusans_ttf),
                                              dpf_resources::dejavusans_ttf_size, points * scale, &config, kLetters);
    };
    font(16), small = font(13), large = font(22);
    ImGui_ImplOpenGL2_Init();
}

Canvas::~Canvas() {
    ImGui::SetCurrentContext(context);
    ImGui_ImplOpenGL2_Shutdown();
    ImGui::DestroyContext(context);
}

void Canvas::onDisplay() {
    ImGui::SetCurrentContext(context);
    ImGuiIO& io = ImGui::GetIO();
    io.DisplayFramebufferScale = {getWidth() / io.DisplaySize.x, getHeight() / io.DisplaySize.y};
    inputs.push_back([this](ImGuiIO& io) { io.MousePos = pointer; });
    for (const auto& input : std::exchange(inputs, {})) {
        input(io);
        io.DeltaTime = float(std::min(std::max(nowS() - drawnS, 1e-4), 0.2)), drawnS = nowS();
        ImGui_ImplOpenGL2_NewFrame();
        ImGui::NewFrame();
        draw();
        ImGui::Render();
    }
    typing = io.WantTextInput, moved = false;
    ImGui_ImplOpenGL2_RenderDrawData(ImGui::GetDrawData());
}

void Canvas::uiIdle() {
    if (moved || !inputs.empty() || nowS() - drawnS > 0.1) repaint();
}

bool Canvas::onMotion(const MotionEvent& event) {
    pointer = {float(event.pos.getX() * DISTRHO_UI_DEFAULT_WIDTH / getWidth()),
               float(event.pos.getY() * DISTRHO_UI_DEFAULT_HEIGHT / getHeight())};
    return moved = true;
}

bool Canvas::onMouse(const MouseEvent& event) {
    if (event.button != 1) return false;
    MotionEvent there;
    there.pos = event.pos, onMotion(there);
    if (event.press) getWindow().focus();
    inputs.push_back([at = pointer](ImGuiIO& io) { io.MousePos = at; });
    inputs.push_back([event](ImGuiIO& io) { setModifiers(io, event.mod), io.MouseDown[0] = event.press; });
    return true;
}

bool Canvas::onScroll(const ScrollEvent& event) {
    inputs.push_back([event](ImGuiIO& io) { setModifiers(io, event.mod), io.MouseWheel = float(event.delta.getY()); });
    return true;
}

// Each press is down for one frame, since a host may keep the release. Keys are the host's unless a field is active.
bool Canvas::onKeyboard(const KeyboardEvent& event) {
    const uint held = event.mod;
    const bool pastes = (event.key == 'v' && held & (kModifierControl | kModifierSuper)) || event.key == kKeyInsert;
    if (event.press && pastes) {  // Fetching runs the event loop, so it cannot be done inside a frame.
        size_t size = 0;
        const char* text = static_cast<const char*>(getClipboard(size));
        pasted.assign(text ? text : "", text ? std::min(size, kMostPromptBytes) : 0);
        for (char& letter : pasted)
            if (letter == '\n' || letter == '\t') letter = ' ';
    }
    for (const auto& [key, code] : kKeys)
        if (event.press && code == event.key)
            for (const bool down : {true, false})
                inputs.push_back(
                    [=, key = key](ImGuiIO& io) { setModifiers(io, held * down), io.KeysDown[key] = down; });
    return typing;
}

bool Canvas::onCharacterInput(const CharacterInputEvent& event) {
    const uint shortcut = event.mod & (kModifierControl | kModifierSuper);
    if (event.character >= ' ' && event.character != kKeyDelete && (!shortcut || event.mod & kModifierAlt))
        inputs.push_back([event](ImGuiIO& io) { setModifiers(io, 0), io.AddInputCharacter(event.character); });
    return typing;
}

void Canvas::uiFocus(bool focus, CrossingMode) {
    if (!focus) inputs.push_back([](ImGuiIO& io) { setModifiers(io, 0); });
}
