// Parses the command line. No other source includes CLI11, which is slow to compile.

#include <dlfcn.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdlib>
#include <filesystem>

#include "base/export.h"
#include "base/files.h"
#include "base/stack.h"
#include "base/thread_pool.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "formats/hlo/lexer.h"
#include "formats/numpy.h"
#include "passes/pipeline.h"

namespace rabbet::cli {
namespace {

constexpr int kSuccess = 0, kFailure = 1, kMisuse = 2;

// The plugin is the library that holds this code.
std::string plugin_path() {
  Dl_info library;
  if (dladdr(reinterpret_cast<void*>(&plugin_path), &library) == 0) throw bug("the library cannot find its own file");
  return std::filesystem::weakly_canonical(library.dli_fname);
}

std::string list_devices(const client::Options& options) {
  const client::Client client(options);
  std::string lines;
  for (const auto& device : client.devices().local()) {
    lines += text("{}: {}, {} threads, {} of memory\n", device->ordinal(), client.device_kind(),
                  ThreadPool::shared().threads(),
                  runtime::describe_bytes(runtime::PoolAllocator::shared().statistics().limit));
  }
  return lines;
}

std::string tend_cache(bool clears) {
  const std::shared_ptr<const client::DiskCache> cache = client::cache_from_environment();
  if (!cache) return "The cache is off.\n";
  if (clears) cache->clear();
  const auto [entries, bytes] = cache->usage();
  return text("{}: {} entries, {} of {}\n", printable(cache->folder()), entries, runtime::describe_bytes(bytes),
              runtime::describe_bytes(cache->capacity()));
}

replay::Inputs read_inputs(const std::vector<std::string>& files) {
  replay::Inputs inputs;
  for (const std::string& file : files) {
    try {
      for (auto& array : formats::read_numpy_file(read_file(file))) inputs.push_back(std::move(array));
    } catch (const Error& error) {
      throw Error(error.code(), error.message(), Location({.file = file}));
    }
  }
  return inputs;
}

void validate(const std::string& flag, FunctionRef<void()> read_value) {
  try {
    read_value();
  } catch (const Error& error) {
    throw CLI::ValidationError(flag, error.message());
  }
}

void add_feed_flags(CLI::App& command, const std::string& name, replay::Feed& feed) {
  const std::string flag = text("--fake-{}-shape", name);
  const auto set_shape = [&feed, flag](const std::string& shape) {
    if (!shape.empty()) validate(flag, [&] { feed.shape = formats::read_hlo_shape(shape); });
  };
  command.add_option_function<std::string>(flag, set_shape, text("What each {} transfers, such as f32[8,4].", name))
      ->option_text("SHAPE");
  command.add_flag("--generate-fake-" + name, feed.is_derived,
                   text("Take that shape from each {} (the default).", name));
}

CLI::App& add_compiling_command(CLI::App& app, const std::string& name, const std::string& description,
                                Request& request) {
  CLI::App& command = *app.add_subcommand(name, description);
  replay::Settings& replay = request.replay;
  command.add_option("FILE", request.files, "StableHLO or HLO, in any format.")->required()->option_text(" ");
  const auto set_backends = [&](const std::string& names) {
    validate("--backend", [&] { request.client.backends = client::backends_named(names); });
  };
  command
      .add_option_function<std::string>("--backend", set_backends, "cpu, cuda, interpreter, or a list to try in turn.")
      ->option_text("NAME,...");
  command.add_flag("--autotune", request.client.compile.autotunes, "Time several kernels for each large product.");
  const auto set_inputs = [&](const std::vector<std::string>& files) { replay.inputs = read_inputs(files); };
  command
      .add_option_function<std::vector<std::string>>("--input", set_inputs,
                                                     "The next arguments: .npy or .npz. It may be repeated.")
      ->allow_extra_args(false)
      ->option_text("FILE");
  return command;
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& description, Request& request) {
  CLI::App& command = add_compiling_command(app, name, description, request);
  replay::Settings& replay = request.replay;
  command.add_flag("--use-fake-data", replay.use_fake_data, "Make up the arguments, and constants printed as {...}.");
  command.add_option("--seed", replay.seed, "Of the fake data.")->option_text("N");
  command.add_flag("--opaque-constants", replay.opaque_constants,
                   "Pass constants as arguments, so that nothing folds.");
  const auto disable = [&](const std::vector<std::string>& names) {
    validate("--disable-pass", [&] { std::ranges::for_each(names, passes::require_optional); });
    request.client.compile.disabled_passes = names;
  };
  command.add_option_function<std::vector<std::string>>("--disable-pass", disable, "Skip a pass. It may be repeated.")
      ->allow_extra_args(false)
      ->option_text("NAME");
  add_feed_flags(command, "infeed", replay.infeed);
  add_feed_flags(command, "outfeed", replay.outfeed);
  const auto set_threads = [](int count) { setenv("RABBET_THREADS", std::to_string(count).c_str(), 1); };
  command
      .add_option_function<int>("--intra-op-thread-pool-size", set_threads, "Threads to use; one a core by default.")
      ->check(CLI::Range(1, INT_MAX))
      ->option_text("N");
  return command;
}

// Parses a device assignment such as "0,1/2,3", in which slashes separate the replicas.
client::Assignment read_assignment(std::string_view rows) {
  client::Assignment assignment;
  for (const std::string_view row : split(rows, '/')) {
    Dims& ids = assignment.emplace_back();
    for (const std::string_view id : split(row, ',')) {
      if (!formats::hlo::parse_number(id, ids.emplace_back()))
        throw invalid({}, "\"{}\" is not a list like 0,1/2,3", rows);
    }
  }
  return assignment;
}

void add_device_flags(CLI::App& command, client::Options& options) {
  const CLI::Range count(1, client::kIdsPerProcess);
  command.add_option("--num-replicas", options.replicas, "By default, as many as the file says or needs.")
      ->check(count)
      ->option_text("N");
  command.add_option("--num-partitions", options.partitions, "The same. With 1, shardings are ignored.")
      ->check(count)
      ->option_text("N");
  const auto assign = [&](const std::string& rows) {
    validate("--device-assignment", [&] { options.assignment = read_assignment(rows); });
  };
  command
      .add_option_function<std::string>("--device-assignment", assign, "The devices of each replica, such as 0,1/2,3.")
      ->option_text("IDS");
}

void add_tolerance(CLI::App& command, Request& request) {
  command
      .add_option("--tolerance", request.replay.tolerance, "The error allowed, relative to an array's largest element.")
      ->check(CLI::NonNegativeNumber)
      ->option_text("X");
}

CLI::App& add_run(CLI::App& app, Request& request, RunFlags& flags) {
  CLI::App& command = add_command(app, "run", "Compile programs, run them and print their results.", request);
  add_tolerance(command, request);
  add_device_flags(command, request.client);
  command.add_flag("--compile-only", flags.compile_only, "Run nothing.");
  command.add_option("--num-runs", flags.num_runs, "Run each program this often, and print the times.")
      ->check(CLI::Range(1, INT_MAX))
      ->option_text("N");
  command.add_flag("--print-result", flags.print_result, "Print the results (the default).");
  command.add_flag("--full", flags.full, "Print long arrays whole.");
  command.add_flag("--profile", flags.profile, "Print the time of each kernel, with its source line.");
  command.add_flag("--json", flags.json, "Print a JSON object on one line for each program.");
  command.add_option("--output", request.output, "Save the results.")->option_text("FILE.npz");
  return command;
}

CLI::App& add_show(CLI::App& app, Request& request, ShowFlags& flags) {
  CLI::App& command = add_command(app, "show", "Print a program at any stage of its compilation.", request);
  add_device_flags(command, request.client);
  const std::vector<std::string> forms = {"hlo",  "ops",      "gatherings", "plan",     "kernels",
                                          "llvm", "assembly", "ptx",        "clusters", "html"};
  command.add_option("--as", flags.form, text("One of {}.", join(forms, ", ")))
      ->check(CLI::IsMember(forms))
      ->option_text("FORM");
  std::vector<std::string> names = {std::string(kAllPasses)};
  for (const passes::PassInfo& pass : passes::all_passes()) names.emplace_back(pass.name);
  command.add_option("--after", flags.after, text("Show the HLO or the ops after {}.", join(names, ", ")))
      ->check(CLI::IsMember(names))
      ->option_text("PASS");
  command.add_option("--output", request.output, "Write it to a file.")->option_text("FILE");
  command.callback([&flags] {
    if (flags.after.empty() || flags.form == "hlo" || flags.form == "ops") return;
    throw CLI::ValidationError("--after", "it goes only with --as hlo or --as ops");
  });
  return command;
}

CLI::App& add_check(CLI::App& app, Request& request, bool& seeks_nan) {
  CLI::App& command =
      add_command(app, "check", "Find the first instruction that differs from the interpreter.", request);
  add_tolerance(command, request);
  command.add_flag("--nan", seeks_nan, "Find instead the first that makes a NaN.");
  command.add_option("--output", request.output, "Where to write the reproducer, if not reproducer.pb.")
      ->option_text("FILE");
  return command;
}

CLI::App& add_compile(CLI::App& app, Request& request, runtime::Export& library) {
  CLI::App& command =
      add_compiling_command(app, "compile", "Write programs as a library, with a function for each.", request);
  command
      .add_option("-o,--output", library.path, "Makes NAME.h, libNAME.a and NAME-config.cmake. It may have a folder.")
      ->required()
      ->option_text("NAME");
  command.add_flag("--shared", library.is_shared, "Make libNAME.so instead.");
  command.add_flag("--weights-file", library.has_weights_file, "Keep the constants apart, in NAME.weights.");
  command.add_option("--target", library.target, "x86_64-linux-gnu, aarch64-linux-gnu, c or wasm32.")
      ->option_text("TARGET");
  command.add_option("--cpu", library.cpu, "Such as x86-64-v3 or cortex-a72. Without a target, it is this machine's.")
      ->option_text("NAME");
  return command;
}

// Accepts underscores in flag names, as XLA's tools spell them, and reverses the list, as CLI11 requires.
std::vector<std::string> respelt(std::vector<std::string> arguments) {
  for (std::string& argument : arguments) {
    if (argument == "--") break;
    if (argument.starts_with("--")) std::replace(argument.begin(), std::ranges::find(argument, '='), '_', '-');
  }
  std::ranges::reverse(arguments);
  return arguments;
}

int dispatch(const std::vector<std::string>& arguments) {
  CLI::App app("Runs, shows, checks and compiles the programs that XLA takes.", "rabbet");
  app.footer(
      "Flags may be spelt with underscores, and turned off as in --print_result=false.\n"
      "To run a JAX program on Rabbet: JAX_PLATFORMS=rabbet python program.py");
  app.get_formatter()->column_width(34);
  app.set_version_flag("--version", text("rabbet {}", client::version()));
  app.add_flag_callback(
      "--plugin-path", [] { throw CLI::CallForVersion(plugin_path(), kSuccess); }, "Print where the PJRT plugin is.");
  app.require_subcommand(1);
  Request request = {.client = client::options_from_environment()};
  RunFlags run_flags;
  ShowFlags show_flags;
  bool seeks_nan = false;
  const CLI::App& running = add_run(app, request, run_flags);
  const CLI::App& showing = add_show(app, request, show_flags);
  const CLI::App& checking = add_check(app, request, seeks_nan);
  runtime::Export library;
  const CLI::App& compiling = add_compile(app, request, library);
  CLI::App& caching = *app.add_subcommand("cache", "Look after the cache of compiled programs.")->require_subcommand(1);
  caching.add_subcommand("info", "Say where it is and how much it holds.");
  const CLI::App& clearing = *caching.add_subcommand("clear", "Empty it.");
  app.add_subcommand("devices", "List the devices that programs would run on.");

  try {
    app.parse(respelt(arguments));
  } catch (const CLI::Success& success) {
    print(stdout, success.get_name() == "CallForVersion" ? text("{}\n", success.what()) : app.help());
    return kSuccess;
  } catch (const CLI::ParseError& error) {
    const bool is_unknown = !arguments.empty() && app.get_subcommands().empty();
    const std::string problem = is_unknown ? text("\"{}\" is not a command", arguments.front()) : error.what();
    print(stderr, text("rabbet: {}\nRun it with --help to see what it takes.\n", printable(problem)));
    return kMisuse;
  }
  if (running) return run(request, run_flags) ? kSuccess : kFailure;
  if (showing) return show(request, show_flags) ? kSuccess : kFailure;
  if (checking) return check(request, seeks_nan) ? kSuccess : kFailure;
  if (compiling) return compile(request, library) ? kSuccess : kFailure;
  print(stdout, caching ? tend_cache(static_cast<bool>(clearing)) : list_devices(request.client));
  return kSuccess;
}

}  // namespace

// The `rabbet` command, given the arguments after its name. It is in the library so that a wheel holds LLVM once.
RABBET_EXPORT int rabbet_main(int count, const char* const* arguments) {
  try {
    int status = kFailure;
    with_compiler_stack([&] { status = dispatch({arguments, arguments + count}); });
    return status;
  } catch (...) {
    const Error error = current_error();
    print(stderr, describe_error(error, error.location() ? error.location()->file : "rabbet", ""));
    return kFailure;
  }
}

}  // namespace rabbet::cli
