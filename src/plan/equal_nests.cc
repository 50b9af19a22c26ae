#include "plan/equal_nests.h"

#include <algorithm>

#include "base/hash.h"
#include "ir/value_table.h"

namespace rabbet::plan {
namespace {

using Renaming = FunctionRef<void(Value&)>;

void rename(Block& block, Renaming renaming);
void rename(For& loop, Renaming renaming) { rename(loop.body, renaming); }
void rename(If& branch, Renaming renaming) {
  rename(branch.below, renaming);
  rename(branch.rest, renaming);
}
void rename(Pack& pack, Renaming renaming) {
  renaming(pack.block.value);
  rename(pack.body, renaming);
}
void rename(Allocate& scratch, Renaming renaming) { renaming(scratch.value); }
void rename(Prefetch& run, Renaming renaming) { renaming(run.value); }
void rename(Compute& /*call*/, Renaming /*renaming*/) {}
void rename(Multiply& /*call*/, Renaming /*renaming*/) {}
void rename(Block& block, Renaming renaming) {
  for (Statement& statement : block)
    std::visit([&](auto& node) { rename(node, renaming); }, static_cast<Statement::variant&>(statement));
}

void copy_tiles(const Nest& from, Nest& to) {
  const auto renaming = [&](Value& value) {
    if (value) value = to.values.at(std::ranges::find(from.values, value) - from.values.begin());
  };
  for (size_t i = 0; i < to.stages.size(); ++i) {
    renaming((to.stages[i].full = from.stages[i].full).schedule.streamed);
    renaming((to.stages[i].ragged = from.stages[i].ragged).schedule.streamed);
  }
  rename(to.body = from.body, renaming);
  rename(to.prologue = from.prologue, renaming);
  std::ranges::for_each(to.scratch = from.scratch, renaming);
  to.tiles = from.tiles;
  to.grid = from.grid;
  to.cycles = from.cycles;
  to.is_parallel = from.is_parallel;
  to.form = from.form;
}

}  // namespace

bool EqualNests::Form::operator==(const Form& other) const {
  return words == other.words && indices == other.indices &&
         std::ranges::equal(nodes, other.nodes, [](const Node* a, const Node* b) { return do_the_same(*a, *b); });
}

EqualNests::Form EqualNests::describe(const Nest& nest, Values& values) const {
  Form form = {{nest.rows, nest.is_gemm ? 1 : 0}};
  Dims& words = form.words;
  std::unordered_map<int, int64_t> positions;
  const auto add = [&](Value value) {
    const auto [known, is_new] = positions.try_emplace(value.id(), std::ssize(values));
    if (is_new) values.push_back(value);
    words.push_back(known->second);
  };
  const auto add_all = [&](const Values& list) {
    words.push_back(std::ssize(list));
    std::ranges::for_each(list, add);
  };
  const auto add_numbers = [&](const Dims& numbers) {
    words.push_back(std::ssize(numbers));
    words.insert(words.end(), numbers.begin(), numbers.end());
  };

  std::vector<const Node*> stored;
  for (const Stage& stage : nest.stages) {
    add(stage.root->result());
    add_all(stage.outputs);
    add_all(stage.anchor != nullptr ? Values{stage.anchor->result()} : Values{});
    stored.push_back(stage.root);
    for (const Value output : stage.outputs) stored.push_back(output.node);
    for (const Dims* numbers : {&stage.dims, &stage.terms, &stage.extents}) add_numbers(*numbers);
    add_numbers({stage.first_term, stage.reassociates ? 1 : 0, stage.element_bytes, std::ssize(stage.reads),
                 std::ssize(stage.split_points)});
    for (const auto [variable, position] : stage.split_points) add_numbers({variable, position});
    form.indices.push_back(stage.written);
    form.indices.insert(form.indices.end(), stage.anchor_point.begin(), stage.anchor_point.end());
    for (const auto& [source, offset] : stage.reads) {
      add(source);
      form.indices.push_back(offset);
    }
  }
  add_all(nest.scratch);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
  for (size_t i = 0; i < values.size(); ++i) {
    const Value value = values[i];
    const bool is_computed = placements_[value->id] == Placement::Fused || std::ranges::count(stored, value.node) > 0;
    add_numbers(value.dims());
    words.insert(words.end(), {static_cast<int64_t>(value.element()), is_computed ? value.index : -1});
    add(storage_of(value));
    for (const Stage& stage : nest.stages) words.push_back(std::ranges::binary_search(stage.used, value.id()) ? 1 : 0);
    if (!is_computed) continue;
    form.nodes.push_back(value.node);
    words.insert(words.end(), {static_cast<int64_t>(value.op()), static_cast<int64_t>(placements_[value->id])});
    add(value->result());
    add_all(value->operands);
  }
  return form;
}

bool EqualNests::take_tiles(Nest& nest) {
  // The code for a sparse output embeds its initial constant, which the form does not record.
  if (std::ranges::any_of(nest.stages, [](const Stage& stage) { return !stage.sparse_outputs.empty(); })) return false;
  Form form = describe(nest, nest.values);
  uint64_t hash = plan::hash_of(form.indices);
  for (const int64_t word : form.words) hash = hash_combine(hash, word);
  for (const Node* node : form.nodes) hash = hash_combine(hash, hash_of_attributes(*node));
  for (auto [entry, end] = known_.equal_range(hash); entry != end; ++entry) {
    if (entry->second.first != form) continue;
    copy_tiles(*entry->second.second, nest);
    return true;
  }
  nest.form = forms_++;
  known_.emplace(hash, std::pair(std::move(form), &nest));
  return false;
}

}  // namespace rabbet::plan
