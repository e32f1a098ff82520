#include "Interpolator.hpp"

#include <algorithm>
#include <cmath>

namespace {

constexpr int kHalf = 12, kTaps = 2 * kHalf, kPhases = 256, kLanes = 8;
// Up to this step, a page's top octave folds back only to where nobody hears it.
constexpr double kPlainStep = 1.3;

double bessel(double x) {
    double sum = 1, term = 1;
    for (int k = 1; k < 30; ++k) sum += term *= x * x / (4 * k * k);
    return sum;
}

// Kaiser's window: flat to 0.4 of the rate, and 74 dB down from 0.6.
const struct Sinc {
    float rows[kPhases + 1][kTaps];

    Sinc() {
        for (int phase = 0; phase <= kPhases; ++phase)
            for (int tap = 0; tap < kTaps; ++tap) {
                const double x = tap - (kHalf - 1) - double(phase) / kPhases;
                const double window = bessel(7.3 * std::sqrt(1 - x * x / (kHalf * kHalf))) / bessel(7.3);
                rows[phase][tap] = x == 0 ? 1 : float(window * std::sin(M_PI * x) / (M_PI * x));
            }
    }

    float at(float x) const {
        const float place = (kHalf - x) * kPhases;
        if (place < 0 || place >= kTaps * kPhases) return 0;
        const int phase = int(place) % kPhases, tap = kTaps - 1 - int(place) / kPhases;
        return rows[phase][tap] + (place - int(place)) * (rows[phase + 1][tap] - rows[phase][tap]);
    }
} sinc;

// The sums are kept apart so that the compiler may use vectors without reordering them.
template <int taps>
Frame weigh(const Page& page, const int16_t* first, const float (&weights)[taps]) {
    float sums[2] = {};
    for (uint32_t channel = 0; channel < page.channels; ++channel, first += page.length()) {
        float products[taps], lanes[kLanes] = {};
        for (int tap = 0; tap < taps; ++tap) products[tap] = weights[tap] * first[tap];
        for (int tap = 0; tap < taps; tap += kLanes)
            for (int lane = 0; lane < kLanes; ++lane) lanes[lane] += products[tap + lane];
        sums[channel] =
            ((lanes[0] + lanes[4]) + (lanes[1] + lanes[5])) + ((lanes[2] + lanes[6]) + (lanes[3] + lanes[7]));
    }
    return {sums[0] * page.scales[0], sums[page.channels - 1] * page.scales[1]};
}

}  // namespace

Frame interpolate(const Bank& bank, const Zone& zone, double position, double step) {
    const uint32_t number = uint32_t(position) / kPageFrames;
    const Page& page = bank.pages[zone.page + number];
    const double kept = double(1 << kMostShift >> page.shift) / (1 << kMostShift);
    const double place = (position - double(number) * kPageFrames) * kept, fraction = place - int(place);
    const int16_t* before = bank.samples + page.offset + kGuard + int(place);

    if (step * kept <= kPlainStep) {
        const int phase = int(fraction * kPhases);
        const float share = float(fraction * kPhases - phase), *low = sinc.rows[phase], *high = sinc.rows[phase + 1];
        float weights[kTaps];
        for (int tap = 0; tap < kTaps; ++tap) weights[tap] = low[tap] + share * (high[tap] - low[tap]);
        return weigh(page, before - (kHalf - 1), weights);
    }
    // Played faster, it needs a wider sinc to keep out what would alias.
    const float narrowing = std::max(float(1.1 / (step * kept)), float(kHalf) / kGuard);
    float weights[2 * kGuard];
    for (int tap = 0; tap < 2 * kGuard; ++tap)
        weights[tap] = narrowing * sinc.at(float(tap - (kGuard - 1) - fraction) * narrowing);
    return weigh(page, before - (kGuard - 1), weights);
}
