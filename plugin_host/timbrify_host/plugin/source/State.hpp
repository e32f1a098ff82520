// What a project stores: ASCII words, described in docs/plugin.md. It holds no path and no command.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

inline constexpr size_t kMostTakes = 100, kMostTempos = 8, kMostPromptBytes = 4000;

struct Take {
    bool loop = false;
    std::string id;  // Empty until it has been made.
    uint32_t seed = 0, bars = 0;
    std::vector<uint32_t> milliBpms;
    std::string prompt;
    bool fromExample = false;
    std::string example;  // A path, so it is not stored.
};

struct Takes {
    enum Reading { kRead, kDamaged, kNewer };

    Reading read(std::string_view text);
    std::string text() const;

    std::vector<Take> all;
    size_t current = 0;
    std::string source;  // The current take's preset or saved loop. It is empty if the state was cut short.
};

bool isId(std::string_view text);
