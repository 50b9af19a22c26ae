// Each function lists the arguments of a routine, in LAPACK's order, given the arrays in jaxlib's.

#include "runtime/lapack/routines.h"

#include <dlfcn.h>

#include <algorithm>

#include "base/stack.h"
#include "runtime/buffer.h"
#include "runtime/lapack/call.h"

namespace rabbet::runtime::lapack {
namespace {

using Kind = Argument::Kind;
constexpr ElementType kInt = ElementType::S32;

const Argument kAbsent(Kind::Absent, 0);

int64_t leading(int64_t rows) { return std::max<int64_t>(rows, 1); }
Argument work(ElementType element) { return {Kind::Work, 0, 0, element}; }
Argument scratch(ElementType element, int64_t count) { return {Kind::Scratch, -1, (count + 1) * byte_width(element)}; }
Argument if_complex(const Call& call, const Argument& argument) { return call.is_complex ? argument : kAbsent; }

std::pair<int64_t, int64_t> matrix(const Call& call, size_t operand = 0) {
  const Dims dims = call.operand_dims(operand, 2);
  return {dims[0], dims[1]};
}

support::LapackExtras if_finite(const Call& call, char part = 'A') {
  return {.finite_part = part, .rows = matrix(call).first, .columns = matrix(call).second};
}

Recipe trsm(Call& c) {
  const auto [m, n] = matrix(c, 1);
  const char side = c.letter("side", "LR");
  const int64_t k = side == 'L' ? m : n;
  return {{side, c.letter("uplo", "LU"), c.letter("trans_x", "NTC"), c.letter("diag", "NU"), m, n,
           Argument(Kind::One, 0, 0, c.element), c.operand(0, c.element, {k, k}), leading(k),
           c.updated(1, 0, c.element, {m, n}), leading(m)}};
}

Recipe getrf(Call& c) {
  const auto [m, n] = matrix(c);
  return {{m, n, c.updated(0, 0, c.element, {m, n}), leading(m), c.result(1, kInt, {std::min(m, n)}), c.status(2)}};
}

Recipe potrf(Call& c) {
  const int64_t n = matrix(c).first;
  return {{c.letter("uplo", "LU"), n, c.updated(0, 0, c.element, {n, n}), leading(n), c.status(1)}};
}

Recipe geqrf(Call& c) {
  const auto [m, n] = matrix(c);
  return {{m, n, c.updated(0, 0, c.element, {m, n}), leading(m), c.result(1, c.element, {std::min(m, n)}),
           work(c.element), scratch(kInt, 1)}};
}

Recipe geqp3(Call& c) {
  const auto [m, n] = matrix(c);
  return {{m, n, c.updated(0, 0, c.element, {m, n}), leading(m), c.updated(1, 1, kInt, {n}),
           c.result(2, c.element, {std::min(m, n)}), work(c.element), if_complex(c, scratch(c.real, 2 * n)),
           scratch(kInt, 1)}};
}

Recipe orgqr(Call& c) {
  const auto [m, n] = matrix(c);
  const int64_t k = c.operand_dims(1, 1)[0];
  c.require(m >= n && n >= k, "there must be no more reflectors than columns, and no more columns than rows");
  return {{m, n, k, c.updated(0, 0, c.element, {m, n}), leading(m), c.operand(1, c.element, {k}), work(c.element),
           scratch(kInt, 1)}};
}

Recipe ormqr(Call& c) {
  const auto [m, n] = matrix(c, 2);
  const bool is_left = c.option("left") != 0;
  const int64_t order = is_left ? m : n, columns = matrix(c).second, k = c.operand_dims(1, 1)[0];
  c.require(k <= std::min(order, columns), "there must be no more reflectors than rows or columns");
  const char adjoint = c.is_complex ? 'C' : 'T';
  return {{is_left ? 'L' : 'R', c.option("transpose") != 0 ? adjoint : 'N', m, n, k, c.copy(0, {order, columns}),
           leading(order), c.operand(1, c.element, {k}), c.updated(2, 0, c.element, {m, n}), leading(m),
           work(c.element), scratch(kInt, 1)}};
}

template <bool divides>
Recipe svd(Call& c) {
  const auto [m, n] = matrix(c);
  const char mode = c.letter("mode", "ASN");
  const int64_t k = std::min(m, n);
  const bool is_full = mode == 'A' || (mode == 'N' && c.result_dims(2, 2)[1] + c.result_dims(3, 2)[0] == m + n);
  const int64_t u_columns = is_full ? m : k, v_columns = is_full ? n : k;
  const int64_t reals = divides && mode != 'N' ? k * (5 * k + 2 * std::max(m, n) + 7) : 7 * k;
  return {
      {mode, divides ? kAbsent : mode, m, n, c.updated(0, 0, c.element, {m, n}), leading(m), c.result(1, c.real, {k}),
       c.result(2, c.element, {m, u_columns}), leading(m), c.result(3, c.element, {v_columns, n}), leading(v_columns),
       work(c.element), if_complex(c, scratch(c.real, reals)), divides ? scratch(kInt, 8 * k) : kAbsent, c.status(4)},
      if_finite(c)};
}

Recipe syevd(Call& c) {
  const int64_t n = matrix(c).first;
  const char uplo = c.letter("uplo", "LU");
  return {{c.letter("mode", "NV"), uplo, n, c.updated(0, 0, c.element, {n, n}), leading(n), c.result(1, c.real, {n}),
           work(c.element), if_complex(c, work(c.real)), work(kInt), c.status(2)},
          if_finite(c, uplo)};
}

Recipe geev(Call& c) {
  const int64_t n = matrix(c).first;
  const size_t left = c.is_complex ? 1 : 2;
  const ElementType complex = complex_type(c.real);
  Recipe recipe = {{c.letter("compute_left", "NV"), c.letter("compute_right", "NV"), n, c.copy(0, {n, n}), leading(n),
                    c.result(0, c.element, {n}), c.is_complex ? kAbsent : c.result(1, c.element, {n}),
                    c.result(left, complex, {n, n}), leading(n), c.result(left + 1, complex, {n, n}), leading(n),
                    work(c.element), if_complex(c, scratch(c.real, 2 * n)), c.status(left + 2)},
                   if_finite(c)};
  recipe.extras.unpacks_eigenvectors = c.is_complex ? 0 : 1;
  return recipe;
}

Recipe gees(Call& c) {
  const int64_t n = matrix(c).first;
  const size_t selected = c.is_complex ? 3 : 4;
  const Argument unused = scratch(kInt, n);
  return {{c.letter("mode", "NV"), c.letter("sort", "N"), unused, n, c.updated(0, 0, c.element, {n, n}), leading(n),
           c.status(selected), c.result(2, c.element, {n}), c.is_complex ? kAbsent : c.result(3, c.element, {n}),
           c.result(1, c.element, {n, n}), leading(n), work(c.element), if_complex(c, scratch(c.real, n)), unused,
           c.status(selected + 1)},
          if_finite(c)};
}

Recipe gehrd(Call& c) {
  const int64_t n = matrix(c).first, low = c.option("low"), high = c.option("high");
  c.require(1 <= low && low <= high && high <= n, "low and high must be rows, in order");
  return {{n, low, high, c.updated(0, 0, c.element, {n, n}), leading(n), c.result(1, c.element, {n - 1}),
           work(c.element), c.status(2)}};
}

Recipe sytrd(Call& c) {
  const int64_t n = matrix(c).first;
  return {{c.letter("uplo", "LU"), n, c.updated(0, 0, c.element, {n, n}), leading(n), c.result(1, c.real, {n}),
           c.result(2, c.real, {n - 1}), c.result(3, c.element, {n - 1}), work(c.element), c.status(4)}};
}

// JAX pads the subdiagonal at its front.
Recipe gtsv(Call& c) {
  const auto [n, columns] = matrix(c, 3);
  Argument below = c.updated(0, 0, c.element, {n});
  below.offset = byte_width(c.element);
  return {{n, columns, below, c.updated(1, 1, c.element, {n}), c.updated(2, 2, c.element, {n}),
           c.updated(3, 3, c.element, {n, columns}), leading(n), c.status(4)}};
}

struct Routine {
  std::string_view real_name, complex_name;
  Recipe (*describe)(Call&);
};

constexpr Routine kRoutines[] = {
    {"gees", "gees", gees},    {"geev", "geev", geev},        {"gehrd", "gehrd", gehrd},      {"geqp3", "geqp3", geqp3},
    {"geqrf", "geqrf", geqrf}, {"gesdd", "gesdd", svd<true>}, {"gesvd", "gesvd", svd<false>}, {"getrf", "getrf", getrf},
    {"gtsv", "gtsv", gtsv},    {"orgqr", "ungqr", orgqr},     {"ormqr", "unmqr", ormqr},      {"potrf", "potrf", potrf},
    {"syevd", "heevd", syevd}, {"sytrd", "hetrd", sytrd},     {"trsm", "trsm", trsm},
};

void* find_in_library(const std::string& symbol) {
  static void* const library = [] {
    void* opened = nullptr;
    for (const char* name : {"liblapack.so.3", "libopenblas.so.0", "liblapack.so"}) {
      if (opened == nullptr) opened = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    }
    return opened;
  }();
  return library != nullptr ? dlsym(library, symbol.c_str()) : nullptr;
}

class Bound final : public CustomCall {
 public:
  Bound(const Node& node, Invocation invocation)
      : invocation_(std::move(invocation)), stack_bytes_(foreign_stack_bytes(node)) {}

