#include "plan/drafts.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ir/reducer.h"
#include "plan/fusion.h"
#include "plan/gemm.h"

namespace rabbet::plan {
namespace {

// The cost of widening a product's narrow operand: an extension, and a shift or a conversion.
constexpr double kWideningInstructions = 2;
// Reductions of up to this many terms are unrolled, and then fuse like elementwise ops.
constexpr int64_t kUnrolledTerms = 9, kUnrolledProductTerms = 4;
constexpr double kMostTileRows = 12;
// A stage takes its lane count from elements of half its widest size when those have over this many times the work of
// the widest.
constexpr double kRareWidth = 4;
constexpr int kMostGemmViews = 8;

// Whether a scatter's indices are chosen to be out of bounds for some updates, which are then never computed.
bool skips_updates(Value indices) {
  const auto is_negative = [](Value x) {
    return is(x.element(), kSigned) && splat_of(x) && splat_of(x)->integer(0) < 0;
  };
  return indices.op() == Op::Select && std::ranges::any_of(indices->operands, is_negative);
}

void note_width(Draft& stage, ElementType element, double instructions = 1) {
  stage.instructions_by_width[is_narrow_float(element) ? 4 : byte_width(real_type(element))] += instructions;
}

// The element width, in bytes, that sets the stage's lane count. A few wide ops among many narrow ones take two
// vectors each, so that the narrow ones can fill theirs.
int prevailing_width(const std::map<int, double>& instructions_by_width) {
  if (instructions_by_width.empty()) return 1;
  const auto [widest, instructions] = *instructions_by_width.rbegin();
  const auto half = instructions_by_width.find(widest / 2);
  return half != instructions_by_width.end() && half->second > kRareWidth * instructions ? widest / 2 : widest;
}

void add_work(Stage& stage, Variables variables, double instructions) {
  const auto same =
      std::find_if(stage.work.begin(), stage.work.end(), [&](Work work) { return work.variables == variables; });
  (same == stage.work.end() ? stage.work.emplace_back(Work{variables}) : *same).instructions += instructions;
}

}  // namespace

bool takes_whole_arrays(Op op) {
  return op == Op::Parameter || op == Op::Constant || op == Op::Sort || op == Op::While || op == Op::Case ||
         op == Op::ForAll || op == Op::CustomCall || op == Op::Routine || op == Op::Barrier || op == Op::AfterAll;
}

bool is_long_reduction(const Node& node) {
  if (!is_reduction(node.op)) return false;
  return is_sequential(node) || has_general_region(node) ||
         product(term_extents(node)) > (is_product(node.op) ? kUnrolledProductTerms : kUnrolledTerms);
}

std::vector<Stage> Drafts::finish() {
  std::vector<Stage> finished;
  for (size_t i = stages_.size(); i-- > 0;) {
    std::vector<SplitPoint>& split_points = stages_[i].split_points;
    std::sort(split_points.begin(), split_points.end());
    split_points.erase(std::unique(split_points.begin(), split_points.end()), split_points.end());
    std::sort(stages_[i].used.begin(), stages_[i].used.end());
    stages_[i].element_bytes = prevailing_width(stages_[i].instructions_by_width);
    finished.push_back(std::move(stages_[i]));
  }
  return finished;
}

void Drafts::join_stage(const Node& node, const Use& use, double cost) {
  stages_[use.stage].epilogue += cost;
  add_outputs(stages_[use.stage], node);
  compute(node, use);
}

void Drafts::load(Value value, const Use& use) {
  stages_[use.stage].reads.push_back({storage_of(value), flatten(*use.point, value.dims())});
  note_width(stages_[use.stage], value.element());
}

void Drafts::need_whole(Value value, int user) {
  int& first = demands_[value->id].first_whole_use;
  first = std::min(first, user);
}

void Drafts::need_whole_operands(const Node& node, size_t count) {
  std::vector<bool> is_unread(count);
  for (const Alias alias : updated_operands(node)) is_unread[alias.operand] = is_filled(node.operand(alias.operand));
  for (size_t i = 0; i < count; ++i) {
    if (!is_unread[i]) need_whole(node.operand(i), node.id);
  }
}

void Drafts::want(Value value, Use use) {
  ++use.depth;
  for (auto& [known, known_value] : demands_[value->id].uses) {
    if (known_value != value || known.stage != use.stage) continue;
    if (known.point != use.point && *known.point != *use.point) continue;
    known.count = std::max(known.count, use.count);
    known.depth = std::max(known.depth, use.depth);
    known.nesting = std::max(known.nesting, use.nesting);
    known.unrolled = std::max(known.unrolled, use.unrolled);
    known.conditional |= use.conditional;
    return;
  }
  stages_[use.stage].used.push_back(value.id());
  demands_[value->id].uses.emplace_back(std::move(use), value);
}

void Drafts::add_outputs(Stage& stage, const Node& node) const {
  for (const Value result : node.results()) {
    if (use_counts_[result.id()] > 0 || updates_in_place(node)) stage.outputs.push_back(result);
  }
}

void Drafts::start_stage(const Node& root, double cost, std::string_view reason) {
  Draft& stage = stages_.emplace_back();
  stage.root = &root;
  stage.epilogue = cost;
  stage.reason = reason;
  static_cast<Domain&>(stage) = domain_of(root);
  add_outputs(stage, root);

  Point point;
  for (const int64_t extent : stage.dims) point.push_back(new_variable(stage, extent));
  const Use use =
      Use{.stage = static_cast<int>(stages_.size()) - 1, .count = static_cast<double>(product(stage.dims))}.at(point);
  if (root.op == Op::Scatter) {
    start_scatter(root, use);
    return;
  }
  stage.written = flatten(point, root.type().dims);
  if (root.op == Op::Gemm) {
    start_gemm(root, use);
  } else if (root.op == Op::SegmentReduce) {
    start_segments(root, use);
  } else if (updates_in_place(root)) {
    stage.written = stage.written + flatten(starts_of(root, stage.dims), root.type().dims);
    need_whole_operands(root, 1);
    note_width(stage, root.type().element);
    want(root.operand(1), use);
    want_scalars(root, 2, use);
  } else {
    compute(root, use);
  }
}

void Drafts::start_scatter(const Node& scatter, const Use& use) {
  const IndexingAxes& axes = scatter.attrs<ScatterAttrs>().axes;
  const size_t count = scatter.types.size();
  need_whole_operands(scatter, count);
  Use applied = use;
  if (skips_updates(scatter.operand(count))) applied.count /= 2;
  for (const Value result : scatter.results()) {
    want(scatter.operand(count + 1 + result.index), applied);
    if (use_counts_[result.id()] == 0 && is_filled(scatter.operand(result.index)) && is_sparse_scatter(scatter))
      stages_[use.stage].sparse_outputs.push_back(result);
  }
  const Dims window = window_extents(axes, scatter.type(), scatter.operands.back().type());
  const Point target = want_indexed(scatter, axes, scatter.operand(count), window, use);
  stages_[use.stage].written = flatten(target, scatter.type().dims);
  note_work(scatter, use, 8);
}

// Starts a SegmentReduce. Each segment is planned as if it had the average length, and a start that is known only at
// run time.
void Drafts::start_segments(const Node& node, const Use& use) {
  Draft& stage = stages_[use.stage];
  const Value terms = node.operand(0);
  const Index& row = use.point->front();
  const Index term = start_anchor(stage, node, *use.point).front();
  const Index first = space_.unknown(node.first_value, {0, terms.dims()[0] - stage.terms[0]}, 1, row.variables());
  Use inner = use.at(term_source(space_, node, 0, *use.point, {first + term}));
  inner.count = static_cast<double>(terms.type().size());
  ++inner.nesting;
  want(terms, inner);
  want(node.operand(1), use);
  for (const int64_t side : {0, 1}) want(node.operand(2), use.at({row + side}));
  note_work(node, inner);
}

// Makes `node` the stage's anchor, and returns the variables of its terms.
Point Drafts::start_anchor(Draft& stage, const Node& node, const Point& point) {
  stage.anchor = &node;
  stage.anchor_point = point;
  stage.terms = term_extents(node);
  stage.reassociates = may_reassociate(node, use_counts_[node.first_value] > 0);
  stage.first_term = std::ssize(stage.extents);
  Point term;
  for (const int64_t extent : stage.terms) term.push_back(new_variable(stage, extent));
  return term;
}

// Nothing fuses into a GEMM, but it reads through views of its left operand that keep each block of a row contiguous.
// A convolution's patches are then never materialised (implicit im2col). gemm.h names the variables.
void Drafts::start_gemm(const Node& gemm, const Use& use) {
  Draft& stage = stages_[use.stage];
  const Point& point = *use.point;
  const Dims &lhs = gemm.operand(0).dims(), &rhs = gemm.operand(1).dims();
  const Index block = new_variable(stage, lhs[1]), term = new_variable(stage, lhs[3]);
  Value source = gemm.operand(0);
  Point at = {point[0], block, point[1], term};
  Read rows = {source, flatten(at, lhs)};
  for (int links = 0; is_view(source.op()) && links < kMostGemmViews; ++links, source = source->operand(0))
    at = view_source(space_, *source.node, at);
  const Index offset = flatten(at, source.dims());
  const bool is_stored = (takes_whole_arrays(source.op()) || source.op() == Op::Gemm) && !is_tiny(source.type());
  // AMX loads rows that are evenly spaced, and wants them close together.
  const bool is_in_one_piece = ((offset - term).variables() & term.variables()) == 0;
  if (is_stored && is_in_one_piece && !Gemm(gemm).unit.has_tiles()) rows = {source, offset};

  const Index panel = space_.quotient(point[2], rhs[4]);
  const Index rhs_block = new_variable(stage, rhs[1]), within = new_variable(stage, rhs[3] * rhs[4] * rhs[5]);
  const Read columns = {gemm.operand(1), flatten({point[0], rhs_block, panel, 0, 0, 0}, rhs) + within};
  for (const Read& read : {rows, columns}) {
    need_whole(read.source, gemm.id);
    stage.reads.push_back({storage_of(read.source), read.offset});
  }
  stage.work.push_back({variables_of(point), static_cast<double>(lhs[1] * lhs[3])});
  note_width(stage, gemm.type().element);
}

Index Drafts::new_variable(Stage& stage, int64_t extent) {
  stage.extents.push_back(extent);
  return space_.variable(std::ssize(stage.extents) - 1, extent);
}

void Drafts::compute(const Node& node, const Use& use) {
  if (is_reduction(node.op)) {
    compute_reduction(node, use);
    return;
  }
  const Point& point = *use.point;
  note_work(node, use);
  if (has(node.op, kElementwise)) {
    for (const Value operand : node.operands) want(operand, use);
  } else if (is_view(node.op)) {
    want(node.operand(0), use.at(view_source(space_, node, point)));
  } else if (node.op == Op::Pad) {
    want_piece(node, node.operand(0), pad_piece(space_, node, point), use);
    want_scalars(node, 1, use);
  } else if (node.op == Op::Concatenate) {
    visit_concatenated(space_, node, point,
                       [&](Value operand, Piece piece) { want_piece(node, operand, std::move(piece), use); });
  } else if (node.op == Op::DynamicSlice) {
    Point source = starts_of(node, node.type().dims);
    for (size_t axis = 0; axis < source.size(); ++axis) source[axis] = source[axis] + point[axis];
    want(node.operand(0), use.at(std::move(source)));
    want_scalars(node, 1, use);
  } else if (node.op == Op::Gather) {
    const auto& attrs = node.attrs<GatherAttrs>();
    want(node.operand(0), use.at(want_indexed(node, attrs.axes, node.operand(1), attrs.slice_sizes, use)));
  } else if (node.op != Op::Iota) {
    throw unimplemented(node.location, "{} has no lowering to loops", node.op);
  }
}

void Drafts::compute_reduction(const Node& node, const Use& use) {
  Draft& stage = stages_[use.stage];
  const Dims extents = term_extents(node);
  Use inner = use;
  inner.count *= static_cast<double>(product(extents));
  ++inner.nesting;
  Point term;
  if (is_long_reduction(node)) {
    term = start_anchor(stage, node, *use.point);
  } else {
    inner.unrolled *= product(extents);
    // Sibling reductions share variables, so that what both read counts as one use.
    for (size_t i = 0; i < extents.size(); ++i) {
      const auto [known, is_new] =
          stage.unrolled_variables.try_emplace({use.nesting, i, extents[i]}, stage.extents.size());
      term.push_back(is_new ? new_variable(stage, extents[i]) : space_.variable(known->second, extents[i]));
    }
  }
  for (int i = 0; i < term_operands(node); ++i) {
    Use source = inner.at(term_source(space_, node, i, *use.point, term));
    // A register tile shares each element of a large operand among the few rows that use it.
    const auto size = static_cast<double>(node.operand(i).type().size());
    if (is_product(node.op) && size > kMostCachedElements && source.count <= kMostTileRows * size)
      source.count = std::min(source.count, size);
    if (is_product(node.op) && node.operand(i).element() != node.type().element)
      add_work(stage, variables_of(*source.point), kWideningInstructions);
    want(node.operand(i), source);
  }
  want_scalars(node, term_operands(node), use);
  if (&node == stage.root && stage.scans())
    stage.written = flatten(term_source(space_, node, 0, *use.point, term), node.type().dims);
  term.insert(term.end(), use.point->begin(), use.point->end());
  note_work(node, inner.at(std::move(term)));
}

// The start indices of a dynamic slice or update of `dims`. They are the last operands of `node`.
Point Drafts::starts_of(const Node& node, const Dims& dims) {
  Point starts;
  for (const Value start : std::span(node.operands).last(dims.size())) {
    const int64_t slack = node.operand(0).dims()[starts.size()] - dims[starts.size()];
    const Literal* literal = splat_of(start);
    const bool is_known = literal && Range{literal->integer(0), literal->integer(0)}.is_below(slack + 1);
    starts.push_back(is_known ? literal->integer(0) : space_.unknown(start.id(), {0, slack}));
  }
  return starts;
}

void Drafts::want_scalars(const Node& node, size_t first, const Use& use) {
  for (size_t i = first; i < node.operands.size(); ++i) stages_[use.stage].reads.push_back({node.operand(i), 0});
}

void Drafts::want_piece(const Node& node, Value operand, Piece piece, const Use& use) {
  if (piece.is_empty) return;
  Use inner = use.at(std::move(piece.point));
  for (const auto& [index, size] : piece.bounds) {
    inner.conditional = true;
    if (index.terms().size() != 1 || !index.is_linear()) continue;
    const Atom& variable = *index.terms().front().atom;
    const int64_t step = index.stride(variable.number);
    for (const int64_t edge : {int64_t{0}, size}) {
      // The first value of the variable at which the index has crossed this edge of the piece.
      const int64_t position =
          step > 0 ? ceil_divide(edge - index.constant(), step) : floor_divide(index.constant() - edge, -step) + 1;
      if (position > 0 && position <= variable.range.high)
        stages_[use.stage].split_points.push_back({variable.number, position});
    }
  }
  const double share = static_cast<double>(operand.type().size()) / static_cast<double>(node.type().size());
  if (inner.conditional) inner.count *= std::min(share, 1.0);
  want(operand, std::move(inner));
}

// Requests the start indices of a gather or scatter, and returns the point in its operand.
Point Drafts::want_indexed(const Node& node, const IndexingAxes& axes, Value indices, const Dims& window,
                           const Use& use) {
  const Type& operand = node.operand(0).type();
  Point starts;
  for (int64_t i = 0; i < std::ssize(axes.indexed); ++i) {
    Use inner = use.at(start_source(axes, indices.type(), *use.point, i));
    inner.count /= static_cast<double>(std::ssize(axes.indexed));
    const int64_t slack = operand.dims[axes.indexed[i]] - window[axes.indexed[i]];
    const auto name = static_cast<int64_t>(hash_of(*inner.point) + indices.id());
    starts.push_back(space_.unknown(name, {0, slack}, 1, variables_of(*inner.point)));
    // An index serves a whole window, and is hoisted out of the loops over it.
    inner.count = std::min(inner.count, static_cast<double>(indices.type().size()));
    want(indices, std::move(inner));
  }
  return indexed_point(axes, operand, *use.point, starts);
}

void Drafts::note_work(const Node& node, const Use& use, double extra) {
  Draft& stage = stages_[use.stage];
  const double instructions = instructions_of(node) + extra;
  // The index of an arg-reduction should not narrow the vectors of its values, and accumulators count for more.
  if (node.op != Op::Iota)
    note_width(stage, node.type().element, instructions * (&node == stage.anchor ? kRareWidth : 1));
  if (instructions > 0) add_work(stage, variables_of(*use.point), instructions);
}

}  // namespace rabbet::plan
