#pragma once

#include <string>
#include <vector>

namespace rabbet::cpu {

using Words = std::vector<std::string>;

// An external program, such as a compiler.
struct Tool {
  std::string command;
  std::string packages;            // The Debian packages to suggest if it is missing.
  const char* variable = nullptr;  // An environment variable that overrides the command, with any flags.
};

// Runs tools in a temporary folder, which is deleted with this object. Their arguments never pass through a shell.
class Toolchain {
 public:
  Toolchain();
  ~Toolchain();
  Toolchain(const Toolchain&) = delete;
  Toolchain& operator=(const Toolchain&) = delete;

  // These take paths within the folder.
  std::string path_of(const std::string& path) const { return folder_ + '/' + path; }
  void write(const std::string& path, std::string_view contents) const;
  std::string read(const std::string& path) const;
  void run(const Tool& tool, const Words& arguments) const;

 private:
  std::string folder_;
};

}  // namespace rabbet::cpu
