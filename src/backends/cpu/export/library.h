#pragma once

#include <string>

#include "backends/cpu/image.h"

namespace rabbet::cpu {

// Makes the files of an exported library: its header, the library itself and its CMake package.
class LibraryWriter {
 public:
  // Throws InvalidArgument if the path does not end in a usable name.
  explicit LibraryWriter(const runtime::Export& request);

  // For make_image.
  std::string symbol_prefix() const;
  // Throws Unimplemented if the program calls anything but LAPACK. No file is replaced unless all can be.
  void write(const Module& module, const Image& image, const codegen::Machine& machine) const;

 private:
  std::string folder_, name_;
  bool is_shared_;
};

}  // namespace rabbet::cpu
