#include "runtime/lapack/call.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

namespace rabbet::runtime::lapack {
namespace {

using Kind = Argument::Kind;

// After its addresses, a routine takes the length of each letter. Passing more than it takes does no harm.
constexpr size_t kMostArguments = 20;
using Words = std::array<intptr_t, kMostArguments>;

void invoke(void* routine, const Words& words) {
  std::apply([&](auto... word) { reinterpret_cast<void (*)(decltype(word)...)>(routine)(word...); }, words);
}

class Bound final : public CustomCall {
 public:
  Bound(void* routine, Recipe recipe, int64_t count, size_t operands, Dims strides, std::vector<Alias> updates)
      : routine_(routine),
        recipe_(std::move(recipe)),
        count_(count),
        operands_(operands),
        strides_(std::move(strides)),
        updates_(std::move(updates)) {}

  void run(void* const* buffers, const UserData* /*user_data*/) const override {
    Memory memory;
    for (const Argument& argument : recipe_.arguments) {
      memory.numbers.push_back(argument.kind == Kind::Work ? kAsk : static_cast<int32_t>(argument.number));
      memory.blocks.push_back(argument.kind == Kind::Scratch ? Literal({ElementType::U8, {argument.bytes}})
                                                             : Literal::scalar(argument.element, 1));
    }
    std::vector<std::byte*> arrays(strides_.size());
    for (int64_t i = 0; i < count_; ++i) {
      for (size_t k = 0; k < arrays.size(); ++k) arrays[k] = static_cast<std::byte*>(buffers[k]) + i * strides_[k];
      start_results(arrays);
      if (recipe_.admits && !recipe_.admits(arrays)) {
        std::fill_n(arrays.back(), strides_.back(), std::byte{0xFF});
        continue;
      }
      if (!std::exchange(memory.is_sized, true)) size_work(arrays, memory);
      invoke(routine_, addresses(arrays, memory));
      if (recipe_.finish) recipe_.finish(arrays);
    }
  }

 private:
  static constexpr int32_t kAsk = -1;

  // One of each for every argument.
  struct Memory {
    std::vector<int32_t> numbers;
    std::vector<Literal> blocks;
    bool is_sized = false;
  };

  // Routines leave alone what they were not asked to compute.
  void start_results(std::span<std::byte* const> arrays) const {
    for (size_t k = operands_; k < arrays.size(); ++k) {
      const auto update = std::ranges::find(updates_, k - operands_, &Alias::result);
      if (update == updates_.end()) {
        std::fill_n(arrays[k], strides_[k], std::byte{0});
      } else if (arrays[update->operand] != arrays[k]) {
        std::copy_n(arrays[update->operand], strides_[k], arrays[k]);
      }
    }
  }

  void size_work(std::span<std::byte* const> arrays, Memory& memory) const {
    if (std::ranges::count(recipe_.arguments, Kind::Work, &Argument::kind) == 0) return;
    invoke(routine_, addresses(arrays, memory));
    for (size_t k = 0; k < memory.blocks.size(); ++k) {
      if (recipe_.arguments[k].kind != Kind::Work) continue;
      // The answer may have been rounded down to a float.
      const double length = std::ceil(memory.blocks[k].real(0) * (1 + 0x1p-20));
      if (length < 1 || length > INT32_MAX) throw Error(ErrorCode::OutOfRange, "the matrix is too large for LAPACK");
      memory.numbers[k] = static_cast<int32_t>(length);
      memory.blocks[k] = Literal({recipe_.arguments[k].element, {memory.numbers[k]}});
    }
  }

  Words addresses(std::span<std::byte* const> arrays, Memory& memory) const {
    Words words;
    words.fill(1);
    size_t next = 0;
    const auto pass = [&](void* address) { words.at(next++) = reinterpret_cast<intptr_t>(address); };
    for (size_t k = 0; k < memory.blocks.size(); ++k) {
      const Argument& argument = recipe_.arguments[k];
      std::byte* const block = memory.blocks[k].data();
      if (argument.kind == Kind::Scratch && argument.number >= 0)
        std::copy_n(arrays[argument.number], argument.bytes, block);
      if (argument.kind == Kind::Array) pass(arrays[argument.number] + argument.offset);
      if (argument.kind == Kind::One || argument.kind == Kind::Scratch || argument.kind == Kind::Work) pass(block);
      if (argument.kind == Kind::Constant || argument.kind == Kind::Work) pass(&memory.numbers[k]);
    }
    return words;
  }

  void* routine_;
  Recipe recipe_;
  int64_t count_;
  size_t operands_;
  Dims strides_;
  std::vector<Alias> updates_;
};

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

std::unique_ptr<CustomCall> Call::bind(void* routine, Recipe recipe) const {
  require(!contains(strides_, -1), "there are too many operands or results");
  return std::make_unique<Bound>(routine, std::move(recipe), product(batch_), node_.operands.size(), strides_,
                                 updates_);
}

}  // namespace rabbet::runtime::lapack
