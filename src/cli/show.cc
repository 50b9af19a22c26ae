// rabbet show

#include <utility>

#include "base/files.h"
#include "cli/console.h"
#include "cli/page.h"
#include "cli/programs.h"
#include "cli/tables.h"
#include "replay/spread.h"

namespace rabbet::cli {
namespace {

// Compiles `module` and returns `seen`, which a hook in `options` sets. An error after that point, such as a missing
// custom-call handler, is ignored.
template <typename T>
T seen_while_compiling(const Module& module, const client::Options& options, const std::optional<T>& seen) {
  try {
    client::Client(options, job_for(module, options)).compile(module);
  } catch (const Error&) {
    if (!seen) throw;
  }
  if (!seen) throw unimplemented({}, "this back end has no such stage");
  return *seen;
}

Module after_pass(Module module, client::Options options, const std::string& wanted) {
  module = client::partitioned(module, options);
  std::optional<GraphPtr> seen;
  options.compile.after_pass = [&](std::string_view pass, const GraphPtr& graph) {
    if (pass == wanted || wanted == kAllPasses) seen = graph;
  };
  module.entry = seen_while_compiling(module, options, seen);
  return module;
}

std::string listing_of(const Module& module, client::Options options, const std::string& form) {
  const std::string_view wanted = form == "llvm" ? "ll" : form == "assembly" ? "s" : std::string_view(form);
  std::optional<std::string> seen;
  options.dump_folder.clear();
  if (form == "ptx" || form == "clusters") options.backends = client::backends_named("cuda");
  options.compile.dump = [&](std::string_view extension, FunctionRef<std::string()> contents) {
    if (extension == wanted) seen = contents();
  };
  return seen_while_compiling(module, options, seen);
}

std::string page_of(const Program& program, client::Options options) {
  options.compile.profiles = true;
  const client::Client client(options, job_for(program.replay->module(), options));
  const auto executable = client.compile(program.replay->module());
  std::vector<runtime::KernelTime> times(executable->kernels().size());
  try {
    replay::Spread spread(program.replay->module(), *executable);
    spread.place(program.replay->arguments(spread.copies()));
    // Warm up first, as the first run pays for page faults.
    spread.run();
    spread.run(times);
  } catch (const Error& error) {
    return write_page(program.title(), *executable, {.excuse = error.message()});
  }
  return write_page(program.title(), *executable, {times});
}

std::string view_of(const Program& program, const Request& request, const ShowFlags& flags) {
  const Module& module = program.replay->module();
  if (flags.form == "html") return page_of(program, request.client);
  if (flags.form != "hlo" && flags.form != "ops")
    return printable(listing_of(module, request.client, flags.form), "\n\t");
  const Module shown = flags.after.empty() ? module : after_pass(module, request.client, flags.after);
  return flags.form == "hlo" ? formats::print_hlo_text(shown) : to_string(table_of_ops(*shown.entry));
}

}  // namespace

bool show(const Request& request, const ShowFlags& flags) {
  std::vector<Program> programs = read_programs(request);
  bool is_well = true;
  std::string views;
  for (Program& program : programs) {
    show_progress("compiling " + program.file);
    program.attempt([&] {
      const std::string view = view_of(program, request, flags);
      views += programs.size() > 1 && flags.form != "html" ? text("// {}\n{}\n", program.title(), view) : view;
    });
    if (request.output.empty()) print(stdout, std::exchange(views, {}));
    is_well &= program.report();
  }
  if (is_well && !request.output.empty()) write_file(request.output, views);
  return is_well;
}

}  // namespace rabbet::cli
