// Starts one program on several devices, in one of four manners:
//
//   InTurn      one after another on the caller's thread; only for programs without collectives
//   FirstHere   the first on the caller's thread, and the others on their devices' queues
//   Queued      each on its device's queue
//   OwnThreads  the first on the caller's thread, and the others on new threads; for a call from within another run

#include <algorithm>

#include "client/executable.h"

namespace rabbet::client {

Executable::Dispatch Executable::dispatch_for(bool is_ready, bool is_synchronous) const {
  const std::vector<LocalDevice>& local_devices = placement_.local_devices;
  const bool is_nested = runtime::Device::is_any_current(), is_brief_now = is_ready && is_brief();
  if (!exchanges_ && (is_nested || is_brief_now)) return Dispatch::InTurn;
  if (is_nested) return Dispatch::OwnThreads;
  // A caller that would only wait may as well run the first device, unless the program spans processes.
  const bool are_idle =
      std::ranges::all_of(local_devices, [](const LocalDevice& local) { return local.device->backlog().is_empty(); });
  return (is_brief_now || is_synchronous) && are_idle && placement_.participants.network == nullptr
             ? Dispatch::FirstHere
             : Dispatch::Queued;
}

void Executable::start(std::vector<Run> runs, Dispatch dispatch) const {
  if (dispatch == Dispatch::OwnThreads && placement_.participants.network != nullptr) {
    throw unimplemented({}, "{} spans processes, so it cannot be run from within another program", module().name);
  }
  std::shared_ptr<runtime::Launch> launch = runs.empty() ? nullptr : runs.front().options.launch;
  if (exchanges_ && !launch) launch = std::make_shared<runtime::Launch>(placement_.participants);
  std::vector<runtime::EventPtr> events;
  for (Run& run : runs) {
    run.launch = launch;
    events.push_back(run.done);
  }
  const size_t here = dispatch == Dispatch::InTurn   ? runs.size()
                      : dispatch == Dispatch::Queued ? 0
                                                     : std::min<size_t>(1, runs.size());
  std::optional<runtime::WorkQueue> threads;
  size_t next = here;
  try {
    if (dispatch == Dispatch::OwnThreads) {
      threads.emplace(static_cast<int>(runs.size()));
      for (; next < runs.size(); ++next) threads->push([this, &run = runs[next]] { complete(run); });
    } else if (here < runs.size()) {
      const std::lock_guard lock(*placement_.queue_order);
      for (; next < runs.size(); ++next) enqueue(std::move(runs[next]));
    }
  } catch (...) {
    // A thread could not be started. Fail the remaining runs, so that those already started do not wait for them.
    for (const Error error = current_error(); next < runs.size(); ++next) {
      events[next]->finish(launch ? launch->leave(placement_.local_devices[next].rank, error) : error);
    }
  }
  for (Run& run : std::span(runs).first(here)) complete(run);
}

// Everything is allocated before any device starts, so that running out of memory leaves none waiting for another.
std::vector<Outcome> Executable::execute_all(std::vector<Arguments> arguments, const RunOptions& options) const {
  const std::vector<LocalDevice>& local_devices = placement_.local_devices;
  if (arguments.size() != local_devices.size()) {
    throw invalid({}, "{} runs on {} devices of this process, but was given arguments for {}", module().name,
                  local_devices.size(), arguments.size());
  }
  bool is_ready = true;
  for (const Arguments& list : arguments) {
    check(list);
    for (const runtime::BufferPtr& argument : list) is_ready = is_ready && is_finished(argument->written);
  }
  const Dispatch dispatch = options.launch ? Dispatch::Queued : dispatch_for(is_ready, options.synchronous);
  std::vector<Run> runs;
  std::vector<Outcome> outcomes;
  for (size_t i = 0; i < local_devices.size(); ++i) {
    const bool is_queued = dispatch == Dispatch::Queued || (dispatch == Dispatch::FirstHere && i > 0);
    Run& run = runs.emplace_back(prepare(local_devices[i], arguments[i], options, is_queued));
    if (!run.done) run.done = std::make_shared<runtime::Event>();
    outcomes.push_back(outcome_of(run));
  }
  start(std::move(runs), dispatch);
  if (!options.synchronous) return outcomes;
  for (const Outcome& outcome : outcomes) outcome.done->wait();
  for (const Outcome& outcome : outcomes) await(outcome.done);
  return outcomes;
}

void Executable::execute_on(std::span<void* const> addresses, const RunOptions& options) const {
  const std::vector<LocalDevice>& local_devices = placement_.local_devices;
  if (local_devices.size() == 1 && !exchanges_) {
    Run run = prepare(local_devices.front(), addresses, options);
    perform(run);
    return;
  }
  const size_t count = module().parameters.size() + module().results.size();
  std::vector<Run> runs;
  std::vector<runtime::EventPtr> events;
  for (size_t i = 0; i < local_devices.size(); ++i) {
    runs.push_back(prepare(local_devices[i], addresses.subspan(i * count, count), options));
    events.push_back(runs.back().done = std::make_shared<runtime::Event>());
  }
  start(std::move(runs), dispatch_for(/*is_ready=*/true, /*is_synchronous=*/true));
  for (const runtime::EventPtr& event : events) event->wait();
  for (const runtime::EventPtr& event : events) await(event);
}

}  // namespace rabbet::client
