#include "api/objects.h"

#include <algorithm>

#include "base/stack.h"
#include "formats/layout.h"

namespace rabbet::api {
namespace {

// Captures the current exception, so it must be constructed inside a catch block.
struct ErrorObject final : RabbetObject {
  const Error error = current_error();
};

}  // namespace

RabbetStatus report(FunctionRef<void()> work) {
  try {
    work();
    return nullptr;
  } catch (...) {
    return new ErrorObject;
  }
}

RabbetStatus report_compiling(FunctionRef<void()> work) {
  return report([&] { with_compiler_stack(work); });
}

void check(RabbetStatus status) {
  if (const Owned owned{status}) throw object_as<ErrorObject>(status).error;
}

Type type_of(const RabbetShape& shape) {
  const std::optional<ElementType> element = element_type_named(string_of(shape.element));
  if (!element) throw invalid({}, "no element type is named \"{}\"", string_of(shape.element));
  Type type = {*element, dims_of(shape.dims)};
  if (type.rank() > formats::kMaxRank || !is_valid(type)) throw invalid({}, "no array can be {}", type);
  client::check_layout(type, dims_of(shape.layout));
  return type;
}

RabbetShape shape_of(const Type& type, const Dims& layout) {
  return {info(type.element).name.data(), {type.dims.data(), type.dims.size()}, {layout.data(), layout.size()}};
}

Signature::Signature(std::string name, std::vector<Type> types, size_t parameter_count, client::Layouts layouts)
    : name_(std::move(name)),
      types_(std::move(types)),
      layouts_(std::move(layouts)),
      donors_(types_.size() - parameter_count, -1) {
  layouts_.resize(types_.size());
  for (size_t i = 0; i < types_.size(); ++i) {
    types_[i].dims = pick(types_[i].dims, inverse_permutation(client::memory_order(types_[i], layouts_[i])));
    shapes_.push_back(shape_of(types_[i], layouts_[i]));
  }
  plain_ = {name_.c_str(), "", shapes_.data(), parameter_count, donors_.size(), donors_.data(), 1, 1};
}

Signature::Signature(const Module& module, std::string_view backend, client::Layouts layouts)
    : Signature(module.name, all_types_of(module.entry->parameters, module.entry->result_types()),
                module.parameters.size(), std::move(layouts)) {
  backend_ = backend;
  plain_.backend = backend_.c_str();
  plain_.num_replicas = module.grid.replicas;
  plain_.num_partitions = module.grid.partitions;
  for (const auto [result, parameter] : module.aliases) donors_[result] = parameter;
}

// Always asks for at least one byte, as an allocator may return null for zero, and null means failure.
std::byte* ForeignAllocator::allocate(int64_t bytes) {
  if (plain_.allocate == nullptr) return runtime::PoolAllocator::shared().allocate(bytes);
  auto* block = static_cast<std::byte*>(plain_.allocate(plain_.self, std::max<int64_t>(bytes, 1)));
  if (block == nullptr) {
    throw Error(ErrorCode::ResourceExhausted, "out of memory: the allocator refused " + runtime::describe_bytes(bytes));
  }
  if (reinterpret_cast<uintptr_t>(block) % runtime::kAlignment == 0) return block;
  release(block, bytes);
  throw invalid({}, "the allocator gave memory that is not aligned to {} bytes", runtime::kAlignment);
}

void ForeignAllocator::release(std::byte* block, int64_t bytes) {
  if (plain_.allocate == nullptr) return runtime::PoolAllocator::shared().release(block, bytes);
  plain_.deallocate(plain_.self, block, std::max<int64_t>(bytes, 1));
}

RABBET_EXPORT const char* rabbet_version() { return client::version().data(); }

RABBET_EXPORT void rabbet_retain(RabbetObject* object) {
  if (object != nullptr) ++object->references;
}

RABBET_EXPORT void rabbet_release(RabbetObject* object) {
  if (object != nullptr && --object->references == 0) delete object;
}

RABBET_EXPORT RabbetStatus rabbet_error_new(int32_t code, const char* message) {
  return report([&] { throw Error(static_cast<ErrorCode>(code), string_of(message)); });
}

RABBET_EXPORT int32_t rabbet_error_code(RabbetObject* error) {
  return static_cast<int32_t>(static_cast<ErrorObject*>(error)->error.code());
}

RABBET_EXPORT const char* rabbet_error_message(RabbetObject* error) {
  return static_cast<ErrorObject*>(error)->error.what();
}

RABBET_EXPORT RabbetStatus rabbet_shape_bytes(const RabbetShape* shape, size_t* bytes) {
  return report([&] { *bytes = type_of(*shape).bytes(); });
}

RABBET_EXPORT RabbetStatus rabbet_allocate(const RabbetAllocator* allocator, size_t bytes, void** memory) {
  return report([&] {
    *memory = ForeignAllocator(*allocator).allocate(static_cast<int64_t>(std::min<size_t>(bytes, INT64_MAX)));
  });
}

RABBET_EXPORT void rabbet_deallocate(const RabbetAllocator* allocator, void* memory, size_t bytes) {
  ForeignAllocator(*allocator).release(static_cast<std::byte*>(memory), static_cast<int64_t>(bytes));
}

RABBET_EXPORT RabbetStatus rabbet_signature(RabbetObject* object, const RabbetSignature** signature) {
  return report([&] { *signature = &object_as<Described>(object).signature.plain(); });
}

}  // namespace rabbet::api
