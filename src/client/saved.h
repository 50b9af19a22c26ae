#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/backends.h"
#include "client/executable.h"

// Compiled programs as bytes.

namespace rabbet::client {

// Code may be loaded only where this is what it was when the code was saved.
Digest origin_of(const runtime::Backend& backend);

std::string save_code(const Compiled& compiled, const SharedData& shared_data);
// `save` stands for Executable::save.
std::string save_code(const Module& optimized, FunctionRef<void(ArchiveWriter&)> save, const SharedData& shared_data);
Compiled load_code(const BackendPtr& backend, runtime::FloatMode floats, std::string_view bytes,
                   SharedData shared_data);

// For users to keep. Beside the code it holds the program as HLO text, for another machine or release to compile anew.
// `device_ids` are by rank, or empty to leave them to whoever loads it.
std::string serialize(const Compiled& compiled, const Dims& device_ids = {});

// Points into what serialize() gave.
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
