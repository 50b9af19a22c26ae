#pragma once

#include <map>
#include <string>
#include <string_view>

#include "client/options.h"

// XLA's flags and JAX's options. Each is honoured, or else the user is told once that it has no effect. docs/jax.md
// has the table.

namespace rabbet::pjrt {

// Values by name. A name has no leading dashes.
using Flags = std::map<std::string, std::string, std::less<>>;

// The settings that flags can change.
struct Settings {
  client::Options options;
  int devices = 1;
  int threads = 0;  // As in client::RunOptions.
  bool is_asynchronous = true;
  bool keeps_subnormals = false;
};

// For a new client: Rabbet's own variables, then XLA_FLAGS, and then `given`. The later ones win.
Settings client_settings(Flags given);
// For one program: its client's settings, and then `flags`.
Settings program_settings(Settings settings, Flags flags);

}  // namespace rabbet::pjrt
