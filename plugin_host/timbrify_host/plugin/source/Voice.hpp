// One sounding sample. It counts its own time, so nothing depends on where the host's blocks begin.
#pragma once

#include "Parameters.hpp"
#include "Shelf.hpp"

inline constexpr int kTickFrames = 32;

struct Wheels {
    float bend = 0, modulation = 0, pressure = 0;  // From -1 or 0, to 1.
};

class Voice {
public:
    Voice() = default;
    Voice(const Bank& bank, const Zone& zone, int key, int velocity, double rate);

    void glide(float fromKey, float toKey, float seconds);
    void release();
    void fadeOut(float seconds);
    void render(float* left, float* right, uint32_t frames, const Wheels& wheels, const Values& values);

    bool sounding() const { return playing; }
    bool leaving() const { return fadePerTick > 0; }
    float pitch() const { return key; }
    double ageS() const { return age / rate; }

    const Zone* zone = nullptr;

private:
    void tick(const Wheels& wheels, const Values& values);
    float curve(const float* points, float seconds) const;

    const Bank* bank = nullptr;
    double rate = 1, position = 0, step = 0;
    uint64_t age = 0;
    Wheels heard;
    float key = 0, targetKey = 0, keysPerTick = 0, strength = 0, gain = 0, gainStep = 0;
    float attack = 0, faded = 0, fadePerTick = 0, releasedAtS = -1, releaseS = 0;
    bool playing = false, filtering = false, last = false;
    Shelf shelves[2];
};
