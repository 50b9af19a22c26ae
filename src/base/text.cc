#define FMT_HEADER_ONLY
#include "base/text.h"

#include <fmt/format.h>

namespace rabbet::detail {

std::string format_erased(std::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace rabbet::detail
