// Each device is a plane, on which a run is an event with its kernels nested in it, in the order of the program. A loop
// may take millions of trips, so its kernels appear once, each as long as all its calls together, as in a flame graph:
//
//   |------------------------------- jit_step -------------------------------|
//   |- dot_general (model.py:8) -||------------ while (model.py:14) ----------|
//                                 |- mul (model.py:12) -||- cond (model.py:13) -|
//
// The time that a loop takes itself is divided among its sampled lines, by the samples of all the program's runs.

#include "pjrt/xspace.h"

#include <algorithm>

#include "formats/hlo/message.h"

namespace rabbet::pjrt {
namespace {

using client::Profile;
using formats::hlo::MessageWriter;

// Field numbers, by message.
constexpr int kPlanes = 1, kKey = 1, kValue = 2;
namespace of_plane {
constexpr int kId = 1, kName = 2, kLines = 3, kEventMetadata = 4, kStatMetadata = 5;
}
namespace of_line {
constexpr int kId = 1, kName = 2, kStart = 3, kEvents = 4;
}
namespace of_event {
constexpr int kMetadata = 1, kOffset = 2, kDuration = 3, kStats = 4;
}
namespace of_stat {
constexpr int kMetadata = 1, kInteger = 4, kString = 5;
}
namespace of_metadata {
constexpr int kId = 1, kName = 2, kStats = 5;
}

enum class Stat : uint8_t { Program = 1, FrameworkName, Source, Ops, Results, Flops, Bytes, Calls, Samples };
// XLA's tools know the first three names. They would hide stats named `flops` or `bytes_accessed`, hence the others.
constexpr std::string_view kStatNames[] = {"hlo_module",     "tf_op",          "source", "ops",    "results",
                                           "flops_per_call", "bytes_per_call", "calls",  "samples"};

MessageWriter stat(Stat name, int64_t value) {
  return MessageWriter().integer(of_stat::kMetadata, static_cast<int>(name)).integer(of_stat::kInteger, value);
}

// A string that is not UTF-8 would make the whole profile unreadable.
MessageWriter stat(Stat name, std::string_view value) {
  return MessageWriter().integer(of_stat::kMetadata, static_cast<int>(name)).bytes(of_stat::kString, printable(value));
}

// Truncates to whole nanoseconds. Otherwise Perfetto would round, and then drop events that came to overlap.
int64_t picoseconds(double seconds) { return 1000 * static_cast<int64_t>(seconds * 1e9); }
int64_t picoseconds(std::chrono::nanoseconds duration) { return 1000 * duration.count(); }

std::string_view last_part(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// Such as "dot_general (model.py:8)".
std::string title_of(std::string_view op, const Location& where) {
  if (!where || where->file.empty()) return std::string(op);
  return text("{} ({}:{})", where->name.empty() ? op : last_part(where->name), last_part(where->file), where->line);
}

std::vector<MessageWriter> stats_of(const Profile::Program& program, const Location& where) {
  std::vector stats = {stat(Stat::Program, program.name)};
  if (where && !where->name.empty()) stats.push_back(stat(Stat::FrameworkName, where->name));
  if (where && !where->file.empty()) stats.push_back(stat(Stat::Source, text("{}:{}", where->file, where->line)));
  return stats;
}

class PlaneWriter {
 public:
  PlaneWriter(const Profile& profile, int device, Profile::Clock::time_point origin)
      : profile_(profile), origin_(origin) {
    // XLA's converters show a plane only if its name has this prefix.
    plane_.integer(of_plane::kId, device).bytes(of_plane::kName, text("/device:CUSTOM:{} (Rabbet)", device));
    for (int64_t id = 1; id <= std::ssize(kStatNames); ++id)
      add_metadata(of_plane::kStatMetadata, id, kStatNames[id - 1]);
  }

  // Events must be added in order of start time.
  void add(const Profile::Event& event) {
    const int64_t start = picoseconds(event.start - origin_), duration = picoseconds(event.duration);
    // Runs on the callers' threads may overlap, which the events of one line must not.
    auto lane = std::ranges::find_if(lanes_, [&](const Lane& other) { return other.end <= start; });
    if (lane == lanes_.end()) lane = lanes_.emplace(lane);
    lane->end = start + duration;
    const Profile::Program& program = *event.program;
    if (event.kind == Profile::Event::Kind::Compilation)
      return put(*lane, new_metadata(text("compiling {} for the profile", program.name), {}), start, duration);
    put(*lane, metadata_of(program), start, duration);
    add_kernels(*lane, event, start);
  }

  MessageWriter finish() && {
    for (int64_t i = 0; i < std::ssize(lanes_); ++i) {
      MessageWriter& line = lanes_[i].line;
      line.integer(of_line::kId, i + 1).bytes(of_line::kName, i == 0 ? "Kernels" : text("Kernels {}", i + 1));
      line.integer(of_line::kStart, std::chrono::nanoseconds(origin_.time_since_epoch()).count());
      plane_.message(of_plane::kLines, line);
    }
    return std::move(plane_);
  }

 private:
  struct Lane {
    MessageWriter line;
    int64_t end = 0;
  };

  void add_kernels(Lane& lane, const Profile::Event& run, int64_t run_start) {
    const Profile::Program& program = *run.program;
    const std::vector<runtime::KernelTime>& totals = profile_.totals().at(run.program).times;
    const int64_t count = std::ssize(run.times);
    Dims durations(count, 0), next_starts(count, 0);  // next_starts[i] is where the next child of kernel i starts.
    for (int64_t i = count - 1; i >= 0; --i) {
      durations[i] += picoseconds(run.times[i].seconds);
      if (program.kernels[i].parent >= 0) durations[program.kernels[i].parent] += durations[i];
    }
    for (int64_t i = 0; i < count; ++i) {
      const runtime::Kernel& kernel = program.kernels[i];
      if (run.times[i].calls == 0) continue;
      int64_t& start = kernel.parent >= 0 ? next_starts[kernel.parent] : run_start;
      put(lane, metadata_of(program, kernel), start, durations[i], stat(Stat::Calls, run.times[i].calls));
      next_starts[i] = std::exchange(start, start + durations[i]);
      for (size_t line = 0; line < kernel.lines.size(); ++line) {
        const int64_t duration = picoseconds(run.times[i].seconds * totals[i].share_of_line(line));
        if (duration == 0) continue;
        put(lane, metadata_of(program, kernel.lines[line], totals[i].samples[line]), next_starts[i], duration);
        next_starts[i] += duration;
      }
    }
  }

  static void put(Lane& lane, int64_t metadata, int64_t start, int64_t duration,
                  const std::optional<MessageWriter>& own_stat = std::nullopt) {
    MessageWriter event;
    event.integer(of_event::kMetadata, metadata).integer(of_event::kOffset, start);
    event.integer(of_event::kDuration, duration);
    if (own_stat) event.message(of_event::kStats, *own_stat);
    lane.line.message(of_line::kEvents, event);
  }

  // What all the events of one program, kernel or line have in common is written once.

  int64_t metadata_of(const Profile::Program& program) {
    int64_t& id = ids_[&program];
    return id != 0 ? id : id = new_metadata(program.name, stats_of(program, {}));
  }

  int64_t metadata_of(const Profile::Program& program, const runtime::Kernel& kernel) {
    int64_t& id = ids_[&kernel];
    if (id != 0) return id;
    std::vector stats = stats_of(program, kernel.location);
    stats.push_back(stat(Stat::Ops, kernel.ops.empty() ? kernel.name : join(kernel.ops, ", ")));
    if (!kernel.results.empty()) stats.push_back(stat(Stat::Results, join(kernel.results, " ")));
    if (kernel.flops > 0) stats.push_back(stat(Stat::Flops, static_cast<int64_t>(kernel.flops)));
    if (kernel.bytes > 0) stats.push_back(stat(Stat::Bytes, kernel.bytes));
    return id = new_metadata(title_of(kernel.name, kernel.location), stats);
  }

  int64_t metadata_of(const Profile::Program& program, const runtime::Line& line, int64_t samples) {
    int64_t& id = ids_[&line];
    if (id != 0) return id;
    std::vector stats = stats_of(program, line.location);
    stats.push_back(stat(Stat::Samples, samples));
    return id = new_metadata(title_of(line.op, line.location), stats);
  }

  int64_t new_metadata(std::string_view name, std::span<const MessageWriter> stats) {
    add_metadata(of_plane::kEventMetadata, ++last_id_, name, stats);
    return last_id_;
  }

  void add_metadata(int table, int64_t id, std::string_view name, std::span<const MessageWriter> stats = {}) {
    MessageWriter metadata;
    metadata.integer(of_metadata::kId, id).bytes(of_metadata::kName, printable(name));
    for (const MessageWriter& one : stats) metadata.message(of_metadata::kStats, one);
    plane_.message(table, MessageWriter().integer(kKey, id).message(kValue, metadata));
  }

  const Profile& profile_;
  const Profile::Clock::time_point origin_;
  MessageWriter plane_;
  std::vector<Lane> lanes_;
  std::map<const void*, int64_t> ids_;
  int64_t last_id_ = 0;
};

}  // namespace

std::string write_xspace(const Profile& profile) {
  if (profile.is_cut_short()) warn("the profile is so long that its later runs lack their kernels, or are left out");
  std::vector<const Profile::Event*> events;
  for (const Profile::Event& event : profile.events()) events.push_back(&event);
  std::ranges::sort(events, {}, &Profile::Event::start);
  std::map<int, PlaneWriter> planes;
  for (const Profile::Event* event : events)
    planes.try_emplace(event->device, profile, event->device, events.front()->start).first->second.add(*event);
  MessageWriter space;
  for (auto& [device, plane] : planes) space.message(kPlanes, std::move(plane).finish());
  return space.finish();
}

}  // namespace rabbet::pjrt
