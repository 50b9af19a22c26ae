// Calling an executable: donation, where the run takes place, and what Ctrl-C does to the call.

#include <algorithm>

#include "pjrt/executable.h"
#include "pjrt/interrupts.h"

namespace rabbet::pjrt {
namespace {

// Rejects a donated array that is passed twice. Rabbet could copy it, but XLA refuses such a call, and a program that
// works here should work there.
void check_donated_once(std::span<Buffer* const> handles, std::span<Buffer* const> donors) {
  std::vector<Buffer*> sorted(handles.begin(), handles.end());
  std::ranges::sort(sorted);
  for (Buffer* donor : donors) {
    if (std::ranges::equal_range(sorted, donor).size() == 1) continue;
    const auto first = std::ranges::find(handles, donor), second = std::find(first + 1, handles.end(), donor);
    throw invalid({}, "an array that is donated may be passed only once, but it is arguments {} and {}",
                  first - handles.begin(), second - handles.begin());
  }
}

// JAX keeps the last token for the next program with ordered effects. Shard it must not keep an interrupted run
// alive, and a cancelled run has no effects left to order, so cancellation makes the token ready rather than failed.
runtime::BufferPtr as_token(runtime::BufferPtr result) {
  if (!result->written) return result;
  auto ready = std::make_shared<runtime::Event>();
  result->written->when_finished([ready](const Error* error) {
    ready->finish(error != nullptr && error->code() != ErrorCode::Cancelled ? std::optional(*error) : std::nullopt);
  });
  return std::make_shared<const runtime::Buffer>(runtime::Buffer{result->type, result->storage, std::move(ready)});
}

// One Execute call. The call's lists have an entry for each of `devices`, in the order of `program`'s local devices.
class Execution {
 public:
  Execution(Execute& call, const client::Executable& program, std::span<Device* const> devices,
            std::shared_ptr<runtime::Launch> launch = nullptr)
      : call_(call),
        executable_(*call.executable),
        program_(program),
        devices_(devices),
        launch_(std::move(launch)),
        given_(whole(call.options)) {}

  void perform() {
    try {
      // jaxlib deletes the donated arrays after any call that succeeds, so one that donates must run.
      if (!scope_.was_interrupted() || donates()) return run();
    } catch (const Error&) {
      if (!scope_.was_interrupted()) throw;
    }
    // Report success, with cancelled results: an error would be raised ahead of Python's pending KeyboardInterrupt.
    for (size_t entry = 0; entry < call_.device_count; ++entry) hand_over(entry, cancelled_outcome());
  }

 private:
  bool donates() const { return !program_.module().aliases.empty(); }

  // Whether a synchronous run may use the caller's thread, where Ctrl-C can end it only by cancelling it. Cancelling is
  // wrong if the run has consumed donated arrays or other processes need it, is slow during a long LAPACK call, and
  // does not end the wait for an argument. Such a run is queued instead, and the caller waits for it.
  bool may_run_here(bool calls_back_here) const {
    if (!claims_on_arguments_.empty() || program_.placement().participants.network != nullptr) return false;
    return is_brief_ || (calls_back_here && !donates());
  }

  void run() {
    if (call_.device_count == 0) return;
    client::RunOptions options = {.synchronous = executable_.is_synchronous, .threads = executable_.threads};
    if (given_.context != nullptr) options.user_data = given_.context->user_data;
    options.calls_back = options.user_data.find(kHostCallbacksTypeId) != nullptr;
    // As on XLA, the Python callbacks of one device run on the caller's thread. They may then use the device
    // themselves, what they print comes in order, and what they raise is raised by the call.
    const bool is_alone = call_.device_count == 1, calls_back_here = is_alone && options.calls_back;
    options.synchronous |= calls_back_here;
    // The caller may have yet to start the devices that this run will wait for.
    if ((options.launch = launch_)) options.synchronous = false;

    client::Arguments arguments = share_arguments(0);
    std::vector<client::Arguments> others;
    for (size_t entry = 1; entry < call_.device_count; ++entry) others.push_back(share_arguments(entry));

    const bool is_awaited = options.synchronous && scope_.is_watched() && !may_run_here(calls_back_here);
    const auto relay = is_awaited && calls_back_here ? std::make_shared<CallbackRelay>() : nullptr;
    if (relay) options.user_data.add(CallbackRelay::kTypeId, relay.get());
    options.synchronous &= !is_awaited;
    commit(options);

    if (is_alone) {
      client::Outcome outcome = program_.execute(std::move(arguments), std::move(options));
      if (is_awaited) await_all({&outcome, 1}, relay.get());
      return hand_over(0, std::move(outcome));
    }
    others.insert(others.begin(), std::move(arguments));
    std::vector<client::Outcome> outcomes = program_.execute_all(std::move(others), options);
    if (is_awaited) await_all(outcomes, nullptr);
    for (size_t entry = 0; entry < call_.device_count; ++entry) hand_over(entry, std::move(outcomes[entry]));
  }

  std::span<Buffer* const> handles_of(size_t entry) const {
    return {call_.argument_count > 0 ? call_.arguments[entry] : nullptr, call_.argument_count};
  }

