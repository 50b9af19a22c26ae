#pragma once

#include <string>

#include "client/profile.h"

namespace rabbet::pjrt {

// An XSpace, which is what XLA's profiler saves for XProf and turns into a trace for Perfetto.
std::string write_xspace(const client::Profile& profile);

}  // namespace rabbet::pjrt
