#pragma once

#include <memory>
#include <span>

#include "formats/hlo/syntax.h"
#include "ir/module.h"

namespace rabbet::formats::hlo {

// The value of an HLO instruction: an array, or a tuple of items. The IR has no tuples, so they exist only while
// importing. Copies of an item share its members.
class Item {
 public:
  Item() = default;
  Item(Value array) : array_(array) {}
  // Throws at `where` if the tuple is nested too deeply or has too many items.
  static Item tuple(std::vector<Item> members, const Location& where);
  // Arranges `leaves` in the structure of `tree`, which must have as many leaves.
  static Item of(const TupleTree& tree, std::span<const Value> leaves, const Location& where);

  bool is_tuple() const { return members_ != nullptr; }
  Value array() const { return array_; }
  std::span<const Item> members() const { return is_tuple() ? *members_ : std::span<const Item>(); }

  Values leaves() const;
  TupleTree tree() const;
  bool has_shape(const Shape& shape) const;

 private:
  Value array_;
  std::shared_ptr<const std::vector<Item>> members_;
  int depth_ = 0;
  int64_t size_ = 1;  // The number of items in the tree, including this one.
};

// Formats the shape, without layouts.
std::string to_string(const Item& item);
std::string to_string(const Shape& shape);

TupleTree tree_of(const Shape& shape);
std::vector<const Shape*> arrays_of(std::span<const Shape> shapes);

// A tuple tree with its leaves numbered in advance, as the aliases of a training step look up thousands of them.
class LeafNumbers {
 public:
  explicit LeafNumbers(const TupleTree& tree, int64_t first = 0);
  // The number of the leaf that the tuple indices in `path` lead to. Throws at `where` if they lead to no leaf.
  int64_t at(const Dims& path, const Location& where) const;

 private:
  bool is_leaf_;
  int64_t end_;  // One past the number of this subtree's last leaf.
  std::vector<LeafNumbers> children_;
};

}  // namespace rabbet::formats::hlo
