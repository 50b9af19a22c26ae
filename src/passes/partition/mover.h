#pragma once

#include "ir/builder.h"
#include "passes/partition/digits.h"

namespace rabbet::passes {

// A device's shard of an array, and how the array is sharded.
struct Piece {
  Value value;
  Split split;
};

// Resharding: adds to one graph the slices and collectives that take shards from one split to another.
class Mover {
 public:
  Mover(Builder& builder, const Digits& digits, const Grid& grid) : builder_(builder), digits_(digits), grid_(grid) {}

  // Reshards `piece` to `wanted`. Partial results along unreduced digits that `wanted` lacks are combined with
  // `combiner`.
  Value move(Piece piece, const Split& wanted, Op combiner = Op::Add);

  // This device's number along `digits`, as an s32.
  Value place_along(const Dims& digits);
  // `x` on the devices whose `digits` are all zero, and `filler` on the others.
  Value only_on_first(Value x, DigitSet digits, const Literal& filler);
  // Broadcasts the `x` of `partition` to all partitions.
  Value from_partition(Value x, int64_t partition);

  // These two convert between a shard and the whole array, for shardings that no split describes.
  Value assemble(Value piece, const Sharding& sharding, const Dims& whole);
  Value take_piece(Value whole, const Sharding& sharding);

 private:
  bool split_further(Piece& piece, const Split& wanted, int64_t axis, Op combiner);
  void gather(Piece& piece, const Split& wanted, int64_t axis);
  Value permute(const Piece& piece, const Split& wanted);
  Values starts(Value x, int64_t axis, const Dims& digits, int64_t size);
  Value collective(Op op, Value x, const Dims& partitions, int64_t size, int64_t axis = 0, Op combiner = Op::Add);
  Value among(const Dims& digits, Op op, Value x, int64_t axis = 0, Op combiner = Op::Add);
  CollectiveAttrs attrs_of(Op op, const Dims& partitions, int64_t size, int64_t axis) const;
  Value look_up(const Dims& by_partition);
  Value partition();

  Builder& builder_;
  const Digits& digits_;
  const Grid grid_;
  Value partition_;
};

}  // namespace rabbet::passes
