#include "kernel/lower/lanes.h"

#include <algorithm>
#include <numeric>

namespace rabbet::kernel {
namespace {

Lane origin_of(Val scalar) {
  if (scalar->opcode != Opcode::Extract) return {scalar};
  return {{&scalar.builder(), scalar->operands[0]}, static_cast<int>(scalar->immediate)};
}

void add_once(Vals& values, Val value) {
  if (std::ranges::find(values, value) == values.end()) values.push_back(value);
}

}  // namespace

Val assemble(std::span<const Lane> wanted) {
  Builder& builder = wanted.front().source.builder();
  std::vector<Lane> lanes(wanted.begin(), wanted.end());
  const int count = static_cast<int>(lanes.size());
  const auto is_scalar = [](const Lane& lane) { return lane.source.lanes() == 1; };
  if (const auto first = std::ranges::find_if(lanes, is_scalar); first != lanes.end()) {
    Vals scalars;
    for (const Lane& lane : lanes) scalars.push_back(is_scalar(lane) ? lane.source : first->source);
    const Val packed = builder.pack(scalars);
    for (int i = 0; i < count; ++i) lanes[i] = is_scalar(lanes[i]) ? Lane{packed, i} : lanes[i];
  }

  Vals sources;
  for (const Lane& lane : lanes) add_once(sources, lane.source);
  Val gathered = sources.front();
  std::vector<int> pattern(count, -1);
  for (size_t next = 0; next < sources.size(); ++next) {
    for (int i = 0; i < count; ++i) {
      if (lanes[i].source == sources[next]) pattern[i] = lanes[i].number + (next == 0 ? 0 : gathered.lanes());
    }
    if (next == 0 && sources.size() > 1) continue;
    gathered = builder.shuffle(gathered, next == 0 ? Val() : sources[next], pattern);
    for (int i = 0; i < count; ++i) pattern[i] = pattern[i] < 0 ? -1 : i;
  }
  return gathered;
}

Element assemble(std::span<const Element> scalars) {
  if (scalars.size() == 1) return scalars.front();
  const auto part = [&](Val Element::* member) {
    std::vector<Lane> lanes;
    lanes.reserve(scalars.size());
    for (const Element& scalar : scalars) lanes.push_back(origin_of(scalar.*member));
    return assemble(lanes);
  };
  return {part(&Element::real), scalars.front().imag ? part(&Element::imag) : Val()};
}

int assembly_cost(std::span<const Element> scalars) {
  Vals sources;
  for (const Element& scalar : scalars) {
    if (!scalar.real.is_constant()) add_once(sources, origin_of(scalar.real).source);
  }
  return std::max(static_cast<int>(sources.size()) - 1, 0);
}

Vals interleave(const Vals& vectors) {
  if (vectors.size() == 1) return vectors;
  Vals evens, odds;
  for (size_t i = 0; i < vectors.size(); ++i) (i % 2 == 0 ? evens : odds).push_back(vectors[i]);
  evens = interleave(evens);
  odds = interleave(odds);
  const int lanes = vectors.front().lanes();
  Vals zipped;
  for (size_t i = 0; i < vectors.size(); ++i) {
    std::vector<int> pattern = lane_run(i % 2 == 0 ? 0 : lanes, lanes);
    for (int& lane : pattern) lane = lane % 2 * lanes + lane / 2;
    zipped.push_back(vectors.front().builder().shuffle(evens[i / 2], odds[i / 2], std::move(pattern)));
  }
  return zipped;
}

Val deinterleave(Vals interleaved, int64_t which) {
  for (; interleaved.size() > 1; which /= 2) {
    std::vector<int> pattern = lane_run(0, interleaved.front().lanes());
    for (int& lane : pattern) lane = 2 * lane + static_cast<int>(which % 2);
    for (size_t i = 0; i < interleaved.size() / 2; ++i) {
      interleaved[i] = interleaved[i].builder().shuffle(interleaved[2 * i], interleaved[2 * i + 1], pattern);
    }
    interleaved.resize(interleaved.size() / 2);
  }
  return interleaved.front();
}

std::vector<int> lane_run(int first, int count) {
  std::vector<int> run(count);
  std::iota(run.begin(), run.end(), first);
  return run;
}

Element splat(Element x, int lanes) {
  Builder& builder = x.real.builder();
  return {builder.splat(x.real, lanes), x.imag ? builder.splat(x.imag, lanes) : Val()};
}

Elements splat_each(Elements elements, int lanes) {
  for (Element& element : elements) element = splat(element, lanes);
  return elements;
}

Element extract(Element x, int lane) {
  Builder& builder = x.real.builder();
  return {builder.extract(x.real, lane), x.imag ? builder.extract(x.imag, lane) : Val()};
}

Element shuffle_lanes(Element a, Element b, const std::vector<int>& pattern) {
  Builder& builder = a.real.builder();
  return {builder.shuffle(a.real, b.real, pattern), a.imag ? builder.shuffle(a.imag, b.imag, pattern) : Val()};
}

void append_parts(const Elements& elements, Vals& parts) {
  for (const Element& element : elements) {
    parts.push_back(element.real);
    if (element.imag) parts.push_back(element.imag);
  }
}

void take_parts(Elements& elements, std::span<const Val>& parts) {
  for (Element& element : elements) {
    element = {parts[0], element.imag ? parts[1] : Val()};
    parts = parts.subspan(element.imag ? 2 : 1);
  }
}

}  // namespace rabbet::kernel
