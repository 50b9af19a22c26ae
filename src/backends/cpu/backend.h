#pragma once

#include <memory>

#include "runtime/backend.h"

namespace rabbet::cpu {

std::unique_ptr<runtime::Backend> make_backend();

}  // namespace rabbet::cpu
