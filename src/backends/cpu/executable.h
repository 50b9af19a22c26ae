#pragma once

#include <memory>

#include "backends/cpu/image.h"

namespace rabbet::cpu {

// Loads `image` into this process. `recompile` is required if the image has a `source`.
std::unique_ptr<runtime::Executable> load_image(Image image, Recompile recompile = nullptr);

}  // namespace rabbet::cpu
