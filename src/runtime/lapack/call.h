#pragma once

#include <string_view>
#include <vector>

#include "runtime/custom_call.h"
#include "support/lapack.h"

namespace rabbet::runtime::lapack {

// One argument of a Fortran routine, which is passed by address.
struct Argument {
  enum class Kind : uint8_t {
    Absent,
    Constant,  // `number`, as an integer or a letter.
    One,
    Array,    // The call's buffer `number`, with `bytes` for each matrix of the batch.
    Scratch,  // `bytes` long. It starts as a copy of the operand `number`, if that is one.
    Work,     // Two arguments: a work array of `element`, and its length, which the routine is first asked for.
  };

  // A letter is passed as the low byte of an integer.
  Argument(int64_t constant) : kind(Kind::Constant), number(constant) {}
  Argument(Kind kind, int64_t number, int64_t bytes = 0, ElementType element = {})
      : kind(kind), number(number), bytes(bytes), element(element) {}

  Kind kind;
  int64_t number;
  int64_t bytes = 0;
  ElementType element = {};
  int64_t offset = 0;  // In bytes.
};

// What is done for each matrix of a batch.
struct Recipe {
  std::vector<Argument> arguments;
  support::LapackExtras extras;
};

// Builds the arguments of a routine from a custom call. LAPACK ends the process on an invalid argument, so every array
// and option is checked here when a recipe names it. Sizes are (rows, columns), without the batch.
class Call {
 public:
  Call(const Node& node, ElementType element);

  Dims operand_dims(size_t number, int64_t rank) const { return dims_of(number, rank); }
  Dims result_dims(size_t number, int64_t rank) const { return dims_of(node_.operands.size() + number, rank); }
  int64_t option(std::string_view name) const;
  char letter(std::string_view name, std::string_view choices) const;
  void require(bool holds, std::string_view what) const;

  Argument operand(size_t number, ElementType of, const Dims& dims);
  Argument result(size_t number, ElementType of, const Dims& dims);
  // A result that starts as the operand.
  Argument updated(size_t operand_number, size_t result_number, ElementType of, const Dims& dims);
  // A scratch copy of an operand that the routine would overwrite.
  Argument copy(size_t number, const Dims& dims);
  Argument status(size_t number) { return result(number, ElementType::S32, {}); }

  // The call without the routine's arguments. Throws unless all operands and results have been named.
  support::LapackCall arrays(const Recipe& recipe) const;
  // The whole call, arguments included. It asks `routine` how much work memory it wants.
  support::LapackCall finish(support::LapackRoutine routine, const Recipe& recipe) const;

  const ElementType element, real;
  const bool is_complex;

 private:
  Dims dims_of(size_t buffer, int64_t rank) const;
  Argument array(size_t buffer, ElementType of, const Dims& dims);

  const Node& node_;
  std::vector<Type> types_;  // Of the operands, then the results.
  Dims batch_;
  Dims strides_;  // In bytes, for each operand and result; -1 until it is named.
  std::vector<Alias> updates_;
};

}  // namespace rabbet::runtime::lapack
