#include "runtime/ffi/call.h"

#include <algorithm>
#include <memory_resource>
#include <utility>

#include "base/stack.h"
#include "runtime/custom_call.h"
#include "runtime/ffi/host.h"

namespace rabbet::runtime::ffi {
namespace {

// XLA packs elements of under a byte, where Rabbet gives each its own, so those are left out.
int32_t element_number(ElementType element) {
  using enum ElementType;
  // clang-format off
  constexpr std::pair<ElementType, int32_t> kNumbers[] = {
      {Pred, 1}, {S8, 2}, {S16, 3}, {S32, 4}, {S64, 5}, {U8, 6}, {U16, 7}, {U32, 8}, {U64, 9},
      {F16, 10}, {F32, 11}, {F64, 12}, {C64, 15}, {BF16, 16}, {Token, 17}, {C128, 18},
      {F8E5M2, 19}, {F8E4M3FN, 20}, {F8E4M3B11FNUZ, 23}, {F8E5M2FNUZ, 24}, {F8E4M3FNUZ, 25},
      {F8E4M3, 28}, {F8E3M4, 29}, {F8E8M0FNU, 33}};
  // clang-format on
  for (const auto& [type, number] : kNumbers) {
    if (type == element) return number;
  }
  throw unimplemented({}, "FFI handlers cannot be passed elements of type {}", element);
}

// The handler is told the dimensions from before the array was transposed into its layout.
Dims logical_dims(const Type& type, const std::vector<Dims>& layouts, size_t index) {
  if (layouts.empty() || layouts[index].empty()) return type.dims;
  const Dims major_to_minor(layouts[index].rbegin(), layouts[index].rend());
  return pick(type.dims, inverse_permutation(major_to_minor));
}

// A call site bound to its FFI handlers. All of the call frame but the arrays' addresses is built once, when it is
// bound.
class BoundHandlers final : public CustomCall {
 public:
  BoundHandlers(const Node& node, const Handlers& handlers)
      : handlers_(handlers),
        location_(node.location),
        attributes_(node.attributes),
        stack_bytes_(foreign_stack_bytes(node)) {
    require_typed_ffi(node);
    const auto& attrs = node.attrs<CustomCallAttrs>();
    locate_errors([&] {
      for (size_t i = 0; i < node.operands.size(); ++i) add_array(node.operand(i).type(), attrs.operand_layouts, i);
      for (size_t i = 0; i < node.types.size(); ++i) add_array(node.types[i], attrs.result_layouts, i);
      kinds_.assign(arrays_.size(), kArrayKind);
      frame_.api = &host_api();
      frame_.attributes = encode(attrs.config);
      Context context = {.states = {&instance_}};
      call(Stage::Instantiate, frame_, context);
    });
    frame_.operands = {.count = std::ssize(node.operands), .kinds = kinds_.data()};
    frame_.results = {.count = std::ssize(node.types), .kinds = kinds_.data()};
  }

  void run(void* const* buffers, const UserData* user_data) const override {
    std::array<std::byte, 1024> stack;
    std::pmr::monotonic_buffer_resource arena(stack.data(), stack.size());
    std::pmr::vector<Array> arrays(arrays_.begin(), arrays_.end(), &arena);
    std::pmr::vector<Array*> items(arrays.size(), &arena);
    for (size_t i = 0; i < arrays.size(); ++i) {
      arrays[i].data = buffers[i];
      items[i] = &arrays[i];
    }
    CallFrame frame = frame_;
    frame.operands.items = items.data();
    frame.results.items = items.data() + frame.operands.count;

    State prepared, initialized;
    Context context = {user_data, {&instance_, &prepared, &initialized}};
    locate_errors([&] {
      with_stack(stack_bytes_, [&] {
        for (const Stage stage : {Stage::Prepare, Stage::Initialize, Stage::Execute}) call(stage, frame, context);
      });
    });
  }

 private:
  void call(Stage stage, CallFrame& frame, Context& context) const {
    const Handler handler = handlers_[static_cast<int>(stage)];
    if (handler == nullptr) return;
    frame.stage = stage;
    frame.context = &context;
    const std::unique_ptr<Failure> failure(handler(&frame));
    const std::unique_ptr<Future> future(std::exchange(frame.future, nullptr));
    if (future) await(future->done);
    if (failure) throw Error(failure->error);
  }

  template <typename Work>
  void locate_errors(const Work& work) const {
    try {
      work();
    } catch (const Error& error) {
      const std::string& target = std::get<CustomCallAttrs>(*attributes_).target;
      throw Error(error.code(), text("custom_call \"{}\": {}", target, error.message()), location_);
    }
  }

  // Gives `value` an address that lasts.
  template <typename T>
  const T& keep(T value) {
    return *static_cast<const T*>(kept_.emplace_back(std::make_shared<T>(std::move(value))).get());
  }

  void add_array(const Type& type, const std::vector<Dims>& layouts, size_t index) {
    const Dims& dims = keep(logical_dims(type, layouts, index));
    arrays_.push_back({.element = element_number(type.element), .rank = type.rank(), .dims = dims.data()});
  }

  std::pair<AttributeKind, const void*> encode(const ConfigEntry& entry) {
    if (const auto* nested = std::get_if<Config>(&entry.value)) {
      return {AttributeKind::Dictionary, &keep(encode(*nested))};
    }
    if (const auto* string = std::get_if<std::string>(&entry.value)) {
      return {AttributeKind::String, &keep(String{string->data(), string->size()})};
    }
    const auto& literal = std::get<Literal>(entry.value);
    const int32_t element = element_number(literal.type().element);
    if (literal.type().rank() == 0) return {AttributeKind::Scalar, &keep(Scalar{element, literal.data()})};
    return {AttributeKind::Vector, &keep(Vector{element, static_cast<size_t>(literal.type().size()), literal.data()})};
  }

  Dictionary encode(const Config& config) {
    std::vector<AttributeKind> kinds;
    std::vector<const String*> names;
    std::vector<const void*> values;
    for (const ConfigEntry& entry : config) {
      const auto [kind, value] = encode(entry);
      kinds.push_back(kind);
      names.push_back(&keep(String{entry.name.data(), entry.name.size()}));
      values.push_back(value);
    }
    return {.count = std::ssize(config),
            .kinds = keep(std::move(kinds)).data(),
            .names = keep(std::move(names)).data(),
            .values = keep(std::move(values)).data()};
  }

  Handlers handlers_;
  Location location_;
  SharedAttributes attributes_;  // The frame points into its configuration.
  int64_t stack_bytes_;
  std::vector<std::shared_ptr<void>> kept_;
  std::vector<Array> arrays_;
  std::vector<int32_t> kinds_;
  CallFrame frame_;
  mutable State instance_;  // Only the constructor sets it.
};

}  // namespace

void register_handlers(const std::string& target, const Handlers& handlers) {
  if (handlers.back() == nullptr) throw invalid({}, "the FFI target \"{}\" has no handler for execution", target);
  register_custom_call(target,
                       [handlers](const Node& node) { return std::make_unique<BoundHandlers>(node, handlers); });
}

}  // namespace rabbet::runtime::ffi
