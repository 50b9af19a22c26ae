// rabbet compile

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "cli/programs.h"
#include "client/exported.h"

namespace rabbet::cli {

bool compile(const Request& request, runtime::Export library) {
  std::vector<Program> programs;
  for (const std::string& file : request.files) {
    Program& program = programs.emplace_back(Program{.file = file});
    program.attempt([&] {
      program.source = std::make_shared<const std::string>(read_file(file));
      const std::string name =
          request.files.size() == 1 ? runtime::Export::kOnlyFunction : std::filesystem::path(file).stem().string();
      library.functions.push_back(client::read_exported(
          name, *program.source, file, replay::read_options(request.replay),
          [&](formats::Recording recording) { return replay::Replay(std::move(recording), request.replay).module(); }));
      program.name = library.functions.back().module.name;
    });
    if (!program.report()) return false;
  }
  try {
    client::Client::export_library(std::move(library), request.client);
    return true;
  } catch (...) {
    const Error error = current_error();
    const auto named = std::ranges::find(programs, error.location() ? error.location()->file : "", &Program::file);
    Program& blamed = named != programs.end() ? *named : programs.front();
    blamed.error = error;
    return blamed.report();
  }
}

}  // namespace rabbet::cli
