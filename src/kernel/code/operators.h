#pragma once

#include <concepts>
#include <type_traits>

#include "kernel/code/builder.h"

// Arithmetic on Val as it is written in C++. A number beside a Val takes that Val's scalar type.

namespace rabbet::kernel {

template <typename T>
concept Operand = std::same_as<T, Val> || std::is_arithmetic_v<T>;
template <typename A, typename B>
concept Operands = Operand<A> && Operand<B> && (std::same_as<A, Val> || std::same_as<B, Val>);

inline Val like(Val, Val x) { return x; }
template <typename T>
  requires std::is_arithmetic_v<T>
Val like(Val model, T number) {
  Builder& builder = model.builder();
  return is_float(model.scalar()) ? builder.real(model.scalar(), static_cast<double>(number))
                                  : builder.integer(model.scalar(), static_cast<int64_t>(number));
}

template <typename A, typename B>
  requires Operands<A, B>
Val apply(Opcode opcode, A a, B b) {
  if constexpr (std::same_as<A, Val>) {
    return a.builder().apply(opcode, a, like(a, b));
  } else {
    return b.builder().apply(opcode, like(b, a), b);
  }
}

#define RABBET_BINARY(name, opcode, first, second) \
  template <typename A, typename B>                \
    requires Operands<A, B>                        \
  Val name(A a, B b) {                             \
    return apply(Opcode::opcode, first, second);   \
  }
RABBET_BINARY(operator+, Add, a, b)
RABBET_BINARY(operator-, Sub, a, b)
RABBET_BINARY(operator*, Mul, a, b)
RABBET_BINARY(operator/, Div, a, b)
RABBET_BINARY(operator&, And, a, b)
RABBET_BINARY(operator|, Or, a, b)
RABBET_BINARY(operator^, Xor, a, b)
RABBET_BINARY(operator<<, Shl, a, b)
RABBET_BINARY(operator<, Lt, a, b)
RABBET_BINARY(operator<=, Le, a, b)
RABBET_BINARY(operator>, Lt, b, a)
RABBET_BINARY(operator>=, Le, b, a)
RABBET_BINARY(eq, Eq, a, b)
RABBET_BINARY(ne, Ne, a, b)
RABBET_BINARY(ult, ULt, a, b)
RABBET_BINARY(ule, ULe, a, b)
RABBET_BINARY(lshr, LShr, a, b)
RABBET_BINARY(ashr, AShr, a, b)
RABBET_BINARY(min, Min, a, b)
RABBET_BINARY(max, Max, a, b)
RABBET_BINARY(umin, UMin, a, b)
#undef RABBET_BINARY

inline Val apply(Opcode opcode, Val x) { return x.builder().apply(opcode, x); }
inline Val operator-(Val x) { return apply(Opcode::Neg, x); }
inline Val operator~(Val x) { return x ^ -1; }
inline Val abs(Val x) { return apply(Opcode::Abs, x); }
inline Val sqrt(Val x) { return apply(Opcode::Sqrt, x); }
inline Val is_nan(Val x) { return ne(x, x); }
inline Val bitcast(Val x, Scalar to) { return x.builder().cast(Opcode::Bitcast, x, to); }

template <Operand B, Operand C>
Val fma(Val a, B b, C c) {
  return a.builder().apply(Opcode::Fma, a, like(a, b), like(a, c));
}

template <typename A, typename B>
  requires Operands<A, B>
Val select(Val condition, A a, B b) {
  if constexpr (std::same_as<A, Val>) {
    return a.builder().apply(Opcode::Select, condition, a, like(a, b));
  } else {
    return b.builder().apply(Opcode::Select, condition, like(b, a), b);
  }
}

}  // namespace rabbet::kernel
