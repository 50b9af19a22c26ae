#pragma once

#include <algorithm>
#include <optional>

#include "codegen/harness.h"

namespace rabbet::codegen {

// Builds random instructions, and works out beside each what it must give, one operation at a time and with no
// identity.
class RandomCode {
 public:
  struct Known {
    kernel::Val value;
    Lanes lanes;
  };

  // One leaf in `constant_odds` is a constant, or none if that is 0.
  RandomCode(CheckedFunction& function, uint64_t seed, int lanes, int constant_odds)
      : f_(function), random_(seed), lanes_(lanes), constant_odds_(constant_odds) {}

  void add_instructions(int count) {
    for (int i = 0; i < count; ++i) {
      const int choice = below(8);
      const std::optional<Known> made = choice < 5 ? arithmetic() : choice < 7 ? conversion() : rearrangement();
      if (!made) continue;
      f_.expect(made->value, made->lanes, text("{}.{}", made->value->opcode, made->value.kind()));
      pool_.push_back(*made);
    }
  }

 private:
  using Opcode = kernel::Opcode;
  using Scalar = kernel::Scalar;

  int below(size_t limit) { return static_cast<int>(random_() % limit); }
  template <typename Enum>
  Enum between(Enum first, Enum last) {
    return static_cast<Enum>(static_cast<int>(first) + below(static_cast<int>(last) - static_cast<int>(first) + 1));
  }
  // Staying with one type for a while makes chains that identities apply to.
  Scalar some_scalar() {
    if (below(6) == 0) scalar_ = between(Scalar::I1, Scalar::F64);
    return scalar_;
  }

  Known leaf(Scalar scalar, uint64_t mask = ~uint64_t{0}) {
    Lanes lanes(below(2) == 0 ? 1 : lanes_);
    for (uint64_t& lane : lanes) lane = random_bits(scalar, random_) & mask;
    kernel::Vals constants;
    if (constant_odds_ > 0 && below(constant_odds_) == 0) {
      for (const uint64_t lane : lanes) constants.push_back(f_.b.bits(scalar, lane));
    }
    const kernel::Val value = constants.empty() ? f_.input(scalar, lanes) : f_.b.pack(constants);
    lanes.resize(lanes_, lanes[0]);
    return {value, lanes};
  }

  Known pick(Scalar scalar) {
    for (size_t i = pool_.size(); i-- > 0 && i + 8 > pool_.size();) {
      if (pool_[i].value.scalar() == scalar && below(3) == 0) return pool_[i];
    }
    return leaf(scalar);
  }

  static bool is_defined(Opcode opcode, Scalar scalar, uint64_t a, uint64_t b) {
    if (is_float(scalar)) return true;
    if (opcode == Opcode::UDiv || opcode == Opcode::URem) return b != 0;
    if (opcode != Opcode::Div && opcode != Opcode::Rem) return true;
    return b != 0 && !(a == sign_bit(scalar) && b == all_ones(scalar));
  }

  std::optional<Known> arithmetic() {
    using enum kernel::Opcode;
    const Scalar scalar = some_scalar();
    Opcode opcode = between(Add, Select);
    while (is_float(scalar) ? opcode == Rem || (opcode > Le && opcode < Fma) : opcode >= Fma && opcode < Select) {
      opcode = between(Add, Select);
    }
    if (scalar == Scalar::F16 || below(10) == 0) opcode = Select;
    if (scalar == Scalar::I1 && opcode != Select && !is_comparison(opcode)) opcode = between(And, Xor);
    const bool is_unary =
        opcode == Neg || opcode == Abs || opcode == Clz || opcode == Popcnt || (opcode >= Sqrt && opcode < Select);
    const Known a = pick(opcode == Select ? Scalar::I1 : scalar);
    const Known b = opcode >= Shl && opcode <= AShr ? leaf(scalar, bit_width(scalar) - 1) : pick(scalar);
    const Known c = pick(scalar);
    Lanes lanes(lanes_);
    for (int i = 0; i < lanes_; ++i) {
      if (!is_defined(opcode, scalar, a.lanes[i], b.lanes[i])) return std::nullopt;
      lanes[i] = opcode == Select ? (a.lanes[i] ? b : c).lanes[i]
                                  : fold_arithmetic(opcode, scalar, a.lanes[i], b.lanes[i], c.lanes[i]);
    }
    const kernel::Val none;
    return Known{
        f_.b.apply(opcode, a.value, is_unary ? none : b.value, opcode == Fma || opcode == Select ? c.value : none),
        lanes};
  }

