#include "cli/programs.h"

#include "base/files.h"
#include "base/thread_pool.h"
#include "cli/console.h"

namespace rabbet::cli {
namespace {

std::vector<Program> read_programs_of(const std::string& file, const Request& request) {
  Program whole = {.file = file};
  whole.attempt([&] { whole.source = std::make_shared<const std::string>(read_file(file)); });
  if (whole.error) return {whole};
  formats::ReadOptions options = replay::read_options(request.replay);
  options.partitions = request.client.partitions.value_or(1);
  std::vector<Program> programs;
  for (formats::Reading& reading : formats::read_program_file(*whole.source, file, options)) {
    Program& program = programs.emplace_back(whole);
    program.attempt([&] {
      if (const Error* error = std::get_if<Error>(&reading)) throw *error;
      auto& recording = std::get<formats::Recording>(reading);
      program.name = recording.module.name;
      program.replay.emplace(std::move(recording), request.replay);
    });
  }
  return programs;
}

}  // namespace

void Program::attempt(FunctionRef<void()> step) {
  try {
    if (!error) step();
  } catch (...) {
    error = current_error();
  }
}

bool Program::report() const {
  if (error) print(stderr, describe_error(*error, file, source ? *source : std::string_view(), name));
  return !error;
}

std::string Program::title() const { return printable(text("{}: {}", file, name)); }

client::Job job_for(const Module& module, const client::Options& options) {
  const int64_t count = client::grid_of(module, options).size();
  if (count <= client::kIdsPerProcess) return {.devices = static_cast<int>(count)};
  throw invalid({}, "it is for {} devices, but a process has at most {}", count, client::kIdsPerProcess);
}

std::vector<Program> read_programs(const Request& request) {
  std::vector<std::vector<Program>> by_file(request.files.size());
  for_each_in_parallel("reading", by_file.size(),
                       [&](size_t i) { by_file[i] = read_programs_of(request.files[i], request); });
  std::vector<Program> programs;
  for (std::vector<Program>& some : by_file) std::ranges::move(some, std::back_inserter(programs));
  return programs;
}

void for_each_in_parallel(std::string_view activity, size_t count, FunctionRef<void(size_t)> task) {
  ThreadPool::shared().for_each(count, [&](size_t i) {
    show_progress(text("{} {} of {}", activity, i + 1, count));
    task(i);
  });
}

}  // namespace rabbet::cli
