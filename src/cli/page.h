#pragma once

#include <span>
#include <string>

#include "client/executable.h"

namespace rabbet::cli {

// A page of HTML that needs no other file and runs no script. `executable` was compiled for profiling. If it could not
// be run there are no `times`, and `excuse` says why.
std::string write_page(const std::string& title, const client::Executable& executable,
                       std::span<const runtime::KernelTime> times, const std::string& excuse);

}  // namespace rabbet::cli
