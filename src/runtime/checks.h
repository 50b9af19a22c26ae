#pragma once

#include "runtime/custom_call.h"

namespace rabbet::runtime {

// Whether `node` is one of the assertions of StableHLO's test suites, such as check.expect_eq, of (actual, expected).
bool is_check(const Node& node);
// Running the result throws Aborted, at the node's location, if the assertion fails.
std::unique_ptr<CustomCall> bind_check(const Node& node);

}  // namespace rabbet::runtime
