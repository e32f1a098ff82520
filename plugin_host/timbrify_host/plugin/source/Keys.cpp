#include "Keys.hpp"

#include <tuple>

namespace {

constexpr float kChordS = 0.03f, kChokeS = 0.008f, kQuickFadeS = 0.01f, kSlowFadeS = 0.25f;
constexpr int kLowKey = 55;

}  // namespace

void Keys::Note::hold(int key) {
    if (count == kMostHeld) std::copy(held + 1, held + count--, held);
    held[count++] = uint8_t(key);
}

void Keys::Note::takeKeys(Note& other) {
    for (int n = 0; n < other.count; ++n) hold(other.held[n]);
    other.count = 0;
}

void Keys::reset(double sampleRate) { rate = sampleRate, notes.fill({}), channels.fill({}), strikes = {}; }

void Keys::setBank(const Bank* next) {
    if (next == bank) return;
    struct {
        int channel, key, velocity;
    } again[kPolyphony];
    int count = 0;
    for (Note& note : notes) {
        if (note.count > 0 && count < kPolyphony) again[count++] = {note.channel, note.followed(), note.velocity};
        note.leave(kHandOverS);
    }
    bank = next, strikes = {};
    for (int n = 0; n < count && bank && !bank->header->kit; ++n)
        press(again[n].channel, again[n].key, again[n].velocity);
}

void Keys::hear(const uint8_t* message) {
    const int family = message[0] & 0xF0, number = message[1] & 127, value = message[2] & 127, index = message[0] & 15;
    Channel& channel = channels[index];
    if (family == 0x90 && value > 0) {
        settle(index, number, true);
        channel.down[number] += channel.down[number] < kMostHeld;
        press(index, number, value);
    } else if ((family == 0x80 || family == 0x90) && channel.down[number] > 0) {
        --channel.down[number], ++channel.pedalled[number];
        settle(index, number, false);
    } else if (family == 0xB0) {
        control(index, number, value);
    } else if (family == 0xD0 || family == 0xA0) {
        channel.wheels.pressure = (family == 0xD0 ? number : value) / 127.f;
    } else if (family == 0xE0) {  // DPF gives a VST3's highest bend 128 in its last byte.
        channel.wheels.bend = std::min((message[2] * 128 + number) / 8192.f - 1, 1.f);
    }
}

void Keys::control(int index, int number, int value) {
    Channel& channel = channels[index];
    if (number == 1) {
        channel.wheels.modulation = value / 127.f;
    } else if (number == 64) {
        channel.sustain = value >= 64;
    } else if (number == 66 && channel.sostenuto != (value >= 64)) {
        channel.sostenuto = value >= 64;
        for (int key = 0; key < 128; ++key) channel.caught[key] = channel.down[key] || channel.pedalled[key];
    } else if (number == 121) {
        channel.wheels = {}, channel.sustain = channel.sostenuto = false;
    } else if (number == 120 || number >= 123) {
        // In VST3, controllers come after the notes of their frame, whichever the host sent first.
        bool struckNow[128] = {};
        for (Note& note : notes) {
            if (note.channel != index || !note.playing()) continue;
            if (note.startedAt == now)
                struckNow[note.key] = true;
            else if (number == 120)
                note.leave(kChokeS);
        }
        for (int key = 0; key < 128; ++key)
            if (!struckNow[key]) channel.pedalled[key] += channel.down[key], channel.down[key] = 0;
    } else {
        return;
    }
    for (int key = 0; key < 128; ++key) settle(index, key, false);
}

// Lifts a key that is up, unless a pedal still holds it.
void Keys::settle(int index, int key, bool restruck) {
    Channel& channel = channels[index];
    if (!restruck && (channel.sustain || (channel.sostenuto && channel.caught[key]))) return;
    for (; channel.pedalled[key] > 0; --channel.pedalled[key]) lift(index, key);
}

