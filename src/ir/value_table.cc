#include "ir/value_table.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <string_view>
#include <utility>

#include "base/hash.h"

namespace rabbet {
namespace {

constexpr int64_t kSmallConstantBytes = 256;
constexpr size_t kSmallRegionNodes = 24;
constexpr size_t kFirstSlotCount = 16;

bool is_small(const Literal& literal) { return literal.type().bytes() <= kSmallConstantBytes; }

bool is_small(const Graph& region) { return region.nesting == 0 && region.nodes.size() <= kSmallRegionNodes; }

uint64_t hash_of(uint64_t seed, const Dims& dims) {
  for (const int64_t number : dims) seed = hash_combine(seed, number);
  return seed;
}

uint64_t hash_of(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

// Covers the attributes in which many nodes with the same operands and types are likely to differ.
uint64_t hash_of(const Attributes& attributes) {
  if (const auto* literal = std::get_if<Literal>(&attributes)) {
    if (!is_small(*literal)) return std::bit_cast<uintptr_t>(literal->data());
    return hash_of({reinterpret_cast<const char*>(literal->data()), static_cast<size_t>(literal->type().bytes())});
  }
  if (const auto* axes = std::get_if<AxesAttrs>(&attributes)) return hash_of(1, axes->axes);
  if (const auto* slice = std::get_if<SliceAttrs>(&attributes)) return hash_of(1, slice->starts);
  if (const auto* pad = std::get_if<PadAttrs>(&attributes)) return hash_of(1, pad->low);
  if (const auto* call = std::get_if<CustomCallAttrs>(&attributes)) {
    return hash_combine(hash_of(call->target), hash_of(call->opaque));
  }
  return 0;
}

uint64_t hash_of(const ValueTable::Key& key);

uint64_t hash_of(const Graph& region) {
  if (!is_small(region)) return std::bit_cast<uintptr_t>(&region);
  uint64_t hash = 0;
  for (const auto& node : region.nodes) {
    hash = hash_combine(hash, hash_of(ValueTable::Key{*node, node->operands, node->regions}));
  }
  return hash;
}

uint64_t hash_of(const ValueTable::Key& key) {
  uint64_t hash = hash_combine(hash_combine(1, static_cast<uint64_t>(key.node.op)), hash_of(*key.node.attributes));
  for (const Value operand : key.operands) hash = hash_combine(hash, operand.id());
  if (!key.node.types.empty()) {
    hash = hash_of(hash_combine(hash, static_cast<uint64_t>(key.node.type().element)), key.node.type().dims);
  }
  for (const GraphPtr& region : key.regions) hash = hash_combine(hash, hash_of(*region));
  return hash;
}

bool same_operation(const Node& a, const Node& b) {
  if (a.op != b.op || a.types != b.types) return false;
  if (a.op == Op::Constant && !is_small(a.attrs<Literal>())) {
    return a.attrs<Literal>().data() == b.attrs<Literal>().data();
  }
  return a.attributes == b.attributes;
}

bool same_ids(const Values& a, const Values& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](Value x, Value y) { return x.id() == y.id(); });
}

// Front ends give each reduction its own copy of the same region.
bool same_region(const GraphPtr& a, const GraphPtr& b) {
  if (a == b) return true;
  return is_small(*a) && is_small(*b) && same_ids(a->results, b->results) &&
         std::equal(
             a->nodes.begin(), a->nodes.end(), b->nodes.begin(), b->nodes.end(),
             [](const auto& x, const auto& y) { return same_operation(*x, *y) && same_ids(x->operands, y->operands); });
}

bool matches(const Node& node, const ValueTable::Key& key) {
  return node.operands == key.operands && same_operation(node, key.node) &&
         std::ranges::equal(node.regions, key.regions, same_region);
}

}  // namespace

bool do_the_same(const Node& a, const Node& b) {
  return same_operation(a, b) && std::ranges::equal(a.regions, b.regions, same_region);
}

uint64_t hash_of_attributes(const Node& node) { return hash_of(*node.attributes); }

const Node*& ValueTable::entry(const Key& key) {
  if (2 * used_ >= slots_.size()) grow();
  const uint64_t hash = hash_of(key);
  for (size_t place = hash;; ++place) {
    Slot& slot = slots_[place & (slots_.size() - 1)];
    if (slot.node == nullptr) {
      slot.hash = hash;
      ++used_;
      return slot.node;
    }
    if (slot.hash == hash && matches(*slot.node, key)) return slot.node;
  }
}

void ValueTable::grow() {
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(std::max(4 * slots_.size(), kFirstSlotCount)));
  const size_t mask = slots_.size() - 1;
  for (const Slot& slot : old) {
    if (slot.node == nullptr) continue;
    size_t place = slot.hash;
    while (slots_[place & mask].node != nullptr) ++place;
    slots_[place & mask] = slot;
  }
}

}  // namespace rabbet
