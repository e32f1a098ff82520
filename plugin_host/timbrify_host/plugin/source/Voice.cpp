#include "Voice.hpp"

namespace {

constexpr float kShortestHoldS = 0.04f, kWheelLagS = 0.004f, kSilentDb = -90;
constexpr float kVibratoHz = 5.5f, kVibratoKeys = 0.5f, kPressureDb = 3;

}  // namespace

Voice::Voice(const Bank& bank, const Zone& zone, int key, int velocity, double rate)
    : zone(&zone),
      bank(&bank),
      rate(rate),
      key(key),
      targetKey(key),
      strength(bank.header->velocityGains[velocity]),
      playing(true) {}

void Voice::glide(float fromKey, float toKey, float seconds) {
    key = fromKey, targetKey = toKey;
    keysPerTick = float(std::abs(toKey - fromKey) * kTickFrames / (std::max(seconds, 0.002f) * rate));
}

void Voice::release() {
    if (!bank->header->kit && releasedAtS < 0) releasedAtS = std::max(float(ageS()), kShortestHoldS);
}

void Voice::fadeOut(float seconds) {
    fadePerTick = std::max(fadePerTick, float(kTickFrames / (seconds * rate)));
    playing &= age > 0;
}

void Voice::render(float* left, float* right, uint32_t frames, const Wheels& wheels, const Values& values) {
    for (uint32_t n = 0; n < frames && playing; ++n, ++age) {
        if (age % kTickFrames == 0) tick(wheels, values);
        Frame frame = interpolate(*bank, *zone, position, step);
        if (filtering) frame = shelves[1](shelves[0](frame));
        gain += gainStep;
        left[n] += gain * frame.left, right[n] += gain * frame.right;
        if ((position += step) < zone->frames) continue;
        if (zone->loopFrames == 0)
            playing = false;
        else
            position = zone->frames - zone->loopFrames + std::fmod(position - zone->frames, zone->loopFrames);
    }
}

// Sets the pitch, and where the gain will be at the next tick.
void Voice::tick(const Wheels& wheels, const Values& values) {
    const float tickS = float(kTickFrames / rate), nowS = float(ageS()) + tickS;
    const float pull = age == 0 ? 1 : 1 - std::exp(-tickS / kWheelLagS);
    heard.bend += pull * (wheels.bend - heard.bend);
    heard.modulation += pull * (wheels.modulation - heard.modulation);
    heard.pressure += pull * (wheels.pressure - heard.pressure);
    key += std::clamp(targetKey - key, -keysPerTick, keysPerTick);
    const double wave = std::sin(2 * M_PI * kVibratoHz * ageS());
    const double vibrato = kVibratoKeys * std::max(heard.modulation, heard.pressure) * wave;
    step = std::exp2((key - zone->root + heard.bend * values[kBendRange] + vibrato) / 12) * bank->header->rate / rate;

    float db[2] = {};  // Of the low and the high partials.
    if (releasedAtS >= 0 && nowS > releasedAtS) {
        releaseS += tickS * 100 / values[kRelease];
        for (int band : {0, 1}) {
            const float swell = curve(zone->heldDb[band], nowS) - curve(zone->heldDb[band], releasedAtS);
            db[band] = curve(zone->releasedDb[band], releaseS) - std::max(swell, 0.f);
        }
        for (Shelf& shelf : shelves) shelf.set(std::clamp(db[1] - db[0], -72.f, 24.f) / 2, zone->splitHz, rate);
        filtering = true;
        if (releaseS > bank->header->timesS[kTimes - 1] - 1) fadeOut(1);
    }
    const float decayDb = zone->decayDbPerS * std::max(nowS - bank->header->decayFromS, 0.f);
    attack = std::min(attack + tickS * 1000 / std::max(values[kAttack], 1e-3f), 1.f);
    faded = std::min(faded + fadePerTick, 1.f);

    playing = !last;
    last = faded == 1 || std::max(db[0], db[1]) - decayDb < kSilentDb;
    const float shape = attack * attack * (0.5f + 0.5f * std::cos(float(M_PI) * faded));
    const float target = last ? 0 : strength * shape * amplitude(db[0] - decayDb + kPressureDb * heard.pressure);
    if (age == 0 && attack == 1) gain = target;
    gainStep = (target - gain) / kTickFrames;
}

float Voice::curve(const float* points, float seconds) const {
    const float* times = bank->header->timesS;
    const auto after = std::upper_bound(times + 1, times + kTimes - 1, seconds) - times;
    const float share = std::clamp((seconds - times[after - 1]) / (times[after] - times[after - 1]), 0.f, 1.f);
    return points[after - 1] + share * (points[after] - points[after - 1]);
}
