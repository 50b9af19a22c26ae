#include "formats/hlo/item.h"

#include <algorithm>
#include <numeric>

namespace rabbet::formats::hlo {
namespace {

// A tuple may hold another twice, so a short text could otherwise describe an exponentially large tuple.
constexpr int64_t kMaxTupleSize = 1 << 18;

Item take_item(const TupleTree& tree, const Value*& next, const Location& where) {
  if (tree.is_leaf) return *next++;
  std::vector<Item> members;
  for (const TupleTree& child : tree.children) members.push_back(take_item(child, next, where));
  return Item::tuple(std::move(members), where);
}

void append_leaves(const Item& item, Values& leaves) {
  if (!item.is_tuple()) leaves.push_back(item.array());
  for (const Item& member : item.members()) append_leaves(member, leaves);
}

void append_arrays(std::span<const Shape> shapes, std::vector<const Shape*>& arrays) {
  for (const Shape& shape : shapes) shape.is_tuple ? append_arrays(shape.members, arrays) : arrays.push_back(&shape);
}

}  // namespace

Item Item::tuple(std::vector<Item> members, const Location& where) {
  Item tuple;
  for (const Item& member : members) {
    tuple.depth_ = std::max(tuple.depth_, member.depth_ + 1);
    tuple.size_ += member.size_;
  }
  if (tuple.depth_ > kMaxTupleDepth || tuple.size_ > kMaxTupleSize) {
    throw invalid(where, "a tuple may nest at most {} deep and hold at most {} items", kMaxTupleDepth, kMaxTupleSize);
  }
  tuple.members_ = std::make_shared<const std::vector<Item>>(std::move(members));
  return tuple;
}

Item Item::of(const TupleTree& tree, std::span<const Value> leaves, const Location& where) {
  if (count_leaves(tree) != leaves.size()) throw bug("{} arrays do not fill their tuple", leaves.size());
  const Value* next = leaves.data();
  return take_item(tree, next, where);
}

Values Item::leaves() const {
  Values leaves;
  append_leaves(*this, leaves);
  return leaves;
}

TupleTree Item::tree() const {
  TupleTree tree = {.is_leaf = !is_tuple()};
  for (const Item& member : members()) tree.children.push_back(member.tree());
  return tree;
}

bool Item::has_shape(const Shape& shape) const {
  if (!is_tuple()) return !shape.is_tuple && array_.type() == shape.array;
  return shape.is_tuple && std::ranges::equal(members(), shape.members, &Item::has_shape);
}

std::string to_string(const Item& item) {
  return item.is_tuple() ? "(" + join(item.members(), ", ") + ")" : to_string(item.array().type());
}

std::string to_string(const Shape& shape) {
  return shape.is_tuple ? "(" + join(shape.members, ", ") + ")" : to_string(shape.array);
}

TupleTree tree_of(const Shape& shape) {
  TupleTree tree = {.is_leaf = !shape.is_tuple};
  for (const Shape& member : shape.members) tree.children.push_back(tree_of(member));
  return tree;
}

std::vector<const Shape*> arrays_of(std::span<const Shape> shapes) {
  std::vector<const Shape*> arrays;
  append_arrays(shapes, arrays);
  return arrays;
}

LeafNumbers::LeafNumbers(const TupleTree& tree, int64_t first)
    : is_leaf_(tree.is_leaf), end_(first + int64_t{tree.is_leaf}) {
  for (const TupleTree& child : tree.children) end_ = children_.emplace_back(child, end_).end_;
}

int64_t LeafNumbers::at(const Dims& path, const Location& where) const {
  const auto astray = [&] { return invalid(where, "an alias names no array at {{{}}}", join(path)); };
  const LeafNumbers* subtree = this;
  for (const int64_t index : path) {
    if (index < 0 || index >= std::ssize(subtree->children_)) throw astray();
    subtree = &subtree->children_[index];
  }
  if (!subtree->is_leaf_) throw astray();
  return subtree->end_ - 1;
}

}  // namespace rabbet::formats::hlo
