#pragma once

#include <string_view>

#include "base/function_ref.h"

// Whether `bytes` is an uncompressed TFRecord file. Each record is a length and then data, both with a checksum.

namespace rabbet::formats {

bool is_record_file(std::string_view bytes);
// Throws on reaching a record that is damaged.
void for_each_record(std::string_view bytes, FunctionRef<void(std::string_view record)> visit);

}  // namespace rabbet::formats
