#pragma once

#include <string>
#include <vector>

#include "rabbet/module.h"

namespace rabbet::inline v1 {

// An array of a module that is being built.
class Value {
 public:
  Shape shape() const {
    RabbetShape shape = {};
    detail::check(rabbet_builder_shape(builder_.get(), number_, &shape));
    return detail::copy_of(shape);
  }

 private:
  friend class Builder;
  Value(const detail::Handle& builder, int64_t number) : builder_(builder), number_(number) {}

  detail::Handle builder_;
  int64_t number_;
};

// Builds one module, on one thread at a time. Each op is checked as it is added.
class Builder {
 public:
  using Values = std::vector<Value>;

  explicit Builder(const std::string& name = "main") { detail::check(rabbet_builder_new(name.c_str(), handle_.out())); }

  // `name` is the parameter's name in an exported library.
  Value parameter(const Shape& shape, const std::string& name = {}) { return input(shape, nullptr, name); }
  Value constant(const Array& array) {
    const RabbetText elements = {static_cast<const char*>(array.data()), array.shape().bytes()};
    return input(array.shape(), &elements, {});
  }

  // Any op of HLO, with its attributes as HLO text has them. The result's shape, such as "f32[8,4]", is needed only
  // where it does not follow from the rest, as for broadcast, reshape and convert.
  Value op(const std::string& opcode, const Values& operands, const std::string& attributes = {},
           const std::string& shape = {}) {
    const Values results = tuple_op(opcode, operands, attributes, shape);
    if (results.size() == 1) return results.front();
    throw Error(ErrorCode::InvalidArgument,
                opcode + " has " + std::to_string(results.size()) + " results: use tuple_op");
  }
  Values tuple_op(const std::string& opcode, const Values& operands, const std::string& attributes = {},
                  const std::string& shape = {}) {
    return add(opcode, operands, attributes, shape, {});
  }

  Values call(const Module& callee, const Values& arguments) { return add("call", arguments, {}, {}, {callee}); }
  // Both modules take the whole state, and the body gives the next.
  Values loop(const Module& condition, const Module& body, const Values& state) {
    return add("while", state, {}, {}, {condition, body});
  }
  // `index` is an s32, or a pred for which false picks the first branch. Every branch takes all the arguments.
  Values branch(const Value& index, const std::vector<Module>& branches, Values arguments) {
    arguments.insert(arguments.begin(), index);
    return add("conditional", arguments, {}, {}, branches);
  }

  // The builder and its values cannot be used after this.
  Module finish(const Values& results) {
    detail::Handle module;
    detail::check(rabbet_builder_finish(handle_.get(), detail::view_of(numbers_of(results)), module.out()));
    return Module(module);
  }

 private:
  std::vector<int64_t> numbers_of(const Values& values) const {
    std::vector<int64_t> numbers;
    for (const Value& value : values) {
      if (value.builder_.get() != handle_.get())
        throw Error(ErrorCode::InvalidArgument, "a value is of another builder");
      numbers.push_back(value.number_);
    }
    return numbers;
  }

  Value input(const Shape& shape, const RabbetText* elements, const std::string& name) {
    const RabbetShape view = detail::view_of(shape);
    int64_t number = 0;
    detail::check(rabbet_builder_input(handle_.get(), &view, elements, name.c_str(), &number));
    return {handle_, number};
  }

  Values add(const std::string& opcode, const Values& operands, const std::string& attributes, const std::string& shape,
             const std::vector<Module>& regions) {
    const std::vector<int64_t> numbers = numbers_of(operands);
    const std::vector<RabbetObject*> modules = detail::handles_of(regions);
    const RabbetOp op = {sizeof(op),     opcode.c_str(), attributes.c_str(), shape.c_str(), detail::view_of(numbers),
                         modules.data(), modules.size()};
    int64_t first = 0;
    size_t count = 0;
    detail::check(rabbet_builder_op(handle_.get(), &op, &first, &count));
    Values results;
    while (results.size() < count) results.push_back({handle_, first++});
    return results;
  }

  detail::Handle handle_;
};

}  // namespace rabbet::inline v1
