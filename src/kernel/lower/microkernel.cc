// A GEMM's microkernel. With AVX2 and f32, it is:
//
//   for each panel:
//     sums[6][2] = 0                                   // 12 of the 16 registers
//     for each term:
//       b[2] = the next 16 elements of the panel
//       for each row: sums[row] += broadcast(lhs[row][term]) * b
//     result[6 rows, the panel's columns] = sums, or += sums
//
// At the bottom edge, the rows past the last one repeat it, and store the same numbers in the same place.

#include "kernel/lower/microkernel.h"

#include <numeric>

#include "base/arithmetic.h"
#include "kernel/code/operators.h"
#include "plan/gemm.h"

namespace rabbet::kernel {
namespace {

constexpr Kind kPointer = {Scalar::Ptr}, kWord = {Scalar::I64};
constexpr int64_t kUnroll = 4;

// All that its code depends on.
struct Shape {
  plan::MultiplyUnit unit;
  int64_t rows = 0, columns = 0, panel = 0, unroll = 1;
  bool flushes = false;
};

class Microkernel {
 public:
  Microkernel(Program& program, std::string name, const Shape& shape, int lanes)
      : builder_(program, std::move(name)),
        shape_(shape),
        lanes_(lanes),
        vectors_(ceil_divide(shape.columns, lanes)),
        scalar_(memory_scalar(shape.unit.accumulator)),
        bytes_(byte_width(shape.unit.accumulator)) {}

  // Strides are in bytes.
  std::unique_ptr<Function> build() {
    Vals lhs_rows;
    for (int64_t row = 0; row < shape_.rows; ++row) lhs_rows.push_back(builder_.parameter(kPointer));
    const Val rhs = builder_.parameter(kPointer), result = builder_.parameter(kPointer);
    const Val lhs_ahead = builder_.parameter(kWord), panel_stride = builder_.parameter(kWord);
    const Val result_stride = builder_.parameter(kWord), last_row = builder_.parameter(kWord);
    const Val panels = builder_.parameter(kWord), depth = builder_.parameter(kWord), block = builder_.parameter(kWord);
    const auto sweep = [&] {
      return builder_.counted_loop(builder_.index(0), panels, 1, {}, [&](Val panel, const Vals&) {
        Vals result_rows;
        for (int64_t row = 0; row < shape_.rows; ++row) {
          result_rows.push_back(
              builder_.offset(result, min(last_row, row) * result_stride + panel * (shape_.panel * bytes_)));
          for (int64_t at = 0; at < shape_.columns * bytes_; at += plan::kCacheLine)
            builder_.prefetch(result_rows[row], at);
          // A line of each row of the next call comes in during each panel.
          builder_.prefetch(builder_.offset(lhs_rows[row], lhs_ahead + panel * plan::kCacheLine), 0);
        }
        store(sum(lhs_rows, builder_.offset(rhs, panel * panel_stride), depth), result_rows, ne(block, 0));
        return Vals();
      });
    };
    shape_.flushes ? builder_.flushed(sweep) : sweep();
    return builder_.finish();
  }

 private:
  // A group of narrow terms is as wide as an accumulator's lane, and is loaded as one.
  Vals sum(const Vals& lhs_rows, Val panel, Val depth) {
    const Vals zeros(shape_.rows * vectors_, builder_.splat(builder_.bits(scalar_, 0), lanes_));
    const Val epoch = builder_.epoch();
    const auto take_terms = [&](Val offset, Vals sums) {
      for (int64_t term = 0; term < shape_.unroll; ++term) {
        Vals columns;
        for (int64_t i = 0; i < vectors_; ++i) {
          columns.push_back(builder_.load({scalar_, lanes_}, builder_.offset(panel, offset * shape_.panel),
                                          (term * shape_.panel + i * lanes_) * bytes_, epoch));
        }
        for (int64_t row = 0; row < shape_.rows; ++row) {
          const Val factor = builder_.load({scalar_}, builder_.offset(lhs_rows[row], offset), term * bytes_, epoch);
          for (int64_t i = 0; i < vectors_; ++i)
            sums[row * vectors_ + i] = accumulate(sums[row * vectors_ + i], factor, columns[i]);
        }
      }
      return sums;
    };
    return builder_.counted_loop(builder_.index(0), depth * bytes_, shape_.unroll * bytes_, zeros, take_terms, 64);
  }

