// The handlers of arithmetic, comparisons and conversions. Where kernel IR leaves a result undefined, a handler gives
// some value and never traps, as lanes that are masked off or only padding may hold anything.

#include <array>
#include <bit>
#include <cmath>
#include <tuple>
#include <type_traits>
#include <utility>

#include "kernel/bytecode/step.h"

namespace rabbet::kernel::bytecode {
namespace {

// A lane of `Width` bits. Arithmetic is done in 64 bits, and wraps when it is stored.
template <typename Storage, int Width = 8 * sizeof(Storage)>
struct Integer {
  static constexpr int kWidth = Width;

  Integer() = default;
  explicit Integer(uint64_t value) : bits(static_cast<Storage>(Width == 1 ? value & 1 : value)) {}

  uint64_t u() const { return bits; }
  int64_t s() const { return Width == 1 ? -int64_t{bits != 0} : static_cast<std::make_signed_t<Storage>>(bits); }

  Storage bits;
};

using Bit = Integer<uint8_t, 1>;

template <typename T>
using Group = std::array<T, kLaneGroup>;

template <typename Function, typename Result, typename... Operands, size_t... I>
[[gnu::always_inline]] inline void map_lanes(const Step& step, char* frame, std::index_sequence<I...> /*numbers*/) {
  for (size_t first = 0; first < step.lanes; first += kLaneGroup) {
    const std::tuple groups = {read<Group<Operands>>(frame + step.from[I] + first * sizeof(Operands))...};
    Group<Result> results;
    for (int i = 0; i < kLaneGroup; ++i) results[i] = static_cast<Result>(Function()(std::get<I>(groups)[i]...));
    write(frame + step.to + first * sizeof(Result), results);
  }
}

template <typename Function, typename Result, typename... Operands>
const Step* map(const Step* step, char* frame) {
  map_lanes<Function, Result, Operands...>(*step, frame, std::index_sequence_for<Operands...>());
  return step + 1;
}

// These take a lambda for its type alone.
template <typename T, typename Function>
Handler unary(Function /*lane*/) {
  return map<Function, T, T>;
}
template <typename T, typename Function>
Handler binary(Function /*lane*/) {
  return map<Function, T, T, T>;
}
template <typename T, typename Function>
Handler comparison(Function /*lane*/) {
  return map<Function, Bit, T, T>;
}
template <typename To, typename From, typename Function>
Handler conversion(Function /*lane*/) {
  return map<Function, To, From>;
}

// Calls `choose` with a lane of as many bits as `scalar`.
template <typename Choose>
Handler with_integer(Scalar scalar, const Choose& choose) {
  switch (bit_width(scalar)) {
    case 1: return choose(Bit());
    case 8: return choose(Integer<uint8_t>());
    case 16: return choose(Integer<uint16_t>());
    case 32: return choose(Integer<uint32_t>());
    default: return choose(Integer<uint64_t>());
  }
}

template <typename Choose>
Handler with_float(Scalar scalar, const Choose& choose) {
  return scalar == Scalar::F32 ? choose(0.0F) : scalar == Scalar::F64 ? choose(0.0) : nullptr;
}

template <typename T>
Handler on_integers(Opcode opcode) {
  constexpr uint64_t kShifts = T::kWidth - 1;
  switch (opcode) {
    case Opcode::Add:
    case Opcode::Offset: return binary<T>([](T a, T b) { return a.u() + b.u(); });
    case Opcode::Sub: return binary<T>([](T a, T b) { return a.u() - b.u(); });
    case Opcode::Mul: return binary<T>([](T a, T b) { return a.u() * b.u(); });
    case Opcode::Div: return binary<T>([](T a, T b) { return b.s() == 0 || b.s() == -1 ? -a.u() : a.s() / b.s(); });
    case Opcode::Rem: return binary<T>([](T a, T b) { return b.s() == 0 || b.s() == -1 ? 0 : a.s() % b.s(); });
    case Opcode::Neg: return unary<T>([](T a) { return -a.u(); });
    case Opcode::Abs: return unary<T>([](T a) { return a.s() < 0 ? -a.u() : a.u(); });
    case Opcode::Min: return binary<T>([](T a, T b) { return a.s() < b.s() ? a : b; });
    case Opcode::Max: return binary<T>([](T a, T b) { return a.s() > b.s() ? a : b; });
    case Opcode::Eq: return comparison<T>([](T a, T b) { return a.u() == b.u(); });
    case Opcode::Ne: return comparison<T>([](T a, T b) { return a.u() != b.u(); });
    case Opcode::Lt: return comparison<T>([](T a, T b) { return a.s() < b.s(); });
    case Opcode::Le: return comparison<T>([](T a, T b) { return a.s() <= b.s(); });
    case Opcode::UDiv: return binary<T>([](T a, T b) { return b.u() == 0 ? 0 : a.u() / b.u(); });
    case Opcode::URem: return binary<T>([](T a, T b) { return b.u() == 0 ? 0 : a.u() % b.u(); });
    case Opcode::UMin: return binary<T>([](T a, T b) { return a.u() < b.u() ? a : b; });
    case Opcode::UMax: return binary<T>([](T a, T b) { return a.u() > b.u() ? a : b; });
    case Opcode::ULt: return comparison<T>([](T a, T b) { return a.u() < b.u(); });
    case Opcode::ULe: return comparison<T>([](T a, T b) { return a.u() <= b.u(); });
    case Opcode::And: return binary<T>([](T a, T b) { return a.u() & b.u(); });
    case Opcode::Or: return binary<T>([](T a, T b) { return a.u() | b.u(); });
    case Opcode::Xor: return binary<T>([](T a, T b) { return a.u() ^ b.u(); });
    case Opcode::Shl: return binary<T>([](T a, T b) { return a.u() << (b.u() & kShifts); });
    case Opcode::LShr: return binary<T>([](T a, T b) { return a.u() >> (b.u() & kShifts); });
    case Opcode::AShr: return binary<T>([](T a, T b) { return a.s() >> (b.u() & kShifts); });
    case Opcode::Clz: return unary<T>([](T a) { return T::kWidth - std::bit_width(a.u()); });
    case Opcode::Popcnt: return unary<T>([](T a) { return std::popcount(a.u()); });
    default: return nullptr;
  }
}

struct Fma {
  template <typename T>
  T operator()(T a, T b, T c) const {
    return std::fma(a, b, c);
  }
};

#if defined(__x86_64__)
// Math functions consist mostly of FMAs, for which baseline x86-64 code would call the C library in each lane.
template <typename T>
[[gnu::target("fma")]] const Step* fma_by_instruction(const Step* step, char* frame) {
  map_lanes<Fma, T, T, T, T>(*step, frame, std::make_index_sequence<3>());
  return step + 1;
}
#endif

template <typename T>
Handler fma_handler() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("fma")) return fma_by_instruction<T>;
#endif
  return map<Fma, T, T, T, T>;
}

