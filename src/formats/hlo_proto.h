#pragma once

#include <span>
#include <string>
#include <string_view>

#include "formats/program_file.h"

namespace rabbet::formats {

// Reads an HloModuleProto, an HloProto, an HloSnapshot, or an HloUnoptimizedSnapshot in either of its encodings.
Recording read_hlo_proto(std::string_view bytes, const ReadOptions& options = {});

// Serialises the module as an HloModuleProto.
std::string write_hlo_proto(const Module& module);

// Writes HloSnapshots of the runs of one module.
class SnapshotWriter {
 public:
  explicit SnapshotWriter(const Module& module);
  std::string write(std::span<const Literal> arguments, std::span<const Literal> results) const;

 private:
  std::string hlo_proto_;
  std::vector<TupleTree> parameter_trees_;
  TupleTree result_tree_;
};

}  // namespace rabbet::formats
