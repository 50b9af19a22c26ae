#pragma once

#include <memory>

#include "backends/cpu/image.h"

namespace rabbet::cpu {

// Links it into this process, and binds its custom calls.
std::unique_ptr<runtime::Executable> load_image(Image image);

}  // namespace rabbet::cpu
