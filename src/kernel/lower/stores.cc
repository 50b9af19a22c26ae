#include <algorithm>
#include <bit>

#include "kernel/lower/memory.h"
#include "kernel/lower/pairs.h"

namespace rabbet::kernel {
namespace {

// Longer copies and fills are calls.
constexpr int64_t kMostInlineVectors = 8;

// Calls `visit(offset, count)` on runs of bytes that cover `bytes`. The runs have equal lengths, so the last may
// overlap the one before.
void cover_with_vectors(const plan::Target& target, int64_t bytes, FunctionRef<void(int64_t, int)> visit) {
  const int width = static_cast<int>(std::bit_floor<uint64_t>(std::min<int64_t>(bytes, target.vector_bytes)));
  for (int64_t offset = 0; offset < bytes; offset += width) visit(std::min(offset, bytes - width), width);
}

}  // namespace

void Stores::add(const Index& offset, Element element) {
  const Index local = position_in(procedure_, array_, offset);
  if (!element.imag) return add_part(local, to_memory(array_.type, element.real));
  if (const std::optional<Index> parts = parts_of_run(procedure_, local)) {
    if (const Val pairs = as_pairs(element, local.lanes())) return add_part(*parts, pairs);
  }
  add_part(local * 2, element.real);
  add_part(local * 2 + 1, element.imag);
}

void Stores::add_part(const Index& offset, Val part) {
  Builder& builder = procedure_.builder;
  plan::LaneSplit split = plan::split_by_lanes(offset);
  if (!split.varying.is_constant()) {
    const Val address = address_at(procedure_, array_.address, part.scalar(), split.uniform);
    builder.scatter(part, address, procedure_.indexer.value_of(offset - split.uniform));
    return;
  }
  if (split.pattern.empty()) split.pattern = {0};
  part = builder.splat(part, static_cast<int>(split.pattern.size()));
  const bool is_contiguous = split.pattern == all_axes(part.lanes());
  if (is_contiguous && !procedure_.target.card) {
    builder.store(part, address_at(procedure_, array_.address, part.scalar(), split.uniform), 0);
    return;
  }
  for (int64_t& position : split.pattern) position += offset.constant();
  pending_.push_back({split.uniform - offset.constant(), std::move(split.pattern), part});
}

void Stores::flush() {
  for (std::span<Pending> rest = pending_; !rest.empty();) {
    const Index base = rest.front().base;
    const auto others = std::ranges::partition(rest, [&](const Pending& store) { return store.base == base; });
    const std::span<Pending> group = rest.first(rest.size() - others.size());
    std::ranges::sort(group, {}, [](const Pending& store) { return store.positions.front(); });
    interleave_neighbours(group);
    store_runs(group);
    rest = rest.subspan(group.size());
  }
  pending_.clear();
}

// Strided stores whose addresses differ by one element are transposed together, in a tree of shuffles.
void Stores::interleave_neighbours(std::span<Pending> pending) {
  const auto follows = [](const Pending& a, const Pending& b) {
    return std::ranges::equal(a.positions, b.positions, [](int64_t x, int64_t y) { return x + 1 == y; });
  };
  while (!pending.empty()) {
    const Dims first = pending.front().positions;
    size_t count = 1;
    while (count < pending.size() && count < first.size() && follows(pending[count - 1], pending[count])) ++count;
    // A count of up to 8 that is no power of two, such as three or six, is better left for store_runs() to assemble.
    const size_t neighbours = std::has_single_bit(count) || count > 8 ? std::bit_floor(count) : 1;
    Vals vectors;
    for (size_t i = 0; i < neighbours; ++i) vectors.push_back(pending[i].value);
    vectors = interleave(vectors);
    for (size_t i = 0; i < neighbours * first.size(); ++i) {
      Pending& store = pending[i / first.size()];
      store.value = vectors[i / first.size()];
      store.positions[i % first.size()] = first[i / neighbours] + static_cast<int64_t>(i % neighbours);
    }
    pending = pending.subspan(neighbours > 1 ? neighbours : count);
  }
}

void Stores::store_runs(std::span<const Pending> pending) {
  std::vector<std::pair<int64_t, Lane>> lanes;
  size_t width = 1;
  for (const Pending& store : pending) {
    for (int i = 0; i < store.value.lanes(); ++i) lanes.emplace_back(store.positions[i], Lane{store.value, i});
    width = std::max(width, std::bit_ceil(store.positions.size()));
  }
  std::ranges::sort(lanes, {}, [](const auto& lane) { return lane.first; });
  for (size_t next = 0; next < lanes.size();) {
    const int64_t start = lanes[next].first;
    const bool is_gpu = procedure_.target.card.has_value();
    if (is_gpu) width = aligned_lanes(procedure_, lanes[next].second.source.scalar(), pending.front().base + start);
    std::vector<Lane> run;
    while (next < lanes.size() && run.size() < width && lanes[next].first == start + std::ssize(run)) {
      run.push_back(lanes[next++].second);
    }
    for (; is_gpu && !std::has_single_bit(run.size()); --next) run.pop_back();
    const Val value = assemble(run);
    procedure_.builder.store(value,
                             address_at(procedure_, array_.address, value.scalar(), pending.front().base + start), 0);
  }
}

void copy_bytes(Procedure& procedure, Val to, Val from, int64_t bytes) {
  Builder& builder = procedure.builder;
  if (bytes > kMostInlineVectors * procedure.target.vector_bytes) {
    builder.call_external("rabbet_copy", {}, {procedure.context(), to, from, builder.index(bytes)});
    return;
  }
  const Val epoch = builder.epoch();
  cover_with_vectors(procedure.target, bytes, [&](int64_t offset, int count) {
    builder.store(builder.load({Scalar::I8, count}, from, offset, epoch), to, offset);
  });
}

void fill_bytes(Procedure& procedure, Val to, const Literal& scalar, int64_t bytes) {
  Builder& builder = procedure.builder;
  const int64_t width = byte_width(scalar.type().element);
  if (bytes > kMostInlineVectors * procedure.target.vector_bytes) {
    const Val element = builder.data({reinterpret_cast<const char*>(scalar.data()), static_cast<size_t>(width)});
    builder.call_external("rabbet_fill", {},
                          {procedure.context(), to, element, builder.index(width), builder.index(bytes)});
    return;
  }
  cover_with_vectors(procedure.target, bytes, [&](int64_t offset, int count) {
    Vals lanes;
    for (int i = 0; i < count; ++i)
      lanes.push_back(builder.bits(Scalar::I8, std::to_integer<uint64_t>(scalar.data()[i % width])));
    builder.store(builder.pack(lanes), to, offset);
  });
}

}  // namespace rabbet::kernel
