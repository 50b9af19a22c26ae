// Handles Ctrl-C under Python. Python's own handler only sets a flag, which the main thread reads between bytecodes and
// while jaxlib waits. Rabbet installs a handler in front of it that records the signal, and a periodic background
// thread, the watchdog, acts on that:
//
//   - A queued run is cancelled as soon as nothing holds a claim on its results. Any other continues, and later work
//     may overtake it (runtime/backlog.h).
//   - A run on the main thread is cancelled, as KeyboardInterrupt will take the place of its results.
//   - In `state = step(state)`, with `state` donated, Python would raise KeyboardInterrupt between the call and the
//     assignment, and both the old state and the new would be lost. So a call that donates defers the signal. It is
//     raised when the program reaches that line again (python/rabbet/_interrupts.py), or by the next call that
//     donates nothing, or else two rounds of the watchdog later.

#include "pjrt/interrupts.h"

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <thread>
#include <utility>

#include "base/export.h"
#include "runtime/active_run.h"
#include "runtime/device.h"

namespace rabbet::pjrt {
namespace {

using runtime::ActiveRun;
using Clock = std::chrono::steady_clock;

// The grace period after Ctrl-C. When it ends, a run that is wanted only for its side effects is cancelled, as is a
// blocking callback, and back-to-back donating calls stop deferring the signal.
constexpr std::chrono::milliseconds kGrace(400);
constexpr int kRoundsToAssign = 2;

// Whether the main thread is outside Rabbet, in a call, or in a call that has donated arrays.
enum class Place : uint8_t { Outside, InCall, InDonation };

std::atomic<pthread_t> main_thread = pthread_t();
std::atomic<Place> place = Place::Outside;
// Watchdog rounds until Python is assumed to have stored the last donating call's results.
std::atomic<int> rounds_to_assign = 0;
std::atomic<int> presses = 0;  // Presses of Ctrl-C, counting from the deferred one. Only the first is deferred.
std::atomic<Clock::time_point> pressed_at = Clock::time_point();
std::atomic<int64_t> last_interrupted_run = 0;

std::atomic<void (*)()> offer_to_hook = nullptr;
struct sigaction displaced = {};
// Py_AddPendingCall, and the callback for it that has the main thread take a deferred signal once that is safe.
using PendingCall = int (*)(void* unused);
int (*add_pending_call)(PendingCall call, void* argument) = nullptr;
PendingCall watch_for_next_trip = nullptr;

bool is_main(pthread_t thread) { return pthread_equal(thread, main_thread) != 0; }

bool must_hold_back() { return place != Place::Outside || rounds_to_assign > 0; }

// Delivers a deferred Ctrl-C as a real signal, which also wakes the main thread from a system call. The signal's value
// tells on_interrupt to forward it.
void tell_python() {
  last_interrupted_run = runtime::last_run_id.load();
  pthread_sigqueue(main_thread, SIGINT, {.sival_ptr = &displaced});
}

void release_signal() {
  if (presses > 0 && presses.exchange(0) > 0) tell_python();
}

void on_interrupt(int number, siginfo_t* details, void* context) {
  const bool is_released = details != nullptr && details->si_code == SI_QUEUE && details->si_ptr == &displaced;
  if (!is_released) {
    pressed_at = Clock::now();
    last_interrupted_run = runtime::last_run_id.load();
    if (must_hold_back() && presses++ == 0) {
      if (!must_hold_back()) release_signal();  // The main thread left just too soon to see it.
      return;
    }
  }
  (displaced.sa_flags & SA_SIGINFO) != 0 ? displaced.sa_sigaction(number, details, context)
                                         : displaced.sa_handler(number);
}

struct sigaction current_action() {
  struct sigaction action = {};
  sigaction(SIGINT, nullptr, &action);
  return action;
}

bool are_in_one_library(const void* a, const void* b) {
  Dl_info first, second;
  return dladdr(a, &first) != 0 && dladdr(b, &second) != 0 && first.dli_fbase == second.dli_fbase;
}

bool is_grace_over() { return Clock::now() - pressed_at.load() > kGrace; }

// Other processes may read the results of a run that spans them, and cancelling it would end the job.
bool is_interrupted(const ActiveRun& active) {
  return active.description.run_id <= last_interrupted_run && !active.description.spans_processes;
}

bool is_unwanted(const ActiveRun& active) {
  if (!active.description.is_queued) return is_main(active.asker) && (place != Place::InDonation || presses > 1);
  return active.is_unclaimed() && (!active.description.has_effects || (is_main(active.asker) && is_grace_over()));
}

void sweep() {
  std::vector<runtime::Device*> devices;
  ActiveRun::for_each([&](ActiveRun& active) {
    if (is_interrupted(active) && is_unwanted(active)) active.cancel();
    if (active.description.run_id > last_interrupted_run) return;
    // A device lasts as long as its active runs, and no longer.
    if (runtime::Device* device = active.description.device; std::ranges::count(devices, device) == 0)
      devices.emplace_back(device)->backlog().let_pass(last_interrupted_run);
  });
}

void watchdog() {
  if (place == Place::Outside && rounds_to_assign > 0) --rounds_to_assign;
  if (!must_hold_back()) release_signal();
  // The call may have asked for its run just after the signal came.
  if (presses > 0) last_interrupted_run = runtime::last_run_id.load();
  if (int first = 1; place == Place::InCall && is_grace_over() && presses.compare_exchange_strong(first, 2))
    tell_python();
  sweep();
  // Each `signal.signal` removes the hook, and notebooks call that for every cell.
  if (const auto offer = offer_to_hook.load(); offer != nullptr && current_action().sa_sigaction != &on_interrupt)
    offer();
}

// Resets the state in a forked child. Its main thread is the one that forked, and it has no watchdog until one is
// needed.
void start_afresh() {
  if (main_thread != pthread_t()) main_thread = pthread_self();
  rounds_to_assign = presses = 0;
  place = Place::Outside;
}

using GetBuffer = int (*)(void* array, void* view, int flags);
GetBuffer jaxlibs_get_buffer = nullptr;
thread_local bool is_in_get_buffer = false;

int get_buffer(void* array, void* view, int flags) {
  is_in_get_buffer = true;
  const int status = jaxlibs_get_buffer(array, view, flags);
  is_in_get_buffer = false;
  return status;
}

}  // namespace

Interruptible::Interruptible() : is_watched_(is_main(pthread_self()) && place == Place::Outside) {
  if (!is_watched_) return;
  place.store(Place::InCall, std::memory_order_relaxed);  // A signal that misses this came before the call.
  is_overdue_ = presses > 0 && is_grace_over();
}

Interruptible::~Interruptible() {
  if (!is_watched_) return;
  const bool holds_back = place == Place::InDonation && presses < 2 && !is_overdue_ && ActiveRun::wake_watchdog();
  if (holds_back) rounds_to_assign = kRoundsToAssign;
  place = Place::Outside;
  if (!holds_back) release_signal();
  if (holds_back && presses > 0) add_pending_call(watch_for_next_trip, nullptr);
}

bool Interruptible::was_interrupted() const { return is_watched_ && presses > 0; }

void Interruptible::note_donation() const {
  if (is_watched_) place = Place::InDonation;
}

bool Interruptible::wait_for(const runtime::EventPtr& event, CallbackRelay* relay) const {
  if (runtime::is_finished(event)) return true;
  const auto must_leave = [&] { return was_interrupted(); };
  return relay != nullptr ? relay->serve_until(*event, must_leave)
                          : std::make_shared<CallbackRelay>()->serve_until(*event, must_leave);
}

bool is_exporting_buffer() { return is_in_get_buffer; }

// `offer` calls rabbet_hook_interrupts if Ctrl-C would raise KeyboardInterrupt.
RABBET_EXPORT void rabbet_watch_interrupts(pthread_t python_main_thread, void (*offer)(),
                                           decltype(add_pending_call) add, PendingCall watch) {
  add_pending_call = add;
  watch_for_next_trip = watch;
  main_thread = python_main_thread;
  offer_to_hook = offer;
  pthread_atfork(nullptr, nullptr, &start_afresh);
  ActiveRun::set_watchdog(&watchdog);
}

RABBET_EXPORT bool rabbet_holds_interrupt() { return presses > 0; }

// Consumes a deferred Ctrl-C, and returns whether there was one. The caller then raises KeyboardInterrupt.
RABBET_EXPORT bool rabbet_take_interrupt() {
  if (presses.exchange(0) == 0) return false;
  last_interrupted_run = runtime::last_run_id.load();
  return true;
}

// `in_python` is the address of any of the interpreter's functions.
RABBET_EXPORT void rabbet_hook_interrupts(const void* in_python) {
  struct sigaction action = current_action();
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return;
  // Another library's handler that came later may call this one, which must not call it back.
  const bool was_hooked = displaced.sa_handler != nullptr;
  if (was_hooked && !are_in_one_library(reinterpret_cast<void*>(action.sa_handler), in_python)) return;
  displaced = action;
  action.sa_sigaction = &on_interrupt;
  action.sa_flags |= SA_SIGINFO;
  sigaction(SIGINT, &action, nullptr);
}

// `slot` holds the function by which jaxlib's arrays export their buffers.
RABBET_EXPORT void rabbet_hook_buffer_protocol(GetBuffer* slot) {
  jaxlibs_get_buffer = std::exchange(*slot, &get_buffer);
}

// Call this as Python begins to exit. JAX then waits for the runs that have side effects, and no run may call Python
// after it has shut down. If an interrupted run has side effects or callbacks, all interrupted runs are cancelled, as
// it may be waiting for any of them. Returns whether any run has ever been interrupted.
RABBET_EXPORT bool rabbet_stop_calling_python() {
  ActiveRun::set_watchdog(nullptr);
  offer_to_hook = nullptr;
  ActiveRun::set_watchdog(&watchdog);
  const auto is_any_in_the_way = [] {
    bool found = false;
    ActiveRun::for_each([&](const ActiveRun& active) {
      const ActiveRun::Description& run = active.description;
      found = found || (is_interrupted(active) && run.is_queued && (run.has_effects || run.calls_back));
    });
    return found;
  };
  if (!is_any_in_the_way()) return last_interrupted_run > 0;
  ActiveRun::for_each([](ActiveRun& active) {
    if (is_interrupted(active)) active.cancel();
  });
  while (is_any_in_the_way()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return true;
}

}  // namespace rabbet::pjrt
