#include "kernel/gpu/sort.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "kernel/code/operators.h"
#include "kernel/lower/graph.h"

namespace rabbet::kernel::gpu {
namespace {

using Arrays = std::vector<Array>;

constexpr int64_t kTileBytes = 40 << 10;

int64_t length_of(const Node& sort) { return sort.type().dims[sort.attrs<SortAttrs>().axis]; }
int64_t places_in_row(const Node& sort) { return static_cast<int64_t>(std::bit_ceil<uint64_t>(length_of(sort))); }
int64_t count_places(const Node& sort) { return sort.type().size() / length_of(sort) * places_in_row(sort); }

class Network {
 public:
  Network(Kernel& kernel, Frame& frame, const plan::Step& step, const SortPass& pass)
      : kernel_(kernel),
        builder_(kernel.builder),
        indexer_(kernel.indexer),
        frame_(frame),
        sort_(*step.node),
        comparator_(step.regions.front()),
        pass_(pass),
        row_(places_in_row(sort_)),
        places_(count_places(sort_)) {}

  void run() {
    frame_.refresh();
    const Arrays results = arrays_of(sort_.results());
    if (pass_.kind == SortPass::Kind::Stride) return run_stride(results);
    const bool starts = pass_.kind == SortPass::Kind::Start;
    const Arrays sources = starts ? arrays_of(sort_.operands) : results;
    Arrays tile;
    for (const Array& array : results) tile.push_back(kernel_.shared_array(array.type, pass_.tile));

    over_tile([&](const Index& offset, const Index& slot) { write(tile, slot, read(sources, offset)); });
    kernel_.synchronize();
    if (starts) {
      const int64_t longest = std::min(pass_.tile, row_);
      repeat(
          word(1), [&](Val half) { return half < longest; },
          [&](Val half) {
            merge(tile, half, /*mirrors=*/true);
            return half * 2;
          });
    } else {
      merge(tile, word(pass_.tile / 2), /*mirrors=*/false);
    }
    over_tile([&](const Index& offset, const Index& slot) { write(results, offset, read(tile, slot)); });
  }

 private:
  Val word(int64_t value) { return builder_.integer(Scalar::I32, value); }

  void repeat(Val first, FunctionRef<Val(Val)> goes_on, FunctionRef<Val(Val)> next) {
    builder_.while_loop(
        {first}, [&](const Vals& now) { return goes_on(now[0]); }, [&](const Vals& now) { return Vals{next(now[0])}; });
  }

  Arrays arrays_of(const Values& values) {
    Arrays arrays;
    for (const Value value : values) arrays.push_back(frame_.array(value));
    return arrays;
  }

  Elements read(Arrays arrays, const Index& offset) {
    Elements elements;
    for (Array& array : arrays) {
      array.epoch = builder_.epoch();
      elements.push_back(load(kernel_, array, offset));
    }
    return elements;
  }

  void write(const Arrays& arrays, const Index& offset, const Elements& elements) {
    for (size_t i = 0; i < arrays.size(); ++i) store(kernel_, arrays[i], offset, elements[i]);
  }

  Val is_taken(const Index& place) {
    const Index position = (place - indexer_.space().quotient(place, row_) * row_).within({0, row_ - 1});
    return indexer_.holds({place, places_}) & indexer_.holds({position, length_of(sort_)});
  }

  Index offset_of(const Index& place) {
    const std::span<const int64_t> dims = sort_.type().dims;
    const int64_t axis = sort_.attrs<SortAttrs>().axis;
    const int64_t outer = product(dims.first(axis)), inner = product(dims.subspan(axis + 1));
    const Point point = plan::unflatten(indexer_.space(), place, Dims{outer, inner, row_});
    return plan::flatten({point[0], point[2], point[1]}, Dims{outer, dims[axis], inner});
  }

  // Distributes `count` items of each block over its threads, and visits them by their number within the block.
  void over_block(int64_t count, FunctionRef<void(const Index&)> visit) {
    kernel_.deal(kernel_.grid().blocks * count, count,
                 [&](const Index& number) { visit(number - kernel_.block() * count); });
  }

