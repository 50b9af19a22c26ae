#include "runtime/ffi/host.h"

#include <map>
#include <mutex>

#include "base/per_process.h"
#include "base/thread_pool.h"
#include "runtime/allocator.h"
#include "runtime/work_queue.h"

namespace rabbet::runtime::ffi {
namespace {

using Deleter = void (*)(void*);

struct StateTypes {
  std::mutex mutex;
  std::map<int64_t, Deleter> deleters;
};

StateTypes& state_types() {
  static auto* const types = new StateTypes;
  return *types;
}

// A type gets its id when it is registered. If stock XLA alone was told of it, before Rabbet was chosen, then nothing
// gives its deleter, and its objects stay until the process ends.
Deleter deleter_of(int64_t type_id) {
  if (type_id == 0) throw invalid({}, "the type of the handler's state is not registered");
  StateTypes& types = state_types();
  const std::lock_guard lock(types.mutex);
  const auto found = types.deleters.find(type_id);
  return found != types.deleters.end() ? found->second : nullptr;
}

// No exception may reach a handler.
template <auto kFunction, typename Arguments>
Failure* guarded(Arguments* arguments) {
  try {
    kFunction(*arguments);
    return nullptr;
  } catch (...) {
    return new Failure(current_error());
  }
}

Failure* create_error(CreateError* call) {
  const bool known = call->code >= 1 && call->code <= static_cast<int>(ErrorCode::Unauthenticated);
  return new Failure({known ? static_cast<ErrorCode>(call->code) : ErrorCode::Unknown, call->message});
}

void refuse_registration(Header&) { throw unimplemented({}, "a running handler cannot register handlers or types"); }

void refuse_stream(Header&) { throw unimplemented({}, "the CPU has no stream"); }

void get_user_data(GetUserData& call) {
  const UserData* data = call.context->user_data;
  call.datum = data != nullptr ? data->find(*call.type_id) : nullptr;
  if (call.datum == nullptr) throw Error(ErrorCode::NotFound, text("the run has no data of type {}", *call.type_id));
}

State& state_of(const UseState& call) {
  State* state = call.context->states.at(static_cast<int>(call.stage));
  if (state == nullptr) throw invalid({}, "the handler asked for the state of a stage that has none");
  return *state;
}

void set_state(UseState& call) {
  State& state = state_of(call);
  if (state.object) throw Error(ErrorCode::FailedPrecondition, "the handler's state is already set");
  const Deleter deleter = deleter_of(*call.type_id);
  state.type_id = *call.type_id;
  state.object.reset(call.state, [deleter](void* object) {
    if (deleter != nullptr) deleter(object);
  });
}

void get_state(UseState& call) {
  const State& state = state_of(call);
  if (!state.object || state.type_id != *call.type_id) {
    throw Error(ErrorCode::NotFound, "the handler has no state of that type");
  }
  call.state = state.object.get();
}

void allocate(Allocate& call) {
  if (call.alignment > kAlignment) throw invalid({}, "scratch memory is aligned to at most {} bytes", kAlignment);
  call.data = PoolAllocator::shared().allocate(static_cast<int64_t>(std::min<size_t>(call.size, INT64_MAX)));
}

void release(Free& call) {
  PoolAllocator::shared().release(static_cast<std::byte*>(call.data), static_cast<int64_t>(call.size));
}

// Handlers block until their tasks are done, so those get threads that run nothing else, and a task that schedules
// more runs them itself. Then no thread ever waits for work that is queued behind it.
void schedule(Schedule& call) {
  static auto* const queues = new PerProcess<WorkQueue>;
  WorkQueue* const queue = &queues->get(ThreadPool::shared().threads());
  if (queue->is_current()) return call.task(call.data);
  queue->push([task = call.task, data = call.data] { task(data); });
}

void count_threads(Query<int64_t*>& call) { *call.answer = ThreadPool::shared().threads(); }

void create_future(UseFuture& call) { call.future = new Future; }

void fulfil_future(UseFuture& call) { EventPtr(call.future->done)->finish(); }

void fail_future(UseFuture& call) {
  const std::unique_ptr<Failure> failure(call.failure);
  EventPtr(call.future->done)->finish(failure->error);
}

void get_run_id(Query<int64_t>& call) {
  const UserData* data = call.context->user_data;
  call.answer = data != nullptr ? data->run_id : 0;
}

void get_device_ordinal(Query<int32_t>& call) {
  const UserData* data = call.context->user_data;
  call.answer = data != nullptr ? data->device_id : 0;
}

// The code is written only if the handler's struct has room for it.
void describe_error(UseError* call) {
  const Error& error = call->failure->error;
  call->message = error.what();
  if (call->header.size > offsetof(UseError, code)) call->code = static_cast<int32_t>(error.code());
}

// There are no extensions, as in XLA's CPU back end.
void find_extension(FindExtension& call) { call.extension = nullptr; }

void get_custom_options(Query<const Dictionary*>& call) {
  static constexpr Dictionary kNone;
  call.answer = &kNone;
}

void get_logical_device(Query<LogicalDevice>& call) {
  const UserData* data = call.context->user_data;
  if (data == nullptr) throw Error(ErrorCode::FailedPrecondition, "a handler has no device until its program runs");
  const auto [replica, partition] = std::div(data->rank, data->partitions);
  call.answer = {static_cast<int32_t>(replica), static_cast<int32_t>(partition), static_cast<int32_t>(data->replicas),
                 static_cast<int32_t>(data->partitions)};
}

void refuse_later_function(Header&) {
  throw unimplemented({}, "the handler needs a newer version of XLA's FFI than this release of Rabbet has");
}

constexpr auto later_functions() {
  decltype(Api::later) functions = {};
  functions.fill(guarded<refuse_later_function>);
  return functions;
}

}  // namespace

const Api& host_api() {
  static constexpr Api kApi = {
      .create_error = create_error,
      .error_details = describe_error,
      .destroy_error = [](UseError* call) { delete call->failure; },
      .register_handler = guarded<refuse_registration>,
      .stream = guarded<refuse_stream>,
      .register_type = guarded<refuse_registration>,
      .user_data = guarded<get_user_data>,
      .set_state = guarded<set_state>,
      .state = guarded<get_state>,
      .allocate = guarded<allocate>,
      .free = guarded<release>,
      .schedule = guarded<schedule>,
      .thread_count = guarded<count_threads>,
      .create_future = guarded<create_future>,
      .fulfil_future = guarded<fulfil_future>,
      .fail_future = guarded<fail_future>,
      .run_id = guarded<get_run_id>,
      .device_ordinal = guarded<get_device_ordinal>,
      .find_extension = guarded<find_extension>,
      .custom_options = guarded<get_custom_options>,
      .logical_device = guarded<get_logical_device>,
      .later = later_functions(),
  };
  return kApi;
}

void register_state_type(int64_t type_id, void (*deleter)(void* object)) {
  StateTypes& types = state_types();
  const std::lock_guard lock(types.mutex);
  types.deleters[type_id] = deleter;
}

}  // namespace rabbet::runtime::ffi