template <typename T>
Handler on_floats(Opcode opcode) {
  switch (opcode) {
    case Opcode::Add: return binary<T>([](T a, T b) { return a + b; });
    case Opcode::Sub: return binary<T>([](T a, T b) { return a - b; });
    case Opcode::Mul: return binary<T>([](T a, T b) { return a * b; });
    case Opcode::Div: return binary<T>([](T a, T b) { return a / b; });
    case Opcode::Neg: return unary<T>([](T a) { return -a; });
    case Opcode::Abs: return unary<T>([](T a) { return std::abs(a); });
    case Opcode::Min: return binary<T>([](T a, T b) { return a < b ? a : b; });
    case Opcode::Max: return binary<T>([](T a, T b) { return a > b ? a : b; });
    case Opcode::Eq: return comparison<T>([](T a, T b) { return a == b; });
    case Opcode::Ne: return comparison<T>([](T a, T b) { return a != b; });
    case Opcode::Lt: return comparison<T>([](T a, T b) { return a < b; });
    case Opcode::Le: return comparison<T>([](T a, T b) { return a <= b; });
    case Opcode::Fma: return fma_handler<T>();
    case Opcode::Sqrt: return unary<T>([](T a) { return std::sqrt(a); });
    case Opcode::Floor: return unary<T>([](T a) { return std::floor(a); });
    case Opcode::Ceil: return unary<T>([](T a) { return std::ceil(a); });
    case Opcode::Trunc: return unary<T>([](T a) { return std::trunc(a); });
    case Opcode::RoundEven: return unary<T>([](T a) { return std::rint(a); });
    default: return nullptr;
  }
}

Handler resize_float(Scalar to, Scalar from) {
  constexpr auto kSame = [](auto x) { return x; };
  if (from == Scalar::F16) return conversion<float, _Float16>(kSame);
  if (to == Scalar::F16) return conversion<_Float16, float>(kSame);
  return to == Scalar::F64 ? conversion<double, float>(kSame) : conversion<float, double>(kSame);
}

template <typename I, typename F>
Handler between_integer_and_float(Opcode opcode) {
  switch (opcode) {
    case Opcode::SignedToFloat: return conversion<F, I>([](I x) { return x.s(); });
    case Opcode::UnsignedToFloat: return conversion<F, I>([](I x) { return x.u(); });
    case Opcode::FloatToSigned:
      return conversion<I, F>([](F x) { return x >= -0x1p63 && x < 0x1p63 ? static_cast<int64_t>(x) : 0; });
    default: return conversion<I, F>([](F x) { return x > -1 && x < 0x1p64 ? static_cast<uint64_t>(x) : 0; });
  }
}

Handler convert(Opcode opcode, Scalar to, Scalar from) {
  if (opcode == Opcode::FloatResize) return resize_float(to, from);
  if (is_float(to) || is_float(from)) {
    return with_integer(is_float(to) ? from : to, [&]<typename I>(I) {
      return with_float(is_float(to) ? to : from,
                        [&]<typename F>(F) { return between_integer_and_float<I, F>(opcode); });
    });
  }
  return with_integer(to, [&]<typename To>(To) {
    return with_integer(from, [&]<typename From>(From) {
      return opcode == Opcode::SignExtend ? conversion<To, From>([](From x) { return x.s(); })
                                          : conversion<To, From>([](From x) { return x.u(); });
    });
  });
}

}  // namespace

Handler lanewise_handler(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  if (opcode == Opcode::Select) {
    return with_integer(instruction.kind.scalar, []<typename T>(T) -> Handler {
      // Blending with a bit mask leaves no branch to mispredict.
      const auto blend = [](Bit condition, T a, T b) { return b.u() ^ ((a.u() ^ b.u()) & -condition.u()); };
      return map<decltype(blend), T, Bit, T, T>;
    });
  }
  const bool converts = opcode >= Opcode::Truncate && opcode <= Opcode::FloatToUnsigned;
  if (!converts && opcode != Opcode::Offset && (opcode < Opcode::Add || opcode > Opcode::RoundEven)) return nullptr;
  const Scalar from = instruction.operands[0]->kind.scalar;
  if (converts) return convert(opcode, instruction.kind.scalar, from);
  return is_float(from) ? with_float(from, [&]<typename T>(T) { return on_floats<T>(opcode); })
                        : with_integer(from, [&]<typename T>(T) { return on_integers<T>(opcode); });
}

}  // namespace rabbet::kernel::bytecode
