#pragma once

#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "rabbet/array.h"

namespace rabbet::inline v1 {
namespace detail {

// The signature that modules and executables share: name, shapes and device counts. Tuples are flattened.
class Described {
 public:
  explicit Described(const Handle& handle) : handle_(handle) {
    check(rabbet_signature(handle_.get(), &signature_));
    for (size_t i = 0; i < signature_->parameter_count + signature_->result_count; ++i) {
      (i < signature_->parameter_count ? parameters_ : results_).push_back(copy_of(signature_->shapes[i]));
    }
  }

  std::string name() const { return signature_->name; }
  // The back end that compiled or optimised it, or empty.
  std::string backend() const { return signature_->backend; }
  const std::vector<Shape>& parameters() const { return parameters_; }
  const std::vector<Shape>& results() const { return results_; }
  int64_t num_replicas() const { return signature_->num_replicas; }
  int64_t num_partitions() const { return signature_->num_partitions; }
  // For the functions of abi.h.
  RabbetObject* handle() const { return handle_.get(); }

 protected:
  const RabbetSignature& signature() const { return *signature_; }

 private:
  Handle handle_;
  const RabbetSignature* signature_ = nullptr;
  std::vector<Shape> parameters_, results_;
};

}  // namespace detail

// A program. It never changes, and copies share it.
class Module : public detail::Described {
 public:
  using Described::Described;

  // These take any format that `rabbet run` does. `arguments` resolves symbolic shapes.
  static Module load(const std::string& path, const std::vector<Shape>& arguments = {}) {
    return only(read(path.c_str(), nullptr, arguments));
  }
  static Module parse(std::string_view contents, const std::vector<Shape>& arguments = {}) {
    const RabbetText text = {contents.data(), contents.size()};
    return only(read("<text>", &text, arguments));
  }
  // For a file of several programs.
  static std::vector<Module> load_all(const std::string& path) { return read(path.c_str(), nullptr, {}); }

  // The module as HLO text.
  std::string text() const {
    RabbetText text = {};
    detail::check(rabbet_module_text(handle(), &text));
    return {text.bytes, text.count};
  }

 private:
  static std::vector<Module> read(const char* file, const RabbetText* contents, const std::vector<Shape>& arguments) {
    std::vector<RabbetShape> shapes;
    for (const Shape& shape : arguments) shapes.push_back(detail::view_of(shape));
    RabbetObject** objects = nullptr;
    size_t count = 0;
    detail::check(rabbet_read(file, contents, shapes.data(), shapes.size(), &objects, &count));
    const std::vector<detail::Handle> handles(objects, objects + count);
    std::free(objects);
    return std::vector<Module>(handles.begin(), handles.end());
  }

  static Module only(const std::vector<Module>& modules) {
    if (modules.size() == 1) return modules.front();
    throw Error(ErrorCode::InvalidArgument, "there are " + std::to_string(modules.size()) + " programs: use load_all");
  }
};

namespace detail {

inline std::vector<RabbetObject*> handles_of(const std::vector<Module>& modules) {
  std::vector<RabbetObject*> handles;
  for (const Module& module : modules) handles.push_back(module.handle());
  return handles;
}

}  // namespace detail
}  // namespace rabbet::inline v1
