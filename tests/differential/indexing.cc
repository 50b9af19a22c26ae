#include <algorithm>

#include "differential/steps.h"
#include "ir/reducer.h"

namespace rabbet::differential {
namespace {

// All that a gather or scatter needs besides its data.
struct Indexing {
  IndexingAxes axes;
  Dims slice_sizes;
  Value indices;
  Dims dims;               // Of gather's result, or scatter's updates.
  bool ascending = false;  // Whether the indices are sorted and unique.
};

Dims pick_slice_sizes(Scope& scope, const Dims& dims) {
  Dims sizes = dims;
  for (const int64_t axis : scope.pick_axes(std::ssize(dims), 0.6)) {
    sizes[axis] = std::min(dims[axis], scope.random().chance(0.5) ? 1 : scope.pick_length(dims[axis]));
  }
  return sizes;
}

Values pick_starts(Scope& scope, const Dims& dims, const Dims& sizes, Value counter) {
  const ElementType element = counter ? counter.element() : scope.pick_index_element();
  Values starts;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const int64_t slack = dims[axis] - sizes[axis];
    if (slack == 0 && scope.random().chance(0.8)) {
      starts.push_back(scope.splat(Type{element, {}}, 0));
    } else {
      starts.push_back(counter && scope.random().chance(0.7) ? counter : scope.indices(element, {}, slack));
    }
  }
  return starts;
}

// Makes each axis of the operand a batching, a collapsed or a window axis. Returns the sizes of the last kind.
Dims assign_operand_axes(Scope& scope, const Dims& dims, Indexing& indexing) {
  Random& random = scope.random();
  IndexingAxes& axes = indexing.axes;
  indexing.slice_sizes = pick_slice_sizes(scope, dims);
  Dims window_sizes;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    int64_t& size = indexing.slice_sizes[axis];
    if (dims[axis] > 0 && random.chance(0.15)) {
      axes.operand_batching.push_back(axis);
      size = 1;
    } else if (dims[axis] > 0 && random.chance(axis == 0 ? 0.7 : 0.3)) {
      axes.collapsed.push_back(axis);
      if (random.chance(0.95)) axes.indexed.push_back(axis);
      size = 1;
    } else {
      window_sizes.push_back(size);
      if (random.chance(size < dims[axis] ? 0.7 : 0.1)) axes.indexed.push_back(axis);
    }
  }
  if (random.chance(0.3)) axes.indexed = pick(axes.indexed, random.permutation(std::ssize(axes.indexed)));
  return window_sizes;
}

Value evenly_spaced(Scope& scope, const Type& type) {
  const Value step = scope.splat(type, scope.random().one_of({1, 1, 2}));
  const Value first = scope.splat(type, scope.random().one_of({0, 0, 1, -1}));
  return scope.binary(Op::Add, scope.binary(Op::Multiply, scope.iota(type, 0), step), first);
}

// Makes the indices, with the axes of the batch in any order. Returns their sizes.
Dims make_indices(Scope& scope, const Dims& dims, int64_t window_size, Indexing& indexing) {
  Random& random = scope.random();
  IndexingAxes& axes = indexing.axes;
  const Dims batching = pick(dims, axes.operand_batching);
  const Dims sizes = concatenated(
      batching, scope.pick_dims(random.one_of({0, 1, 1, 1, 2}), scope.room(concatenated(batching, Dims{window_size}))));
  const int64_t rank = std::ssize(sizes);
  const Dims order = random.permutation(rank);
  const Dims batch = pick(sizes, order);

  axes.index_vector = random.chance(0.7) ? rank : random.between(0, rank);
  for (size_t i = 0; i < batching.size(); ++i) {
    const int64_t axis = inverse_permutation(order)[i];
    axes.indices_batching.push_back(axis < axes.index_vector ? axis : axis + 1);
  }
  Dims index_dims = batch;
  if (axes.indexed.size() != 1 || axes.index_vector != rank || random.chance(0.7)) {
    index_dims.insert(index_dims.begin() + axes.index_vector, std::ssize(axes.indexed));
  }

  const int64_t axis = axes.indexed.empty() ? -1 : random.one_of(axes.indexed);
  indexing.ascending =
      rank == 1 && axes.index_vector == 1 && axis >= 0 && indexing.slice_sizes[axis] == 1 && random.chance(0.15);
  indexing.indices = indexing.ascending ? evenly_spaced(scope, {ElementType::S32, index_dims})
                                        : scope.indices(scope.pick_index_element(), index_dims,
                                                        axis < 0 ? 0 : dims[axis] - indexing.slice_sizes[axis]);
  return batch;
}

Indexing pick_indexing(Scope& scope, const Dims& dims) {
  Indexing indexing;
  const Dims window = assign_operand_axes(scope, dims, indexing);
  const Dims batch = make_indices(scope, dims, product(window), indexing);
  const int64_t rank = std::ssize(window) + std::ssize(batch);
  Dims& window_axes = indexing.axes.window;
  window_axes = scope.random().chance(0.6) ? all_axes(rank) : scope.random().permutation(rank);
  window_axes.erase(window_axes.begin(), window_axes.begin() + std::ssize(batch));
  std::ranges::sort(window_axes);
  indexing.dims =
      pick(concatenated(batch, window), inverse_permutation(concatenated(other_axes(rank, window_axes), window_axes)));
  return indexing;
}