  client::Arguments share_arguments(size_t entry) {
    client::Arguments arguments;
    arguments.reserve(call_.argument_count);
    for (const Buffer* handle : handles_of(entry)) {
      if (handle->one_bit_element != 0)
        throw unimplemented({}, "argument {} is of int1 or uint1, which no StableHLO program takes", arguments.size());
      const runtime::EventPtr& written = arguments.emplace_back(handle->contents())->written;
      if (!is_finished(written)) claims_on_arguments_.push_back(handle->claim());
    }
    return arguments;
  }

  // Takes the donated arrays from the caller, and gives the run its claims.
  void commit(client::RunOptions& options) {
    if (!claims_on_arguments_.empty() || !is_brief_) {
      claim_ = std::make_shared<char>();
      options.claims = {claim_, std::move(claims_on_arguments_)};
    }
    std::vector<Buffer*> donors;
    for (size_t entry = 0; entry < call_.device_count; ++entry) {
      const std::span<Buffer* const> handles = handles_of(entry);
      const size_t first = donors.size();
      for (const Alias& alias : program_.module().aliases) {
        if (alias.operand < handles.size() && std::ranges::count(given_.undonatable, alias.operand) == 0)
          donors.push_back(handles[alias.operand]);
      }
      if (donors.size() > first) check_donated_once(handles, std::span(donors).subspan(first));
    }
    if (!donors.empty()) scope_.note_donation();
    for (Buffer* donor : donors) donor->donate();
  }

  // Waits for the runs and throws any failure, unless Ctrl-C ends the wait first.
  void await_all(std::span<const client::Outcome> outcomes, CallbackRelay* relay) const {
    for (const client::Outcome& outcome : outcomes) {
      if (!scope_.wait_for(outcome.done, relay)) return;
    }
    for (const client::Outcome& outcome : outcomes) await(outcome.done);
  }

  // Nothing reads a result that has failed, so these have no memory.
  client::Outcome cancelled_outcome() const {
    client::Outcome outcome = {.done = std::make_shared<runtime::Event>()};
    outcome.done->finish(Error(ErrorCode::Cancelled, "the run was cancelled"));
    for (const Value result : program_.module().entry->results) {
      outcome.results.push_back(std::make_shared<const runtime::Buffer>(
          runtime::Buffer{std::make_shared<const Type>(result.type()),
                          std::make_shared<const runtime::Storage>(nullptr, nullptr), outcome.done}));
    }
    return outcome;
  }

  void hand_over(size_t entry, client::Outcome outcome) {
    const bool is_under_way = !is_finished(outcome.done);
    for (size_t i = 0; i < outcome.results.size(); ++i) {
      runtime::BufferPtr& result = outcome.results[i];
      Memory* const memory = devices_[entry]->memories[executable_.results.kind_ids[i]];
      call_.results[entry][i] = result->type->element == ElementType::Token
                                    ? new Buffer(as_token(std::move(result)), memory)
                                    : new Buffer(std::move(result), memory, is_under_way ? claim_ : nullptr);
    }
    if (call_.done != nullptr) call_.done[entry] = handle_of(std::move(outcome.done));
  }

  Execute& call_;
  const Executable& executable_;
  const client::Executable& program_;
  const std::span<Device* const> devices_;
  const std::shared_ptr<runtime::Launch> launch_;
  const ExecuteOptions given_;
  const bool is_brief_ = program_.is_brief();
  const Interruptible scope_;
  runtime::Claim claim_;  // Held by the results, to mark the run as still wanted. A brief run needs none.
  std::vector<runtime::Claim> claims_on_arguments_;
};

// Handles a call that names a device. Either the caller starts each device of the program by a separate call, or it is
// choosing where a single-device program runs.
void execute_on_one_device(Execute& call) {
  Executable& executable = *call.executable;
  if (call.device_count != 1)
    throw invalid({}, "a call that names its device takes one list of arguments, not {}", call.device_count);
  const client::Executable& program = executable.variants.on_one_device(call.device->id);
  const std::span devices(&call.device, 1);
  if (!program.exchanges() || executable.devices.size() == 1) return Execution(call, program, devices).perform();

  const int64_t rank = program.placement().local_devices.front().rank;
  const std::shared_ptr<runtime::Launch> launch =
      executable.client.launches.join(program.placement().participants, rank);
  try {
    Execution(call, program, devices, launch).perform();
  } catch (...) {
    launch->leave(rank, current_error());
    throw;
  }
}

}  // namespace

void execute(Execute& call) {
  Executable& executable = *call.executable;
  if (executable.is_deleted) throw invalid({}, "{} has been deleted", executable.compiled->module().name);
  if (call.device != nullptr) return execute_on_one_device(call);
  if (call.device_count != executable.devices.size()) {
    throw invalid({}, "the program runs on {} devices of this process, but was given arguments for {}",
                  executable.devices.size(), call.device_count);
  }
  Execution(call, executable.variants.on_all_devices(), executable.devices).perform();
}

}  // namespace rabbet::pjrt
