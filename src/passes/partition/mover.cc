#include "passes/partition/mover.h"

#include <algorithm>

#include "ir/collectives.h"
#include "ir/reducer.h"
#include "ir/term.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

size_t common_length(const Dims& a, const Dims& b) { return std::ranges::mismatch(a, b).in1 - a.begin(); }

Dims all_digits_of(const Split& split) {
  Dims digits;
  for (const Dims& axis : split.axes) digits.insert(digits.end(), axis.begin(), axis.end());
  return digits;
}

Literal zero_of(Value x) { return Literal(Type{x.element(), {}}); }

}  // namespace

// Steps that shrink the shard come first. An all-gather, which grows it, is the last resort.
Value Mover::move(Piece piece, const Split& wanted, Op combiner) {
  const Dims axes = all_axes(std::ssize(wanted.axes));
  const auto is_as_fine = [&](int64_t axis) {
    return digits_.count(piece.split.axes[axis]) == digits_.count(wanted.axes[axis]);
  };
  while (true) {
    if (std::ranges::any_of(axes, [&](int64_t axis) { return split_further(piece, wanted, axis, combiner); })) continue;
    if (const DigitSet partial = piece.split.unreduced & ~wanted.unreduced; partial != 0) {
      piece.value = among(digits_.list(partial), Op::AllReduce, piece.value, 0, combiner);
      piece.split.unreduced &= ~partial;
    } else if (piece.split.axes == wanted.axes) {
      return only_on_first(piece.value, wanted.unreduced & ~piece.split.unreduced, zero_of(piece.value));
    } else if (piece.split.unreduced == wanted.unreduced && std::ranges::all_of(axes, is_as_fine)) {
      return permute(piece, wanted);
    } else {
      gather(piece, wanted, *std::ranges::find_if(axes, [&](int64_t axis) {
               return common_length(piece.split.axes[axis], wanted.axes[axis]) < piece.split.axes[axis].size();
             }));
    }
  }
}

// Shards `axis` along the next digits that it lacks. That is a slice if they are unused, a reduce-scatter if they are
// unreduced, and an all-to-all if they end another axis. Returns whether it did anything.
bool Mover::split_further(Piece& piece, const Split& wanted, int64_t axis, Op combiner) {
  Dims& list = piece.split.axes[axis];
  if (common_length(list, wanted.axes[axis]) < list.size()) return false;
  const Dims lacking(wanted.axes[axis].begin() + std::ssize(list), wanted.axes[axis].end());
  const auto run_within = [&](DigitSet set) {
    return Dims(lacking.begin(), std::ranges::find_if(lacking, [&](int64_t digit) { return (set >> digit & 1) == 0; }));
  };
  Value& x = piece.value;
  Dims run = run_within(~piece.split.digits());
  if (!run.empty()) {
    const int64_t size = x.dims()[axis] / digits_.count(run);
    x = builder_.dynamic_slice(x, starts(x, axis, run, size), replaced(x.dims(), axis, size));
  } else if (run = run_within(piece.split.unreduced); !run.empty()) {
    x = among(run, Op::ReduceScatter, x, axis, combiner);
    piece.split.unreduced &= ~set_of(run);
  } else if (!lacking.empty()) {
    const auto source =
        std::ranges::find_if(piece.split.axes, [&](const Dims& other) { return contains(other, lacking.front()); });
    run.assign(std::ranges::find(*source, lacking.front()), source->end());
    if (common_length(run, lacking) < run.size()) return false;
    const int64_t size = digits_.count(run);
    x = add_all_to_all(builder_, x, attrs_of(Op::AllToAll, digits_.partitions({}, run), size, axis),
                       source - piece.split.axes.begin(), size);
    source->resize(source->size() - run.size());
  }
  list.insert(list.end(), run.begin(), run.end());
  return !run.empty();
}

// Removes the unwanted digits from `axis`, by an all-gather. If they are to become unreduced, it is enough to put zeros
// in place of the other devices' shards.
void Mover::gather(Piece& piece, const Split& wanted, int64_t axis) {
  Dims& list = piece.split.axes[axis];
  const Dims surplus(list.begin() + static_cast<int64_t>(common_length(list, wanted.axes[axis])), list.end());
  list.resize(list.size() - surplus.size());
  Value& x = piece.value;
  if ((set_of(surplus) & ~wanted.unreduced) != 0) {
    x = among(surplus, Op::AllGather, x, axis);
    return;
  }
  const int64_t size = x.dims()[axis];
  const Value zeros = builder_.splat(replaced(x.dims(), axis, size * digits_.count(surplus)), zero_of(x));
  x = builder_.dynamic_update_slice(zeros, x, starts(x, axis, surplus, size));
  piece.split.unreduced |= set_of(surplus);
}

// Reshards by a collective permute. Each device receives from one that agrees with it in the digits that neither split
// has.
Value Mover::permute(const Piece& piece, const Split& wanted) {
  const Dims from = all_digits_of(piece.split), to = all_digits_of(wanted);
  const Dims untouched = digits_.list(~set_of(from) & ~set_of(to));
  const Dims sources = digits_.partitions(from, untouched), targets = digits_.partitions(to, untouched);
  Dims pairs;
  for (size_t i = 0; i < sources.size(); ++i) pairs.insert(pairs.end(), {sources[i], targets[i]});
  return collective(Op::CollectivePermute, piece.value, pairs, 2);
}

Values Mover::starts(Value x, int64_t axis, const Dims& digits, int64_t size) {
  const Term place = Term(builder_, place_along(digits)).to(ElementType::S64);
  Values starts(x.type().rank(), place.filled(0));
  starts[axis] = place * static_cast<double>(size);
  return starts;
}

