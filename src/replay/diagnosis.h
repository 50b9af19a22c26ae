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
  // The first after which the interpreter too sees the difference. Empty if it appears only in generated code.
  std::string pass;
  // As little of the program as shows it, with the interpreter's results.
  formats::Recording reproducer;
};

// Nothing if the back end that `options` choose agrees with the interpreter, within `tolerance` as in Settings.
std::optional<Finding> find_difference(const client::Options& options, const Module& module, const Literals& arguments,
                                       std::optional<double> tolerance);

// The first instruction that the interpreter sees give a NaN without being given one.
std::optional<Finding> find_nan(const Module& module, const Literals& arguments);

}  // namespace rabbet::replay
