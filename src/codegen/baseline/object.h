#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rabbet::codegen::baseline {

// What goes beside the code in an ELF object for x86-64.
struct Object {
  struct Function {
    std::string name;  // Empty if only this object calls it.
    size_t offset = 0, size = 0;
    int64_t frame_bytes = 0;
  };
  // The last four bytes of an instruction, which are to be the distance from its end to `symbol`.
  struct Reference {
    size_t offset = 0;
    std::string_view symbol;
  };

  std::string write(std::string_view code) const;

  std::vector<Function> functions;
  std::vector<Reference> references;
};

}  // namespace rabbet::codegen::baseline
