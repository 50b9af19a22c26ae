#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <deque>
#include <map>

#include "base/arithmetic.h"
#include "differential/program.h"
#include "formats/hlo_text.h"
#include "passes/passes.h"

namespace rabbet::differential {
namespace {

// Which end of a buffer touches a page that faults.
enum class Fence : uint8_t { After, Before };

// Memory full of junk between two pages that fault. The guard bytes that remain show any other stray write.
class GuardedBuffer {
 public:
  GuardedBuffer(int64_t size, Fence fence) : size_(size), usable_(round_up(size + 64, page())) {
    void* mapping = mmap(nullptr, usable_ + 2 * page(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) throw Error(ErrorCode::ResourceExhausted, text("cannot map {} bytes", size));
    start_ = static_cast<std::byte*>(mapping) + page();
    mprotect(start_, usable_, PROT_READ | PROT_WRITE);
    std::memset(start_, kJunk, usable_);
    data_ = fence == Fence::Before ? start_ : start_ + usable_ - size;
  }
  ~GuardedBuffer() { munmap(start_ - page(), usable_ + 2 * page()); }
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;

  std::byte* data() const { return data_; }

  // Moves it to `remote`, guards and all, and gives the address of its data there.
  std::byte* send(runtime::RemoteMemory& remote) {
    remote_start_ = remote.allocate(usable_);
    remote.upload(remote_start_, start_, usable_);
    return remote_start_ + (data_ - start_);
  }
  void fetch(runtime::RemoteMemory& remote) {
    remote.download(start_, remote_start_, usable_);
    remote.release(remote_start_, usable_);
  }

  bool guards_hold() const {
    const auto is_junk = [](std::byte byte) { return byte == std::byte{kJunk}; };
    return std::all_of(start_, data_, is_junk) && std::all_of(data_ + size_, start_ + usable_, is_junk);
  }

 private:
  static constexpr uint8_t kJunk = 0xA5;
  static int64_t page() { return sysconf(_SC_PAGESIZE); }

  int64_t size_, usable_;
  std::byte* start_ = nullptr;
  std::byte* data_ = nullptr;
  std::byte* remote_start_ = nullptr;
};

// `addresses` are those of the buffers in `memory`, and last that of the workspace.
void run(const runtime::Executable& executable, std::deque<GuardedBuffer>& memory, std::vector<void*> addresses,
         std::span<const runtime::Storage* const> arguments) {
  runtime::RemoteMemory* remote = executable.memory(0);
  if (remote != nullptr) {
    std::map<void*, void*> sent;
    for (GuardedBuffer& buffer : memory) sent[buffer.data()] = buffer.send(*remote);
    for (void*& address : addresses) address = sent[address];
  }
  const std::atomic<int32_t> cancelled = 0;
  executable.run({.buffers = std::span(addresses).first(addresses.size() - 1),
                  .arguments = arguments,
                  .workspace = addresses.back(),
                  .cancelled = &cancelled});
  for (GuardedBuffer& buffer : memory) {
    if (remote != nullptr) buffer.fetch(*remote);
  }
}

Literal read(const Type& type, const void* bytes) {
  return Literal::of<std::byte>(type, {static_cast<const std::byte*>(bytes), static_cast<size_t>(type.bytes())});
}

bool has_stray_high_bits(const Literal& x) {
  const int bits = bit_width(x.type().element);
  return bits < 8 &&
         std::any_of(
             x.data(), x.data() + x.type().bytes(), [&](std::byte byte) { return (byte >> bits) != std::byte{0}; });
}

std::string compare_results(const Program& program, std::span<const Literal> expected,
                            std::span<const Literal> actual) {
  if (expected.size() != actual.size()) return text("expected {} results, got {}", expected.size(), actual.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    const testing::Tolerance tolerance = program.reference ? testing::Tolerance{.relative = program.bound}
                                                           : tolerance_of(program.module.entry->results[i]);
    const std::string found = testing::difference(expected[i], actual[i], tolerance);
    if (!found.empty()) return text("result {}: {}", i, found);
    if (has_stray_high_bits(actual[i])) return text("result {} has bits set above its elements' width", i);
  }
  return {};
}

// Gives the addresses that `run` takes.
std::vector<void*> place_buffers(const runtime::Executable& executable, const Program& program, Fence fence,
                                 std::deque<GuardedBuffer>& memory) {
  std::vector<void*> buffers;
  for (const Literal& argument : program.arguments) {
    std::byte* data = memory.emplace_back(argument.type().bytes(), fence).data();
    std::copy_n(argument.data(), argument.type().bytes(), data);
    buffers.push_back(data);
  }
  for (const Value result : program.module.entry->results)
    buffers.push_back(memory.emplace_back(result.type().bytes(), fence).data());
  for (const Alias& alias : program.module.aliases)
    buffers[program.arguments.size() + alias.result] = buffers[alias.operand];
  buffers.push_back(memory.emplace_back(round_up(executable.footprint().workspace_bytes, 64), fence).data());
  return buffers;
}

std::vector<Literal> results_in(const std::vector<void*>& buffers, const Program& program) {
  std::vector<Literal> results;
  for (const Value result : program.module.entry->results)
    results.push_back(read(result.type(), buffers[program.arguments.size() + results.size()]));
  return results;
}

std::string check_run(const runtime::Executable& executable, const Program& program, std::span<const Literal> expected,
                      Fence fence, std::span<const runtime::Storage* const> arguments) {
  const Module& module = program.module;
  const size_t first_result = program.arguments.size();
  std::deque<GuardedBuffer> memory;
  const std::vector<void*> buffers = place_buffers(executable, program, fence, memory);
  run(executable, memory, buffers, arguments);

  for (size_t i = 0; i < memory.size(); ++i) {
    if (!memory[i].guards_hold()) return text("a write strayed from buffer {} (the workspace is the last)", i);
  }
  for (size_t i = 0; i < first_result; ++i) {
    const Literal& argument = program.arguments[i];
    if (!module.parameters[i].donated && read(argument.type(), buffers[i]) != argument) {
      return text("parameter {} was written, but not donated", i);
    }
  }
  return compare_results(program, expected, results_in(buffers, program));
}

std::vector<Literal> interpret(const Graph& graph, const Program& program) {
  return eval::evaluate(graph, program.arguments, interpreter_hooks());
}

std::string catching(FunctionRef<std::string()> check) {
  try {
    return check();
  } catch (const std::exception& error) {
    return text("threw: {}", error.what());
  }
}

}  // namespace

std::string check_backend(const runtime::Backend& backend, const Program& program) {
  return catching([&] {
    register_custom_calls();
    const std::vector<Literal> expected =
        interpret(program.reference ? *program.reference : *program.module.entry, program);
    const auto executable = backend.generate(backend.optimize(program.module, {}), {});
    // These stand for arrays that come back unchanged. The second run keeps its packed weights, and a third uses them.
    std::deque<runtime::Storage> arrays;
    std::vector<const runtime::Storage*> arguments;
    while (arguments.size() < program.arguments.size())
      arguments.push_back(&arrays.emplace_back(runtime::PoolAllocator::shared(), 1));
    // A GPU's arrays are aligned, so they cannot end where a page does.
    const int runs = executable->memory(0) != nullptr ? 1 : executable->keeps_packs() ? 3 : 2;
    std::string fault;
    for (int i = 0; i < runs && fault.empty(); ++i)
      fault = check_run(*executable, program, expected, i == 0 ? Fence::Before : Fence::After, arguments);
    return fault;
  });
}

std::string check_tiers(const runtime::Backend& backend, const Program& program) {
  return catching([&]() -> std::string {
    register_custom_calls();
    const Module optimized = backend.optimize(program.module, {});
    const auto results_on = [&](runtime::Tiering tiering) {
      const auto executable = backend.generate(optimized, {.tiering = tiering});
      std::deque<GuardedBuffer> memory;
      std::vector<void*> buffers = place_buffers(*executable, program, Fence::After, memory);
      run(*executable, memory, buffers, {});
      return results_in(buffers, program);
    };
    const std::vector<Literal> expected = results_on(runtime::Tiering::None);
    for (const runtime::Tiering tiering : {runtime::Tiering::Bytecode, runtime::Tiering::Quick}) {
      const std::vector<Literal> actual = results_on(tiering);
      for (size_t i = 0; i < expected.size(); ++i) {
        const std::string found = testing::difference(expected[i], actual[i], {});
        if (!found.empty()) return text("result {} of tiering {}: {}", i, static_cast<int>(tiering), found);
      }
    }
    return {};
  });
}

std::string check_passes(const Program& program) {
  return catching([&] {
    const Graph& graph = *program.module.entry;
    const GraphPtr optimized = passes::optimize(program.module.entry);
    verify(*optimized);
    if (std::string fault = check_promises(*optimized); !fault.empty()) return fault;
    return compare_results(program, interpret(graph, program), interpret(*optimized, program));
  });
}

std::string check_hlo_text(const Program& program) {
  return catching([&] {
    const Graph& graph = *program.module.entry;
    const Module read = formats::read_hlo_text(formats::print_hlo_text(program.module));
    return compare_results(program, interpret(graph, program), interpret(*read.entry, program));
  });
}

std::string check_in_child(Check check, const Program& program) {
  constexpr unsigned kHangSeconds = 600;  // Some take two minutes under emulation.
  std::array<int, 2> ends{};
  const pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  if (child < 0) throw Error(ErrorCode::ResourceExhausted, "cannot start a child process");
  if (child == 0) {
    alarm(kHangSeconds);
    const std::string fault = check(program);
    _exit(write(ends[1], fault.data(), fault.size()) == std::ssize(fault) ? 0 : 1);
  }
  close(ends[1]);
  std::string fault;
  std::array<char, 1024> chunk{};
  for (ssize_t size = 0; (size = ::read(ends[0], chunk.data(), chunk.size())) > 0;) fault.append(chunk.data(), size);
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status)) {
    return WTERMSIG(status) == SIGALRM ? "hung" : text("crashed: {}", strsignal(WTERMSIG(status)));
  }
  return WEXITSTATUS(status) == 0 ? fault : text("exited with status {}", WEXITSTATUS(status));
}

std::string to_string(const Program& program) {
  constexpr int64_t kLargestShown = 64;
  std::string shown = formats::print_hlo_text(program.module);
  for (size_t i = 0; i < program.arguments.size(); ++i) {
    const Literal& argument = program.arguments[i];
    if (argument.type().size() <= kLargestShown) shown += text("// parameter({}) = {}\n", i, argument);
  }
  return shown;
}

}  // namespace rabbet::differential
