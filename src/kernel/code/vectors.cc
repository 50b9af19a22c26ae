#include <algorithm>
#include <numeric>
#include <optional>

#include "base/error.h"
#include "kernel/code/builder_state.h"

namespace rabbet::kernel {
namespace {

// Where one lane of a shuffle comes from. With no vector, any value will do.
struct Source {
  Instruction* vector = nullptr;
  int lane = 0;
};

Source source_of(Instruction* a, Instruction* b, int index) {
  if (index < 0) return {};
  if (index < a->kind.lanes) return {a, index};
  if (!b || index - a->kind.lanes >= b->kind.lanes) throw bug("a shuffle's operands have no lane {}", index);
  return {b, index - a->kind.lanes};
}

Source through_shuffle(Source source) {
  const Instruction* shuffle = source.vector;
  if (!shuffle || shuffle->opcode != Opcode::Shuffle) return source;
  return source_of(shuffle->operands[0], shuffle->operands[1], shuffle->pattern[source.lane]);
}

struct Pair {
  Instruction* first = nullptr;
  Instruction* second = nullptr;

  bool is_even() const { return !second || first->kind == second->kind; }
};

// The vectors that `sources` draw on, unless there are more than two.
std::optional<Pair> vectors_of(std::span<const Source> sources) {
  Pair pair;
  for (const Source& source : sources) {
    if (!source.vector || source.vector == pair.first || source.vector == pair.second) continue;
    if (pair.second) return std::nullopt;
    (pair.first ? pair.second : pair.first) = source.vector;
  }
  return pair;
}

// Folds a shuffle of shuffles: takes the lanes from the inner shuffles' operands, if one instruction can still do that.
void merge_shuffles(std::vector<Source>& sources) {
  const auto is_shuffled = [](Source source) { return source.vector && source.vector->opcode == Opcode::Shuffle; };
  if (std::none_of(sources.begin(), sources.end(), is_shuffled)) return;
  std::vector<Source> deeper(sources.size());
  std::transform(sources.begin(), sources.end(), deeper.begin(), through_shuffle);
  const std::optional<Pair> pair = vectors_of(deeper);
  if (pair && pair->first && pair->is_even()) sources = std::move(deeper);
}

std::vector<int> pattern_of(std::span<const Source> sources, const Instruction* first, int first_lanes) {
  std::vector<int> pattern;
  pattern.reserve(sources.size());
  for (const Source& source : sources) {
    pattern.push_back(!source.vector ? -1 : source.vector == first ? source.lane : first_lanes + source.lane);
  }
  return pattern;
}

bool is_identity(std::span<const int> pattern, int lanes) {
  for (int i = 0; i < pattern.size(); ++i) {
    if (pattern[i] >= 0 && pattern[i] != i) return false;
  }
  return pattern.size() == lanes;
}

}  // namespace

bool has_constant_lanes(Val x) {
  if (x->opcode != Opcode::Pack) return x.is_constant();
  return std::all_of(x->operands.begin(), x->operands.end(),
                     [](const Instruction* lane) { return lane->opcode == Opcode::Constant; });
}

Val Builder::splat(Val x, int lanes) {
  if (x.lanes() == lanes) return x;
  if (!is_uniform(x)) throw bug("{} cannot be splatted to {} lanes", x.kind(), lanes);
  const Kind kind = {x.scalar(), lanes};
  if (x.is_constant()) return state_->constant(kind, x->immediate);
  return x.lanes() == 1 ? state_->share({Opcode::Splat, kind, {x}}) : splat(operand(x, 0), lanes);
}

Val Builder::pack(std::span<const Val> lanes) {
  const auto all = [&](auto holds) { return std::all_of(lanes.begin(), lanes.end(), holds); };
  if (lanes.empty() || !all([&](Val x) { return x && x.kind() == Kind{lanes[0].scalar()}; })) {
    throw bug("only scalars of one type can be packed");
  }
  const Kind kind = {lanes[0].scalar(), static_cast<int>(lanes.size())};
  if (all([&](Val x) { return x == lanes[0]; })) return splat(lanes[0], kind.lanes);
  if (all([](Val x) { return x->opcode == Opcode::Extract; })) {
    std::vector<Source> sources;
    sources.reserve(lanes.size());
    for (const Val x : lanes) sources.push_back({x->operands[0], static_cast<int>(x->immediate)});
    if (const std::optional<Pair> pair = vectors_of(sources)) {
      return shuffle({this, pair->first}, {this, pair->second},
                     pattern_of(sources, pair->first, pair->first->kind.lanes));
    }
  }
  const bool is_constant = all([](Val x) { return x.is_constant(); });
  return state_->share({Opcode::Pack, kind, lanes}, is_constant ? Motion::ToEntry : Motion::Free);
}

Val Builder::extract(Val x, int lane) {
  if (x.lanes() == 1) return x;
  if (lane < 0 || lane >= x.lanes()) throw bug("{} has no lane {}", x.kind(), lane);
  while (x->opcode == Opcode::Shuffle) {
    const Source source = through_shuffle({x.get(), lane});
    if (!source.vector) return bits(x.scalar(), 0);
    x = {this, source.vector};
    lane = source.lane;
  }
  switch (x->opcode) {
    case Opcode::Constant: return bits(x.scalar(), x->immediate);
    case Opcode::Splat: return operand(x, 0);
    case Opcode::Pack: return operand(x, lane);
    default: return state_->share({Opcode::Extract, {x.scalar()}, {x}, lane});
  }
}

Val Builder::shuffle(Val a, Val b, std::vector<int> pattern) {
  const Kind kind = {a.scalar(), static_cast<int>(pattern.size())};
  if (pattern.empty() || (b && b.scalar() != a.scalar())) throw bug("a shuffle needs lanes of one type");
  if (!b && is_uniform(a)) return splat(a, kind.lanes);

  std::vector<Source> sources(pattern.size());
  for (size_t i = 0; i < pattern.size(); ++i) sources[i] = source_of(a.get(), b.get(), pattern[i]);
  merge_shuffles(sources);
  const Pair pair = vectors_of(sources).value_or(Pair{});
  if (!pair.first) return state_->constant(kind, 0);
  a = {this, pair.first};
  b = {this, pair.second ? pair.second : pair.first};
  if (a == b && is_uniform(a)) return splat(a, kind.lanes);
  if (kind.lanes == 1) return extract(a, sources[0].lane);

  const auto is_loose = [](Val x) { return x.lanes() == 1 || has_constant_lanes(x); };
  if (is_loose(a) && is_loose(b)) {
    const Source filler = *std::find_if(sources.begin(), sources.end(), [](Source source) { return source.vector; });
    Vals lanes;
    for (Source source : sources) {
      if (!source.vector) source = filler;
      lanes.push_back(extract({this, source.vector}, source.lane));
    }
    return pack(lanes);
  }

  const auto build = [&](Val first, Val second, std::span<const int> lanes) {
    Recipe recipe(Opcode::Shuffle, {kind.scalar, static_cast<int>(lanes.size())}, {});
    const Val operands[] = {first, second};
    recipe.operands = operands;
    recipe.pattern = lanes;
    return state_->share(recipe);
  };
  const int width = std::max(a.lanes(), b.lanes());
  const auto widen = [&](Val x) {
    if (x.lanes() == width || is_uniform(x)) return splat(x, width);
    std::vector<int> lanes(width, -1);
    std::iota(lanes.begin(), lanes.begin() + x.lanes(), 0);
    return build(x, x, lanes);
  };
  pattern = pattern_of(sources, pair.first, width);
  if (is_identity(pattern, a.lanes()) && a == b) return a;
  a = widen(a);
  return build(a, widen(b), pattern);
}

Val Builder::look_up(Val table, Val indices) { return state_->share({Opcode::LookUp, table.kind(), {table, indices}}); }

Val Builder::any(Val mask) {
  if (mask.scalar() != Scalar::I1) throw bug("a mask must be i1, not {}", mask.kind());
  if (is_uniform(mask)) return extract(mask, 0);
  if (has_constant_lanes(mask)) return boolean(true);  // Its lanes differ, so one is set.
  return state_->share({Opcode::Any, {Scalar::I1}, {mask}});
}

}  // namespace rabbet::kernel
