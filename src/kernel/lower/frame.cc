#include "kernel/lower/frame.h"

#include <algorithm>

#include "kernel/code/operators.h"

namespace rabbet::kernel {
namespace {

int64_t chunk_lanes(const Procedure& procedure, ElementType type, int64_t size) {
  return size <= kMostScalars ? 1 : procedure.lanes_of(byte_width(type) < 4 ? ElementType::F32 : type);
}

bool is_constant(const Element& element) {
  return element.real.is_constant() && (!element.imag || element.imag.is_constant());
}

std::string bytes_of(const Type& type, const Elements& constants) {
  Literal literal(type);
  for (int64_t i = 0; i < std::ssize(constants); ++i) {
    literal.set_bits(i, to_memory(type.element, constants[i].real)->immediate);
    if (constants[i].imag) literal.set_bits(i, constants[i].imag->immediate, 1);
  }
  return {reinterpret_cast<const char*>(literal.data()), static_cast<size_t>(type.bytes())};
}

}  // namespace

Tiny& Frame::tiny(Value value) {
  const auto [known, is_new] = tinies_.try_emplace(value.id());
  if (is_new && outer_) known->second = imported(value);
  return known->second;
}

// Imports a tiny value from the caller: scalars and constants by value, and others by address. The closure is read at
// the function's entry, so that the value is visible everywhere.
Tiny Frame::imported(Value value) {
  const Elements& outer = outer_->tiny(value).elements;
  if (outer.empty() || (outer.size() > 1 && !std::ranges::all_of(outer, is_constant))) {
    return {.address = procedure.capture(outer_->array(value).address)};
  }
  Tiny tiny;
  for (const auto [real, imag] : outer)
    tiny.elements.push_back({procedure.capture(real), imag ? procedure.capture(imag) : Val()});
  return tiny;
}

const Elements& Frame::elements(Value value) {
  Tiny& found = tiny(value);
  if (found.elements.empty()) found.elements = load_tiny(procedure, value.type(), found);
  return found.elements;
}

Val Frame::allocate(Value value) {
  const Val address = procedure.reserve(value.type().bytes());
  define(value, {.address = address});
  return address;
}

void Frame::spill(Value value, Tiny& tiny) {
  if (!tiny.elements.empty() && std::ranges::all_of(tiny.elements, is_constant)) {
    tiny.address = procedure.builder.data(bytes_of(value.type(), tiny.elements));
    tiny.epoch = {};
    return;
  }
  // Tiles and threads may run at the same time, so each has its own copy.
  tiny.address = outer_ || procedure.target.card ? procedure.builder.stack(value.type().bytes())
                                                 : procedure.reserve(value.type().bytes());
  store_tiny(procedure, value.type(), tiny.elements, tiny.address);
  tiny.epoch = procedure.builder.epoch();
}

Array Frame::array(Value value) {
  const Type& type = value.type();
  if (is_tiny(type)) {
    Tiny& found = tiny(value);
    if (!found.address || (found.epoch && !procedure.builder.is_visible(found.epoch))) spill(value, found);
    return {type.element, found.address, found.epoch, type.size()};
  }
  const auto scratch = scratch_.find(plan::storage_of(value).id());
  if (scratch == scratch_.end())
    return {type.element, procedure.address_of(plan.buffer_of(value)), epoch_, type.size()};
  scratch->second.epoch = epoch_;
  return scratch->second;
}

Element Frame::read(Value value, const Index& offset, Val mask, int64_t neighbours) {
  if (is_tiny(value.type()) && !tiny(value).elements.empty()) {
    const Elements& elements = tiny(value).elements;
    if (elements.size() == 1) return elements.front();
    const auto element_at = [&](int64_t at) { return elements[std::clamp<int64_t>(at, 0, std::ssize(elements) - 1)]; };
    if (offset.is_constant()) return element_at(offset.constant());
    const plan::LaneSplit split = plan::split_by_lanes(offset);
    if (split.uniform.is_constant() && split.varying.is_constant()) {
      Elements lanes;
      for (const int64_t lane : split.pattern) lanes.push_back(element_at(offset.constant() + lane));
      return lanes.empty() ? element_at(offset.constant()) : assemble(lanes);
    }
    if (std::ssize(elements) <= kMostScalars && (!tiny(value).address || !split.varying.is_constant())) {
      const Val position = procedure.indexer.value_of(offset);
      Element chosen = elements.front();
      for (size_t i = 1; i < elements.size(); ++i) chosen = select(eq(position, i), elements[i], chosen);
      return chosen;
    }
  }
  for (const auto& [read, element] : preloaded_) {
    if (read.source == plan::storage_of(value) && read.offset == offset && procedure.builder.is_visible(element.real))
      return element;
  }
  return load(procedure, array(value), offset, mask, neighbours);
}

Elements to_chunks(const Procedure& procedure, ElementType type, const Elements& elements) {
  const size_t lanes = chunk_lanes(procedure, type, std::ssize(elements));
  Elements chunks;
  for (size_t i = 0; i < elements.size(); i += lanes) {
    chunks.push_back(assemble(std::span(elements).subspan(i, std::min(lanes, elements.size() - i))));
  }
  return chunks;
}

Elements from_chunks(const Elements& chunks) {
  Elements elements;
  for (const Element& chunk : chunks) {
    for (int lane = 0; lane < chunk.real.lanes(); ++lane) elements.push_back(extract(chunk, lane));
  }
  return elements;
}

Elements load_tiny(Procedure& procedure, const Type& type, const Tiny& tiny) {
  if (!tiny.elements.empty()) return tiny.elements;
  const int64_t size = element_count(type);
  const int64_t lanes = chunk_lanes(procedure, type.element, size);
  Elements chunks;
  for (int64_t i = 0; i < size; i += lanes) {
    const Index offset = procedure.indexer.space().lane_numbers(static_cast<int>(std::min(lanes, size - i))) + i;
    chunks.push_back(load(procedure, {type.element, tiny.address, tiny.epoch, size}, offset));
  }
  return from_chunks(chunks);
}

void store_tiny(Procedure& procedure, const Type& type, const Elements& elements, Val address) {
  Stores stores(procedure, {type.element, address});
  int64_t offset = 0;
  for (const Element& chunk : to_chunks(procedure, type.element, elements)) {
    stores.add(procedure.indexer.space().lane_numbers(chunk.real.lanes()) + offset, chunk);
    offset += chunk.real.lanes();
  }
  stores.flush();
}

}  // namespace rabbet::kernel
