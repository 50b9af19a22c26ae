#pragma once

#include <string>
#include <string_view>

#include "codegen/c/helpers.h"

// This folder prints kernel IR as portable C99, for exported libraries. Each instruction becomes one statement. A loop
// that doubles 1,024 floats comes out as:
//
//   u64 v4 = 0;
//   for (;;) {
//     const f32x4 v5 = load_f32x4(v1 + (ptr)v4);
//     const f32x4 v6 = mul_f32x4(v5, v3);
//     store_f32x4(v2 + (ptr)v4, v6);
//     const u64 v7 = v4 + 16;
//     const bool v8 = lt_u64(v7, 4096);
//     if (!v8) break;
//     v4 = v7;
//   }
//
// An address is an integer, since kernel IR may form one outside any array. The text goes after
// support/portable/prelude.h, the routines of that folder, and the helpers' definitions.

namespace rabbet::codegen::c {

struct Printed {
  std::string text;
  int64_t stack_bytes = 0;  // An estimate for optimised code, as only the C compiler knows its frames.
};

// The function called `entry` and all that it needs, with `prefix` before their names. The program must have no dot
// instructions, flushed regions or custom calls.
Printed print(const kernel::Program& program, const std::string& entry, std::string_view prefix, Helpers& helpers);

// The definition of a constant array that has these bytes on a little-endian machine.
std::string print_array(std::string_view name, std::string_view bytes);

}  // namespace rabbet::codegen::c
