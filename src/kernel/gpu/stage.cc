#include "kernel/gpu/stage.h"

#include "base/arithmetic.h"
#include "kernel/lower/stage.h"

namespace rabbet::kernel::gpu {

using plan::kWarp;
using MapKind = plan::ThreadMap::Kind;

void map_stage(Kernel& kernel, Frame& frame, const plan::TiledStage& stage, const plan::Plan* region) {
  if (stage.map.kind == MapKind::Teams) return map_teams(kernel, frame, stage);
  if (stage.map.kind == MapKind::Squares) return map_squares(kernel, frame, stage);
  const Dims& box = stage.full.extents;
  Dims counts = stage.dims;
  for (size_t axis = 0; axis < box.size(); ++axis) counts[axis] /= box[axis];
  kernel.deal(product(counts), stage.map.boxes, [&](const Index& number) {
    Point origin = plan::unflatten(kernel.indexer.space(), number, counts);
    for (size_t axis = 0; axis < box.size(); ++axis) origin[axis] = origin[axis] * box[axis];
    switch (stage.map.kind) {
      case MapKind::Atomics: return update_atomically(frame, stage, origin);
      case MapKind::Runs: return update_run(frame, stage, origin);
      default: return lower_stage(frame, stage, stage.full, origin, /*in_registers=*/false, region);
    }
  });
}

// A transpose through shared memory. The block sweeps its 32 by 32 square twice, a warp to a row: first along the
// reads' contiguous axis and then along the outputs', so that both coalesce.
void map_squares(Kernel& kernel, Frame& frame, const plan::TiledStage& stage) {
  // With rows one longer than a warp, the elements of a column fall in different banks.
  constexpr int64_t kPitch = kWarp + 1;
  const plan::ThreadMap& map = stage.map;
  plan::IndexSpace& space = kernel.indexer.space();
  Builder& builder = kernel.builder;
  Dims counts = stage.dims;
  for (const int64_t axis : {map.read_axis, map.written_axis}) counts[axis] = ceil_divide(counts[axis], kWarp);
  const Point square = plan::unflatten(space, kernel.block(), counts);
  const Index warp = space.quotient(kernel.thread(), kWarp),
              lane = (kernel.thread() - warp * kWarp).within({0, kWarp - 1});

  const auto sweep = [&](bool is_reading, FunctionRef<void(const Point& point, const Index& slot)> visit) {
    const int64_t warps = kernel.grid().threads / kWarp;
    const auto visit_row = [&](const Index& row) {
      const Index &across = is_reading ? lane : row, &along = is_reading ? row : lane;
      Point point = square;
      Val exists = builder.boolean(true);
      for (const auto& [axis, place] : {std::pair(map.read_axis, across), std::pair(map.written_axis, along)}) {
        const Index index = square[axis] * kWarp + place;
        if (!index.range().is_below(stage.dims[axis]))
          exists = builder.apply(Opcode::And, exists, kernel.indexer.holds({index, stage.dims[axis]}));
        point[axis] = space.clamp(index, stage.dims[axis] - 1);
      }
      builder.when(exists, [&] { visit(point, along * kPitch + across); });
    };
    builder.counted_loop(builder.index(0), builder.index(kWarp / warps), 1, {}, [&](Val round, const Vals&) {
      visit_row(kernel.indexer.index_of(round, {0, kWarp / warps - 1}) * warps + warp);
      return Vals();
    });
  };

  std::vector<Array> staged;
  for (const plan::Read& read : map.transposed)
    staged.push_back(kernel.shared_array(read.source.element(), kWarp * kPitch));
  frame.refresh();
  sweep(/*is_reading=*/true, [&](const Point& point, const Index& slot) {
    for (size_t i = 0; i < staged.size(); ++i)
      store(kernel, staged[i], slot,
            frame.read(map.transposed[i].source, plan::offset_at(map.transposed[i].offset, point, space)));
  });
  kernel.synchronize();
  for (Array& array : staged) array.epoch = builder.epoch();
  sweep(/*is_reading=*/false, [&](const Point& point, const Index& slot) {
    for (size_t i = 0; i < staged.size(); ++i)
      frame.preload(map.transposed[i].source, plan::offset_at(map.transposed[i].offset, point, space),
                    load(kernel, staged[i], slot));
    lower_stage(frame, stage, stage.full, point, /*in_registers=*/false, nullptr);
  });
}

}  // namespace rabbet::kernel::gpu
