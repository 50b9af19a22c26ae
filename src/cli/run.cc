// rabbet run

#include <algorithm>
#include <chrono>

#include "base/files.h"
#include "cli/console.h"
#include "cli/prediction.h"
#include "cli/programs.h"
#include "cli/speeds.h"
#include "cli/tables.h"
#include "cli/values.h"
#include "formats/numpy.h"
#include "formats/zip.h"
#include "replay/spread.h"

namespace rabbet::cli {
namespace {

struct Outcome {
  std::shared_ptr<const client::Executable> executable;
  double compile_seconds = 0;
  std::vector<double> run_seconds;
  std::vector<runtime::KernelTime> times;   // Summed over all runs.
  std::optional<replay::Literals> results;  // The results of each copy of the program (see replay/spread.h) in turn.
  std::vector<std::string> copies;          // The copies' names, such as "replica 1".
  Prediction prediction;
};

double seconds_of(FunctionRef<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void execute(const Program& program, const Request& request, const RunFlags& flags, Outcome& outcome) {
  replay::Spread spread(program.replay->module(), *outcome.executable);
  spread.place(program.replay->arguments(spread.copies()));
  outcome.times.resize(outcome.executable->kernels().size());
  for (int i = 0; i < flags.num_runs; ++i)
    outcome.run_seconds.push_back(seconds_of([&] { spread.run(outcome.times); }));
  outcome.results.emplace();
  for (int64_t copy = 0; copy < spread.copies(); ++copy) {
    std::ranges::copy(program.replay->trimmed(spread.results(copy)), std::back_inserter(*outcome.results));
    outcome.copies.push_back(spread.name_of(copy));
  }
  if (const replay::Literals* recorded = program.replay->recorded_results()) {
    const std::string found =
        replay::difference(*recorded, program.replay->trimmed(spread.results(0)), request.replay.tolerance);
    if (!found.empty()) throw Error(ErrorCode::Aborted, "the result is not the one recorded: " + found);
  }
  constexpr int kMostTrials = 5;
  outcome.prediction = predict(spread, *outcome.executable, std::min(flags.num_runs, kMostTrials));
}

std::string as_lines(const Program& program, const RunFlags& flags, const Outcome& outcome) {
  const std::string title = program.title();
  const bool was_loaded = outcome.executable && outcome.executable->compiled().was_loaded;
  const std::string compiled = describe_seconds(outcome.compile_seconds) + (was_loaded ? " (from the cache)" : "");
  if (flags.compile_only && !program.error) return text("{}: compiled in {}\n", title, compiled);
  if (!outcome.results) return {};
  std::string lines;
  if (flags.print_result) {
    const TupleTree& tree = program.replay->tree_of_trimmed();
    const size_t count = outcome.results->size() / outcome.copies.size();
    for (size_t copy = 0; copy < (count == 0 ? 1 : outcome.copies.size()); ++copy) {
      const std::string which = count == 0 || outcome.copies[copy].empty() ? "" : text(" ({})", outcome.copies[copy]);
      const std::span results = std::span(*outcome.results).subspan(copy * count, count);
      lines += text("{}{} :: {}\n", title, which, describe_results(results, tree, flags.full));
    }
    if (const replay::Literals* recorded = program.replay->recorded_results()) {
      lines += text("{} was {}\n", title, describe_results(*recorded, tree, flags.full));
    }
  }
  if (flags.num_runs > 1 || flags.profile) {
    std::vector<double> times = outcome.run_seconds;
    std::ranges::sort(times);
    lines += text("{}: compiled in {}, ran in {} (the median of {}; at best {})\n", title, compiled,
                  describe_seconds(times[times.size() / 2]), times.size(), describe_seconds(times.front()));
  }
  if (!outcome.times.empty())
    lines += to_string(table_of_times(outcome.executable->kernels(), outcome.times, flags.num_runs));
  if (std::ranges::any_of(outcome.times, [](const auto& time) { return !time.samples.empty(); }))
    lines += "\n" + to_string(table_of_lines(outcome.executable->kernels(), outcome.times, flags.num_runs));
  if (!outcome.prediction.runs.empty()) lines += to_string(outcome.prediction, outcome.executable->kernels());
  return lines;
}

std::string json_profile(const Outcome& outcome, int runs) {
  std::vector<std::string> objects;
  for (const runtime::Kernel& kernel : outcome.executable->kernels()) {
    const runtime::KernelTime& time = outcome.times[objects.size()];
    objects.push_back(text(R"({{"kernel": {}, "source": {}, "calls": {}, "seconds": {}}})",
                           json_string(title_of(kernel)), json_string(source_of(kernel)), time.calls / runs,
                           time.seconds / runs));
  }
  return text("[{}]", join(objects, ", "));
}

std::string as_json(const Program& program, const RunFlags& flags, const Outcome& outcome) {
  std::string object = text(R"({{"file": {}, "module": {}, "ok": {})", json_string(program.file),
                            program.replay ? json_string(program.name) : "null", !program.error);
  const auto add = [&](std::string_view key, const auto& value) { object += text(R"(, "{}": {})", key, value); };
  if (program.error) add("error", json_string(program.error->what()));
  if (outcome.executable) {
    add("backend", json_string(outcome.executable->compiled().backend->name()));
    add("cached", outcome.executable->compiled().was_loaded);
    add("compile_seconds", outcome.compile_seconds);
  }
  if (outcome.results) add("run_seconds", text("[{}]", join(outcome.run_seconds, ", ")));
  if (outcome.results && flags.print_result) {
    add("results", json_results(*outcome.results, flags.full));
    if (const auto* recorded = program.replay->recorded_results()) add("recorded", json_results(*recorded, flags.full));
  }
  if (outcome.results && !outcome.times.empty()) add("profile", json_profile(outcome, flags.num_runs));
  if (!outcome.prediction.runs.empty()) add("prediction", to_json(outcome.prediction));
  return object + "}\n";
}

}  // namespace

bool run(const Request& request, const RunFlags& flags) {
  client::Options options = request.client;
  options.compile.profiles = flags.profile;
  std::vector<Program> programs = read_programs(request);
  client::Job job;
  for (Program& program : programs) {
    program.attempt([&] { job.devices = std::max(job.devices, job_for(program.replay->module(), options).devices); });
  }
  const client::Client client(options, job);
  std::vector<Outcome> outcomes(programs.size());
  for_each_in_parallel("compiling", programs.size(), [&](size_t i) {
    programs[i].attempt([&] {
      outcomes[i].compile_seconds =
          seconds_of([&] { outcomes[i].executable = client.compile(programs[i].replay->module()); });
    });
  });

  bool is_well = true;
  formats::ZipWriter archive;
  for (size_t i = 0; i < programs.size(); ++i) {
    Program program = std::move(programs[i]);
    Outcome outcome = std::move(outcomes[i]);
    show_progress(text("running {} of {}: {}", i + 1, programs.size(), program.file));
    if (!flags.compile_only) program.attempt([&] { execute(program, request, flags, outcome); });
    print(stdout, flags.json ? as_json(program, flags, outcome) : as_lines(program, flags, outcome));
    is_well &= program.report();
    if (request.output.empty() || !outcome.results) continue;
    const std::string folder = programs.size() > 1 ? text("{}/", i) : "";
    for (size_t k = 0; k < outcome.results->size(); ++k) {
      archive.add(text("{}arr_{}.npy", folder, k), formats::write_npy((*outcome.results)[k]));
    }
  }
  if (is_well && !flags.compile_only && !request.output.empty())
    write_file(request.output, std::move(archive).finish());
  return is_well;
}

}  // namespace rabbet::cli
