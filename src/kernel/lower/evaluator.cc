#include "kernel/lower/evaluator.h"

#include <algorithm>

#include "kernel/code/operators.h"
#include "kernel/lower/combiner.h"
#include "kernel/scalar/tabulate.h"

namespace rabbet::kernel {

using plan::Piece;

Evaluator::Site& Evaluator::site_at(Point point, Val mask) {
  const uint64_t hash = plan::hash_of(point);
  for (auto [it, end] = sites_.equal_range(hash); it != end; ++it) {
    if (it->second.mask == mask && it->second.point == point) return it->second;
  }
  return sites_.emplace(hash, Site{std::move(point), mask})->second;
}

void Evaluator::set_anchor(Elements results) {
  // Places that repeat one point of the anchor share its site. The elements cached there have the first place's lanes,
  // so they are dropped when the lane count changes.
  if (!anchor_results_.empty() && anchor_results_.front().real.lanes() != results.front().real.lanes()) sites_.clear();
  anchor_results_ = std::move(results);
}

bool Evaluator::computes(const Node& node) const {
  if (&node == &root_ || frame_.plan.placements[node.id] == plan::Placement::Fused) return true;
  return stage_ && std::ranges::count(stage_->outputs, &node, &Value::node) > 0;
}

Element Evaluator::at(Value value, Site& site) {
  if (stage_ && value.node == stage_->anchor) return anchor_results_[value.index];
  const Builder& builder = frame_.procedure.builder;
  if (const auto found = site.known.find(value.id()); found != site.known.end()) {
    const auto [real, imag] = found->second;
    if (builder.is_visible(real) && (!imag || builder.is_visible(imag))) return found->second;
  }
  if (computes(*value.node)) return site.known[value.id()] = compute(value, site);
  const auto hint = neighbours_.find(plan::storage_of(value).id());
  const Index offset = plan::flatten(site.point, value.dims());
  if (plan::storage_of(value) == streamed_) prefetch(offset);
  return site.known[value.id()] = frame_.read(value, offset, site.mask, hint == neighbours_.end() ? 1 : hint->second);
}

// Of the loads that one trip makes from a cache line, only the first prefetches.
void Evaluator::prefetch(const Index& offset) {
  const Array array = frame_.array(streamed_);
  const int64_t bytes = byte_width(array.type);
  const Index first = plan::split_by_lanes(offset).uniform;
  if (first.constant() * bytes % plan::kCacheLine >= offset.lanes() * bytes) return;
  Builder& builder = frame_.procedure.builder;
  const Val distance = frame_.procedure.indexer.value_of(position_in(frame_.procedure, array, first) * bytes);
  builder.prefetch(builder.offset(array.address, distance), prefetch_distance_ * bytes);
}

Element Evaluator::compute(Value value, Site& site) {
  const Node& node = *value.node;
  if (node.op == Op::Select && stage_) {
    const Val condition = at(node.operand(0), site).real;
    const Element on_true = arm_of(node, 1, condition, site);
    return select(condition, on_true, arm_of(node, 2, ~condition, site));
  }
  if (has(node.op, kElementwise)) {
    Element operands[3];
    for (size_t i = 0; i < node.operands.size(); ++i) operands[i] = at(node.operand(i), site);
    return lower_elementwise(node, std::span(operands, node.operands.size()));
  }
  if (plan::is_view(node.op))
    return at(node.operand(0), site_at(plan::view_source(space(), node, site.point), site.mask));
  if (plan::is_reduction(node.op)) return reduce(value, site);
  switch (node.op) {
    case Op::Iota: {
      const Val index = frame_.procedure.indexer.value_of(site.point[node.attrs<AxisAttrs>().axis]);
      return lower_convert({index}, signed_type(bit_width(index.scalar())), value.element());
    }
    case Op::Pad:
      return overlay(node.operand(0), plan::pad_piece(space(), node, site.point), frame_.read(node.operand(1), 0),
                     site);
    case Op::Concatenate: return concatenate(node, site);
    case Op::DynamicSlice: {
      Point source = starts_of(node, value.dims());
      for (size_t axis = 0; axis < source.size(); ++axis) source[axis] = source[axis] + site.point[axis];
      return at(node.operand(0), site_at(std::move(source), site.mask));
    }
    case Op::DynamicUpdateSlice: {
      const Dims& dims = node.operand(1).dims();
      Piece piece = plan::piece_at(space(), site.point, starts_of(node, dims), dims);
      return overlay(node.operand(1), std::move(piece), at(node.operand(0), site), site);
    }
    case Op::Gather: return gather(node, site);
    default: throw unimplemented(node.location, "{} has no lowering to loops", node.op);
  }
}

// Computes an operand of a select, inside a branch if it is costly. It is valid only in lanes where `is_taken` is set.
Element Evaluator::arm_of(const Node& select, int operand, Val is_taken, Site& site) {
  if (!arms_) {
    std::vector<const Node*> roots = {&root_};
    for (const Value output : stage_->outputs) roots.push_back(output.node);
    arms_.emplace(roots, [&](const Node& node) { return computes(node); });
  }
  const Value arm = select.operand(operand);
  if (!arms_->is_worth_skipping(select, operand)) return at(arm, site);
  std::unordered_set<int> seen;
  compute_shared([&](const Node& node) { return arms_->owns(select, operand, node); }, arm, site, seen);
  Builder& builder = frame_.procedure.builder;
  const Element zero = constant_element(builder, Literal::scalar(arm.element(), 0));
  const auto parts_of = [](Element element) {
    Vals parts;
    append_parts({element}, parts);
    return parts;
  };
  const Vals parts =
      builder.branch(builder.any(is_taken), [&] { return parts_of(at(arm, site)); }, [&] { return parts_of(zero); });
  return {parts[0], zero.imag ? parts[1] : Val()};
}

// What is computed inside a branch cannot be seen after it, so whatever an arm shares is computed first.
void Evaluator::compute_shared(FunctionRef<bool(const Node&)> is_owned, Value value, Site& site,
                               std::unordered_set<int>& seen) {
  const Node& node = *value.node;
  if (!seen.insert(value.id()).second) return;
  if (!is_owned(node)) {
    at(value, site);
  } else if (node.op == Op::Reshape) {
    compute_shared(is_owned, node.operand(0), site_at(plan::view_source(space(), node, site.point), site.mask), seen);
  } else if (node.op == Op::Gather) {
    const Value indices = node.operand(1);
    Point source = plan::start_source(node.attrs<GatherAttrs>().axes, indices.type(), site.point, 0);
    compute_shared(is_owned, indices, site_at(std::move(source), site.mask), seen);
  } else {
    for (const Value operand : node.operands) compute_shared(is_owned, operand, site, seen);
  }
}

Elements Evaluator::terms_at(const Node& reduction, const Point& point, const Point& term, Val mask) {
  Elements terms;
  for (int i = 0; i < plan::term_operands(reduction); ++i) {
    const Value operand = reduction.operand(i);
    terms.push_back(at(operand, site_at(plan::term_source(space(), reduction, i, point, term), mask)));
    if (!plan::is_product(reduction.op)) continue;
    // Narrow operands are converted in registers.
    Element& factor = terms.back() = lower_convert(terms.back(), operand.element(), reduction.type().element);
    if (frame_.procedure.lanes_of(ElementType::F32) == factor.real.lanes()) factor.real = tabulated(factor.real);
  }
  return terms;
}

Elements Evaluator::initial_of(const Node& reduction) {
  if (plan::is_product(reduction.op)) return Combiner(frame_.procedure, reduction).identity(1);
  Elements initial;
  for (const Value operand : std::span(reduction.operands).last(reduction.types.size())) {
    initial.push_back(frame_.read(operand, 0));
  }
  return initial;
}

// A short reduction, unrolled in order.
Element Evaluator::reduce(Value value, Site& site) {
  const Node& node = *value.node;
  const Combiner combiner(frame_.procedure, node);
  const Dims extents = plan::term_extents(node);
  Elements total = initial_of(node);
  Dims term(extents.size());
  do {
    total = combiner.include(total, terms_at(node, site.point, Point(term.begin(), term.end()), site.mask));
  } while (advance(term, extents));
  for (const Value result : node.results()) site.known[result.id()] = total[result.index];
  return total[value.index];
}

Point Evaluator::starts_of(const Node& node, const Dims& dims) {
  Point starts;
  for (const Value start : std::span(node.operands).last(dims.size())) {
    const int64_t slack = node.operand(0).dims()[starts.size()] - dims[starts.size()];
    starts.push_back(frame_.procedure.indexer.start_of(frame_.read(start, 0).real, start.element(), slack));
  }
  return starts;
}

Element Evaluator::gather(const Node& node, const Site& site) {
  const auto& attrs = node.attrs<GatherAttrs>();
  const Value operand = node.operand(0), indices = node.operand(1);
  Point starts;
  for (const int64_t axis : attrs.axes.indexed) {
    Site& source = site_at(plan::start_source(attrs.axes, indices.type(), site.point, std::ssize(starts)), site.mask);
    const int64_t slack = operand.dims()[axis] - attrs.slice_sizes[axis];
    starts.push_back(frame_.procedure.indexer.start_of(at(indices, source).real, indices.element(), slack));
  }
  return at(operand, site_at(plan::indexed_point(attrs.axes, operand.type(), site.point, starts), site.mask));
}

// The element of `operand` where the piece's bounds hold, and otherwise `elsewhere`, which may be null if its value
// does not matter.
Element Evaluator::overlay(Value operand, Piece piece, Element elsewhere, const Site& site) {
  // The planner may have proved a piece unused where this code cannot, and then nothing has made its operand available.
  if (piece.is_empty || (stage_ && !std::ranges::binary_search(stage_->used, operand.id()))) return elsewhere;
  Val inside = frame_.procedure.builder.boolean(true);
  Val mask = site.mask;
  for (const plan::Bound& bound : piece.bounds) {
    const Val holds = frame_.procedure.indexer.holds(bound);
    inside = inside & holds;
    if (bound.index.lanes() > 1) mask = mask ? mask & holds : holds;
  }
  if (inside.as_integer() == 0) return elsewhere;
  const Element element = at(operand, site_at(std::move(piece.point), mask));
  return elsewhere.real ? select(inside, element, elsewhere) : element;
}

Element Evaluator::concatenate(const Node& node, const Site& site) {
  std::vector<std::pair<Value, Piece>> pieces;
  plan::visit_concatenated(space(), node, site.point,
                           [&](Value operand, Piece piece) { pieces.emplace_back(operand, std::move(piece)); });
  return choose_piece(node, pieces, site);
}

// With many pieces, a binary search branches to the one that is wanted, provided that all lanes agree on it.
Element Evaluator::choose_piece(const Node& node, std::span<const std::pair<Value, Piece>> pieces, const Site& site) {
  Builder& builder = frame_.procedure.builder;
  const Element zero = constant_element(builder, Literal::scalar(node.type().element, 0));
  if (pieces.size() <= 2 || site.point[node.attrs<AxisAttrs>().axis].lanes() > 1) {
    Element chosen;
    for (const auto& [operand, piece] : pieces) chosen = overlay(operand, piece, chosen, site);
    return chosen.real ? chosen : zero;
  }
  const size_t half = pieces.size() / 2;
  const auto parts_of = [&](auto some) {
    Vals parts;
    append_parts({choose_piece(node, some, site)}, parts);
    return parts;
  };
  const Val is_before = frame_.procedure.indexer.value_of(pieces[half].second.bounds.front().index) < 0;
  const Vals parts = builder.branch(
      is_before, [&] { return parts_of(pieces.first(half)); }, [&] { return parts_of(pieces.subspan(half)); });
  return {parts[0], zero.imag ? parts[1] : Val()};
}

}  // namespace rabbet::kernel
