// Dear ImGui in a DPF window: its context, its input and its drawing.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "DistrhoUI.hpp"
#include "imgui.h"

class Canvas : public DISTRHO::UI {
public:
    Canvas();
    ~Canvas() override;

protected:
    // Lays out one frame, in points: the canvas scales it to the screen.
    virtual void draw() = 0;

    ImFont *small, *large;

private:
    void onDisplay() override;
    bool onMouse(const MouseEvent& event) override;
    bool onMotion(const MotionEvent& event) override;
    bool onScroll(const ScrollEvent& event) override;
    bool onKeyboard(const KeyboardEvent& event) override;
    bool onCharacterInput(const CharacterInputEvent& event) override;
    void uiFocus(bool focus, DGL_NAMESPACE::CrossingMode) override;
    void uiIdle() override;

    ImGuiContext* context;
    // ImGui sees only how things stand at each frame, so each of these gets a frame, and no quick click is lost.
    std::vector<std::function<void(ImGuiIO&)>> inputs;
    std::string pasted;
    ImVec2 pointer{-1, -1};
    float scale;
    double drawnS = 0;
    bool typing = false, moved = false;
};
