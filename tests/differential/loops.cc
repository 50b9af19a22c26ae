// Programs for the rules that restructure whole loops and scatters. Random programs are seldom large enough for those,
// or of the right form. Some of these are only nearly of that form, and the rules have to see that.

#include "differential/program.h"
#include "differential/steps.h"
#include "ir/counted_loop.h"
#include "ir/reducer.h"
#include "ir/term.h"
#include "passes/decompose.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace rabbet::differential {
namespace {

using enum ElementType;
using passes::prepended;
using passes::replaced;

Value input(Builder& builder, Program& program, Literal data) {
  program.arguments.push_back(std::move(data));
  return builder.parameter(program.arguments.back().type());
}

struct Batched {
  Value array;
  int64_t axis = 0;
};

// Reads or writes a place of each lane's own, as vmap writes that or with an iota for the lane.
Value index_by_lanes(Scope& body, Batched x, Value counters) {
  Random& random = body.random();
  const Dims& dims = x.array.dims();
  if (dims.size() < 2) return x.array;
  const int64_t lanes = dims[x.axis], indexed = x.axis == 0 ? 1 : 0;
  Value indices = body.reshape(counters, {lanes, 1});
  IndexingAxes axes = {other_axes(std::ssize(dims) - 1, Dims{0}), {indexed}, {x.axis}, {0}, {indexed}, 1};
  if (random.chance(0.4)) {
    indices = body.concatenate({body.iota(indices.type(), 0), indices}, 1);
    axes = {axes.window, {std::min(x.axis, indexed), std::max(x.axis, indexed)}, {}, {}, {x.axis, indexed}, 1};
  }
  const Value old =
      body.make(Op::Gather, {x.array, indices}, GatherAttrs{axes, replaced(replaced(dims, x.axis, 1), indexed, 1)});
  const Op op = is(old.element(), kInteger) ? Op::Add : Op::Maximum;
  return body
      .add({.op = Op::Scatter,
            .operands = {x.array, indices,
                         combine(body, old, body.broadcast(body.cast(counters, old.element()), old.dims(), {0}))},
            .attributes = ScatterAttrs{axes},
            .regions = {combining_region(op, old.element())}})
      .result();
}

// Each lane has a counter and a limit, which come last. With a mask, it stops at its own limit.
Values add_batched_loop(Scope& scope, const std::vector<Batched>& arrays, Value limits, bool has_mask) {
  Random& random = scope.random();
  Values state;
  for (const Batched& x : arrays) state.push_back(x.array);
  // The body may select by a copy of the mask, which now and then is not a true one.
  const bool has_copy = has_mask && random.chance(0.4);
  if (has_copy) state.push_back(Term(scope, limits) > (random.chance(0.8) ? 0 : -1));
  state.insert(state.end(), {scope.splat(limits.type(), 0), limits});
  const auto mask_of = [](Scope& region) {
    return region.compare(Comparison::Lt, region.parameters().end()[-2], region.parameters().back());
  };
  const auto step = [&](Scope& body) {
    const Values& carries = body.parameters();
    const Value counters = carries.end()[-2];
    Values next = carries;
    grow(body, random.between(0, 5));
    for (size_t i = 0; i < arrays.size(); ++i) {
      const Value lanes = body.broadcast(body.cast(counters, next[i].element()), next[i].dims(), {arrays[i].axis});
      next[i] = random.chance(0.25) ? index_by_lanes(body, {next[i], arrays[i].axis}, counters)
                                    : combine(body, combine(body, next[i], lanes), body.of(next[i].type()));
      if (random.chance(0.15)) next[i] = write_slice(body, next[i]);
      body.keep(next[i]);
    }
    // A carry that no trip reads.
    if (!has_mask && arrays.size() > 1 && carries[0].dims() == carries[1].dims()) {
      Term costly = Term(body, next[0]).to(S32);
      for (int i = 0; i < 8; ++i) costly = costly * costly + 1;
      next[1] = costly.to(carries[1].element());
    }
    next.end()[-2] = Term(body, counters) + 1;
    if (!has_mask) return next;
    const Term mask(body, has_copy ? carries[arrays.size()] : mask_of(body)), counted(body, next.end()[-2]);
    if (has_copy)
      next[arrays.size()] =
          mask & counted.is(random.chance(0.8) ? Comparison::Lt : Comparison::Le, mask.with(carries.back()));
    next.end()[-2] = mask.select(counted, mask.with(counters));
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (random.chance(0.95))
        next[i] = body.select(mask.broadcast(next[i].dims(), {arrays[i].axis}), next[i], carries[i]);
    }
    return next;
  };
  Scope body(scope, types_of(state)), condition(scope, types_of(state));
  const GraphPtr trip = body.finish(step(body));
  if (!has_mask)
    return counted_loop(scope, 12, state,
                        [&](Builder& region, Value, const Values& now) { return region.splice(*trip, now); });
  const GraphPtr goes_on = condition.finish({condition.reduce(Op::Or, mask_of(condition), {0})});
  return scope.add({.op = Op::While, .operands = state, .regions = {goes_on, trip}}).results();
}

