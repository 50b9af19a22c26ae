#pragma once

#include <string_view>

#include "base/function_ref.h"

// TensorFlow's record files, once decompressed: each record is a length and data, both with a checksum.

namespace rabbet::formats {

bool is_record_file(std::string_view bytes);
// Throws on reaching a record that is damaged.
void for_each_record(std::string_view bytes, FunctionRef<void(std::string_view record)> visit);

}  // namespace rabbet::formats
