// The microkernel for AMX. Its eight tile registers each hold up to 16 rows of 64 bytes. For bf16 it is:
//
//   configure the tiles
//   for each panel:
//     sums[2][2] = 0, or the result so far             // Tiles 0 to 3: 32 rows by 32 columns
//     for each 32 terms:
//       a[2] = 16 rows each of lhs                     // Tiles 4 and 5
//       b[2] = 16 columns each of the panel            // Tiles 6 and 7
//       sums[i][j] += a[i] * b[j]
//     result = sums
//   release the tiles
//
// At the edges the tiles are configured smaller. If the lower tiles would have no rows, they repeat the last row.
// Nothing stays configured between calls, so other users of AMX in the process are not disturbed.

#include "base/arithmetic.h"
#include "kernel/code/operators.h"
#include "kernel/lower/microkernel.h"

namespace rabbet::kernel {
namespace {

constexpr int64_t kSide = 16, kWordBytes = 4, kRowBytes = kSide * kWordBytes;
// The configuration has a palette, and then a 16-bit length and an 8-bit count of rows for each tile.
constexpr int64_t kConfigurationBytes = 64, kLengthsAt = 16, kRowsAt = 48;
constexpr int64_t kIsStreamed = 1;

int sum_tile(int down, int across) { return 2 * down + across; }
int lhs_tile(int down) { return 4 + down; }
int rhs_tile(int across) { return 6 + across; }

class TileKernel {
 public:
  TileKernel(const RegisterTile& tile, const MicrokernelArguments& arguments)
      : builder_(arguments.rhs.builder()),
        tile_(tile),
        in_(arguments),
        down_(static_cast<int>(ceil_divide(tile.rows, kSide))),
        across_(static_cast<int>(ceil_divide(tile.columns, kSide))) {}

  void build() {
    configure();
    builder_.counted_loop(builder_.index(0), in_.panels, 1, {in_.rhs_ahead}, [&](Val panel, const Vals& ahead) {
      const Val result = builder_.offset(in_.result, panel * (tile_.panel * kWordBytes));
      builder_.branch(
          eq(in_.block, 0), [&] { return on_sums(Opcode::TileZero, {}); },
          [&] { return on_sums(Opcode::TileLoad, result); });
      const Vals next_ahead = multiply(builder_.offset(in_.rhs, panel * in_.panel_stride), ahead);
      on_sums(Opcode::TileStore, result);
      return next_ahead;
    });
    builder_.on_tiles(Opcode::TileRelease);
  }

 private:
  Val first_row(int down) const { return min(in_.last_row, down * kSide); }

  void configure() {
    const Val configuration = builder_.stack(kConfigurationBytes);
    builder_.store(builder_.splat(builder_.index(0), kConfigurationBytes / 8), configuration, 0);
    builder_.store(builder_.integer(Scalar::I8, 1), configuration, 0);
    const auto shape = [&](int tile, Val rows, int64_t words) {
      builder_.store(builder_.integer(Scalar::I16, words * kWordBytes), configuration, kLengthsAt + int64_t{2} * tile);
      builder_.store(builder_.resize(rows, Scalar::I8, false), configuration, kRowsAt + tile);
    };
    const auto rows_of = [&](int down) { return min(in_.last_row + 1 - first_row(down), kSide); };
    const auto columns_of = [&](int across) { return std::min(tile_.columns - across * kSide, kSide); };
    for (int i = 0; i < down_; ++i) shape(lhs_tile(i), rows_of(i), kSide);
    for (int j = 0; j < across_; ++j) {
      shape(rhs_tile(j), builder_.index(kSide), columns_of(j));
      for (int i = 0; i < down_; ++i) shape(sum_tile(i, j), rows_of(i), columns_of(j));
    }
    builder_.on_tiles(Opcode::TileConfigure, {}, {configuration});
  }

  // `result` is null for an opcode that touches no memory.
  Vals on_sums(Opcode opcode, Val result) {
    for (int i = 0; i < down_; ++i) {
      for (int j = 0; j < across_; ++j) {
        Vals memory;
        if (result)
          memory = {builder_.offset(result, first_row(i) * in_.result_stride + j * kRowBytes), in_.result_stride};
        builder_.on_tiles(opcode, {sum_tile(i, j)}, memory);
      }
    }
    return {};
  }

  // The loop counts the bytes of a row of the left operand. Those rows stay in L1, while the panels stream past them.
  Vals multiply(Val panel, const Vals& ahead) {
    const auto take_terms = [&](Val offset, const Vals& carried) {
      for (int i = 0; i < down_; ++i) {
        builder_.on_tiles(
            Opcode::TileLoad, {lhs_tile(i)},
            {builder_.offset(in_.lhs_rows.front(), first_row(i) * in_.lhs_stride + offset), in_.lhs_stride});
        for (int j = 0; j < across_; ++j) {
          const Vals columns = {builder_.offset(panel, offset * tile_.panel + j * kRowBytes),
                                builder_.index(tile_.panel * kWordBytes)};
          if (i == 0) builder_.on_tiles(Opcode::TileLoad, {rhs_tile(j)}, columns, kIsStreamed);
          builder_.on_tiles(Opcode::TileMultiply, {sum_tile(i, j), lhs_tile(i), rhs_tile(j)}, {},
                            static_cast<int64_t>(tile_.unit.instruction));
        }
      }
      return Vals{prefetch_share(tile_, carried.front(), in_.ahead_step)};
    };
    return builder_.counted_loop(builder_.index(0), in_.depth * kWordBytes, kRowBytes, ahead, take_terms);
  }

  Builder& builder_;
  const RegisterTile& tile_;
  const MicrokernelArguments& in_;
  int down_, across_;  // How many tiles of sums there are.
};

}  // namespace

void multiply_in_tiles(const RegisterTile& tile, const MicrokernelArguments& arguments) {
  TileKernel(tile, arguments).build();
}

}  // namespace rabbet::kernel