  void over_tile(FunctionRef<void(const Index& offset, const Index& slot)> visit) {
    over_block(pass_.tile, [&](const Index& slot) {
      const Index place = kernel_.block() * pass_.tile + slot;
      builder_.when(is_taken(place), [&] { visit(offset_of(place), slot); });
    });
  }

  // The lower place and the higher of pair number `pair`, among `count` places.
  std::pair<Index, Index> places_of(Val pair, Val stride, Val mirrors, int64_t count) {
    const Val low = pair + (pair & -stride);
    const Val high = low ^ select(mirrors, stride * 2 - 1, stride);
    return {indexer_.index_of(low, {0, count - 1}), indexer_.index_of(high, {0, count - 1})};
  }

  void order(const Arrays& arrays, const Index& low, const Index& high) {
    const Elements first = read(arrays, low), second = read(arrays, high);
    Elements arguments;
    for (size_t i = 0; i < arrays.size(); ++i) arguments.insert(arguments.end(), {second[i], first[i]});
    builder_.when(lower_scalar_graph(kernel_, comparator_, arguments).front().real, [&] {
      write(arrays, low, second);
      write(arrays, high, first);
    });
  }

  // Every comparison puts the lesser element first, so the padding, which counts as greatest, never has to move.
  void merge(const Arrays& tile, Val widest, bool mirrors) {
    repeat(
        widest, [](Val stride) { return stride > 0; },
        [&](Val stride) {
          over_block(pass_.tile / 2, [&](const Index& pair) {
            const Val number = builder_.resize(indexer_.value_of(pair), Scalar::I32, true);
            const auto places = places_of(number, stride, builder_.boolean(mirrors) & eq(stride, widest), pass_.tile);
            builder_.when(is_taken(kernel_.block() * pass_.tile + places.second),
                          [&] { order(tile, places.first, places.second); });
          });
          kernel_.synchronize();
          return lshr(stride, 1);
        });
  }

  void run_stride(const Arrays& arrays) {
    kernel_.deal(places_ / 2, kernel_.grid().threads, [&](const Index& pair) {
      const Val number = builder_.resize(indexer_.value_of(pair), Scalar::I64, true);
      const auto places = places_of(number, builder_.index(pass_.stride), builder_.boolean(pass_.mirrors), places_);
      builder_.when(is_taken(places.second), [&] { order(arrays, offset_of(places.first), offset_of(places.second)); });
    });
  }

  Kernel& kernel_;
  Builder& builder_;
  Indexer& indexer_;
  Frame& frame_;
  const Node& sort_;
  const plan::Plan& comparator_;
  const SortPass& pass_;
  int64_t row_, places_;
};

}  // namespace

std::vector<SortPass> passes_of_sort(const Node& sort) {
  int64_t bytes = 0;
  for (const Type& type : sort.types) bytes += byte_width(type.element);
  const int64_t row = places_in_row(sort), places = count_places(sort);
  const auto most =
      static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(kTileBytes / bytes, 2, kLongestSortTile)));
  const int64_t tile =
      std::min({most, std::max(row, 2 * plan::kBlock), static_cast<int64_t>(std::bit_ceil<uint64_t>(places))});
  const Grid tiles = {ceil_divide(places, tile), std::clamp(tile / 2, plan::kWarp, plan::kBlock)};
  const Grid pairs = {ceil_divide(places / 2, plan::kBlock), plan::kBlock};

  std::vector<SortPass> passes = {{SortPass::Kind::Start, tiles, tile}};
  for (int64_t half = tile; half < row; half *= 2) {
    for (int64_t stride = half; stride >= tile; stride /= 2)
      passes.push_back({SortPass::Kind::Stride, pairs, tile, stride, stride == half});
    passes.push_back({SortPass::Kind::Finish, tiles, tile});
  }
  return passes;
}

void lower_sort_pass(Kernel& kernel, Frame& frame, const plan::Step& step, const SortPass& pass) {
  kernel.note_work(ceil_divide(pass.tile, kernel.grid().threads));
  kernel.piece([&] { Network(kernel, frame, step, pass).run(); });
}

}  // namespace rabbet::kernel::gpu
