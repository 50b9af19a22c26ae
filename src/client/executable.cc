#include "client/executable.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "base/cancellation.h"
#include "base/trace.h"
#include "ir/cost.h"

namespace rabbet::client {
namespace {

using runtime::Buffer;
using runtime::BufferPtr;
using runtime::Storage;
using Clock = std::chrono::steady_clock;

// For a run shorter than this, the handoff to the device's thread and back is a noticeable overhead.
constexpr std::chrono::milliseconds kQuick(1);

bool has_only_counted_loops(const Graph& entry) {
  bool counted = true;
  for_each_node(entry, [&](const Node& node) { counted = counted && (node.op != Op::While || trip_count(node)); });
  return counted;
}

bool has_exchanges(const Graph& entry) {
  bool found = false;
  if (entry.has_effects) {
    for_each_node(
        entry, [&](const Node& node) { found = found || std::holds_alternative<CollectiveAttrs>(*node.attributes); });
  }
  return found;
}

bool has_other_effects(const Graph& entry) {
  return entry.has_effects &&
         any_node(entry, [](const Node& node) { return node.op == Op::CustomCall && node.has_effects(); });
}

// The largest computed value of at most `bytes` bytes. A larger one cannot have been stored in that much memory.
Value largest_value(const Graph& entry, int64_t bytes) {
  Value largest;
  for_each_node(entry, [&](const Node& node) {
    if (node.op == Op::Parameter) return;
    for (const Value value : node.results()) {
      const int64_t size = value.type().bytes();
      if (size <= bytes && (!largest || size >= largest.type().bytes())) largest = value;
    }
  });
  return largest;
}

// Adds the op, type and source location of `value` to an out-of-memory error.
Error blame(const Error& error, Value value) {
  if (error.code() != ErrorCode::ResourceExhausted || error.location() || !value) return error;
  return {error.code(),
          text("{}: {}; the largest array is this op's result, {} ({})", value.op(), error.message(), value.type(),
               runtime::describe_bytes(value.type().bytes())),
          value->location};
}

Value largest_of(const Values& values) {
  Value largest;
  for (const Value value : values) {
    if (!largest || value.type().bytes() > largest.type().bytes()) largest = value;
  }
  return largest;
}

int64_t total_bytes(const Values& values) {
  int64_t total = 0;
  for (const Value value : values) {
    if (__builtin_add_overflow(total, value.type().bytes(), &total)) return std::numeric_limits<int64_t>::max();
  }
  return total;
}

std::vector<Literal> copies_of(const Values& values, std::span<void* const> addresses, runtime::RemoteMemory* memory) {
  std::vector<Literal> copies;
  for (const Value value : values) {
    auto* bytes = static_cast<std::byte*>(addresses[copies.size()]);
    runtime::copy_bytes({copies.emplace_back(value.type()).data(), nullptr}, {bytes, memory}, value.type().bytes());
  }
  return copies;
}

// Whether a run may reuse the memory of a donated `argument` in place. With `takes_turn`, the run is queued behind all
// earlier runs, so it does not matter that they still read the storage.
bool can_take_over(const BufferPtr& argument, bool takes_turn) {
  const bool alone = argument.use_count() == 1 && (takes_turn || argument->storage.use_count() == 1);
  std::atomic_thread_fence(std::memory_order_acquire);
  return alone && !argument->storage->is_borrowed();
}

}  // namespace

Executable::Executable(Compiled compiled, Placement placement, Recorder recorder)
    : compiled_(std::move(compiled)),
      placement_(std::move(placement)),
      recorder_(std::move(recorder)),
      is_short_(compiled_.code->is_short()),
      always_ends_(is_short_ || has_only_counted_loops(*module().entry)),
      exchanges_(has_exchanges(*module().entry)),
      has_effects_(has_other_effects(*module().entry)),
      result_types_(std::make_shared<const std::vector<Type>>(module().entry->result_types())) {
  memory_use_ = {.arguments = total_bytes(module().entry->parameters),
                 .results = total_bytes(module().entry->results),
                 .footprint = compiled_.code->footprint()};
  for (const Alias& alias : module().aliases) memory_use_.aliased += (*result_types_)[alias.result].bytes();
}

Outcome Executable::execute(Arguments arguments, RunOptions options) const {
  if (placement_.local_devices.size() != 1 || exchanges_) {
    std::vector<Arguments> lists(1);
    lists.front() = std::move(arguments);
    return std::move(execute_all(std::move(lists), options).front());
  }
  check(arguments);
  bool ready = true;
  for (const BufferPtr& argument : arguments) ready = ready && is_finished(argument->written);
  // A loop that may never end stays off the caller's thread, where nothing could interrupt the wait for it.
  const bool here =
      options.synchronous || (ready && is_brief() && !options.calls_back) || runtime::Device::is_any_current();
  if (here) {
    for (const BufferPtr& argument : arguments) await(argument->written);
  }

  Run run = prepare(placement_.local_devices.front(), arguments, std::move(options), !here);
  Outcome outcome = outcome_of(run);
  if (here) {
    perform(run);
    return outcome;
  }
  const bool quick = ready && is_quick() && !run.options.calls_back;
  enqueue(std::move(run));
  if (quick) runtime::spin_until([&] { return outcome.done->is_finished(); }, kQuick);
  return outcome;
}

void Executable::check(const Arguments& arguments) const {
  const Values& parameters = module().entry->parameters;
  if (arguments.size() != parameters.size()) {
    throw invalid({}, "{} takes {} arguments, but was given {}", module().name, parameters.size(), arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i]) throw invalid({}, "argument {} of {} has been deleted or donated", i, module().name);
    const Type& wanted = parameters[i].type();
    // JAX starts a chain of tokens with an empty array.
    if (*arguments[i]->type == wanted || wanted.element == ElementType::Token) continue;
    throw invalid({}, "argument {} of {} must be {}, but is {}", i, module().name, wanted, *arguments[i]->type);
  }
}

