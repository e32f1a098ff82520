// MIDI to voices: pedals, re-struck keys, mono glide and choking, by the rules of playback/player.py.
#pragma once

#include "Voice.hpp"

inline constexpr float kHandOverS = 0.03f;

class Keys {
public:
    explicit Keys(const Values& values) : values(values) {}

    void reset(double sampleRate);
    // The old bank's voices fade within `kHandOverS`, and keys that are down sound again in the new one.
    void setBank(const Bank* next);
    void restartRoundRobins() { strikes = {}; }
    void hear(const uint8_t* message);
    void render(float* left, float* right, uint32_t frames);
    bool anyDown() const;

private:
    static constexpr int kPolyphony = 64, kMostHeld = 16;

    struct Note {
        Voice voice;
        int channel = 0, key = 0, velocity = 0, count = 0;
        uint8_t held[kMostHeld];  // The keys that hold it, oldest first. In mono mode it follows the last.
        uint64_t startedAt = 0, struckAt = 0, liftedAt = 0;

        bool playing() const { return count > 0 || (voice.sounding() && !voice.leaving()); }
        int followed() const { return count > 0 ? held[count - 1] : key; }
        void hold(int key);
        void takeKeys(Note& other);
        void leave(float seconds) { voice.fadeOut(seconds), count = 0; }
    };

    struct Channel {
        Wheels wheels;
        bool sustain = false, sostenuto = false, caught[128] = {};
        uint8_t down[128] = {}, pedalled[128] = {};
    };

    void control(int channel, int number, int value);
    void settle(int channel, int key, bool restruck);
    void press(int channel, int key, int velocity);
    void lift(int channel, int key);
    void makeWayForDrum(const Zone& zone);
    const Zone* zoneFor(int key, int velocity);
    Note* lineFor(int channel, int key);
    Note& freeNote();
    float glideS() const;

    const Values& values;
    const Bank* bank = nullptr;
    double rate = 48000;
    uint64_t now = 0;
    std::array<Note, kPolyphony + 32> notes;
    std::array<Channel, 16> channels;
    std::array<uint8_t, 128> strikes = {};
};
