// rabbet check

#include "base/files.h"
#include "cli/console.h"
#include "cli/programs.h"
#include "formats/hlo_proto.h"
#include "replay/diagnosis.h"

namespace rabbet::cli {
namespace {

// Reproducers after the first are numbered.
std::string path_of_reproducer(const Request& request, int number) {
  const std::string path = request.output.empty() ? "reproducer.pb" : request.output;
  return number == 0 ? path : text("{}.{}", path, number);
}

std::string write_reproducer(const formats::Recording& reproducer, const std::string& path) {
  write_file(path, formats::SnapshotWriter(reproducer.module).write(*reproducer.arguments, *reproducer.results));
  const Graph& graph = *reproducer.module.entry;
  const size_t count = graph.nodes.size() - graph.parameters.size();
  return text("  note: {} is a snapshot that shows it in {} instruction{}\n", printable(path), count,
              count == 1 ? "" : "s");
}

}  // namespace

bool check(const Request& request, bool seeks_nan) {
  bool is_well = true;
  int reproducers = 0;
  // The interpreter is no fallback here, as it would be checked against itself. The many excerpts are not cached.
  client::Options options = request.client;
  options.backends.resize(1);
  options.compile.store = nullptr;
  options.replicas = options.partitions = 1;
  for (Program& program : read_programs(request)) {
    show_progress("checking " + program.file);
    std::optional<replay::Finding> finding;
    program.attempt([&] {
      const Module module = client::partitioned(program.replay->module(), options);
      const replay::Literals arguments = program.replay->arguments();
      finding = seeks_nan ? replay::find_nan(module, arguments)
                          : replay::find_difference(options, module, arguments, request.replay.tolerance);
      if (!finding) return;
      const std::string_view fault = seeks_nan ? "makes the first NaN" : "is the first to differ from the interpreter";
      throw Error(ErrorCode::Aborted, text("{} {}: {}", finding->op, fault, finding->symptom), finding->location);
    });
    if (program.report()) {
      print(stdout, text("{}: {}\n", program.title(),
                         seeks_nan ? "no instruction makes a NaN" : "agrees with the interpreter"));
    }
    is_well &= !program.error;
    if (!finding) continue;
    const std::string cause = finding->pass.empty() ? "code generation" : "the pass " + finding->pass;
    if (!seeks_nan) print(stderr, text("  note: {} brings the difference in\n", cause));
    print(stderr, write_reproducer(finding->reproducer, path_of_reproducer(request, reproducers++)));
  }
  return is_well;
}

}  // namespace rabbet::cli
