// The microkernel for multiply units that work on vectors. With AVX2 and f32, it is:
//
//   for each panel:
//     sums[6][2] = 0                                   // 12 of the 16 registers
//     for each term:
//       b[2] = the next 16 elements of the panel       // Narrow weights are converted here.
//       for each row: sums[row] += broadcast(lhs[row][term]) * b
//     result[6 rows, the panel's columns] = sums, or += sums
//
// At the bottom edge, the rows past the last one repeat it, and store the same numbers in the same place.

#include "base/arithmetic.h"
#include "kernel/code/operators.h"
#include "kernel/lower/microkernel.h"

namespace rabbet::kernel {
namespace {

class VectorKernel {
 public:
  VectorKernel(const RegisterTile& tile, const MicrokernelArguments& arguments)
      : builder_(arguments.rhs.builder()),
        tile_(tile),
        unit_(tile.unit),
        in_(arguments),
        lanes_(tile.lanes * unit_.rows),
        vectors_(ceil_divide(tile.columns, lanes_)),
        scalar_(memory_scalar(unit_.accumulator)),
        bytes_(byte_width(unit_.accumulator)) {}

  void build() {
    const auto sweep = [&] {
      builder_.counted_loop(builder_.index(0), in_.panels, 1, {in_.rhs_ahead}, [&](Val panel, const Vals& ahead) {
        Vals result_rows;
        for (int64_t row = 0; row < tile_.rows; ++row) {
          result_rows.push_back(
              builder_.offset(in_.result, min(in_.last_row, row) * in_.result_stride + panel * (tile_.panel * bytes_)));
          for (int64_t at = 0; at < tile_.columns * bytes_; at += plan::kCacheLine)
            builder_.prefetch(result_rows[row], at);
          // During each panel, prefetch one line of each row that the next call will read.
          builder_.prefetch(builder_.offset(in_.lhs_rows[row], in_.lhs_stride * tile_.rows + panel * plan::kCacheLine),
                            0);
        }
        Vals sums = sum(builder_.offset(in_.rhs, panel * in_.panel_stride), ahead.front());
        const Val next_ahead = sums.back();
        sums.pop_back();
        store(unit_.rows == 1 ? sums : by_rows(sums), result_rows);
        return Vals{next_ahead};
      });
      return Vals();
    };
    tile_.flushes ? builder_.flushed(sweep) : sweep();
  }

 private:
  // Returns the sums, followed by the next address to prefetch. The loop counts the bytes of a row of the left operand.
  Vals sum(Val panel, Val ahead) {
    const int64_t group_bytes = int64_t{unit_.group} * byte_width(unit_.lhs), across = vectors_ * unit_.rows;
    Vals initial(tile_.rows * vectors_, builder_.splat(builder_.bits(scalar_, 0), lanes_));
    initial.push_back(ahead);
    const Val epoch = builder_.epoch();
    const auto take_terms = [&](Val offset, Vals sums) {
      const Val rhs = builder_.offset(panel, offset * (tile_.panel * byte_width(tile_.rhs) / byte_width(unit_.lhs)));
      for (int64_t step = 0; step < tile_.unroll; ++step) {
        Vals columns;
        for (int64_t i = 0; i < across; ++i)
          columns.push_back(load_columns(rhs, step * tile_.panel + i * tile_.lanes, epoch));
        for (int64_t row = 0; row < tile_.rows; row += unit_.rows) {
          const Val factor = load_rows(row, offset + step * group_bytes, epoch);
          for (int64_t i = 0; i < across; ++i) accumulate(sums[row * vectors_ + i], factor, columns[i]);
        }
      }
      sums.back() = prefetch_share(tile_, sums.back(), in_.ahead_step);
      return sums;
    };
    return builder_.counted_loop(builder_.index(0), in_.depth * group_bytes, tile_.unroll * group_bytes, initial,
                                 take_terms, 64);
  }

  // A dot instruction takes its narrow terms in 32-bit words.
  bool is_dot() const { return unit_.instruction != plan::DotInstruction::None; }

  Val load_columns(Val panel, int64_t first, Val epoch) {
    const int64_t displacement = first * unit_.group * byte_width(tile_.rhs);
    if (is_dot()) return builder_.load({Scalar::I32, lanes_}, panel, displacement, epoch);
    const Val loaded = builder_.load({memory_scalar(tile_.rhs), lanes_}, panel, displacement, epoch);
    return lower_convert({from_memory(tile_.rhs, loaded)}, tile_.rhs, unit_.rhs).real;
  }

  Val load_rows(int64_t first, Val offset, Val epoch) {
    const auto load = [&](int64_t row) {
      return builder_.load({is_dot() ? Scalar::I32 : scalar_, unit_.rows}, builder_.offset(in_.lhs_rows[row], offset),
                           0, epoch);
    };
    return unit_.rows == 1 ? load(first) : builder_.shuffle(load(first), load(first + 1), lane_run(0, lanes_));
  }

  void accumulate(Val& sum, Val a, Val b) {
    sum = is_dot() ? builder_.dot_accumulate(unit_.instruction, sum, a, b)
                   : multiply_add(unit_.accumulator, {a}, {b}, {sum}, /*may_take_assists=*/true).real;
  }

  // Rearranges the sums into rows. A matrix instruction leaves 2 by 2 sums in a vector, so two neighbouring vectors
  // hold four columns of each of two rows.
  Vals by_rows(const Vals& squares) {
    Vals sums;
    for (int64_t row = 0; row < tile_.rows; ++row) {
      const int first = row % 2 == 0 ? 0 : 2;
      for (int64_t i = 0; i < vectors_; ++i) {
        const int64_t left = 2 * (row / 2 * vectors_ + i);
        sums.push_back(builder_.shuffle(squares[left], squares[left + 1], {first, first + 1, first + 4, first + 5}));
      }
    }
    return sums;
  }

  void store(Vals sums, const Vals& rows) {
    const auto column_of = [&](size_t i) { return static_cast<int64_t>(i) % vectors_ * lanes_; };
    for (size_t i = 0; i < sums.size(); ++i) {
      const int64_t used = std::min<int64_t>(tile_.columns - column_of(i), lanes_);
      sums[i] = builder_.shuffle(sums[i], {}, lane_run(0, static_cast<int>(used)));
    }
    const auto with_earlier_blocks = [&] {
      const Val epoch = builder_.epoch();
      Vals totals;
      for (size_t i = 0; i < sums.size(); ++i)
        totals.push_back(sums[i] + builder_.load(sums[i].kind(), rows[i / vectors_], column_of(i) * bytes_, epoch));
      return totals;
    };
    const Vals totals = builder_.branch(ne(in_.block, 0), with_earlier_blocks, [&] { return sums; });
    for (size_t i = 0; i < totals.size(); ++i) builder_.store(totals[i], rows[i / vectors_], column_of(i) * bytes_);
  }

  Builder& builder_;
  const RegisterTile& tile_;
  const plan::MultiplyUnit& unit_;
  const MicrokernelArguments& in_;
  int lanes_;        // The lanes in a vector of sums.
  int64_t vectors_;  // The vectors in a row of the register tile.
  Scalar scalar_;
  int64_t bytes_;
};

}  // namespace

void multiply_in_vectors(const RegisterTile& tile, const MicrokernelArguments& arguments) {
  VectorKernel(tile, arguments).build();
}

}  // namespace rabbet::kernel
