#pragma once

#include <string>
#include <string_view>

#include "runtime/backend.h"

namespace rabbet::pjrt {

// Lets the Python package have a program's bytecode kept in the cache, and later send a mere outline in its place: see
// python/rabbet/_shortcut.py. All else is as if the program itself had been sent.
class Shortcut {
 public:
  // Says whether the compile option is one of its own.
  bool take_option(std::string_view option, std::string_view value);

  bool is_outline() const { return !outline_of_.empty(); }
  // The bytecode that the outline stands for. Throws NotFound if it is not there.
  std::string recall(const runtime::Store* store) const;
  // Does nothing unless it was asked for.
  void keep(const runtime::Store* store, std::string_view bytecode) const;

 private:
  std::string outline_of_, keep_as_;
};

}  // namespace rabbet::pjrt
