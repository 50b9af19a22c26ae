#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/client.h"
#include "formats/numpy.h"
#include "formats/program_file.h"
#include "replay/feeds.h"

// This folder runs programs that come from files, for the command line. It supplies what a file lacks (arguments,
// infeeds, host callbacks), shards arrays over devices, and traces a wrong answer or a NaN to one instruction.

namespace rabbet::replay {

using Literals = std::vector<Literal>;
using Inputs = std::vector<formats::NumpyArray>;

struct Settings {
  std::optional<Inputs> inputs;  // For the parameters that are not tokens.
  bool use_fake_data = false;
  uint64_t seed = 0;
  bool opaque_constants = false;
  Feed infeed, outfeed;
  // The error allowed in a float, relative to the largest magnitude in its array. The default is half the type's
  // digits.
  std::optional<double> tolerance;
};

formats::ReadOptions read_options(const Settings& settings);

// A recording, made ready to compile and run as the settings ask. It keeps a reference to them.
class Replay {
 public:
  Replay(formats::Recording recording, const Settings& settings);

  const Module& module() const { return recording_.module; }
  // The given inputs, or else fake data, or else the recorded arguments. Fake data may be large, so it is not kept.
  Literals arguments() const;
  // One list of arguments per copy of the program (spread.h) if the inputs hold that many, or else one list for all.
  std::vector<Literals> arguments(int64_t copies) const;
  // Null unless the recording has results and arguments() returns the recorded arguments.
  const Literals* recorded_results() const;
  // Slices bounded dynamic results to their actual sizes, and drops the extra results that hold those sizes.
  Literals trimmed(Literals results) const;
  const TupleTree& tree_of_trimmed() const;

 private:
  Literals with_constants(Literals arguments) const;

  formats::Recording recording_;
  const Settings& settings_;
  std::vector<Type> parameter_types_;  // As the file has them.
  Literals constants_;
};

// Describes the first result that differs by more than `tolerance` (see Settings). Empty if they all agree.
std::string difference(std::span<const Literal> expected, std::span<const Literal> actual,
                       std::optional<double> tolerance);

}  // namespace rabbet::replay
