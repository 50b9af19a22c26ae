// Deep chains of ops that only move elements. Fused, such a chain is one index expression, which grows with each link.

#include "base/arithmetic.h"
#include "differential/program.h"
#include "differential/steps.h"
#include "passes/rewriting.h"

namespace rabbet::differential {
namespace {

// Shares the elements out among new axes, and permutes those.
Value interleave(Builder& builder, Random& random, Value x) {
  Dims dims = {x.type().size()};
  for (int64_t splits = random.one_of({1, 1, 2, 3}); splits > 0; --splits) {
    const int64_t factor = largest_divisor(dims.back(), random.one_of({2, 3, 7, 10, 30, 64, 1000}));
    dims.back() /= factor;
    dims.insert(dims.begin(), factor);
  }
  return builder.transpose(builder.reshape(x, dims), random.permutation(std::ssize(dims)));
}

// Each link keeps the size, and nearly all keep every element.
Value add_link(Builder& builder, Random& random, Value x) {
  const int64_t axis = random.between(0, x.type().rank() - 1), length = x.dims()[axis];
  const int64_t shift = random.between(0, length - 1), kind = random.between(0, 19);
  if (kind < 15) return interleave(builder, random, x);
  if (kind < 17) return builder.reverse(x, {axis});
  if (kind < 19)
    return builder.concatenate({builder.slice_axis(x, axis, shift, length), builder.slice_axis(x, axis, 0, shift)},
                               axis);
  const Dims none(x.type().rank());
  const Value even = builder.slice(x, none, x.dims(), passes::replaced(Dims(none.size(), 1), axis, 2));
  return builder.pad(even, builder.splat(Type{x.element(), {}}, 1),
                     {none, passes::replaced(none, axis, 1 - length % 2), passes::replaced(none, axis, 1)});
}

Value chain_from(Builder& builder, Random& random, Value x, int64_t links) {
  for (; links > 0; --links) x = add_link(builder, random, x);
  return x;
}

}  // namespace

void add_chain(Scope& scope) {
  const Value x = scope.array();
  if (x.type().size() > 0) scope.keep(chain_from(scope, scope.random(), x, scope.random().between(3, 24)));
}

Program generate_long_chain(uint64_t seed) {
  Random random(seed);
  const Type type = {ElementType::S32, {random.one_of({1'000'000, 1 << 20, 1'081'080})}};
  Builder builder("main");
  const Value x = random.chance(0.5) ? builder.parameter(type) : builder.iota(type, 0);
  Program program = {module_of(builder.finish({chain_from(builder, random, x, random.between(5, 30))}))};
  if (!program.module.parameters.empty()) program.arguments = {testing::random_integers(random, type, 0, INT32_MAX)};
  return program;
}

}  // namespace rabbet::differential
