// Streams, events and capture. Work runs as late as it may, which shows up any wait that is missing.

#include <algorithm>

#include "cuda/stand_in/driver/state.h"

// Drivers before 12.8 have only the first version.
#undef cuEventElapsedTime
extern "C" [[gnu::visibility("default")]] decltype(cuEventElapsedTime_v2) cuEventElapsedTime;  // NOLINT

using namespace stand_in;

namespace {

// Where in a stream an event was recorded.
struct Mark {
  CUstream stream;
  std::optional<double> reached_at;
};

auto& capturing = *new std::set<CUstream>;

void run_next(CUstream stream) {
  const Work work = std::move(stream->pending.front());
  stream->pending.pop_front();
  try {
    work([](uint64_t, uint32_t) { throw std::runtime_error("a condition was set outside a graph"); });
  } catch (const std::runtime_error& fault) {
    stream->context->has_faulted = true;
    throw Failure{CUDA_ERROR_LAUNCH_FAILED, fault.what()};
  }
}

void reach(const std::shared_ptr<Mark>& mark) {
  while (mark && !mark->reached_at) run_next(mark->stream);
}

void spoil_capture(CUstream stream, const char* rule) {
  stream->capture->is_spoilt = true;
  throw Failure{CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, rule};
}

// For what is no node of a graph.
void enqueue_only(CUstream stream, Work work) {
  if (checked(stream).capture) spoil_capture(stream, "the stand-in does not capture events");
  enqueue(stream, CU_GRAPH_NODE_TYPE_EMPTY, std::move(work));
}

}  // namespace

struct CUevent_st : Object {
  bool is_timed = false;
  std::shared_ptr<Mark> mark;
};

void stand_in::enqueue(CUstream stream, CUgraphNodeType type, Work work) {
  if (auto& capture = checked(stream).capture) {
    if (capture->is_spoilt) throw Failure{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED};
    if (type == CU_GRAPH_NODE_TYPE_GRAPH) spoil_capture(stream, "the stand-in does not capture launches of graphs");
    const auto& nodes = capture->graph->nodes;
    CUgraphNode last = nodes.empty() ? nullptr : nodes.back().get();
    add_node(capture->graph.get(), &last, last != nullptr ? 1 : 0, type, std::move(work));
    return;
  }
  if (std::ranges::count(capturing, stream->context, &Object::context) > 0) note("overlapped captures");
  stream->pending.push_back(std::move(work));
}

void stand_in::finish(CUstream stream) {
  if (checked(stream).capture) spoil_capture(stream, "a stream that is capturing cannot be waited for");
  while (!stream->pending.empty()) run_next(stream);
}

void stand_in::require_no_capture() {
  for (CUstream stream : capturing) {
    const bool is_own = stream->capture->thread == std::this_thread::get_id();
    const CUstreamCaptureMode mode = stream->capture->mode;
    if (is_own ? mode != CU_STREAM_CAPTURE_MODE_RELAXED : mode == CU_STREAM_CAPTURE_MODE_GLOBAL) {
      spoil_capture(stream, "this call is unsafe during a capture");
    }
  }
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return serve(__func__, [&] {
    require(flags == CU_STREAM_NON_BLOCKING, "the stand-in has no default stream to block on");
    *stream = new CUstream_st;
    current_context()->streams.insert(*stream);
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return serve(__func__, [&] {
    finish(stream);
    stream->context->streams.erase(stream);
    delete stream;
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return serve(__func__, [&] {
    note("waits");
    // Nothing can be put on the default stream here.
    if (stream != nullptr) finish(stream);
  });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return serve(__func__, [&] {
    require(flags == 0, "the flags must be 0");
    enqueue_only(stream, [mark = checked(event).mark](const auto&) { reach(mark); });
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return serve(__func__, [&] {
    *event = new CUevent_st;
    (*event)->is_timed = (flags & CU_EVENT_DISABLE_TIMING) == 0;
  });
}

CUresult cuEventDestroy(CUevent event) {
  return serve(__func__, [&] { delete &checked(event); });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return serve(__func__, [&] {
    const auto mark = std::make_shared<Mark>(Mark{stream});
    checked(event);
    enqueue_only(stream, [mark](const auto&) { mark->reached_at = mark->stream->context->microseconds; });
    event->mark = mark;
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return serve(__func__, [&] {
    note("waits");
    reach(checked(event).mark);
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return serve(__func__, [&] {
    for (CUevent event : {start, end}) {
      require(checked(event).is_timed && event->mark, "an event must be timed and recorded", CUDA_ERROR_INVALID_HANDLE);
      require(event->mark->reached_at.has_value(), "an event must have been reached", CUDA_ERROR_NOT_READY);
    }
    *milliseconds = static_cast<float>((*end->mark->reached_at - *start->mark->reached_at) / 1000);
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return serve(__func__, [&] {
    require(!checked(stream).capture, "the stream is capturing already", CUDA_ERROR_ILLEGAL_STATE);
    const auto is_busy = [](CUstream other) { return other->capture || !other->pending.empty(); };
    if (std::ranges::any_of(stream->context->streams, is_busy)) note("overlapped captures");
    stream->capture = CUstream_st::Capture{std::make_unique<CUgraph_st>(), mode, std::this_thread::get_id()};
    capturing.insert(stream);
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return serve(__func__, [&] {
    *graph = nullptr;
    require(checked(stream).capture.has_value(), "the stream is not capturing", CUDA_ERROR_ILLEGAL_STATE);
    require(stream->capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
                stream->capture->thread == std::this_thread::get_id(),
            "a capture must end on the thread that began it", CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    CUstream_st::Capture capture = *std::exchange(stream->capture, std::nullopt);
    capturing.erase(stream);
    if (capture.is_spoilt) throw Failure{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED};
    *graph = capture.graph.release();
  });
}