  Val accumulate(Val sum, Val a, Val b) {
    const plan::MultiplyUnit& unit = shape_.unit;
    if (unit.instruction != plan::DotInstruction::None) return builder_.dot_accumulate(unit.instruction, sum, a, b);
    return multiply_add(unit.accumulator, {a}, {b}, {sum}, /*may_take_assists=*/true).real;
  }

  void store(Vals sums, const Vals& rows, Val adds) {
    const auto column_of = [&](size_t i) { return static_cast<int64_t>(i) % vectors_ * lanes_; };
    for (size_t i = 0; i < sums.size(); ++i) {
      const int64_t used = std::min<int64_t>(shape_.columns - column_of(i), lanes_);
      sums[i] = builder_.shuffle(sums[i], {}, lane_run(0, static_cast<int>(used)));
    }
    const auto with_earlier_blocks = [&] {
      const Val epoch = builder_.epoch();
      Vals totals;
      for (size_t i = 0; i < sums.size(); ++i)
        totals.push_back(sums[i] + builder_.load(sums[i].kind(), rows[i / vectors_], column_of(i) * bytes_, epoch));
      return totals;
    };
    const Vals totals = builder_.branch(adds, with_earlier_blocks, [&] { return sums; });
    for (size_t i = 0; i < totals.size(); ++i) builder_.store(totals[i], rows[i / vectors_], column_of(i) * bytes_);
  }

  Builder builder_;
  Shape shape_;
  int lanes_;
  int64_t vectors_;
  Scalar scalar_;
  int64_t bytes_;
};

int microkernel_for(Procedure& procedure, const Shape& shape) {
  Program& program = procedure.lowered.program;
  const std::string name = text("gemm_{}_{}_{}x{}_of_{}_by_{}{}", shape.unit.name, shape.unit.accumulator, shape.rows,
                                shape.columns, shape.panel, shape.unroll, shape.flushes ? "_flushed" : "");
  const int known = program.find_function(name);
  if (known >= 0) return known;
  return program.add_function(Microkernel(program, name, shape, procedure.lanes_of(shape.unit.accumulator)).build());
}

}  // namespace

void call_microkernel(Frame& frame, const plan::TiledStage& gemm, const plan::Multiply& call) {
  Procedure& procedure = frame.procedure;
  Builder& builder = procedure.builder;
  const Node& node = *gemm.root;
  const plan::Gemm sizes(node);
  const int64_t group = sizes.unit.group;
  const Shape shape = {.unit = sizes.unit,
                       .rows = call.rows,
                       .columns = call.columns,
                       .panel = sizes.panel,
                       .unroll = std::gcd(std::gcd(sizes.depth / group, sizes.terms / group), kUnroll),
                       .flushes = gemm.flush != plan::Flush::None};
  const Array lhs = frame.array(gemm.reads[0].source), rhs = frame.array(node.operand(1)),
              result = frame.array(node.result());
  const auto address = [&](const Array& array, const Index& offset) {
    return address_at(procedure, array.address, memory_scalar(array.type), position_in(procedure, array, offset));
  };
  const auto stride = [&](const Array& array, int64_t elements) {
    return builder.index(elements * byte_width(array.type));
  };
  const auto word = [&](const Index& index) { return procedure.indexer.value_of(index); };
  Vals arguments;
  for (const Index& row : call.lhs) arguments.push_back(address(lhs, row));
  arguments.insert(arguments.end(), {address(rhs, call.rhs), address(result, call.result), stride(lhs, call.lhs_ahead),
                                     stride(rhs, sizes.depth * sizes.panel),
                                     stride(result, result.pitch != 0 ? result.pitch : sizes.columns),
                                     word(call.last_row), word(call.panels), word(call.depth), word(call.block)});
  builder.call(microkernel_for(procedure, shape), arguments);
}

}  // namespace rabbet::kernel
