#pragma once

#include <string_view>
#include <vector>

namespace rabbet::cpu {

struct Source {
  std::string_view path;  // As it is included.
  std::string_view text;
};

// All of src/support, which the build embeds. Each library compiles what it needs of that, for its own target.
std::vector<Source> support_sources();

}  // namespace rabbet::cpu
