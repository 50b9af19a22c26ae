#pragma once

#include <string>
#include <string_view>

#include "client/executable.h"

namespace rabbet::client {

// The files that show one compilation: <folder>/<process>.<number>.<module>.<extension>.
class Dump {
 public:
  // Writes nothing if `folder` is empty, and makes it if it is missing.
  Dump(const std::string& folder, std::string_view module_name);

  bool is_wanted() const { return !stem_.empty(); }
  void write(std::string_view stage, const Module& module) const;
  void write(std::string_view extension, std::string_view contents) const;
  // Writes each run of `module` as an HloSnapshot, with the extension <run>.snapshot.pb.
  Recorder recorder(const Module& module) const;

 private:
  std::string stem_;
};

}  // namespace rabbet::client
