#include "backends/cuda/executable.h"

#include "backends/cuda/archive.h"
#include "backends/cuda/run.h"
#include "backends/cuda/steps.h"

namespace rabbet::cuda {
namespace {

Handlers bind_all(const Steps& steps) {
  Handlers handlers;
  for_each<HostCall>(
      steps, [&](const HostCall& call) { handlers[&call] = runtime::bind_custom_call(*call.holder->nodes.back()); });
  return handlers;
}

class Executable final : public runtime::Executable {
 public:
  Executable(Program program, const GraphSupport& support, bool is_provisional)
      : program_(std::move(program)),
        clusters_(cluster(program_.steps, support)),
        handlers_(bind_all(program_.steps)),
        is_provisional_(is_provisional) {
    // The driver compiles the PTX now, so that its time and its errors are those of compilation.
    on_device(0);
  }

  runtime::Footprint footprint() const override {
    int64_t constant_bytes = 0;
    for (const Literal& constant : program_.constants) constant_bytes += constant.type().bytes();
    return {program_.workspace_bytes, std::ssize(program_.ptx), constant_bytes};
  }
  runtime::RemoteMemory* memory(int ordinal) const override { return &Gpu::of_device(ordinal); }
  bool is_short() const override { return false; }
  void save(ArchiveWriter& archive) const override { write_program(program_, archive); }
  bool is_provisional() const override { return is_provisional_; }

  void run(const runtime::Invocation& invocation) const override {
    Queue queue = Gpu::of_device(invocation.ordinal).make_queue();
    launch_on(queue, invocation);
    queue.wait();
  }

  runtime::EventPtr start(const runtime::Invocation& invocation) const override {
    Gpu& gpu = Gpu::of_device(invocation.ordinal);
    Queue queue = gpu.make_queue();
    launch_on(queue, invocation);
    return gpu.watch(queue.leave());
  }

 private:
  void launch_on(Queue& queue, const runtime::Invocation& invocation) const {
    auto& [resident, spare_graphs] = on_device(invocation.ordinal);
    // A graph holds one run's addresses until it is launched, so threads that launch at once have one each.
    const auto graphs = spare_graphs.borrow(clusters_, resident, has_warned_);
    launch(queue, clusters_, handlers_, resident, *graphs, invocation);
  }

  struct OnCard {
    OnCard(Gpu& gpu, const Program& program) : resident(gpu, program) {}
    Resident resident;
    Spares<Graphs> graphs;
  };

  OnCard& on_device(int ordinal) const {
    Gpu& gpu = Gpu::of_device(ordinal);
    return cards_.of(gpu.device(), gpu, program_);
  }

  const Program program_;
  const Clusters clusters_;
  const Handlers handlers_;
  const bool is_provisional_;
  mutable std::atomic<bool> has_warned_ = false;
  mutable PerCard<OnCard> cards_;
};

}  // namespace

std::unique_ptr<runtime::Executable> load_program(Program program, const GraphSupport& support, bool is_provisional) {
  return std::make_unique<Executable>(std::move(program), support, is_provisional);
}

}  // namespace rabbet::cuda