bool Executable::is_quick() const { return is_short_ || last_duration_.load(std::memory_order_relaxed) < kQuick; }

Executable::Run Executable::new_run(const LocalDevice& local, RunOptions options) const {
  runtime::UserData& data = options.user_data;
  data.run_id = ++runtime::last_run_id;
  data.device_id = local.device->ordinal();
  data.rank = local.rank;
  data.replicas = placement_.grid.replicas;
  data.partitions = placement_.grid.partitions;
  if (&local != placement_.local_devices.data()) options.times = {};
  runtime::RemoteMemory* memory = compiled_.code->memory(local.device->ordinal());
  if (options.allocator == nullptr || options.allocator->is_remote() != (memory != nullptr)) {
    options.allocator = memory != nullptr ? memory : static_cast<runtime::Allocator*>(&local.device->allocator());
  }
  return {&local, std::move(options), memory};
}

// Allocates the results that do not reuse a donated argument, and the shared workspace if `run.overlaps`.
void Executable::allocate(Run& run) const {
  runtime::Device& device = *run.local->device;
  runtime::Allocator& allocator =
      run.memory != nullptr ? *run.memory : static_cast<runtime::Allocator&>(device.allocator());
  const int64_t workspace_bytes = memory_use_.footprint.workspace_bytes;
  try {
    if (run.overlaps && workspace_bytes > 0) run.workspace = device.share_workspace(*run.memory, workspace_bytes);
  } catch (const Error& error) {
    throw blame(error, largest_value(*module().entry, workspace_bytes));
  }
  try {
    for (size_t i = 0; i < run.held.size(); ++i) {
      if (!run.held[i])
        run.held[i] = std::make_shared<const Storage>(allocator, (*result_types_)[i].bytes(), run.memory);
    }
  } catch (const Error& error) {
    throw blame(error, largest_of(module().entry->results));
  }
}

// Resolves donation and allocates the results. Results live in the memory that the code runs in, such as a GPU's, and
// arguments that are elsewhere are copied there when the run starts.
Executable::Run Executable::prepare(const LocalDevice& local, const Arguments& arguments, RunOptions options,
                                    bool queued) const {
  Run run = new_run(local, std::move(options));
  const std::vector<Type>& types = *result_types_;
  run.held.resize(types.size());
  // After Ctrl-C the queue may reorder runs. A shared argument is then copied, as its reader may never finish.
  const bool takes_turn = queued && local.device->backlog().keeps_order();
  for (const Alias& alias : module().aliases) {
    const BufferPtr& argument = arguments[alias.operand];
    if (argument->storage->memory() == run.memory && can_take_over(argument, takes_turn))
      run.held[alias.result] = argument->storage;
  }
  const bool takes_copies = std::ranges::any_of(module().aliases, [&](Alias alias) { return !run.held[alias.result]; });
  run.overlaps = run.memory != nullptr && run.options.allocator == run.memory && takes_turn && !takes_copies &&
                 !exchanges_ && !run.options.calls_back && !recorder_;
  try {
    allocate(run);
  } catch (const Error& error) {
    // A caller that runs ahead of the GPU holds the arrays of several steps, and the GPU may have room for only one
    // step's. Let the queue drain, and retry.
    if (error.code() != ErrorCode::ResourceExhausted || !run.overlaps) throw;
    local.device->wait_until_idle();
    allocate(run);
  }

  const bool keeps_packs = compiled_.code->keeps_packs();
  bool keeps_inputs = queued || keeps_packs;
  run.addresses.reserve(arguments.size() + types.size());
  for (const BufferPtr& argument : arguments) {
    const bool moves = argument->storage->memory() != run.memory;
    run.addresses.push_back(moves ? nullptr : argument->data());
    if (keeps_packs) run.arguments.push_back(argument->storage.get());
    keeps_inputs |= moves || argument->written != nullptr;
  }
  for (const auto& storage : run.held) run.addresses.push_back(storage->data());
  for (const auto [result, parameter] : module().aliases) {
    const Storage &from = *arguments[parameter]->storage, &to = *run.held[result];
    run.addresses[parameter] = to.data();
    if (&from != &to)
      run.copies_in.push_back({{to.data(), run.memory}, {from.data(), from.memory()}, types[result].bytes()});
  }
  for (size_t i = 0; keeps_inputs && i < arguments.size(); ++i) run.inputs.push_back(*arguments[i]);
  if (queued) run.done = std::make_shared<runtime::Event>();
  return run;
}

