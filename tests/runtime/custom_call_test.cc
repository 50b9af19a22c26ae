#include <gtest/gtest.h>

#include <thread>

#include "ir/builder.h"
#include "runtime/ffi/call.h"
#include "runtime/ffi/host.h"

// tests/python/test_ffi.py holds the same code to handlers that are built with XLA's own headers.

namespace rabbet::runtime::ffi {
namespace {

// Binds a call from f32[2,3,5] to the same. The node is gone by the time that it runs.
std::unique_ptr<CustomCall> bind(CustomCallAttrs attrs, ElementType element = ElementType::F32) {
  Builder builder;
  builder.set_location(Location({.file = "model.py", .line = 7}));
  const Value x = builder.parameter({element, {2, 3, 5}});
  return bind_custom_call(
      builder.add({.op = Op::CustomCall, .operands = {x}, .types = {x.type()}, .attributes = std::move(attrs)}));
}

std::unique_ptr<CustomCall> bind(Handler execute, CustomCallAttrs attrs = {}) {
  attrs.target = "handler";
  register_handlers(attrs.target, {nullptr, nullptr, nullptr, execute});
  return bind(std::move(attrs));
}

// The handler's first operand is `state`.
void run(const CustomCall& call, void* state = nullptr) {
  void* const buffers[] = {state, nullptr};
  call.run(buffers, nullptr);
}

template <typename Work>
std::string failure_of(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(CustomCall, RefusesWhatItCannotCall) {
  bind([](CallFrame*) -> Failure* { return nullptr; });
  EXPECT_EQ(failure_of([] { bind({.target = "absent"}); }),
            "model.py:7: custom_call: no handler is registered for \"absent\"");
  EXPECT_EQ(failure_of([] { bind({.target = "handler", .typed_ffi = false}); }),
            "model.py:7: custom_call: \"handler\" uses a calling convention older than XLA's typed FFI");
  EXPECT_EQ(failure_of([] { bind({.target = "handler"}, ElementType::S4); }),
            "model.py:7: custom_call \"handler\": FFI handlers cannot be passed elements of type s4");
}

TEST(CustomCall, ShowsTheDimensionsFromBeforeTheLayout) {
  const auto call = bind(
      [](CallFrame* frame) -> Failure* {
        const Array &operand = *frame->operands.items[0], &result = *frame->results.items[0];
        *static_cast<Dims*>(operand.data) = concatenated(std::span(operand.dims, 3), std::span(result.dims, 3));
        return nullptr;
      },
      {.operand_layouts = {{0, 2, 1}}, .result_layouts = {{1, 2, 0}}, .laid_out = true});
  Dims seen;
  run(*call, &seen);
  EXPECT_EQ(seen, (Dims{5, 2, 3, 2, 5, 3}));
}

TEST(CustomCall, ThrowsTheHandlersErrorAtTheCallsLocation) {
  const auto call = bind([](CallFrame* frame) {
    CreateError error = {.message = "singular", .code = 3};
    return frame->api->create_error(&error);
  });
  EXPECT_EQ(failure_of([&] { run(*call); }), "model.py:7: custom_call \"handler\": singular");
}

void schedule_and_wait(int depth, std::atomic<int>& leaves) {
  if (depth == 0) {
    ++leaves;
    return;
  }
  struct Level {
    int depth;
    std::atomic<int>& leaves;
    std::atomic<int> left = 8;
  } level = {depth, leaves};
  const auto task = [](void* data) {
    auto& parent = *static_cast<Level*>(data);
    schedule_and_wait(parent.depth - 1, parent.leaves);
    --parent.left;
  };
  Schedule request = {.task = task, .data = &level};
  for (int i = 0; i < 8; ++i) host_api().schedule(&request);
  while (level.left > 0) std::this_thread::yield();
}

TEST(CustomCall, TasksThatWaitForTasksDoNotDeadlock) {
  std::atomic<int> leaves = 0;
  schedule_and_wait(3, leaves);
  EXPECT_EQ(leaves, 512);
}

}  // namespace
}  // namespace rabbet::runtime::ffi
