#include "cli/prediction.h"

#include <algorithm>

#include "cli/console.h"
#include "cli/tables.h"

namespace rabbet::cli {
namespace {

constexpr int kCores[] = {1, 2, 8, 64};

// The kernels that are furthest from a perfect speed-up, each with the share of the run that it wastes.
std::vector<std::pair<int64_t, double>> limits_of(const Prediction::Run& run, const Prediction::Run& alone) {
  constexpr size_t kMostLimits = 3;
  constexpr double kLeastShare = 0.05;
  const double seconds = run.seconds();
  std::vector<std::pair<int64_t, double>> limits;
  for (int64_t i = 0; i < std::ssize(run.times); ++i) {
    const double share = (run.times[i].seconds - alone.times[i].seconds / run.cores) / seconds;
    if (share >= kLeastShare) limits.emplace_back(i, share);
  }
  std::ranges::sort(limits, std::greater(), [](const auto& limit) { return limit.second; });
  limits.resize(std::min(limits.size(), kMostLimits));
  return limits;
}

}  // namespace

double Prediction::Run::seconds() const {
  double total = 0;
  for (const runtime::KernelTime& time : times) total += time.seconds;
  return total;
}

Prediction predict(replay::Spread& spread, const client::Executable& executable, int trials) {
  const std::span<const runtime::Kernel> kernels = executable.kernels();
  if (kernels.empty() || executable.module().grid.size() > 1 || executable.module().entry->has_effects) return {};
  Prediction prediction;
  for (const int cores : kCores) prediction.runs.push_back({cores});
  // The slowest tile sets a parallel kernel's time, which magnifies noise, so each kernel's best trial is kept.
  for (int trial = 0; trial < trials; ++trial) {
    for (Prediction::Run& run : prediction.runs) {
      std::vector<runtime::KernelTime> times(kernels.size());
      spread.run(times, run.cores);
      for (size_t i = 0; i < run.times.size(); ++i) times[i].seconds = std::min(times[i].seconds, run.times[i].seconds);
      run.times = std::move(times);
    }
  }
  for (size_t i = 0; i < kernels.size(); ++i) prediction.bytes += kernels[i].bytes * prediction.runs[0].times[i].calls;
  return prediction;
}

std::string to_string(const Prediction& prediction, std::span<const runtime::Kernel> kernels) {
  const Prediction::Run& alone = prediction.runs.front();
  Table table = {{{"cores", "time", "speed-up", "time lost in"}}, 3};
  for (const Prediction::Run& run : std::span(prediction.runs).subspan(1)) {
    std::vector<std::string> limits;
    for (const auto& [number, share] : limits_of(run, alone))
      limits.push_back(text("{} ({}) {:.0f}%", number, title_of(kernels[number]), 100 * share));
    table.rows.push_back({std::to_string(run.cores), describe_seconds(run.seconds()),
                          text("{:.1f}", alone.seconds() / run.seconds()), join(limits, "; ")});
  }
  return text("Predicted from {} on one core. It leaves out memory bandwidth, and the kernels read and write {}.\n{}",
              describe_seconds(alone.seconds()), runtime::describe_bytes(prediction.bytes), to_string(table));
}

std::string to_json(const Prediction& prediction) {
  std::vector<std::string> runs;
  for (const Prediction::Run& run : prediction.runs) {
    Dims limits;
    for (const auto& [number, share] : limits_of(run, prediction.runs.front())) limits.push_back(number);
    std::vector<double> seconds;
    for (const runtime::KernelTime& time : run.times) seconds.push_back(time.seconds);
    runs.push_back(text(R"({{"cores": {}, "seconds": {}, "limited_by": [{}], "by_kernel": [{}]}})", run.cores,
                        run.seconds(), join(limits, ", "), join(seconds, ", ")));
  }
  return text(R"({{"bytes": {}, "runs": [{}]}})", prediction.bytes, join(runs, ", "));
}

}  // namespace rabbet::cli
