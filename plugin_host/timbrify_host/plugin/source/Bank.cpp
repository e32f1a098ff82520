#include "Bank.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>

#include "System.hpp"

namespace {

constexpr char kMagic[] = "timbrify bank 1\n";
constexpr size_t kMostBytes = size_t(1) << 30;

// A value that is not a number is within nothing.
bool within(const float* values, size_t count, float low, float high) {
    return std::all_of(values, values + count, [=](float value) { return value >= low && value <= high; });
}

bool holds(const Header& header) {
    const float* times = header.timesS;
    return header.rate >= 8000 && header.rate <= 192000 && header.zones > 0 && header.samples % 2 == 0 &&
           within(&header.glideS, 1, -1, 60) && within(&header.decayFromS, 1, 0, 60) && within(times, kTimes, 0, 60) &&
           std::adjacent_find(times, times + kTimes, std::greater_equal<>()) == times + kTimes &&
           within(header.velocityGains, 128, 0, 1) && within(header.outline, kOutlinePoints, 0, 1);
}

bool holds(const Page& page, const Header& header) {
    return page.shift <= kMostShift && (page.channels == 1 || page.channels == 2) &&
           within(page.scales, 2, -1e-3f, 1e-3f) &&
           uint64_t(page.offset) + page.channels * page.length() <= header.samples;
}

bool holds(const Zone& zone, const Header& header) {
    for (int band : {0, 1})
        if (!within(zone.heldDb[band], kTimes, -300, 100) || !within(zone.releasedDb[band], kTimes, -300, 0))
            return false;
    return zone.root < 128 && zone.variants > 0 && zone.frames > 0 && zone.loopFrames <= zone.frames &&
           uint64_t(zone.page) + (zone.frames - 1) / kPageFrames < header.pages &&
           within(&zone.decayDbPerS, 1, 0, 1e4f) && within(&zone.splitHz, 1, 0, 1e5f) &&
           within(&zone.attackS, 1, 0, 60) && within(&zone.lifeS, 1, 0, 1e6f);
}

}  // namespace

std::shared_ptr<const Bank> Bank::load(const std::string& path) {
    static std::mutex mutex;
    static std::map<std::string, std::weak_ptr<const Bank>> loaded;
    const std::lock_guard lock(mutex);
    if (auto shared = loaded[path].lock()) return shared;
    // It is read, and not mapped: a page fault would be I/O on the audio thread, and a crash if the file were cut.
    auto bank = std::make_shared<Bank>();
    bank->bytes = readFile(path, kMostBytes);
    if (!bank->map()) return nullptr;
    loaded[path] = bank;
    return bank;
}

bool Bank::map() {
    if (bytes.size() < sizeof(Header) || std::memcmp(bytes.data(), kMagic, sizeof header->magic) != 0) return false;
    header = reinterpret_cast<const Header*>(bytes.data());
    const uint64_t pagesAt = sizeof(Header) + uint64_t(header->samples) * sizeof(int16_t);
    const uint64_t zonesAt = pagesAt + uint64_t(header->pages) * sizeof(Page);
    if (zonesAt + uint64_t(header->zones) * sizeof(Zone) != bytes.size() || !holds(*header)) return false;

    uint64_t sum = 0;
    for (size_t at = offsetof(Header, rate); at < bytes.size(); at += sizeof(uint32_t)) {
        uint32_t word;
        std::memcpy(&word, &bytes[at], sizeof word);
        sum += word;
    }
    samples = reinterpret_cast<const int16_t*>(bytes.data() + sizeof(Header));
    pages = reinterpret_cast<const Page*>(bytes.data() + pagesAt);
    zones = reinterpret_cast<const Zone*>(bytes.data() + zonesAt);
    const auto sound = [this](const auto& part) { return holds(part, *header); };
    return sum == header->checksum && std::all_of(pages, pages + header->pages, sound) &&
           std::all_of(zones, zones + header->zones, sound);
}
