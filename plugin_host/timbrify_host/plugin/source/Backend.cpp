#include "Backend.hpp"

#include <chrono>
#include <cstring>
#include <mutex>

#ifdef _WIN32
#include <winsock2.h>
#else
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>
#define closesocket close
#endif

namespace {

constexpr std::string_view kPrefix = "/timbrify/";
constexpr double kCallS = 0.5, kAnswerS = 0.7, kSilenceS = 5, kRestartS = 20;

intptr_t connectTo(uint16_t port) {
#ifdef _WIN32
    WSADATA unused;
    WSAStartup(MAKEWORD(2, 2), &unused);
    const intptr_t udp = intptr_t(socket(AF_INET, SOCK_DGRAM, 0));
    u_long yes = 1;
    ioctlsocket(udp, FIONBIO, &yes);
#else
    const int udp = socket(AF_INET, SOCK_DGRAM, 0);
    fcntl(udp, F_SETFL, O_NONBLOCK), fcntl(udp, F_SETFD, FD_CLOEXEC);
#endif
    sockaddr_in address = {};
    address.sin_family = AF_INET, address.sin_port = htons(port), address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    connect(udp, reinterpret_cast<sockaddr*>(&address), sizeof address);
    return udp;
}

std::string padded(const std::string& text) { return text + std::string(4 - text.size() % 4, '\0'); }

// Any program could have sent it, so nothing is read past its end.
Reply parse(std::string_view packet) {
    const auto take = [&packet](size_t size) {
        const std::string_view taken = packet.substr(0, size);
        packet.remove_prefix(taken.size());
        return std::string(taken);
    };
    const auto text = [&] { return std::string(take(packet.find('\0') / 4 * 4 + 4).c_str()); };
    Reply reply;
    if (const std::string address = text(); address.rfind(kPrefix, 0) == 0) reply.word = address.substr(kPrefix.size());
    for (const char tag : text()) {
        if (tag == 's') (reply.id.empty() ? reply.id : reply.text) = text();
        if (tag != 'i' && tag != 'f') continue;
        uint32_t bits = 0;
        for (const unsigned char byte : take(4)) bits = bits << 8 | byte;
        if (tag == 'f') std::memcpy(&reply.share, &bits, sizeof bits);
    }
    if (!(reply.share >= 0 && reply.share <= 1)) reply.share = 0;
    return reply;
}

}  // namespace

double nowS() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

Backend::~Backend() {
    if (udp >= 0) closesocket(udp);
}

Backend::Link Backend::reach() {
    const double now = nowS();
    if (now - neededS > kSilenceS) seekingSinceS = now;
    neededS = now;
    // This is answered at once, and keeps a reply port that was set for some other program from taking our replies.
    if (now - calledS > kCallS) send("reply", {"0"}), calledS = now;
    if (now - heardS < kSilenceS) return kOnline;
    return now - seekingSinceS < kAnswerS ? kUnknown : settings.autostart ? start() : kOff;
}

// One backend serves all the instances in a host, and stops when the host does.
Backend::Link Backend::start() {
    static std::mutex mutex;
    static Process process;
    static double startedS = -1e9;
    const std::lock_guard lock(mutex);
    if (!process.running() && nowS() - startedS > kRestartS) {
        startedS = nowS();
        // -E and -P keep out the host's Python settings, and any module in the folder that the host runs in.
        process.start({settings.python, "-E", "-P", "-m", "timbrify_bridge.plugin_backend", settings.home,
                       std::to_string(settings.port), std::to_string(ownProcess())});
    }
    return process.running() ? kStarting : kBroken;
}

void Backend::send(const std::string& verb, const std::vector<std::string>& arguments) {
    if (udp < 0) udp = connectTo(settings.port);
    std::string packet = padded(std::string(kPrefix) + verb) + padded("," + std::string(arguments.size(), 's'));
    for (const std::string& argument : arguments) packet += padded(argument);
    ::send(udp, packet.data(), int(packet.size()), 0);
}

std::optional<Reply> Backend::receive() {
    char packet[8192];
    const auto size = udp < 0 ? 0 : recv(udp, packet, sizeof packet, 0);
    if (size <= 0) return std::nullopt;
    heardS = nowS();
    return parse({packet, size_t(size)});
}
