#pragma once

#include <vector>

#include "kernel/code/program.h"

namespace rabbet::codegen::c {

// Which instructions of a function are printed, by id. Nothing can cancel portable code, so its polls are left out,
// with whatever only they need.
std::vector<bool> find_live(const kernel::Function& function);

// The most bytes of `live` values that the function holds at once, which a C compiler has to keep somewhere.
int64_t most_live_bytes(const kernel::Function& function, const std::vector<bool>& live);

}  // namespace rabbet::codegen::c
