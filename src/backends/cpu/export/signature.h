#pragma once

#include <string>
#include <vector>

#include "ir/module.h"

namespace rabbet::cpu {

struct CParameter {
  enum class Role : uint8_t { Argument, Updated, Result };

  // Such as "const float x[4][2]".
  std::string declaration(std::string_view as) const;
  // Such as "in: f32[4,2]".
  std::string remark() const;
  bool is_value() const { return role == Role::Argument && !has_rows && dims().empty(); }
  // The C array's dimensions. A complex type adds a last axis of 2.
  Dims dims() const;

  std::string name;
  Type type;  // For an array with an open batch, the type of one row.
  Role role = Role::Argument;
  bool has_rows = false;
  int64_t result = -1;  // For an updated parameter, the result that takes its memory.
};

// A module's parameters and results as those of a C function. Tokens are left out, and so is a result that takes the
// memory of a donated parameter.
struct CSignature {
  // For an open (dynamic) batch, `has_rows` says which parameters have the batch axis. Otherwise it is empty.
  explicit CSignature(const Module& module, const std::vector<bool>& has_rows = {});

  bool takes_count = false;
  std::vector<CParameter> parameters;
  // For each of the module's parameters and then each result, its place in `parameters`, or -1 for a token.
  Dims places;
};

// The letters and digits of `name`, with an underscore for each run of anything else between them.
std::string identifier_from(std::string_view name);

}  // namespace rabbet::cpu
