// What the host sees. Its audio thread runs the keys and the looper, and all else is left to the session.
#pragma once

#include "Clock.hpp"
#include "Keys.hpp"
#include "Looper.hpp"
#include "Session.hpp"

class TimbrifyPlugin : public DISTRHO::Plugin {
public:
    TimbrifyPlugin();

    Session session;

private:
    const char* getLabel() const override { return DISTRHO_PLUGIN_NAME; }
    const char* getDescription() const override { return "Plays a sound or a loop that you describe."; }
    const char* getMaker() const override { return DISTRHO_PLUGIN_BRAND; }
    const char* getLicense() const override { return "MIT"; }
    uint32_t getVersion() const override { return d_version(0, 2, 0); }
    int64_t getUniqueId() const override { return d_cconst('T', 'm', 'b', 'r'); }

    void initAudioPort(bool input, uint32_t index, DISTRHO::AudioPort& port) override;
    void initParameter(uint32_t index, DISTRHO::Parameter& parameter) override;
    void initState(uint32_t index, DISTRHO::State& state) override;
    float getParameterValue(uint32_t index) const override { return wanted[index]; }
    void setParameterValue(uint32_t index, float value) override;
    DISTRHO::String getState(const char* key) const override;
    void setState(const char* key, const char* value) override;
    void activate() override;
    void run(const float**, float** out, uint32_t frames, const DISTRHO::MidiEvent* events, uint32_t count) override;

    void takeProgram();
    void play(float** out, uint32_t start, uint32_t stop);
    void finish(float** out, uint32_t frames);

    std::atomic<float> wanted[kParameterCount];
    Values values = {};
    Handover::Parcel *program = nullptr, *leaving = nullptr;
    Clock clock;
    Keys keys{values};
    Looper looper;
    Shelf shelf;
    uint64_t played = 0, leavesAt = 0;
    double auditionBeat = 0;
    float gain = 1, brightnessDb = 0;
};
