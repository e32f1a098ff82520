#include "Looper.hpp"

#include <algorithm>
#include <cmath>

namespace {

constexpr double kCrossfadeS = 0.003, kSliceBeats = 0.25;
constexpr double kSameTempo = 0.001;  // Under 2 cents, when the loop is simply played faster or slower.

double wrapped(double position, const Bank& bank) {
    const double frames = bank.zones->frames, inside = position - frames * std::floor(position / frames);
    return inside >= 0 && inside < frames ? inside : 0;
}

}  // namespace

// Until the take has been made at this tempo, each sixteenth starts on time and keeps its pitch. One that runs out
// turns back, so as not to play the next one's attack early.
Looper::Head Looper::headAt(const Program::Loop& loop, double beat, double bpm) const {
    const Bank& bank = *loop.bank;
    const double beatFrames = bank.header->rate * 60e3 / loop.milliBpm, speed = bpm * 1e3 / loop.milliBpm;
    const double within = std::fmod(beat, std::max(bank.header->beats, 1u)), step = bank.header->rate / rate;
    if (std::abs(speed - 1) < kSameTempo) return {&bank, wrapped(within * beatFrames, bank), step * speed};
    const double slice = kSliceBeats * std::floor(within / kSliceBeats), played = (within - slice) * beatFrames / speed;
    const double turn = kSliceBeats * beatFrames - kCrossfadeS * bank.header->rate;
    return {&bank, wrapped(slice * beatFrames + turn - std::abs(turn - played), bank), played < turn ? step : -step};
}

void Looper::render(float* left, float* right, uint32_t frames, const Program* program, double beat, double bpm) {
    const double madeBpm = loopBpm(bpm), beatsPerFrame = bpm / 60 / rate;
    const Program::Loop* loop = nullptr;
    if (program && !program->loops.empty()) {
        const auto gap = [=](const Program::Loop& each) { return std::abs(each.milliBpm / 1e3 - madeBpm); };
        loop = &*std::min_element(program->loops.begin(), program->loops.end(),
                                  [=](auto& a, auto& b) { return gap(a) < gap(b); });
    }
    const float fade = float(1 / (kCrossfadeS * rate));
    for (uint32_t n = 0; n < frames && (loop || head.bank || leaving.bank); ++n) {
        const double at = beat + n * beatsPerFrame;
        Head next = loop && at > -beatsPerFrame / 2 ? headAt(*loop, at * madeBpm / bpm, madeBpm) : Head{};
        const auto near = [&](double position) {
            return std::abs(std::remainder(next.position - position, next.bank->zones->frames)) <
                   3 * std::abs(next.step);
        };
        if (next.bank == head.bank && (!next.bank || near(head.position))) {
            next.gain = std::min(head.gain + fade, 1.f);
        } else {
            if (head.bank && head.gain >= leaving.gain) leaving = head;
            next.gain = next.bank && near(0);  // The downbeat keeps its attack.
        }
        head = next;
        if ((leaving.gain -= fade) <= 0) leaving = {};
        for (Head* each : {&head, &leaving}) {
            if (!each->bank) continue;
            const Frame frame = interpolate(*each->bank, *each->bank->zones, each->position, std::abs(each->step));
            left[n] += each->gain * frame.left, right[n] += each->gain * frame.right;
            each->position = wrapped(each->position + each->step, *each->bank);
        }
    }
}