Program batched_program(Random& random) {
  const int64_t lanes = random.one_of({7, 40, 64, 101, 256});
  const Profile profile = {.elements = {random.one_of({F32, F64, S32, S32}), random.one_of({F32, S32, U8, BF16})},
                           .lengths = {lanes, random.one_of({1, 2, 3, 4}), random.one_of({3, 5, 17, 33})},
                           .size_limit = 10'000};
  Program program;
  Scope scope(random, profile, program.arguments);
  std::vector<Batched> arrays;
  for (int64_t count = random.between(1, 3); count > 0; --count) {
    Dims dims = {random.one_of({3, 4, 9, 18}), random.one_of({2, 3, 8, 33})};
    dims.resize(arrays.empty() ? 2 : random.between(0, 2));
    if (arrays.empty()) dims[0] = std::max(dims[0], profile.size_limit / 2 / lanes / dims[1]);
    const int64_t axis = random.chance(0.7) ? 0 : random.between(0, std::ssize(dims));
    dims.insert(dims.begin() + axis, lanes);
    if (!arrays.empty() && random.chance(0.2)) {
      arrays.push_back(arrays.back());
      continue;
    }
    arrays.push_back({scope.of({scope.pick_element(kInteger | kFloat), dims}), axis});
  }
  const Value limits =
      input(scope, program, testing::random_integers(random, {S32, {lanes}}, 0, random.one_of({1, 6})));
  Values results = add_batched_loop(scope, arrays, limits, random.chance(0.6));
  if (random.chance(0.4)) {
    // A costly branch, which runs of lanes take.
    const Term lane(scope, scope.iota(limits.type(), 0));
    const Term takes = (lane > static_cast<double>(random.between(-1, lanes))) & (lane.with(limits) > 0);
    const Value mask = scope.broadcast(takes, results[0].dims(), {arrays[0].axis});
    results = {random.chance(0.5) ? scope.select(mask, results[0], arrays[0].array)
                                  : scope.select(mask, arrays[0].array, results[0])};
  }
  program.module = module_of(scope.finish(results));
  return program;
}

// `x`, moved a few rows along `axis` by one of the ways that there are to treat its ends.
Term shifted(Random& random, Term x, int64_t axis) {
  Builder& builder = x.builder();
  const int64_t length = x.dims()[axis], by = random.between(1, std::min<int64_t>(2, length));
  const auto rows = [&](int64_t start, int64_t limit) { return builder.slice_axis(x, axis, start, limit); };
  const auto set = [&](Value array, Value block, int64_t start) {
    Values starts(x.type().rank(), builder.splat(Type{S32, {}}, 0));
    starts[axis] = builder.splat(Type{S32, {}}, static_cast<double>(start));
    return x.with(builder.dynamic_update_slice(array, block, starts));
  };
  const Dims none(x.type().rank());
  const Value one = builder.splat(Type{S32, {}}, 1);
  switch (random.between(0, 40) / 4) {
    case 0: return x.with(builder.concatenate({rows(by, length), rows(0, by)}, axis));
    case 1: return x.with(builder.concatenate({rows(length - by, length), rows(0, length - by)}, axis));
    case 2: return x.with(builder.concatenate({rows(0, by), rows(0, length - by)}, axis));
    case 3: return x.with(builder.pad(rows(by, length), one, {none, replaced(none, axis, by), none}));
    case 4: return x.with(builder.pad(x, one, {replaced(none, axis, by), replaced(none, axis, -by), none}));
    case 5: return set(x, rows(0, length - by), by);
    case 6: return set(x.filled(0), rows(by, length), 0);
    case 7: return set(x, rows(0, by), length - by);
    case 8: return set(x, rows(length - by, length), random.chance(0.8) ? 0 : (length - by) / 2);
    case 9: {
      Window window(x.type().rank());
      window[axis] = {.size = by + 1, .pad_low = 1, .pad_high = by - 1};
      return x.with(
          builder.add({Op::ReduceWindow, {x, one}, {}, window, {combining_region(Op::Maximum, S32)}}).result());
    }
    default:
      return x.with(random.chance(0.5) ? builder.reverse(x, {axis})
                                       : builder.broadcast(rows(0, 1), x.dims(), all_axes(x.type().rank())));
  }
}

}  // namespace

