#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "kernel/code/program.h"

// Spells kernel IR's operations as C expressions. What C has no safe operator for becomes a call of a small inline
// function, which is defined on first use in the macros of support/portable/prelude.h:
//
//   INLINE f32x4 add_f32x4(f32x4 a, f32x4 b) { WHOLE_OR_BY_LANE(f32x4, 4, a + b, LANE(a, i) + LANE(b, i)); }
//   INLINE f32x8 add_f32x8(f32x8 a, f32x8 b) { return (f32x8){add_f32x4(a.lo, b.lo), add_f32x4(a.hi, b.hi)}; }
//
// A vector that is wider than a register is a struct of two halves, as GCC would keep its own in memory.
//
// Here every vector has a power of two of lanes, and none is of I1: a mask is a vector of integers that are all ones or
// all zeros. No expression has undefined behaviour, whatever the lanes of padding hold, except a division by zero.

namespace rabbet::codegen::c {

using kernel::Kind;
using kernel::Opcode;
using kernel::Scalar;

struct Expression {
  std::string text;  // Binds at least as tightly as a cast, so it is safe as an operand.
  Kind kind;
};
using Expressions = std::vector<Expression>;

inline int bytes_of(Kind kind) { return kind.lanes * ((bit_width(kind.scalar) + 7) / 8); }
inline Kind half_of(Kind kind) { return {kind.scalar, kind.lanes / 2}; }
// The kind of mask that a comparison of `kind` produces, and that a select of `kind` takes.
inline Kind mask_for(Kind kind) {
  return {kind.lanes == 1 ? Scalar::I1 : kernel::integer_scalar(bit_width(kind.scalar)), kind.lanes};
}
// Without the parentheses around it, if it has any.
std::string bare(const Expression& x);
Expression displaced(const Expression& address, int64_t bytes);

class Helpers {
 public:
  explicit Helpers(int vector_bytes) : vector_bytes_(vector_bytes) {}

  int vector_bytes() const { return vector_bytes_; }
  // The types and functions that the expressions so far need.
  const std::string& definitions() const { return definitions_; }
  std::string type(Kind kind);

  // In vectors.cc.
  Expression constant(Kind kind, uint64_t bits);
  Expression splat(const Expression& x, int lanes);
  Expression pack(const Expressions& lanes);
  Expression lane(const Expression& x, int number);
  Expression shuffle(const Expression& a, const Expression& b, const std::vector<int>& pattern);
  Expression any(const Expression& mask);

  // In arithmetic.cc. `apply` takes any opcode from Add to Select, but of I1 only And, Or, Xor and Select.
  Expression apply(Opcode opcode, const Expressions& operands);
  // An Fma that rounds twice where the processor has no instruction for it.
  Expression multiply_add(const Expressions& operands);
  Expression convert(Opcode opcode, const Expression& x, Scalar to);

  // In memory.cc. Only the first `lanes` touch memory, and the rest load as zero.
  Expression load(Kind kind, int lanes, const Expression& address);
  Expression store(const Expression& x, int lanes, const Expression& address);
  // The operands of a gather or scatter, which goes lane by lane. Without `elements` as indices, the lanes are
  // contiguous.
  struct Lanes {
    int count;
    Expression address;
    std::optional<Expression> elements, mask;
  };
  Expression gather(Kind kind, const Lanes& lanes);
  Expression scatter(const Expression& x, const Lanes& lanes);

 private:
  // Gives the statements of a function with these parameters.
  using Body = FunctionRef<std::string(const Expressions& parameters)>;
  using Formula = FunctionRef<Expression(const Expressions& operands)>;
  using LaneAccess = FunctionRef<std::string(const Expressions& parameters, int lane, const Expression& address)>;

  bool is_wide(Kind kind) const { return bytes_of(kind) > vector_bytes_; }
  std::string signed_type(Kind kind);
  // Returns a call of the helper `name`, and defines that from `body` on first use.
  Expression call(const std::string& name, Kind result, const Expressions& arguments, Body body);
  // The same for a function that only returns a formula.
  Expression define(const std::string& name, Kind result, const Expressions& arguments, Formula formula);

  Expression half(const Expression& x, int which);
  Expression from_halves(const Expression& low, const Expression& high);
  Expression shuffle_registers(const Expressions& registers, const std::vector<int>& pattern);

  // Calls a helper that applies `operation` to each lane. `whole`, if not empty, is an expression that does all lanes
  // at once with vector extensions. If it also needs the preprocessor `condition`, it is a statement instead.
  Expression lanewise(const std::string& name, Kind result, const Expressions& operands, Formula operation,
                      const std::string& whole, const std::string& condition = {});
  Expression vector_fma(const Expressions& operands);
  Expression fma_in_doubles(const Expressions& operands);
  Expression float_to_integer(Opcode opcode, const Expression& x, Scalar to);

  Expression access_lanes(std::string name, Kind result, Kind kind, Expressions arguments, const Lanes& lanes,
                          LaneAccess access);

  int vector_bytes_;
  std::set<std::string> defined_;
  std::string definitions_;
};

}  // namespace rabbet::codegen::c