void Keys::press(int channel, int key, int velocity) {
    if (!bank) return;
    const bool kit = bank->header->kit, mono = !kit && glideS() >= 0;
    Note* line = mono ? lineFor(channel, key) : nullptr;
    if (line && line->followed() != key && line->voice.sounding() && line->voice.ageS() < line->voice.zone->lifeS) {
        line->hold(key), line->struckAt = now;
        return line->voice.glide(line->voice.pitch(), key, glideS());
    }
    const Zone* zone = zoneFor(key, velocity);
    if (!zone) return;
    Note note{Voice(*bank, *zone, key, velocity, rate), channel, key, velocity, 0, {}, now, now, now};
    if (line) note.takeKeys(*line), note.voice.glide(line->voice.pitch(), key, glideS());
    if (kit) {
        makeWayForDrum(*zone);
    } else {
        const float fadeS = std::max(mono || key < kLowKey ? kQuickFadeS : kSlowFadeS, zone->attackS);
        for (Note& old : notes)
            if (old.playing() && old.channel == channel && (old.followed() == key || (mono && old.count == 0)))
                note.takeKeys(old), old.leave(fadeS);
        note.hold(key);
    }
    freeNote() = note;
}

void Keys::lift(int channel, int key) {
    for (Note& note : notes) {
        uint8_t *const end = note.held + note.count, *const found = std::find(note.held, end, key);
        if (note.channel != channel || found == end) continue;
        const int followed = note.followed();
        std::copy(found + 1, end, found);
        if (--note.count == 0)
            note.voice.release(), note.liftedAt = now;
        else if (note.followed() != followed)
            note.voice.glide(note.voice.pitch(), note.followed(), glideS());
        return;
    }
}

void Keys::makeWayForDrum(const Zone& zone) {
    Note* oldest = nullptr;
    uint32_t ringing = 0;
    for (Note& old : notes) {
        if (!old.playing()) continue;
        if (zone.group && old.voice.zone->group == zone.group && old.startedAt < now)
            old.leave(kChokeS);
        else if (old.voice.zone->root == zone.root && (!ringing++ || old.startedAt < oldest->startedAt))
            oldest = &old;
    }
    if (oldest && ringing >= zone.ringing) oldest->leave(zone.ringing == 1 ? kQuickFadeS : kSlowFadeS);
}

const Zone* Keys::zoneFor(int key, int velocity) {
    const uint32_t k = key, v = velocity, strike = strikes[key]++;
    for (const Zone* zone = bank->zones; zone < bank->zones + bank->header->zones; ++zone)
        if (zone->lowKey <= k && k <= zone->highKey && zone->lowVelocity <= v && v <= zone->highVelocity &&
            strike % zone->variants == zone->variant)
            return zone;
    return nullptr;
}

// The held note nearest in pitch. The notes of a chord never take each other's, so all of them sound.
Keys::Note* Keys::lineFor(int channel, int key) {
    Note* line = nullptr;
    for (Note& note : notes)
        if (note.count > 0 && note.channel == channel && now - note.struckAt >= kChordS * rate &&
            (!line || std::abs(note.followed() - key) < std::abs(line->followed() - key)))
            line = &note;
    return line;
}

// At full polyphony it chokes the note that was let go first, or else the oldest but the bass note.
Keys::Note& Keys::freeNote() {
    int playing = 0, bass = 127;
    for (const Note& note : notes)
        if (note.playing()) ++playing, bass = std::min(bass, note.key);
    const auto first = [this](auto rank) -> Note& {
        return *std::min_element(notes.begin(), notes.end(), [=](auto& a, auto& b) { return rank(a) < rank(b); });
    };
    if (playing >= kPolyphony)
        first([=](const Note& note) {
            return std::tuple(!note.playing(), note.voice.sounding(), note.count > 0, note.key == bass, note.liftedAt);
        }).leave(kChokeS);
    return first([](const Note& note) { return std::tuple(note.playing(), note.voice.sounding(), note.startedAt); });
}

// Negative if the sound plays chords.
float Keys::glideS() const {
    return values[kVoices] == kPoly ? -1 : values[kVoices] == kMono ? values[kGlide] / 1000 : bank->header->glideS;
}

void Keys::render(float* left, float* right, uint32_t frames) {
    for (Note& note : notes) note.voice.render(left, right, frames, channels[note.channel].wheels, values);
    now += frames;
}

bool Keys::anyDown() const {
    for (const Channel& channel : channels)
        if (std::any_of(channel.down, channel.down + 128, [](uint8_t count) { return count > 0; })) return true;
    return false;
}