Program generate_batched_loop(uint64_t seed) {
  Random random(seed);
  // Few random bodies leave the batch alone, so most seeds look for one that does.
  for (int attempts = random.chance(0.2) ? 0 : 20;; --attempts) {
    Program program = batched_program(random);
    const GraphPtr optimized = attempts > 0 ? passes::optimize(program.module.entry) : nullptr;
    if (!optimized || passes::slice_batched_loops(optimized, {32, 1 << 19}) != optimized) return program;
  }
}

Program generate_stencil(uint64_t seed) {
  Random random(seed);
  Dims dims = random.one_of<Dims>({{40'000}, {36'007}, {12'000, 3}, {4001, 9}, {6400, 2, 3}});
  if (random.chance(0.15)) dims = prepended<int64_t>(2, dims);
  Program program;
  Builder builder("main");
  Values state;
  for (int64_t count = random.between(2, 3); count > 0; --count)
    state.push_back(input(builder, program, testing::random_integers(random, {S32, dims}, 0, 1000)));
  const auto step = [&](Builder& body, Value counter, Values fields) {
    const auto any_field = [&] { return Term(body, random.one_of(fields)); };
    for (size_t i = 0; i + 1 < fields.size(); ++i) {
      Term sum(body, fields[i]);
      for (int64_t terms = random.between(1, 3); terms > 0; --terms) {
        const int64_t axis = random.chance(0.6) ? (dims[0] == 2 ? 1 : 0) : random.between(0, std::ssize(dims) - 1);
        sum = sum * 3 + shifted(random, any_field(), axis);
      }
      if (random.chance(0.3)) sum = sum + sum.with(body.iota(sum.type(), 0)) * sum.with(counter).broadcast(dims);
      fields[i] = random.chance(0.3) ? shifted(random, sum, 0) : sum;
    }
    return fields;
  };
  program.module = module_of(builder.finish(counted_loop(builder, random.one_of({4, 9, 17, 23}), state, step)));
  return program;
}

Program generate_segments(uint64_t seed) {
  Random random(seed);
  const Dims row = random.one_of<Dims>({{}, {}, {}, {3}, {16}, {2, 9}, {70}});
  const Dims places = random.chance(0.8) ? Dims{random.one_of({1, 5, 130, 1000})} : Dims{12, 13};
  const int64_t count = std::max(product(places), random.one_of({5000, 20'011, 70'000}) / product(row));
  const ElementType element = random.one_of({F32, F32, F64, S32, S8, C64});
  const Op op = is(element, kComplex) || random.chance(0.6) ? Op::Add : random.one_of({Op::Maximum, Op::Minimum});

  const Type index_type = {random.chance(0.7) ? S32 : S64, {count, std::ssize(places)}};
  Literal ids = testing::random_integers(random, index_type, -1, random.chance(0.8) ? places[0] : 1);
  const bool is_sorted = random.chance(0.4);
  for (int64_t i = 0; i < count && is_sorted; ++i)
    ids.set_bits(i * std::ssize(places), static_cast<uint32_t>(i * i / count * (places[0] + 1) / count));
  Program program;
  Builder builder("main");
  const auto small = [&](const Dims& dims) {
    return input(builder, program, testing::random_integers(random, {element, dims}, 0, 3));
  };
  const Values state = {small(concatenated(places, row)), small(prepended(count, row)),
                        input(builder, program, std::move(ids))};

  const Dims indexed = all_axes(std::ssize(places));
  const IndexingAxes axes = {other_axes(std::ssize(row) + 1, Dims{0}), indexed, {}, {}, indexed, 1};
  const ScatterAttrs attrs = {axes, is_sorted || random.chance(0.2)};
  const auto step = [&](Builder& body, Value /*counter*/, Values now) {
    const Value others = body.reverse(now[2], {0});
    const GatherAttrs gather = {axes, concatenated(Dims(places.size(), 1), row)};
    const Term read(body, body.add({.op = Op::Gather, .operands = {now[0], others}, .attributes = gather}).result());
    // Whole numbers that stay small, so that no order rounds.
    const Term bit =
        (is(element, kComplex) ? read.apply(Op::Real) : read).to(S32) & read.with(body.splat(read.type().with(S32), 1));
    const Value updates = random.chance(0.7) ? Value(bit.to(element) * read.with(now[1])) : now[1];
    now[0] = body.add({Op::Scatter, {now[0], now[2], updates}, {}, attrs, {combining_region(op, element)}}).result();
    return now;
  };
  const Values results = random.chance(0.4) ? counted_loop(builder, 9, state, step) : step(builder, {}, state);
  program.module = module_of(builder.finish({results[0]}));
  return program;
}

}  // namespace rabbet::differential
