// A stereo high shelf, as a state-variable filter, which can be moved while it plays. At 0 dB it changes nothing.
#pragma once

#include <algorithm>
#include <cmath>

#include "Interpolator.hpp"

inline float amplitude(float db) { return std::exp(db * float(M_LN10 / 20)); }

class Shelf {
public:
    void set(float db, float hz, double rate) {
        const float root = amplitude(db / 2), damping = float(M_SQRT2);
        pace = std::tan(float(M_PI * std::min(hz / rate, 0.45))) * std::sqrt(root);
        share = 1 / (1 + pace * (pace + damping));
        dry = root * root, band = damping * (1 - root) * root, low = 1 - root * root;
        for (auto& side : held)
            for (float& value : side)
                if (std::abs(value) < 1e-15f) value = 0;  // Denormals are slow.
    }

    Frame operator()(Frame in) { return {step(in.left, held[0]), step(in.right, held[1])}; }

private:
    float step(float in, float (&state)[2]) {
        const float middle = share * (state[0] + pace * (in - state[1])), bottom = state[1] + pace * middle;
        state[0] = 2 * middle - state[0];
        state[1] = 2 * bottom - state[1];
        return dry * in + band * middle + low * bottom;
    }

    float pace = 0, share = 1, dry = 1, band = 0, low = 0, held[2][2] = {};
};
