#pragma once

#include <unordered_map>

#include "kernel/lower/memory.h"

namespace rabbet::kernel {

// Up to this many elements, separate scalars beat a vector that has to be packed and taken apart.
inline constexpr int64_t kMostScalars = 4;

// A tiny array is in registers, in memory, or both.
struct Tiny {
  Elements elements;  // Scalars, which may be lanes extracted from vectors.
  Val address;
  Val epoch;
};

// A token has no elements.
inline int64_t element_count(const Type& type) { return type.element == ElementType::Token ? 0 : type.size(); }

// Records where the values of one graph are, for the function that runs the graph or a part of it.
class Frame {
 public:
  Frame(Procedure& procedure, const plan::Plan& plan) : procedure(procedure), plan(plan) {}
  // A frame for a function that is called from the function of `outer`. It imports tiny values from there.
  Frame(Procedure& procedure, Frame& outer) : procedure(procedure), plan(outer.plan), outer_(&outer) {}

  Tiny& tiny(Value value);
  void define(Value value, Tiny tiny) { tinies_[value.id()] = std::move(tiny); }
  const Elements& elements(Value value);
  // Gives a tiny value memory that is yet to be written. Call `publish` when it has been.
  Val allocate(Value value);
  void publish(Value value) { tiny(value).epoch = procedure.builder.epoch(); }

  // Only one tile of `value` is stored, in `array`.
  void set_scratch(Value value, Array array) { scratch_[value.id()] = std::move(array); }
  // Reads of `value` at this very offset give `element`, for as long as that is visible.
  void preload(Value value, Index offset, Element element) {
    preloaded_.push_back({{value, std::move(offset)}, element});
  }
  // Later loads see all stores so far.
  void refresh() { epoch_ = procedure.builder.epoch(); }

  // Where `value` is in memory. It is spilled first if it is only in registers.
  Array array(Value value);
  Element read(Value value, const Index& offset, Val mask = {}, int64_t neighbours = 1);

  Procedure& procedure;
  const plan::Plan& plan;

 private:
  Tiny imported(Value value);
  void spill(Value value, Tiny& tiny);

  Frame* outer_ = nullptr;
  Val epoch_;
  std::unordered_map<int, Tiny> tinies_;
  std::unordered_map<int, Array> scratch_;
  std::vector<std::pair<plan::Read, Element>> preloaded_;
};

// These convert between a tiny array's elements and its *chunks*: the scalars or vectors in which it is loaded, stored
// and carried.
Elements to_chunks(const Procedure& procedure, ElementType type, const Elements& elements);
Elements from_chunks(const Elements& chunks);
Elements load_tiny(Procedure& procedure, const Type& type, const Tiny& tiny);
void store_tiny(Procedure& procedure, const Type& type, const Elements& elements, Val address);

}  // namespace rabbet::kernel
