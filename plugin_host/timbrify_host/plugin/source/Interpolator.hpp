// Reads a zone between its samples, with a windowed sinc.
#pragma once

#include "Bank.hpp"

struct Frame {
    float left, right;
};

// `position` is in frames, from 0 to under the zone's length. `step` is how many of them pass in a host's frame.
Frame interpolate(const Bank& bank, const Zone& zone, double position, double step);
