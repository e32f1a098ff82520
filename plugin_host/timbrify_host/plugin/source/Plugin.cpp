#include "Plugin.hpp"

namespace {

constexpr char kStateKey[] = "takes";
constexpr float kBrightnessHz = 1200, kKnobLagS = 0.01f;

}  // namespace

TimbrifyPlugin::TimbrifyPlugin() : Plugin(kParameterCount, 0, 1) {
    for (int index = 0; index < kParameterCount; ++index) wanted[index] = kParameters[index].usual;
    if (!isDummyInstance()) session.start();
}

void TimbrifyPlugin::initAudioPort(bool input, uint32_t index, AudioPort& port) {
    port.groupId = kPortGroupStereo;
    Plugin::initAudioPort(input, index, port);
}

void TimbrifyPlugin::initParameter(uint32_t index, Parameter& parameter) {
    const ParameterSpec& spec = kParameters[index];
    parameter.hints = (index == kEdits ? 0 : kParameterIsAutomatable) | (spec.whole ? kParameterIsInteger : 0);
    parameter.symbol = spec.symbol, parameter.name = spec.name, parameter.unit = spec.unit;
    parameter.ranges = {spec.usual, spec.low, spec.high};
    if (index != kVoices) return;
    parameter.enumValues.count = 3, parameter.enumValues.restrictedMode = true;
    parameter.enumValues.values = new ParameterEnumerationValue[3]{
        {kAsTheSound, kVoiceModes[kAsTheSound]}, {kPoly, kVoiceModes[kPoly]}, {kMono, kVoiceModes[kMono]}};
}

void TimbrifyPlugin::initState(uint32_t, State& state) {
    state.key = kStateKey, state.label = "Takes", state.hints = kStateIsOnlyForDSP;
}

void TimbrifyPlugin::setParameterValue(uint32_t index, float value) {
    const ParameterSpec& spec = kParameters[index];
    if (!std::isnan(value)) wanted[index] = std::clamp(spec.whole ? std::round(value) : value, spec.low, spec.high);
}

String TimbrifyPlugin::getState(const char*) const { return String(session.save().c_str()); }

void TimbrifyPlugin::setState(const char* key, const char* value) {
    if (std::strcmp(key, kStateKey) == 0) session.open(value);
}

void TimbrifyPlugin::activate() {
    keys.reset(getSampleRate()), looper.reset(getSampleRate());
    clock = {}, shelf = {}, played = leavesAt = 0;
}

void TimbrifyPlugin::run(const float**, float** out, uint32_t frames, const MidiEvent* events, uint32_t count) {
    std::copy(wanted, wanted + kParameterCount, values.begin());
    const TimePosition& time = getTimePosition();
    clock.follow(time, frames, getSampleRate());
    if (clock.known) session.hostBpm = float(clock.bpm);
    if (time.bbt.valid) session.hostBeatsPerBar = time.bbt.beatsPerBar, session.hostBeatUnit = time.bbt.beatType;
    if (clock.leapt) keys.restartRoundRobins();  // So that every bounce is the same.
    takeProgram();

    for (int side : {0, 1}) std::fill_n(out[side], frames, 0.f);
    uint32_t done = 0;
    for (const MidiEvent* event = events; event < events + count; ++event) {
        const uint32_t at = std::clamp(event->frame, done, frames);
        play(out, done, at), done = at;
        if (event->size <= 3) keys.hear(event->data);
    }
    play(out, done, frames);
    finish(out, frames);
}

// The last program is kept until its voices have faded.
void TimbrifyPlugin::takeProgram() {
    if (played < leavesAt) return;
    if (leaving) leaving->finished = true, leaving = nullptr;
    if (Handover::Parcel* next = session.handover.take()) {
        leaving = program, program = next;
        leavesAt = played + uint64_t(kHandOverS * getSampleRate()) + 4 * kTickFrames;
        keys.setBank(program->instrument.get());
    }
}

// While the song stands still, holding any key plays the loop from its start.
void TimbrifyPlugin::play(float** out, uint32_t start, uint32_t stop) {
    if (start == stop) return;
    float *left = out[0] + start, *right = out[1] + start;
    const double beatsPerFrame = clock.bpm / 60 / getSampleRate();
    const bool audition = !clock.rolling && program && !program->loops.empty() && keys.anyDown();
    keys.render(left, right, stop - start);
    looper.render(left, right, stop - start, clock.rolling || audition ? program : nullptr,
                  audition ? auditionBeat : clock.beat + start * beatsPerFrame, clock.bpm);
    auditionBeat = audition ? auditionBeat + (stop - start) * beatsPerFrame : 0;
}

void TimbrifyPlugin::finish(float** out, uint32_t frames) {
    const float target = values[kGain] > kParameters[kGain].low ? amplitude(values[kGain]) : 0;
    const float pull = 1 - std::exp(float(-1 / (kKnobLagS * getSampleRate())));
    const auto approach = [pull](float& value, float goal) {
        const float next = value + pull * (goal - value);
        value = next == value || std::abs(goal - next) < 1e-6f ? goal : next;
    };
    if (played == 0) gain = target, brightnessDb = values[kBrightness];
    for (uint32_t n = 0; n < frames; ++n, ++played) {
        approach(gain, target), approach(brightnessDb, values[kBrightness]);
        if (played % kTickFrames == 0) shelf.set(brightnessDb, kBrightnessHz, getSampleRate());
        const Frame frame = shelf({out[0][n], out[1][n]});
        out[0][n] = gain * frame.left, out[1][n] = gain * frame.right;
    }
}

Plugin* DISTRHO::createPlugin() { return new TimbrifyPlugin(); }
