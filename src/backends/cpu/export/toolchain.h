#pragma once

#include <string>
#include <vector>

#include "codegen/machine.h"

namespace rabbet::cpu {

using Words = std::vector<std::string>;

// The system's compiler and archiver for a machine, at work in a folder that lasts as long as this does. No shell sees
// their arguments.
class Toolchain {
 public:
  explicit Toolchain(const codegen::Machine& machine);
  ~Toolchain();
  Toolchain(const Toolchain&) = delete;
  Toolchain& operator=(const Toolchain&) = delete;

  bool is_cross() const { return !prefix_.empty(); }

  // These take paths within the folder.
  void write(const std::string& path, std::string_view contents) const;
  std::string read(const std::string& path) const;
  void compile(const Words& arguments) const;
  void archive(const Words& arguments) const;

 private:
  void run(Words command, const Words& arguments) const;

  std::string prefix_;  // Of the tools' names, such as "aarch64-linux-gnu-".
  std::string folder_;
};

}  // namespace rabbet::cpu