Value Mover::partition() {
  if (!partition_) partition_ = builder_.convert(builder_.add({.op = Op::PartitionId}).result(), ElementType::S32);
  return partition_;
}

Value Mover::place_along(const Dims& digits) {
  const Term id(builder_, partition());
  Term place = id.filled(0);
  for (const int64_t digit : digits) {
    const auto size = static_cast<double>(digits_.size(digit));
    place = place * size + (id / static_cast<double>(digits_.stride(digit))).apply(Op::Remainder, id.filled(size));
  }
  return place;
}

Value Mover::only_on_first(Value x, DigitSet digits, const Literal& filler) {
  if (digits == 0) return x;
  const Term is_first = Term(builder_, place_along(digits_.list(digits))).is(Comparison::Eq, 0);
  return builder_.select(is_first.broadcast(x.dims()), x, builder_.splat(x.dims(), filler));
}

Value Mover::from_partition(Value x, int64_t partition) {
  const Dims others = other_axes(grid_.partitions, Dims{partition});
  return collective(Op::CollectiveBroadcast, x, prepended(partition, others), grid_.partitions);
}

Value Mover::assemble(Value piece, const Sharding& sharding, const Dims& whole) {
  const int64_t rank = std::ssize(whole), tiles = product(sharding.tiles), size = piece.type().size();
  const int64_t copies = grid_.partitions / tiles / sharding.manual / sharding.unreduced;
  Value all = collective(Op::AllGather, builder_.reshape(piece, {1, size}), sharding.devices, grid_.partitions);
  all = builder_.reshape(all, {tiles, sharding.manual, sharding.unreduced, copies, size});
  all = builder_.slice(all, Dims(5, 0), {tiles, 1, sharding.unreduced, 1, size});
  if (sharding.unreduced > 1) all = builder_.reduce(Op::Add, all, {2});
  Dims interleaved, padded;
  for (int64_t axis = 0; axis < rank; ++axis) {
    interleaved.insert(interleaved.end(), {axis, rank + axis});
    padded.push_back(sharding.tiles[axis] * piece.dims()[axis]);
  }
  all = builder_.transpose(builder_.reshape(all, concatenated(sharding.tiles, piece.dims())), interleaved);
  return builder_.slice(builder_.reshape(all, padded), Dims(rank, 0), whole);
}

Value Mover::take_piece(Value whole, const Sharding& sharding) {
  const Type type = piece_of(whole.type(), sharding);
  const std::vector<Shard> holdings = holdings_of(sharding, type.dims, grid_.partitions);
  const auto own = [&](FunctionRef<int64_t(const Shard&)> number_of) {
    Dims numbers;
    for (const Shard& holding : holdings) numbers.push_back(number_of(holding));
    return look_up(numbers);
  };
  PadAttrs padding = {.low = Dims(type.rank(), 0), .interior = Dims(type.rank(), 0)};
  Values starts;
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    padding.high.push_back(sharding.tiles[axis] * type.dims[axis] - whole.dims()[axis]);
    starts.push_back(own([&](const Shard& holding) { return holding.origin[axis]; }));
  }
  const Value zero = builder_.constant(zero_of(whole));
  const Value piece = builder_.dynamic_slice(builder_.pad(whole, zero, padding), starts, type.dims);
  const Term is_first = Term(builder_, own([](const Shard& holding) { return holding.term; })).is(Comparison::Eq, 0);
  return builder_.select(is_first.broadcast(type.dims), piece, builder_.broadcast(zero, type.dims));
}

Value Mover::look_up(const Dims& by_partition) {
  const Value table = builder_.constant(Literal::of<int64_t>({ElementType::S64, {grid_.partitions}}, by_partition));
  return builder_.reshape(builder_.dynamic_slice(table, {partition()}, {1}), {});
}

// `partitions` lists the groups one after another. HLO can say "these partitions of each replica" of only some ops.
CollectiveAttrs Mover::attrs_of(Op op, const Dims& partitions, int64_t size, int64_t axis) const {
  const bool names_ranks = group_mode(op, /*has_channel=*/true, /*uses_global_ids=*/false) != GroupMode::Partitions;
  CollectiveAttrs attrs = {.mode = names_ranks ? GroupMode::Ranks : GroupMode::Partitions, .axis = axis};
  for (int64_t replica = 0; replica < (names_ranks ? grid_.replicas : 1); ++replica) {
    for (int64_t i = 0; i < std::ssize(partitions); ++i) {
      if (i % size == 0) attrs.groups.emplace_back();
      attrs.groups.back().push_back(replica * grid_.partitions + partitions[i]);
    }
  }
  return attrs;
}

Value Mover::collective(Op op, Value x, const Dims& partitions, int64_t size, int64_t axis, Op combiner) {
  Node node = {.op = op, .operands = {x}, .types = {x.type()}, .attributes = attrs_of(op, partitions, size, axis)};
  if (op == Op::AllGather) node.types[0].dims[axis] *= size;
  if (op == Op::ReduceScatter) node.types[0].dims[axis] /= size;
  if (info(op).regions > 0) node.regions = {combining_region(combiner, x.element())};
  return builder_.add(std::move(node)).result();
}

Value Mover::among(const Dims& digits, Op op, Value x, int64_t axis, Op combiner) {
  return collective(op, x, digits_.partitions({}, digits), digits_.count(digits), axis, combiner);
}

}  // namespace rabbet::passes
