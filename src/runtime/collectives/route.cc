#include "runtime/collectives/route.h"

#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <memory>

#include "base/descriptor.h"

namespace rabbet::runtime {
namespace {

// Takes "name:1234", "[::1]:1234", "name" or "::1".
std::string_view without_port(std::string_view host) {
  if (host.starts_with('[')) return host.substr(1, host.find(']') - 1);
  return std::ranges::count(host, ':') == 1 ? host.substr(0, host.find(':')) : host;
}

// Connecting a datagram socket only chooses its route.
std::string source_of(const addrinfo& destination) {
  const Descriptor probe(socket(destination.ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_storage storage = {};
  auto* const source = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  char digits[NI_MAXHOST];
  const bool is_found = connect(probe.get(), destination.ai_addr, destination.ai_addrlen) == 0 &&
                        getsockname(probe.get(), source, &size) == 0 &&
                        getnameinfo(source, size, digits, sizeof digits, nullptr, 0, NI_NUMERICHOST) == 0;
  return is_found ? digits : "";
}

}  // namespace

// Gloo joins only addresses of one family, so IPv4 is taken wherever a name has both.
std::string address_towards(std::string_view host) {
  for (const int family : {AF_INET, AF_INET6}) {
    const addrinfo hints = {.ai_family = family, .ai_socktype = SOCK_DGRAM};
    addrinfo* found = nullptr;
    if (getaddrinfo(std::string(without_port(host)).c_str(), "9", &hints, &found) != 0) continue;
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, &freeaddrinfo);
    if (std::string source = source_of(*found); !source.empty()) return source;
  }
  return {};
}

bool is_loopback(std::string_view address) { return address.starts_with("127.") || address == "::1"; }

}  // namespace rabbet::runtime
