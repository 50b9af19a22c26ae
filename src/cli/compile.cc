// rabbet compile

#include "cli/programs.h"

namespace rabbet::cli {

bool compile(const Request& request, const runtime::Export& library) {
  std::vector<Program> programs = read_programs(request);
  Program& program = programs.front();
  program.attempt([&] {
    if (programs.size() > 1) throw invalid({}, "the file holds {} programs, but a library is of one", programs.size());
    client::Client::export_library(program.replay->module(), request.client, library);
  });
  return program.report();
}

}  // namespace rabbet::cli
