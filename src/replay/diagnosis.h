#pragma once

#include <optional>
#include <string>

#include "replay/replay.h"

// Tracing a wrong answer, or a NaN, to one instruction.

namespace rabbet::replay {

struct Finding {
  Op op;
  Location location;
  std::string symptom;
  // The first pass whose output shows the difference on the interpreter. Empty if only generated code shows it.
  std::string pass;
  // The smallest excerpt found that shows the fault, with the interpreter's results.
  formats::Recording reproducer;
};

// Nothing if the back end that `options` choose agrees with the interpreter, within `tolerance` as in Settings.
std::optional<Finding> find_difference(const client::Options& options, const Module& module, const Literals& arguments,
                                       std::optional<double> tolerance);

// Finds the first instruction that, on the interpreter, produces a NaN from operands that have none.
std::optional<Finding> find_nan(const Module& module, const Literals& arguments);

}  // namespace rabbet::replay
