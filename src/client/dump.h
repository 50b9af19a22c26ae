#pragma once

#include <string>
#include <string_view>

#include "ir/module.h"

namespace rabbet::client {

// The files that show one compilation: <folder>/<process>.<number>.<module>.<stage>.hlo.
class Dump {
 public:
  // Writes nothing if `folder` is empty, and makes it if it is missing.
  Dump(const std::string& folder, std::string_view module_name);

  void write(std::string_view stage, const Module& module) const;

 private:
  std::string stem_;
};

}  // namespace rabbet::client
