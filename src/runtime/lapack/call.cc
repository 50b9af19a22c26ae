#include "runtime/lapack/call.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/arithmetic.h"

namespace rabbet::runtime::lapack {
namespace {

using Kind = Argument::Kind;
using Source = support::LapackArgument::Source;

// LAPACK's workspace query: for each Work argument, the length that `routine` wants. The query reads no array.
Dims ask_for_lengths(support::LapackRoutine routine, const std::vector<Argument>& arguments) {
  std::vector<Literal> answers;
  std::vector<int32_t> numbers;
  numbers.reserve(arguments.size());
  std::vector<void*> addresses;
  for (const Argument& argument : arguments) {
    const bool is_work = argument.kind == Kind::Work;
    answers.emplace_back(Type{is_work ? argument.element : ElementType::C128, {4}});
    numbers.push_back(is_work ? -1 : static_cast<int32_t>(argument.number));
    if (argument.kind == Kind::Absent) continue;
    if (argument.kind != Kind::Constant) addresses.push_back(answers.back().data());
    if (argument.kind == Kind::Constant || is_work) addresses.push_back(&numbers.back());
  }
  if (std::ranges::count(arguments, Kind::Work, &Argument::kind) > 0) {
    support::call_fortran(routine, addresses.data(), std::ssize(addresses));
  }
  Dims lengths;
  for (const Literal& answer : answers) {
    // LAPACK returns the length as a float, which may have been rounded down.
    const double length = std::ceil(answer.real(0) * (1 + 0x1p-20));
    if (std::abs(length) > INT32_MAX) throw Error(ErrorCode::OutOfRange, "the matrix is too large for LAPACK");
    lengths.push_back(std::max(static_cast<int64_t>(length), int64_t{1}));
  }
  return lengths;
}

}  // namespace

// Every routine has a matrix as its last operand, or else as its first.
Call::Call(const Node& node, ElementType element)
    : element(element),
      real(real_type(element)),
      is_complex(real != element),
      node_(node),
      types_(types_of(node.operands)) {
  require(!types_.empty() && std::max(types_.front().rank(), types_.back().rank()) >= 2, "there must be a matrix");
  const Dims& dims = (types_.front().rank() > types_.back().rank() ? types_.front() : types_.back()).dims;
  batch_.assign(dims.begin(), dims.end() - 2);
  types_.insert(types_.end(), node.types.begin(), node.types.end());
  strides_.assign(types_.size(), -1);
}

void Call::require(bool holds, std::string_view what) const {
  if (!holds) throw invalid(node_.location, "{}: {}", node_.attrs<CustomCallAttrs>().target, what);
}

int64_t Call::option(std::string_view name) const {
  const std::optional<double> number = number_option(node_, name);
  require(number && std::abs(*number) <= INT32_MAX, text("the attribute {} must be a number", name));
  return static_cast<int64_t>(*number);
}

char Call::letter(std::string_view name, std::string_view choices) const {
  const auto chosen = static_cast<char>(option(name));
  require(choices.find(chosen) != std::string_view::npos, text("{} must be one of the letters {}", name, choices));
  return chosen;
}

// The node is laid out, so a column-major matrix shows as its transpose.
Dims Call::dims_of(size_t buffer, int64_t rank) const {
  require(buffer < types_.size() && types_[buffer].rank() == std::ssize(batch_) + rank,
          text("array {} must have {} axes", buffer, std::ssize(batch_) + rank));
  Dims dims(types_[buffer].dims.rbegin(), types_[buffer].dims.rbegin() + rank);
  require(std::ranges::all_of(dims, [](int64_t size) { return size < INT32_MAX / 8; }), "the matrix is too large");
  return dims;
}

Argument Call::array(size_t buffer, ElementType of, const Dims& dims) {
  const Type wanted = {of, concatenated(batch_, Dims(dims.rbegin(), dims.rend()))};
  require(buffer < types_.size() && types_[buffer] == wanted,
          text("array {} must lie in memory as {}", buffer, wanted));
  strides_[buffer] = product(dims) * byte_width(of);
  return {Kind::Array, static_cast<int64_t>(buffer), strides_[buffer]};
}

Argument Call::operand(size_t number, ElementType of, const Dims& dims) {
  require(number < node_.operands.size(), "there are too few operands");
  return array(number, of, dims);
}

Argument Call::result(size_t number, ElementType of, const Dims& dims) {
  return array(node_.operands.size() + number, of, dims);
}

Argument Call::updated(size_t operand_number, size_t result_number, ElementType of, const Dims& dims) {
  operand(operand_number, of, dims);
  updates_.push_back({static_cast<int64_t>(result_number), static_cast<int64_t>(operand_number)});
  return result(result_number, of, dims);
}

Argument Call::copy(size_t number, const Dims& dims) {
  return {Kind::Scratch, static_cast<int64_t>(number), operand(number, element, dims).bytes};
}

support::LapackCall Call::arrays(const Recipe& recipe) const {
  require(!contains(strides_, -1), "there are too many operands or results");
  support::LapackCall call = {.matrices = product(batch_),
                              .operands = std::ssize(node_.operands),
                              .arrays = std::ssize(strides_),
                              .real_bytes = byte_width(real),
                              .parts = is_complex ? 2 : 1,
                              .extras = recipe.extras};
  std::ranges::copy(strides_, call.strides);
  std::ranges::fill(call.starts_as, -1);
  for (const auto [result, operand] : updates_) call.starts_as[call.operands + result] = operand;
  return call;
}

support::LapackCall Call::finish(support::LapackRoutine routine, const Recipe& recipe) const {
  support::LapackCall call = arrays(recipe);
  const auto pass = [&](support::LapackArgument argument) { call.arguments[call.argument_count++] = argument; };
  const auto reserve = [&](int64_t bytes) {
    return std::exchange(call.scratch_bytes, call.scratch_bytes + round_up(bytes, support::kScratchAlignment));
  };
  if (recipe.extras.unpacks_eigenvectors != 0) reserve(strides_[0]);
  const Dims lengths = ask_for_lengths(routine, recipe.arguments);
  for (size_t i = 0; i < lengths.size(); ++i) {
    const Argument& argument = recipe.arguments[i];
    switch (argument.kind) {
      case Kind::Absent: break;
      case Kind::Constant: pass({Source::Number, argument.number}); break;
      case Kind::One: pass({Source::One}); break;
      case Kind::Array: pass({Source::Array, argument.number, argument.offset}); break;
      case Kind::Scratch: pass({Source::Scratch, argument.number, reserve(argument.bytes)}); break;
      case Kind::Work:
        pass({Source::Scratch, -1, reserve(lengths[i] * byte_width(argument.element))});
        pass({Source::Number, lengths[i]});
    }
  }
  return call;
}

}  // namespace rabbet::runtime::lapack