Executable::Run Executable::prepare(const LocalDevice& local, std::span<void* const> addresses,
                                    RunOptions options) const {
  Run run = new_run(local, std::move(options));
  const Graph& entry = *module().entry;
  const size_t count = entry.parameters.size();
  run.addresses.assign(addresses.begin(), addresses.end());
  const auto given = [&](size_t i) { return runtime::Address{static_cast<std::byte*>(addresses[i]), nullptr}; };
  const auto used = [&](size_t i) { return runtime::Address{static_cast<std::byte*>(run.addresses[i]), run.memory}; };
  const auto stage = [&](size_t i, int64_t bytes) {
    run.addresses[i] =
        run.held.emplace_back(std::make_shared<const Storage>(*run.options.allocator, bytes, run.memory))->data();
  };
  for (size_t i = 0; run.memory != nullptr && i < entry.results.size(); ++i) {
    stage(count + i, entry.results[i].type().bytes());
    run.copies_out.push_back({given(count + i), used(count + i), entry.results[i].type().bytes()});
  }
  for (const auto [result, parameter] : module().aliases) run.addresses[parameter] = run.addresses[count + result];
  for (size_t i = 0; i < count; ++i) {
    if (run.memory != nullptr && run.addresses[i] == addresses[i]) stage(i, entry.parameters[i].type().bytes());
    if (run.addresses[i] != addresses[i])
      run.copies_in.push_back({used(i), given(i), entry.parameters[i].type().bytes()});
  }
  return run;
}

Outcome Executable::outcome_of(const Run& run) const {
  Outcome outcome = {.done = run.done};
  outcome.results.reserve(run.held.size());
  for (size_t i = 0; i < run.held.size(); ++i) {
    std::shared_ptr<const Type> type(result_types_, &(*result_types_)[i]);
    outcome.results.push_back(std::make_shared<const Buffer>(Buffer{std::move(type), run.held[i], run.done}));
  }
  return outcome;
}

runtime::ActiveRun::Description Executable::description_of(const Run& run, bool is_queued) const {
  return {.device = run.local->device,
          .run_id = run.options.user_data.run_id,
          .is_queued = is_queued,
          .has_effects = has_effects_,
          .calls_back = run.options.calls_back,
          .spans_processes = placement_.participants.network != nullptr};
}

// Devices that run together each get an equal part of the pool.
support::ThreadRange Executable::thread_range_of(const Run& run) const {
  const int share = std::max(1, ThreadPool::shared().threads() / static_cast<int>(placement_.local_devices.size()));
  return {static_cast<int>(run.local - placement_.local_devices.data()) * share,
          run.options.threads > 0 ? std::min(run.options.threads, share) : share};
}

