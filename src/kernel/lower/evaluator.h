#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "kernel/lower/arms.h"
#include "kernel/lower/frame.h"

namespace rabbet::kernel {

// Emits the code for one element of a value, on demand. Fused ops are computed recursively and other values are loaded:
// with a fused transpose, exp(transpose(x)) at (i, j) becomes the exp of a load of x[j, i]. Each value is emitted once
// for each point.
//
// An element has the lanes of its point, or is a scalar if it is the same in all lanes.
class Evaluator {
 public:
  // Evaluates a tiny node from its operands.
  Evaluator(Frame& frame, const Node& node) : frame_(frame), root_(node) {}
  Evaluator(Frame& frame, const plan::Stage& stage) : frame_(frame), root_(*stage.root), stage_(&stage) {}

  Element at(Value value, const Point& point) { return at(value, site_at(point, {})); }
  // The elements that a reduction combines for one term: one from each operand that holds terms.
  Elements terms_at(const Node& reduction, const Point& point, const Point& term, Val mask = {});
  Elements initial_of(const Node& reduction);
  // The clamped start indices of a dynamic slice or update of `dims`. They are the last operands of `node`.
  Point starts_of(const Node& node, const Dims& dims);

  // The results of the stage's anchor for the point that is evaluated next.
  void set_anchor(Elements results);
  void expect_neighbours(Value source, int64_t count) { neighbours_[source.id()] += count; }
  // Each load of `source`, if that is not null, also prefetches what lies `distance` elements on.
  void prefetch_ahead(Value source, int64_t distance) {
    streamed_ = source;
    prefetch_distance_ = distance;
  }

 private:
  // A point and the elements already emitted for it, by value id. Where `mask` is clear, the point may be out of bounds
  // and the element is not used.
  struct Site {
    Point point;
    Val mask;
    std::unordered_map<int, Element> known;
  };

  Site& site_at(Point point, Val mask);
  bool computes(const Node& node) const;
  Element at(Value value, Site& site);
  void prefetch(const Index& offset);
  Element compute(Value value, Site& site);
  Element arm_of(const Node& select, int operand, Val is_taken, Site& site);
  void compute_shared(FunctionRef<bool(const Node&)> is_owned, Value value, Site& site, std::unordered_set<int>& seen);
  Element reduce(Value value, Site& site);
  Element concatenate(const Node& node, const Site& site);
  Element choose_piece(const Node& node, std::span<const std::pair<Value, plan::Piece>> pieces, const Site& site);
  Element overlay(Value operand, plan::Piece piece, Element elsewhere, const Site& site);
  Element gather(const Node& node, const Site& site);

  plan::IndexSpace& space() const { return frame_.procedure.indexer.space(); }

  Frame& frame_;
  const Node& root_;
  const plan::Stage* stage_ = nullptr;
  std::optional<Arms> arms_;  // Found when the first select is met.
  Elements anchor_results_;
  Value streamed_;
  int64_t prefetch_distance_ = 0;
  std::unordered_map<int, int64_t> neighbours_;
  std::unordered_multimap<uint64_t, Site> sites_;
};

}  // namespace rabbet::kernel
