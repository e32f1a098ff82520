// Plays a loop at the song's position. Wherever the position leaps, it crossfades.
#pragma once

#include "Interpolator.hpp"
#include "Program.hpp"

class Looper {
public:
    void reset(double sampleRate) { *this = {}, rate = sampleRate; }
    // `beat` is in quarter notes, at the first frame. With no `program`, it fades out.
    void render(float* left, float* right, uint32_t frames, const Program* program, double beat, double bpm);

private:
    struct Head {
        const Bank* bank = nullptr;
        double position = 0, step = 0;
        float gain = 0;
    };

    Head headAt(const Program::Loop& loop, double beat, double bpm) const;

    double rate = 48000;
    Head head, leaving;
};
