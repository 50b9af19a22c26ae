#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "formats/hlo_text.h"

// Program files of every format, told apart by their contents.

namespace rabbet::formats {

// A file may hold several programs, of which only some can be read.
using Reading = std::variant<Recording, Error>;

// Gives at least one reading, and throws nothing. `file` is for locations. The result keeps no reference to `bytes`.
std::vector<Reading> read_program_file(std::string_view bytes, const std::string& file,
                                       const ReadOptions& options = {});

}  // namespace rabbet::formats
