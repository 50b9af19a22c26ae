#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/client.h"
#include "formats/numpy.h"
#include "formats/program_file.h"
#include "replay/feeds.h"

// Running a program that came from a file.

namespace rabbet::replay {

using Literals = std::vector<Literal>;
using Inputs = std::vector<formats::NumpyArray>;

struct Settings {
  std::optional<Inputs> inputs;  // For the parameters that are not tokens.
  bool use_fake_data = false;
  uint64_t seed = 0;
  bool opaque_constants = false;
  Feed infeed, outfeed;
  // How far a float may be from the one expected, relative to the largest in its array. By default, half its digits.
  std::optional<double> tolerance;
};

formats::ReadOptions read_options(const Settings& settings);

// A recording, made ready to compile and run as the settings ask. It keeps a reference to them.
class Replay {
 public:
  Replay(formats::Recording recording, const Settings& settings);

  const Module& module() const { return recording_.module; }
  // The inputs, or else fake data, or else those recorded. Fake data is made anew each time, as it may be large.
  Literals arguments() const;
  // The same for all of several copies of the program, unless the inputs have a list for each.
  std::vector<Literals> arguments(int64_t copies) const;
  // Null unless the recording has results, and they belong to arguments().
  const Literals* recorded_results() const;
  // The module's `results` as the file's program has them: cut to their dynamic sizes, and without those sizes.
  Literals trimmed(Literals results) const;
  const TupleTree& tree_of_trimmed() const;

 private:
  Literals with_constants(Literals arguments) const;

  formats::Recording recording_;
  const Settings& settings_;
  std::vector<Type> parameter_types_;  // As the file has them.
  Literals constants_;
};

// Empty if the results agree within `tolerance`, which is as in Settings. Otherwise it describes the first that does
// not.
std::string difference(std::span<const Literal> expected, std::span<const Literal> actual,
                       std::optional<double> tolerance);

}  // namespace rabbet::replay
