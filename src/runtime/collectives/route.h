#pragma once

#include <string>
#include <string_view>

// Finds an address of this host that other hosts can reach. The one that its name resolves to often is not: Debian maps
// the name to 127.0.1.1.

namespace rabbet::runtime {

// The address, in digits, from which this host would talk to `host`. That is a name or an address, with or without a
// port. Empty if there is no route. Nothing is sent.
std::string address_towards(std::string_view host);

bool is_loopback(std::string_view address);

}  // namespace rabbet::runtime
