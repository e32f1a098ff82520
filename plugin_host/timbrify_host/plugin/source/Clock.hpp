// The song's position in quarter notes, from what each format tells of it.
#pragma once

#include <algorithm>
#include <string_view>

#include "DistrhoPluginUtils.hpp"

class Clock {
public:
    void follow(const DISTRHO::TimePosition& time, uint32_t frames, double rate) {
        const auto& bars = time.bbt;
        const double expected = beat + lastFrames * bpm / 60 / rate, before = reported;
        known = bars.beatsPerMinute >= 5 && bars.beatsPerMinute <= 2000;
        if (known) bpm = bars.beatsPerMinute;
        const double byFrames = int64_t(time.frame) * bpm / 60 / rate;
        // DPF counts CLAP's bars in quarter notes whatever the meter.
        reported = ((bars.bar - 1.0) * bars.beatsPerBar + bars.beat - 1 + bars.tick / bars.ticksPerBeat) *
                   (format == "CLAP" ? 1 : 4 / bars.beatType);
        if (!bars.valid || !(std::abs(reported) < 1e9)) reported = byFrames;

        // Some hosts count in whole ticks, which are many frames long, and DPF is a tick out before the first bar.
        const bool coarse = std::abs(std::remainder(reported * kTicks, 1)) < 0.01 || reported < 0;
        const bool onward = rolling && time.frame == lastFrame + lastFrames;
        const auto fits = [&](double finer) { return coarse && std::abs(finer - reported) * kTicks < 2.5; };
        if (onward && reported == before)
            beat = expected;  // An LV2 host speaks only when something changes.
        else
            beat = fits(byFrames) && format != "CLAP" ? byFrames : onward && fits(expected) ? expected : reported;
        leapt = time.playing && (!rolling || std::abs(beat - expected) > 0.1);
        rolling = time.playing, lastFrame = time.frame, lastFrames = frames;
    }

    double beat = 0, bpm = 120;
    bool known = false, rolling = false, leapt = false;

private:
    static constexpr double kTicks = 1920;

    std::string_view format = DISTRHO::getPluginFormatName();
    double reported = 0;
    uint64_t lastFrame = 0;
    uint32_t lastFrames = 0;
};