  std::optional<Opcode> conversion_between(Scalar from, Scalar to) {
    using enum kernel::Opcode;
    const bool is_signed = below(2) == 0;
    if (from == to) return std::nullopt;
    if (!is_float(from) && !is_float(to)) return to < from ? Truncate : is_signed ? SignExtend : ZeroExtend;
    if (bit_width(from) == bit_width(to) && below(2) == 0) return Bitcast;
    if (is_float(from) && is_float(to) && (from == Scalar::F32 || to == Scalar::F32)) return FloatResize;
    if (from == Scalar::F16 || to == Scalar::F16 || to == Scalar::I1) return std::nullopt;
    if (is_float(to)) return is_signed ? SignedToFloat : UnsignedToFloat;
    return is_signed ? FloatToSigned : FloatToUnsigned;
  }

  // Whether the result depends neither on a NaN's payload nor on what happens out of range.
  static bool is_specified(Opcode opcode, Scalar from, Scalar to, uint64_t bits) {
    if (opcode == Opcode::Bitcast) return !CheckedFunction::is_nan(from, bits);
    if (opcode != Opcode::FloatToSigned && opcode != Opcode::FloatToUnsigned) return true;
    const double value = decode_float(from, bits);
    const double limit = std::ldexp(1, bit_width(to));
    return opcode == Opcode::FloatToSigned ? std::abs(value) < limit / 2 : value >= 0 && value < limit;
  }

  std::optional<Known> conversion() {
    const Scalar from = below(2) == 0 && !pool_.empty() ? pool_.back().value.scalar() : some_scalar();
    const Scalar to = below(2) == 0 ? some_scalar() : between(Scalar::I1, Scalar::F64);
    const std::optional<Opcode> opcode = conversion_between(from, to);
    if (!opcode) return std::nullopt;
    Known x = pick(from);
    const auto all_specified = [&] {
      return std::all_of(x.lanes.begin(), x.lanes.end(),
                         [&](uint64_t b) { return is_specified(*opcode, from, to, b); });
    };
    if (!all_specified()) {
      for (uint64_t& lane : x.lanes) lane = encode_float(from, std::ldexp(below(1000) / 1000.0, bit_width(to) - 1));
      x.value = f_.input(from, x.lanes);
    }
    for (uint64_t& lane : x.lanes) lane = fold_conversion(*opcode, from, to, lane);
    return Known{f_.b.cast(*opcode, x.value, to), x.lanes};
  }

  std::optional<Known> rearrangement() {
    const Scalar scalar = some_scalar();
    const Known a = pick(scalar);
    const Known b = pick(scalar);
    if (scalar == Scalar::I1 && below(2) == 0) {
      return Known{f_.b.any(a.value), Lanes(lanes_, *std::max_element(a.lanes.begin(), a.lanes.end()))};
    }
    // The second vector is cut short, so that the two differ in their lanes.
    std::vector<int> kept(1 + below(lanes_));
    for (int i = 0; i < kept.size(); ++i) kept[i] = i;
    const kernel::Val shorter = f_.b.shuffle(b.value, {}, kept);
    std::vector<int> pattern;
    Lanes lanes;
    kernel::Vals extracted;
    for (int i = 0; i < lanes_; ++i) {
      const int source = pattern.emplace_back(below(lanes_ + kept.size()));
      const Known& from = source < lanes_ ? a : b;
      lanes.push_back(from.lanes[source % lanes_]);
      extracted.push_back(f_.b.extract(from.value, source % lanes_));
    }
    return Known{below(2) == 0 ? f_.b.pack(extracted) : f_.b.shuffle(f_.b.splat(a.value, lanes_), shorter, pattern),
                 lanes};
  }

  CheckedFunction& f_;
  std::mt19937_64 random_;
  int lanes_;
  int constant_odds_;
  Scalar scalar_ = Scalar::F32;
  std::vector<Known> pool_;
};

}  // namespace rabbet::codegen