// Whether overlapping windows meet in one order, be the updates taken element by element or window by window.
bool has_one_order(const Indexing& indexing) {
  const IndexingAxes& axes = indexing.axes;
  const bool windows_last = axes.window.empty() || axes.window[0] + axes.window.size() == indexing.dims.size();
  return windows_last || product(pick(indexing.slice_sizes, axes.indexed)) <= 1;
}

GraphPtr replacing_region(const Values& inputs) {
  Builder builder;
  Values updates;
  for (const Value input : inputs) builder.parameter({input.element(), {}});
  for (const Value input : inputs) updates.push_back(builder.parameter({input.element(), {}}));
  return builder.finish(updates);
}

Op pick_update(Random& random, ElementType element, bool in_order) {
  using enum Op;
  if (is(element, kPred)) return random.one_of({And, Or, Xor});
  if (is(element, kComplex)) return Add;
  if (!in_order && is(element, kFloat)) return random.one_of({Maximum, Minimum});
  return random.one_of({Add, Add, Add, Multiply, Maximum, Minimum, in_order ? Subtract : Add});
}

}  // namespace

Value read_slice(Scope& scope, Value x, Value counter) {
  const Dims sizes = pick_slice_sizes(scope, x.dims());
  return scope.dynamic_slice(x, pick_starts(scope, x.dims(), sizes, counter), sizes);
}

Value write_slice(Scope& scope, Value x, Value counter) {
  Random& random = scope.random();
  const Dims sizes = pick_slice_sizes(scope, x.dims());
  const Values starts = pick_starts(scope, x.dims(), sizes, counter);
  Value update = scope.of({x.element(), sizes});
  if (random.chance(0.5)) {
    // The update reads the array that it changes: in the same place, in another, or backwards.
    Value old = scope.dynamic_slice(x, random.chance(0.5) ? starts : pick_starts(scope, x.dims(), sizes, {}), sizes);
    if (random.chance(0.25)) old = scope.reverse(old, all_axes(x.type().rank()));
    update = random.chance(0.25) ? old : combine(scope, old, update);
  }
  return scope.dynamic_update_slice(x, update, starts);
}

Value gather_from(Scope& scope, Value x) {
  const Indexing indexing = pick_indexing(scope, x.dims());
  return scope.make(Op::Gather, {x, indexing.indices},
                    GatherAttrs{indexing.axes, indexing.slice_sizes, indexing.ascending});
}

Values scatter_into(Scope& scope, const Values& inputs) {
  Random& random = scope.random();
  const Indexing indexing = pick_indexing(scope, inputs[0].dims());
  const bool in_order = has_one_order(indexing);
  Values operands = inputs;
  operands.push_back(indexing.indices);
  std::vector<Op> ops;
  for (const Value input : inputs) {
    if (!in_order && is(input.element(), kComplex)) return inputs;
    operands.push_back(scope.of({input.element(), indexing.dims}));
    ops.push_back(pick_update(random, input.element(), in_order));
  }
  const GraphPtr region = in_order && random.chance(0.4) ? replacing_region(inputs) : pairwise_region(ops, inputs);
  // That indices are sorted is only a hint to Rabbet, so it need not be true.
  const ScatterAttrs attrs{indexing.axes, indexing.ascending || indexing.dims.size() % 2 == 1, indexing.ascending};
  Node scatter = {.op = Op::Scatter, .operands = operands, .attributes = attrs, .regions = {region}};
  const ElementType element = inputs[0].element();
  if (combiner_of(*region) != Op::Add || !is(element, kFloat | kComplex)) return scope.add(scatter).results();

  // A sum of floats may be reassociated, with what it is added to as well. So its terms are small, and the sum of its
  // result with another array is kept out of its sight.
  const ElementType exact = is_narrow_float(element) ? ElementType::F32 : element;
  for (const size_t i : {0, 2}) scatter.operands[i] = scope.make_small(scope.convert(operands[i], exact));
  scatter.regions = {combining_region(Op::Add, exact)};
  return {scope.make(Op::Barrier, {scope.cast(scope.add(scatter).result(), element)}, {})};
}

Value add_scattered(Scope& scope, Value total) {
  if (is_narrow_float(total.element())) total = scope.convert(total, ElementType::F32);
  total = scope.make_small(total);
  const Value zeros = scope.splat(total.type(), 0);
  Value sparse;
  for (int64_t count = scope.random().between(1, 3); count > 0; --count) {
    const Indexing indexing = pick_indexing(scope, total.dims());
    const Value part = scope
                           .add({.op = Op::Scatter,
                                 .operands = {zeros, indexing.indices, scope.small({total.element(), indexing.dims})},
                                 .attributes = ScatterAttrs{indexing.axes},
                                 .regions = {combining_region(Op::Add, total.element())}})
                           .result();
    sparse = sparse ? scope.binary(Op::Add, sparse, part) : part;
  }
  return scope.make(Op::Barrier, {scope.binary(Op::Add, total, sparse)}, {});
}

}  // namespace rabbet::differential
