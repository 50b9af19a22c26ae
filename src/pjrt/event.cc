#include "pjrt/objects.h"

namespace rabbet::pjrt {
namespace {

Event finished_event;

Failure* failure_of(const Error* error) { return error != nullptr ? new Failure{.error = *error} : nullptr; }

}  // namespace

Event* handle_of(runtime::EventPtr event) { return event ? new Event{std::move(event)} : &finished_event; }

void add_event_functions(Api& api) {
  api[Slot::EventDestroy] = serve([](Call<Event>& call) {
    if (call.self != &finished_event) delete call.self;
  });
  api[Slot::EventIsReady] = serve([](Query<Event, bool>& call) { call.answer = is_finished(call.self->event); });
  api[Slot::EventError] = api[Slot::EventAwait] =
      serve([](Call<Event>& call) { return call.self->event ? failure_of(call.self->event->wait()) : nullptr; });
  api[Slot::EventOnReady] = serve([](WhenReady& call) {
    // A copy, as the callback may destroy the handle.
    const runtime::EventPtr event = call.event->event;
    if (!event) return call.callback(nullptr, call.closure);
    event->when_finished([callback = call.callback, closure = call.closure](const Error* error) {
      callback(failure_of(error), closure);
    });
  });
}

}  // namespace rabbet::pjrt
