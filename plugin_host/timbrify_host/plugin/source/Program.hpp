// What the audio thread plays, and how it gets there with no lock and no freeing of memory.
#pragma once

#include <atomic>
#include <list>
#include <vector>

#include "Bank.hpp"

// A loop is made at half or twice a tempo that is outside its limits.
inline double loopBpm(double bpm) {
    while (bpm < 40) bpm *= 2;
    while (bpm > 240) bpm /= 2;
    return bpm;
}

struct Program {
    struct Loop {
        uint32_t milliBpm;
        std::shared_ptr<const Bank> bank;
    };

    std::shared_ptr<const Bank> instrument;
    std::vector<Loop> loops;  // One take, at each tempo that the song has had.
};

class Handover {
public:
    struct Parcel : Program {
        std::atomic<bool> finished{false};  // Set by the audio thread, which then never touches it again.
    };

    Parcel* take() { return offered.exchange(nullptr); }

    // These two are for one thread at a time, and never the audio thread.
    void offer(const Program& program) {
        Parcel& parcel = parcels.emplace_back();
        static_cast<Program&>(parcel) = program;
        if (Parcel* untaken = offered.exchange(&parcel)) untaken->finished = true;
        sweep();
    }

    void sweep() {
        parcels.remove_if([](const Parcel& parcel) { return parcel.finished.load(); });
    }

private:
    std::list<Parcel> parcels;
    std::atomic<Parcel*> offered{nullptr};
};
