#include "passes/expand/random.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "base/arithmetic.h"
#include "ir/term.h"
#include "passes/rewriting.h"

// ThreeFry and Philox are from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".

namespace rabbet::passes {
namespace {

using enum ElementType;

// The low and high words of a u64.
using Words = std::array<Term, 2>;

Words split(Term x) { return {x.to(U32), (x >> 32).to(U32)}; }
Term join(Term low, Term high) { return low.to(U64) | (high.to(U64) << 32); }

Words threefry(Term key, Term counters) {
  constexpr std::array<int, 8> kRotations{13, 15, 26, 6, 17, 29, 16, 24};
  const auto [k0, k1] = split(key.broadcast(counters.dims()));
  const std::array<Term, 3> keys{k0, k1, k0 ^ k1 ^ k0.filled(0x1BD11BDA)};
  auto [x, y] = split(counters);
  x = x + k0;
  y = y + k1;
  for (int round = 0; round < 20; ++round) {
    const int rotation = kRotations[round % 8];
    x = x + y;
    y = x ^ ((y << rotation) | (y >> (32 - rotation)));
    if (round % 4 != 3) continue;
    const int injection = round / 4 + 1;
    x = x + keys[injection % 3];
    y = y + keys[(injection + 1) % 3] + injection;
  }
  return {x, y};
}

std::array<Term, 4> philox(Term key, Term counters_low, Term counters_high) {
  auto [k0, k1] = split(key.broadcast(counters_low.dims()));
  const Words low = split(counters_low);
  const Words high = split(counters_high);
  std::array<Term, 4> x{low[0], low[1], high[0], high[1]};
  for (int round = 0; round < 10; ++round) {
    const Words first = split(x[0].to(U64) * 0xD2511F53);
    const Words second = split(x[2].to(U64) * 0xCD9E8D57);
    x = {second[1] ^ x[1] ^ k0, second[0], first[1] ^ x[3] ^ k1, first[0]};
    k0 = k0 + 0x9E3779B9;
    k1 = k1 + 0xBB67AE85;
  }
  return x;
}

// `start`, `start` + 1, ... in row-major order.
Term count_from(Term start, const Dims& dims) {
  const Term offsets = start.with(start.builder().iota({U64, {product(dims)}}, 0));
  return start.broadcast(dims) + offsets.reshaped(dims);
}

// Takes one slice from each of `parts` in turn along `axis`, until there are `size`.
Term interleave(const std::vector<Term>& parts, int64_t axis, int64_t size) {
  Builder& builder = parts[0].builder();
  const Dims& dims = parts[0].dims();
  Dims with_unit_axis = dims;
  with_unit_axis.insert(with_unit_axis.begin() + axis + 1, 1);
  Values columns;
  for (const Term& part : parts) columns.push_back(part.reshaped(with_unit_axis));
  const Value merged = builder.reshape(builder.concatenate(std::move(columns), axis + 1),
                                       replaced(dims, axis, dims[axis] * std::ssize(parts)));
  return {builder, builder.slice_axis(merged, axis, 0, size)};
}

// threefry_bits and philox_bits fill `dims` with u64s if `wide`, or else with u32s. They advance `state`, whose first
// word is the key.

Term threefry_bits(std::vector<Term>& state, Dims dims, bool wide) {
  const auto draw = [&](const Dims& shape) {
    const Words words = threefry(state[0], count_from(state[1], shape));
    state[1] = state[1] + static_cast<double>(product(shape));
    return words;
  };
  if (wide) {
    const auto [low, high] = draw(dims);
    return join(low, high);
  }
  if (dims.empty()) return draw(dims)[0];
  // The two words of a draw are neighbours along the first even axis, or else along the longest.
  auto halved = std::ranges::find_if(dims, [](int64_t size) { return size % 2 == 0; });
  if (halved == dims.end()) halved = std::ranges::max_element(dims);
  const int64_t axis = halved - dims.begin();
  const auto [first, second] = draw(replaced(dims, axis, ceil_divide(dims[axis], 2)));
  return interleave({first, second}, axis, dims[axis]);
}

Term philox_bits(std::vector<Term>& state, const Dims& dims, bool wide) {
  const int64_t size = product(dims);
  const int64_t draws = ceil_divide(size, wide ? 2 : 4);
  // The counter has 128 bits. If the state has only two words, the key is also the counter's high half.
  const Term low = state[1];
  const Term high = state[state.size() > 2 ? 2 : 0];
  const auto high_half_of = [&](Term advanced) {
    return high.broadcast(advanced.dims()) + advanced.is(Comparison::Lt, low.broadcast(advanced.dims())).to(U64);
  };
  const Term counters = count_from(low, {draws});
  const auto [a, b, c, d] = philox(state[0], counters, high_half_of(counters));
  state[1] = low + static_cast<double>(draws);
  if (state.size() > 2) state[2] = high_half_of(state[1]);
  return (wide ? interleave({join(a, b), join(c, d)}, 0, size) : interleave({a, b, c, d}, 0, size)).reshaped(dims);
}

// Uniform on [0, 1).
Term unit_interval(Term bits, ElementType element) {
  const int digits = info(element).format.mantissa_bits + 1;
  return (bits >> (64 - digits)).to(element) * std::ldexp(1.0, -digits);
}

}  // namespace

Values expand_rng_bits(Builder& builder, const Node& node) {
  const Type& state_type = node.operand(0).type();
  const Type& output = node.types[1];
  const int64_t word_count = state_type.bytes() / 8;
  if (word_count < 2 || state_type.bytes() % 8 != 0 || bit_width(state_type.element) < 8 ||
      !is(state_type.element, kInteger) || !is(output.element, kInteger | kFloat)) {
    throw unimplemented(node.location, "rng_bit_generator: cannot draw {} from a state of {}", output, state_type);
  }
  const int64_t per_word = state_type.size() / word_count;
  const Dims grouped = per_word == 1 ? Dims{word_count} : Dims{word_count, per_word};
  const Value packed = builder.bitcast(builder.reshape(node.operand(0), grouped), U64);
  std::vector<Term> state;
  for (int64_t i = 0; i < word_count; ++i) {
    state.push_back(Term(builder, builder.slice_axis(packed, 0, i, i + 1)).reshaped({}));
  }

  const int bits = bit_width(output.element);
  const bool is_threefry = node.attrs<RngBitsAttrs>().algorithm == RngAlgorithm::ThreeFry;
  const Term drawn =
      is_threefry ? threefry_bits(state, output.dims, bits == 64) : philox_bits(state, output.dims, bits == 64);

  Values words;
  for (const Term& word : state) words.push_back(word.reshaped({1}));
  const Value next_state = builder.bitcast(builder.concatenate(std::move(words), 0), state_type.element);
  return {builder.reshape(next_state, state_type.dims), builder.bitcast(drawn.to(unsigned_type(bits)), output.element)};
}

Value expand_rng(Builder& builder, const Node& node, int64_t stream) {
  const Type& type = node.type();
  const Term a = Term(builder, node.operand(0)).broadcast(type.dims);
  const Term b = Term(builder, node.operand(1)).broadcast(type.dims);
  const auto draw = [&](int64_t which) {
    const Term key(builder, builder.splat(Type{U64, {}}, static_cast<double>(2 * stream + which)));
    const auto [low, high] = threefry(key, count_from(key.filled(0), type.dims));
    return join(low, high);
  };
  if (is(type.element, kPred | kInteger)) {
    return (a.to(U64) + draw(0).apply(Op::Remainder, b.to(U64) - a.to(U64))).to(type.element);
  }

  const ElementType working = type.element == F64 ? F64 : F32;
  const Term u = unit_interval(draw(0), working);
  if (node.attrs<RngAttrs>().normal) {
    const Term radius = ((u.filled(1) - u).apply(Op::Log) * -2).apply(Op::Sqrt);  // Box and Muller's transform.
    const Term angle = unit_interval(draw(1), working) * (2 * std::numbers::pi);
    return (a.to(working) + b.to(working) * radius * angle.apply(Op::Cos)).to(type.element);
  }
  const Term scaled = (a.to(working) + (b.to(working) - a.to(working)) * u).to(type.element);
  return scaled.is(Comparison::Lt, b).select(scaled, a);  // Rounding may have reached the open end.
}

}  // namespace rabbet::passes
