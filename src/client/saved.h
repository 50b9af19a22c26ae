#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/backends.h"
#include "client/executable.h"

// Serialises compiled programs, for the disk cache and for users.

namespace rabbet::client {

// Identifies the build of Rabbet, the back end and its target. Saved code may be loaded only under the same digest.
Digest origin_of(const runtime::Backend& backend);

std::string save_code(const Compiled& compiled, const SharedData& shared_data);
// The same, with `save` called in place of Executable::save.
std::string save_code(const Module& optimized, FunctionRef<void(ArchiveWriter&)> save, const SharedData& shared_data);
Compiled load_code(const BackendPtr& backend, runtime::FloatMode floats, std::string_view bytes,
                   SharedData shared_data);

// Serialises an executable for users to keep. Besides the code, it holds the program as HLO text, which another machine
// or release can recompile. `device_ids` are by rank, or empty to let the loader choose.
std::string serialize(const Compiled& compiled, const Dims& device_ids = {});

// A parsed view of the output of serialize(), which must outlive it.
class Serialized {
 public:
  // Throws DataLoss if the bytes are damaged.
  explicit Serialized(std::string_view bytes);

  runtime::FloatMode floats() const { return floats_; }
  const Assignment& assignment() const { return assignment_; }
  std::optional<Compiled> code_for(const BackendPtr& backend) const;
  Module module() const;

 private:
  std::vector<Literal> constants() const;

  runtime::FloatMode floats_;
  std::string_view name_, text_, origin_, code_;
  std::vector<std::string_view> memory_kinds_, constants_;
  Assignment assignment_;
  std::vector<Dims> shardings_;
};

}  // namespace rabbet::client
