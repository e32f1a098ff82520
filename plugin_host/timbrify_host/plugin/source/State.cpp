#include "State.hpp"

#include <algorithm>
#include <charconv>

namespace {

constexpr uint32_t kVersion = 1;
constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

// Base 64 with no padding, after a "=" so that it is a word even when it is empty.
std::string encoded(std::string_view bytes) {
    std::string text = "=";
    uint32_t bits = 0, count = 0;
    for (const unsigned char byte : bytes)
        for (bits = bits << 8 | byte, count += 8; count >= 6;) text += kDigits[bits >> (count -= 6) & 63];
    return count ? text + kDigits[bits << (6 - count) & 63] : text;
}

// After a fault, `good` stays false.
struct Words {
    std::string_view rest;
    bool good = true;

    std::string_view word() {
        const std::string_view found = rest.substr(0, rest.find(' '));
        rest.remove_prefix(std::min(found.size() + 1, rest.size()));
        return found;
    }

    uint32_t number(uint32_t low, uint32_t high) {
        const std::string_view text = word();
        uint32_t value = 0;
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
        good &= error == std::errc() && end == text.data() + text.size() && value >= low && value <= high;
        return good ? value : low;
    }

    std::string bytes() {
        const std::string_view text = word();
        std::string bytes;
        good &= text.substr(0, 1) == "=";
        uint32_t bits = 0, count = 0;
        for (size_t at = 1; at < text.size() && good; ++at) {
            const size_t digit = kDigits.find(text[at]);
            good = digit != kDigits.npos;
            bits = bits << 6 | uint32_t(digit), count += 6;
            if (count >= 8) bytes += char(bits >> (count -= 8));
        }
        return bytes;
    }
};

}  // namespace

bool isId(std::string_view text) {
    return text.size() == 32 && text.find_first_not_of("0123456789abcdef") == text.npos;
}

Takes::Reading Takes::read(std::string_view text) {
    Words words{text};
    if (words.word() != "timbrify") return kDamaged;
    if (words.number(1, UINT32_MAX) > kVersion) return kNewer;
    all.resize(words.number(1, kMostTakes));
    current = words.number(0, uint32_t(all.size() - 1));
    for (Take& take : all) {
        const std::string_view kind = words.word(), id = words.word();
        take.loop = kind == "loop", take.fromExample = kind == "example", take.id = isId(id) ? id : "";
        words.good &=
            (take.loop || take.fromExample || kind == "sound") && (isId(id) || (id == "new" && !take.fromExample));
        take.seed = words.number(0, UINT32_MAX), take.bars = words.number(0, 16);
        take.milliBpms.resize(words.number(0, kMostTempos));
        for (uint32_t& milliBpm : take.milliBpms) milliBpm = words.number(40000, 240000);
        take.prompt = words.bytes();
        words.good &= take.prompt.size() <= kMostPromptBytes && take.prompt.find('\0') == take.prompt.npos;
    }
    if (!words.good) return kDamaged;
    source = words.bytes();
    if (!words.good || words.word() != "end") source.clear();
    return kRead;
}

std::string Takes::text() const {
    std::string text = "timbrify";
    const auto put = [&text](size_t number) { text += " " + std::to_string(number); };
    put(kVersion), put(all.size()), put(current);
    for (const Take& take : all) {
        text += take.loop ? " loop " : take.fromExample ? " example " : " sound ";
        text += take.id.empty() ? "new" : take.id;
        put(take.seed), put(take.bars), put(take.milliBpms.size());
        for (const uint32_t milliBpm : take.milliBpms) put(milliBpm);
        text += " " + encoded(take.prompt);
    }
    return text + " " + encoded(source) + " end";
}
