#pragma once

#include <optional>

#include "ir/reducer.h"
#include "kernel/lower/lanes.h"
#include "kernel/lower/procedure.h"

namespace rabbet::kernel {

// Emits the code by which a reduction or scatter combines its terms. A *total* is an accumulator, with an element for
// each of the op's results. `reassociates` says that the terms may be reassociated.
class Combiner {
 public:
  // `region` is the plan of a region that is not lanewise.
  Combiner(Procedure& procedure, const Node& node, bool reassociates = false, const plan::Plan* region = nullptr);

  Elements include(const Elements& total, const Elements& terms) const;

  // How many terms may join one total in a row before it could drift, or 0 if there is no limit. See cascade.h.
  int64_t longest_chain() const;
  // A total of no terms, with the lanes of `total`. If the terms may not be reassociated, no identity is known. The
  // subtotal then has one more element, a flag that says whether it has a term yet, and `include` and `merge` heed
  // that.
  Elements fresh_subtotal(const Elements& total) const;
  // The terms of `a` come before those of `b`.
  Elements merge(const Elements& a, const Elements& b) const;
  bool is_scan() const { return node_.op == Op::Scan; }

  // The remaining methods are for terms that may be reassociated. Partial totals start from the identity, and take
  // their terms in rising order.
  Elements identity(int lanes) const;
  // A horizontal reduction: merges the lanes of each row. The result has a lane for each row.
  Elements fold(std::vector<Elements> rows) const;
  Elements finish(const Elements& initial, const Elements& total) const;

  // Whether a total may start from the node's initial value. If so, `include` keeps the node's own order, and finish()
  // is not needed.
  bool starts_anywhere() const { return !extremum_; }

 private:
  Elements apply_region(const Elements& first, const Elements& second) const;
  Elements merge_flagged(Elements a, Elements b) const;
  Val is_no_better(Element a, Element b) const;
  Val is_number(Element x) const;

  Procedure& procedure_;
  const Node& node_;
  const plan::Plan* region_;
  ElementType type_;
  bool reassociates_;
  std::optional<Extremum> extremum_;
};

}  // namespace rabbet::kernel
