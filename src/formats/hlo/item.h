#pragma once

#include <memory>
#include <span>

#include "formats/hlo/syntax.h"
#include "ir/module.h"

namespace rabbet::formats::hlo {

// What an instruction gives: an array, or a tuple of items. Copies share their members.
class Item {
 public:
  Item() = default;
  Item(Value array) : array_(array) {}
  // Throws, at `where`, if the tuple is too deep or too large to walk.
  static Item tuple(std::vector<Item> members, const Location& where);
  // `leaves`, which are as many as the tree's, in its form.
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
  int64_t size_ = 1;  // Of its tree.
};

// The shape, without layouts.
std::string to_string(const Item& item);
std::string to_string(const Shape& shape);

TupleTree tree_of(const Shape& shape);
std::vector<const Shape*> arrays_of(std::span<const Shape> shapes);

// A tree with its leaves numbered, as a training step names thousands of them in its aliases.
class LeafNumbers {
 public:
  explicit LeafNumbers(const TupleTree& tree, int64_t first = 0);
  // Which leaf the tuple indices in `path` lead to. Throws, at `where`, if they lead to none.
  int64_t at(const Dims& path, const Location& where) const;

 private:
  bool is_leaf_;
  int64_t end_;  // One past its last leaf.
  std::vector<LeafNumbers> children_;
};

}  // namespace rabbet::formats::hlo
