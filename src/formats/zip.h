#pragma once

#include <string>
#include <string_view>

#include "base/function_ref.h"

namespace rabbet::formats {

// Visits the members of a zip archive in their order.
void for_each_member(std::string_view archive,
                     FunctionRef<void(std::string_view name, std::string_view contents)> visit);

// Writes an archive without compression.
class ZipWriter {
 public:
  void add(std::string_view name, std::string_view contents);
  std::string finish() &&;

 private:
  std::string members_, directory_;
  uint64_t count_ = 0;
};

}  // namespace rabbet::formats
