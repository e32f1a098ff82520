// The editor. It keeps nothing but what is being typed: the takes are the session's.
#include <utility>

#include "Canvas.hpp"
#include "Look.hpp"
#include "Plugin.hpp"

namespace {

constexpr float kLeft = 20, kRight = DISTRHO_UI_DEFAULT_WIDTH - kLeft, kRow = 34;
constexpr const char* kLengths[] = {"1 bar", "2 bars", "4 bars", "8 bars", "16 bars"};

class Editor : public Canvas {
public:
    Editor() : session(static_cast<TimbrifyPlugin*>(getPluginInstancePointer())->session), edits(session.view().edits) {
        setLook();
        for (int index = 0; index < kParameterCount; ++index) values[index] = kParameters[index].usual;
    }

private:
    void parameterChanged(uint32_t index, float value) override { values[index] = value; }
    void stateChanged(const char*, const char*) override {}

    void uiFileBrowserSelected(const char* path) override {
        if (!path) return;
        Take take;
        take.fromExample = true, take.example = path;
        take.prompt = take.example.substr(take.example.find_last_of("/\\") + 1);
        session.make(take);
    }

    void draw() override {
        const View view = session.view();
        if (view.edits != std::exchange(edits, view.edits)) set(kEdits, 1 - values[kEdits]);
        follow(view.take);
        ImGui::SetNextWindowPos({0, 0}), ImGui::SetNextWindowSize(ImGui::GetIO().DisplaySize);
        ImGui::Begin("timbrify", nullptr,
                     ImGuiWindowFlags_NoDecoration | ImGuiWindowFlags_NoMove | ImGuiWindowFlags_NoScrollWithMouse);
        drawHead(view), drawTake(view), drawPrompt(), drawButtons(view), drawKnobs(), drawStatus(view);
        ImGui::End();
    }

    // The field shows each take's words as it comes, unless new ones are being typed.
    void follow(const Take& take) {
        if (take.id == std::exchange(shownId, take.id) || prompt != shownPrompt) return;
        shownPrompt = take.fromExample ? "" : take.prompt, loop = take.loop;
        if (take.bars > 0) length = int(std::log2(take.bars));
        std::snprintf(prompt, sizeof prompt, "%s", shownPrompt.c_str());
    }

    void drawHead(const View& view) {
        ImDrawList& pen = *ImGui::GetWindowDrawList();
        pen.AddRectFilled({kLeft, 17}, {kLeft + 28, 45}, kAccent, 7);
        for (int bar = 0; bar < 4; ++bar)
            pen.AddRectFilled({kLeft + 5 + 5 * bar, 23.f + 4 * bar}, {kLeft + 8 + 5 * bar, 39}, kWell, 1);
        label({kLeft + 38, 14}, {150, kRow}, "timbrify", kInk, large);
        if (button("Sound", {258, 14}, {80, kRow}, true, !loop)) loop = false;
        if (button("Loop", {342, 14}, {80, kRow}, true, loop)) loop = true;
        const bool online = view.link == Backend::kOnline,
                   coming = view.link == Backend::kStarting || view.link == Backend::kUnknown;
        pen.AddCircleFilled({kRight - 5, 31}, 4.5f, online ? kGood : coming ? kGlow : kButton);
        label({kRight - 216, 14}, {200, kRow},
              online   ? "Backend ready"
              : coming ? "Backend starting"
                       : "No backend",
              kFaint, small, 1);
    }

    void drawTake(const View& view) {
        ImDrawList& pen = *ImGui::GetWindowDrawList();
        pen.AddRectFilled({kLeft, 60}, {kRight, 180}, kWell, 8);
        if (view.count == 0) return;
        const Take& take = view.take;
        char facts[64];
        const int used =
            std::snprintf(facts, sizeof facts, "Take %d of %d · seed %u", int(view.number), int(view.count), take.seed);
        if (view.milliBpm) std::snprintf(facts + used, sizeof facts - used, " · %g bpm", view.milliBpm / 1e3);
        const std::string title = (take.fromExample ? "like " : "") + take.prompt;
        label({kLeft + 14, 68}, {kRight - kLeft - 28, 44}, title.c_str(), kGlow, title.size() > 48 ? nullptr : large);
        label({kLeft + 14, 158}, {kRight - kLeft - 28, 16}, facts, kFaint, small, 1);
        const float pitch = (kRight - kLeft - 28) / kOutlinePoints;
        for (int point = 0; point < kOutlinePoints; ++point) {
            const float x = kLeft + 14 + point * pitch, height = 0.5f + 20 * view.outline[point];
            pen.AddRectFilled({x, 135 - height}, {x + pitch - 1.6f, 135 + height}, kAccent, 1);
        }
    }

