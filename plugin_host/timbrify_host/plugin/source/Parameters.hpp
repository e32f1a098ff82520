// What a host can automate. Projects store values by symbol and automation by place, so new ones go last.
#pragma once

#include <array>

enum ParameterId { kGain, kBrightness, kAttack, kRelease, kVoices, kGlide, kBendRange, kEdits, kParameterCount };
enum VoiceMode { kAsTheSound, kPoly, kMono };

struct ParameterSpec {
    const char *symbol, *name, *unit;
    float low, usual, high;
    bool whole;
};

inline constexpr ParameterSpec kParameters[kParameterCount] = {
    {"gain", "Gain", "dB", -60, 0, 12, false},
    {"brightness", "Brightness", "dB", -15, 0, 15, false},
    {"attack", "Attack", "ms", 0, 0, 2000, false},
    {"release", "Release", "%", 10, 100, 800, false},
    {"voices", "Voices", "", kAsTheSound, kAsTheSound, kMono, true},
    {"glide", "Glide", "ms", 0, 70, 1000, false},
    {"bend_range", "Bend range", "st", 0, 2, 48, true},
    // The editor flips it with each new take: DPF has no other way to tell a host that the project has changed.
    {"edits", "Edited", "", 0, 0, 1, true},
};
inline constexpr const char* kVoiceModes[] = {"Auto", "Poly", "Mono"};

using Values = std::array<float, kParameterCount>;