  void run(void* const* buffers, const UserData* /*user_data*/) const override {
    const Storage scratch(PoolAllocator::shared(), invocation_.call.scratch_bytes);
    with_stack(stack_bytes_,
               [&] { support::call_lapack(invocation_.routine, invocation_.call, buffers, scratch.data()); });
  }

 private:
  Invocation invocation_;
  int64_t stack_bytes_;
};

// The routine that a custom call names, such as "dgetrf" for lapack_dgetrf_ffi.
struct Target {
  std::string name;
  ElementType element;
  const Routine* routine;
};

std::optional<Target> target_of(const Node& node) {
  using enum ElementType;
  constexpr std::pair<char, ElementType> kPrefixes[] = {{'s', F32}, {'d', F64}, {'c', C64}, {'z', C128}};
  const std::string& target = node.attrs<CustomCallAttrs>().target;
  if (!target.starts_with("lapack_")) return std::nullopt;
  for (const auto& [prefix, element] : kPrefixes) {
    for (const Routine& routine : kRoutines) {
      const std::string name = prefix + std::string(is(element, kComplex) ? routine.complex_name : routine.real_name);
      if (target == "lapack_" + name + "_ffi") return Target{name, element, &routine};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Invocation> invocation_of(const Node& node) {
  const std::optional<Target> target = target_of(node);
  if (!target) return std::nullopt;
  const std::string symbol = target->name + '_';
  const auto address = reinterpret_cast<support::LapackRoutine>(find_in_library(symbol));
  if (address == nullptr) {
    throw unimplemented(node.location, "{} needs LAPACK. On Debian or Ubuntu: sudo apt-get install libopenblas0",
                        node.attrs<CustomCallAttrs>().target);
  }
  Call call(node, target->element);
  const Recipe recipe = target->routine->describe(call);
  return Invocation{symbol, address, call.finish(address, recipe)};
}

std::optional<support::LapackCall> iterative_call_of(const Node& node) {
  const std::optional<Target> target = target_of(node);
  if (!target) return std::nullopt;
  try {
    Call call(node, target->element);
    const Recipe recipe = target->routine->describe(call);
    return recipe.extras.finite_part != 0 ? std::optional(call.arrays(recipe)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // A call that looks unusual is for its handler to judge.
  }
}

std::unique_ptr<CustomCall> bind_routine(const Node& node) {
  std::optional<Invocation> invocation = invocation_of(node);
  return invocation ? std::make_unique<Bound>(node, *std::move(invocation)) : nullptr;
}

}  // namespace rabbet::runtime::lapack
