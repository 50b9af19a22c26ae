#pragma once

#include <memory>

#include "runtime/backend.h"

// The interpreter back end runs a graph op by op with the reference evaluator, and generates no code. It is the
// fallback for programs that other back ends refuse, and the reference that they are checked against.

namespace rabbet::interpreter {

std::unique_ptr<runtime::Backend> make_backend();

}  // namespace rabbet::interpreter
