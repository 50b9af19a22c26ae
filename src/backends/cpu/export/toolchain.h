#pragma once

#include <string>
#include <vector>

namespace rabbet::cpu {

using Words = std::vector<std::string>;

// One of the system's programs.
struct Tool {
  std::string command;
  std::string packages;            // Debian's, for an error to name.
  const char* variable = nullptr;  // If it is set, it has another command, with any flags.
};

// A folder for tools to work in, which lasts as long as this does. No shell sees their arguments.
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