runtime::EventPtr Executable::perform(Run& run) const {
  runtime::Device& device = *run.local->device;
  // The GPU itself orders an overlapping run after the previous one. Any other queued run has to wait for it here.
  const runtime::EventPtr last = run.active ? device.overlapping_run() : nullptr;
  if (last && !run.overlaps) last->wait();
  for (const Buffer& input : run.inputs) {
    if (input.written != last || is_finished(last)) await(input.written);
  }
  std::optional<runtime::ActiveRun> own_run;
  runtime::ActiveRun* active = run.active.get();
  if (active == nullptr && !is_short_) active = &own_run.emplace(description_of(run, /*is_queued=*/false));
  const std::atomic<int32_t>* cancelled = run.options.cancelled;
  if (active != nullptr && cancelled == nullptr) cancelled = &active->cancelled;
  const Clock::time_point start = is_short_ ? Clock::time_point() : Clock::now();
  if (device.is_stopped()) throw Error(ErrorCode::Cancelled, "the device has been shut down");
  throw_if_cancelled(cancelled);
  const Span span("run", module().name);
  const int64_t workspace_bytes = memory_use_.footprint.workspace_bytes;
  std::optional<Storage> own_workspace;
  const Storage* workspace = run.workspace.get();
  try {
    if (workspace_bytes > 0 && workspace == nullptr)
      workspace = &own_workspace.emplace(*run.options.allocator, workspace_bytes);
    for (size_t i = 0; i < run.inputs.size(); ++i) {
      if (run.addresses[i] == nullptr)
        run.addresses[i] = run.inputs[i].storage->data_in(run.memory, run.inputs[i].type->bytes());
    }
    for (const Alias& alias : module().aliases) {
      if (!run.held.empty()) run.held[alias.result]->forget_copies();
    }
    for (const auto& [to, from, bytes] : run.copies_in) runtime::copy_bytes(to, from, bytes);
    // The run may overwrite its arguments.
    const std::vector<Literal> arguments =
        recorder_ ? copies_of(module().entry->parameters, run.addresses, run.memory) : std::vector<Literal>();
    run.options.user_data.launch = run.launch.get();
    const runtime::Invocation invocation = {.buffers = run.addresses,
                                            .arguments = run.arguments,
                                            .workspace = workspace != nullptr ? workspace->data() : nullptr,
                                            .user_data = &run.options.user_data,
                                            .cancelled = cancelled,
                                            .times = run.options.times,
                                            .thread_range = thread_range_of(run),
                                            .predicted_cores = run.options.predicted_cores,
                                            .ordinal = device.ordinal()};
    if (run.overlaps) return compiled_.code->start(invocation);
    compiled_.code->run(invocation);
    for (const auto& [to, from, bytes] : run.copies_out) runtime::copy_bytes(to, from, bytes);
    if (recorder_)
      recorder_(arguments,
                copies_of(module().entry->results, std::span(run.addresses).subspan(arguments.size()), run.memory));
  } catch (...) {
    const bool lacks_workspace = workspace_bytes > 0 && workspace == nullptr;
    const int64_t limit = lacks_workspace ? workspace_bytes : std::numeric_limits<int64_t>::max();
    throw blame(current_error(), largest_value(*module().entry, limit));
  }
  // GPU runs are not timed, so they never count as quick: the caller should run ahead rather than wait for them.
  if (!is_short_ && run.memory == nullptr) last_duration_.store(Clock::now() - start, std::memory_order_relaxed);
  return nullptr;
}

// Performs a run that reports through its event.
void Executable::complete(Run& run) const {
  runtime::EventPtr pending;
  try {
    pending = perform(run);
  } catch (...) {
    return conclude(run, current_error());
  }
  if (!pending) return conclude(run, std::nullopt);
  runtime::Device& device = *run.local->device;
  runtime::EventPtr done = run.done;
  pending->when_finished([self = shared_from_this(), left = std::make_shared<Run>(std::move(run))](const Error* error) {
    conclude(*left, error != nullptr ? std::optional(*error) : std::nullopt);
  });
  device.overlap(std::move(done));
}

void Executable::conclude(Run& run, std::optional<Error> failure) {
  if (run.launch) failure = run.launch->leave(run.local->rank, std::move(failure));
  // Release the buffers before signalling, so that whoever waits for the results can reuse or donate the memory.
  run.inputs.clear();
  run.held.clear();
  run.workspace.reset();
  run.active.reset();
  run.done->finish(std::move(failure));
}

void Executable::enqueue(Run run) const {
  runtime::Backlog& backlog = run.local->device->backlog();
  runtime::Backlog::Task task = {.run_id = run.options.user_data.run_id,
                                 .bytes = memory_use_.results - memory_use_.aliased,
                                 .workspace_bytes = memory_use_.footprint.workspace_bytes,
                                 .may_be_passed = run.options.calls_back && placement_.local_devices.size() == 1};
  task.reads.reserve(run.inputs.size());
  task.writes.reserve(run.held.size());
  for (const Buffer& input : run.inputs) task.reads.push_back(input.storage.get());
  for (const auto& storage : run.held) task.writes.push_back(storage.get());
  if (run.workspace) task.writes.push_back(run.workspace.get());
  // Runs that span processes share connections, so the network is declared as a resource that each of them writes.
  if (placement_.participants.network != nullptr) task.writes.push_back(placement_.participants.network);
  run.active =
      std::make_shared<runtime::ActiveRun>(description_of(run, /*is_queued=*/true), std::move(run.options.claims));
  task.work = [self = shared_from_this(), run = std::move(run)]() mutable { self->complete(run); };
  backlog.submit(std::move(task));
}

}  // namespace rabbet::client
