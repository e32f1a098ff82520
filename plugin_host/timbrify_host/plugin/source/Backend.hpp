// `timbrify serve`, reached by OSC on this machine, and started if it is not running. For one thread only.
#pragma once

#include <optional>

#include "Settings.hpp"

double nowS();

struct Reply {
    std::string word, id, text;
    float share = 0;
};

class Backend {
public:
    enum Link { kUnknown, kOnline, kStarting, kOff, kBroken };

    explicit Backend(const Settings& settings) : settings(settings) {}
    ~Backend();

    // Call it often for as long as the backend is needed.
    Link reach();
    void send(const std::string& verb, const std::vector<std::string>& arguments);
    std::optional<Reply> receive();

private:
    Link start();

    const Settings& settings;
    intptr_t udp = -1;
    double neededS = -1e9, seekingSinceS = 0, calledS = -1e9, heardS = -1e9;
};