    void drawPrompt() {
        ImGui::SetCursorPos({kLeft, 192}), ImGui::SetNextItemWidth(kRight - kLeft - 96);
        const char* hint =
            loop ? "Describe a loop: dusty lo-fi hip hop in F minor" : "Describe a sound: warm fretless bass";
        const bool entered =
            ImGui::InputTextWithHint("##prompt", hint, prompt, sizeof prompt, ImGuiInputTextFlags_EnterReturnsTrue);
        if (!(button("Make", {kRight - 88, 192}, {88, kRow}, prompt[0], true) || (entered && prompt[0]))) return;
        Take take;
        take.loop = loop, take.bars = loop ? 1 << length : 0, take.prompt = shownPrompt = prompt;
        session.make(take);
    }

    void drawButtons(const View& view) {
        const float y = 234;
        const Take& take = view.take;
        if (button("‹ Previous", {kLeft, y}, {104, kRow}, view.number > 1)) session.step(-1);
        if (button("Next ›", {kLeft + 108, y}, {76, kRow}, view.number < view.count)) session.step(1);
        if (button("Re-roll", {kLeft + 192, y}, {84, kRow}, !(take.fromExample ? take.example : take.prompt).empty()))
            session.make(take);
        if (loop) {
            ImGui::SetCursorPos({kLeft + 284, y}), ImGui::SetNextItemWidth(124);
            ImGui::Combo("##length", &length, kLengths, std::size(kLengths));
        } else if (button("Example…", {kLeft + 284, y}, {124, kRow})) {
            DISTRHO::FileBrowserOptions options;
            options.title = "Choose a recording or a preset";
            openFileBrowser(options);
        }
        if (button(take.loop ? "WAV, stems and MIDI" : "Show preset", {kRight - 196, y}, {196, kRow},
                   !view.files.empty()))
            showFolder(view.files);
    }

    void drawKnobs() {
        float x = kLeft + 42;
        for (const ParameterId id : {kGain, kBrightness, kAttack, kRelease, kBendRange, kGlide}) {
            const bool turned = knob(kParameters[id], values[id], {x, 328}, small), dragged = ImGui::IsItemActive();
            if (ImGui::IsItemActivated()) editParameter(id, true);
            if (turned) dragged ? setParameterValue(id, values[id]) : set(id, values[id]);
            if (ImGui::IsItemDeactivated()) editParameter(id, false);
            // Glide is for a sound that is made mono here. One that is mono by itself has its own.
            if (id == kGlide && values[kVoices] != kMono)
                ImGui::GetWindowDrawList()->AddRectFilled({x - 40, 282}, {x + 40, 368},
                                                          ImGui::GetColorU32(ImGuiCol_WindowBg, 0.6f));
            x += 90;
        }
        int mode = int(values[kVoices]);
        label({kRight - 100, 284}, {100, 16}, kParameters[kVoices].name, kFaint, small, 0.5f);
        ImGui::SetCursorPos({kRight - 100, 311}), ImGui::SetNextItemWidth(100);
        if (ImGui::Combo("##voices", &mode, kVoiceModes, std::size(kVoiceModes))) set(kVoices, float(mode));
    }

    void drawStatus(const View& view) {
        ImDrawList& pen = *ImGui::GetWindowDrawList();
        pen.AddRectFilled({kLeft, 378}, {kRight, 410}, kWell, 6);
        if (view.busy) pen.AddRectFilled({kLeft, 407}, {kLeft + (kRight - kLeft) * view.share, 410}, kAccent, 2);
        const char* resting = view.files.empty() ? ""
                              : view.take.loop
                                  ? "The loop plays with the song. While that is stopped, hold any key to hear it."
                                  : "Ready to play.";
        label({kLeft + 12, 380}, {kRight - kLeft - 24, 28}, view.status.empty() ? resting : view.status.c_str(),
              view.trouble ? kBad : kFaint, small);
    }

    void set(ParameterId id, float value) {
        editParameter(id, true), setParameterValue(id, values[id] = value), editParameter(id, false);
    }

    Session& session;
    uint32_t edits;
    Values values;
    char prompt[kMostPromptBytes + 1] = "";
    std::string shownId, shownPrompt;
    bool loop = false;
    int length = 2;
};

}  // namespace

UI* DISTRHO::createUI() { return new Editor(); }
