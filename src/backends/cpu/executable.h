#pragma once

#include <functional>
#include <memory>

#include "backends/cpu/image.h"

namespace rabbet::cpu {

// Compiles an image's source once more, to avoid assists.
using Recompile = std::function<Image(Module source)>;

// Links it into this process, and binds its custom calls. Only an image with a source needs `recompile`.
std::unique_ptr<runtime::Executable> load_image(Image image, Recompile recompile = {});

}  // namespace rabbet::cpu
