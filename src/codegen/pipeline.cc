#include "codegen/pipeline.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Target/TargetMachine.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <utility>

#include "base/error.h"
#include "codegen/llvm_target.h"
#include "codegen/skipped_passes.h"
#include "codegen/translate.h"

namespace rabbet::codegen {
namespace {

// LLVM 21 takes a parsed triple where earlier releases take its text.
using TripleArgument = std::conditional_t<LLVM_VERSION_MAJOR >= 21, llvm::Triple, std::string>;

// An LLVM context never frees a constant, so a pipeline is retired once it has written this much.
constexpr size_t kRetirementBytes = size_t{1} << 20;

std::unique_ptr<llvm::TargetMachine> create_target_machine(const Machine& machine, Effort effort) {
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  if (!machine.target.card) options.LoopAlignment = 32;
  options.EmitStackSizeSection = !machine.target.card;
  const auto level = effort == Effort::Quick ? llvm::CodeGenOptLevel::None : llvm::CodeGenOptLevel::Less;
  std::unique_ptr<llvm::TargetMachine> created(llvm_target(machine.triple)
                                                   .createTargetMachine(TripleArgument(machine.triple), machine.cpu,
                                                                        machine.features, options, llvm::Reloc::PIC_,
                                                                        llvm::CodeModel::Small, level));
  created->setGlobalISel(false);
  return created;
}

// LLVM's target adds its whole pipeline to this manager, which leaves out the passes that skipped_passes() names.
class SelectivePassManager : public llvm::legacy::PassManager {
 public:
  void add(llvm::Pass* pass) override {
    if (std::ranges::count(names_, std::string_view(pass->getPassName())) > 0) {
      skipped_.emplace_back(pass);
    } else {
      PassManager::add(pass);
    }
  }

 private:
  const std::vector<std::string_view> names_ = skipped_passes();
  std::vector<std::unique_ptr<llvm::Pass>> skipped_;
};

// Setting up a target and its passes takes longer than compiling a small program, so pipelines are reused.
class Pipeline {
 public:
  struct Settings {
    Machine machine;
    Effort effort;
    Output output;
  };

  explicit Pipeline(Settings settings)
      : settings_(std::move(settings)), target_(create_target_machine(settings_.machine, settings_.effort)) {
    context_.setDiscardValueNames(true);
    context_.setDiagnosticHandlerCallBack(record_error, &errors_);
  }

  bool serves(const Machine& machine, Effort effort, Output output) const {
    return settings_.effort == effort && settings_.output == output && settings_.machine.triple == machine.triple &&
           settings_.machine.cpu == machine.cpu && settings_.machine.features == machine.features;
  }

  bool is_reusable() const { return settings_.output == Output::Object && bytes_written_ < kRetirementBytes; }

  std::string run(const kernel::Program& program, const Unit& unit, const Machine& machine, const Options& options) {
    if (!std::exchange(has_passes_, true)) add_passes();
    module_ = std::make_unique<llvm::Module>("rabbet", context_);
    module_->setTargetTriple(TripleArgument(machine.triple));
    module_->setDataLayout(target_->createDataLayout());
    translate(program, unit, machine, options, *module_);
    if (settings_.output == Output::LlvmIr) {
      llvm::raw_string_ostream problems(errors_);
      llvm::verifyModule(*module_, &problems);
      module_->print(stream_, nullptr);
    } else {
      passes_.run(*module_);
    }
    if (settings_.output == Output::FinalLlvmIr) {
      buffer_.clear();
      module_->print(stream_, nullptr);
    }
    module_.reset();
    if (!errors_.empty()) throw bug("LLVM failed: {}", errors_);
    std::string output(buffer_.begin(), buffer_.end());
    bytes_written_ += output.size();
    buffer_.clear();
    return output;
  }

 private:
  // This is not done in the constructor, where an exception would destroy the passes that were half added.
  void add_passes() {
    if (settings_.output == Output::LlvmIr) return;
    const auto file =
        settings_.output == Output::Object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
    if (target_->addPassesToEmitFile(passes_, stream_, nullptr, file)) {
      throw unimplemented({}, "LLVM cannot write code for '{}'", settings_.machine.triple);
    }
  }

  static void record_error(const llvm::DiagnosticInfo* diagnostic, void* errors) {
    if (diagnostic->getSeverity() != llvm::DS_Error) return;
    llvm::raw_string_ostream stream(*static_cast<std::string*>(errors));
    llvm::DiagnosticPrinterRawOStream printer(stream);
    diagnostic->print(printer);
  }

  Settings settings_;
  llvm::LLVMContext context_;
  std::unique_ptr<llvm::TargetMachine> target_;
  llvm::SmallVector<char, 0> buffer_;
  llvm::raw_svector_ostream stream_{buffer_};
  std::unique_ptr<llvm::Module> module_;
  SelectivePassManager passes_;
  bool has_passes_ = false;
  std::string errors_;
  size_t bytes_written_ = 0;
};

// The pipelines that no thread is using.
class PipelinePool {
 public:
  static PipelinePool& shared() {
    static PipelinePool& pool = *new PipelinePool;
    return pool;
  }

  // Marks a thread as being inside LLVM. fork() waits until no User exists.
  struct User {
    User() {
      const std::lock_guard lock(shared().gate_);
      ++shared().users_;
    }
    ~User() { --shared().users_; }
    User(const User&) = delete;
    User& operator=(const User&) = delete;
  };

  std::unique_ptr<Pipeline> take(const Machine& machine, Effort effort, Output output) {
    std::unique_lock lock(mutex_);
    for (size_t i = idle_.size(); i-- > 0;) {
      if (!idle_[i]->serves(machine, effort, output)) continue;
      std::unique_ptr<Pipeline> pipeline = std::move(idle_[i]);
      idle_.erase(idle_.begin() + static_cast<ptrdiff_t>(i));
      return pipeline;
    }
    lock.unlock();
    return std::make_unique<Pipeline>(Pipeline::Settings{machine, effort, output});
  }

  void put_back(std::unique_ptr<Pipeline> pipeline) {
    if (!pipeline->is_reusable()) return;
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(pipeline));
  }

 private:
  // A forked child must inherit no lock, ours or LLVM's, from a thread that it lacks.
  PipelinePool() {
    const auto wait_for_users = [] {
      shared().gate_.lock();
      while (shared().users_ > 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
    };
    const auto unlock = [] { shared().gate_.unlock(); };
    pthread_atfork(wait_for_users, unlock, unlock);
  }

  std::mutex gate_;
  std::atomic<int> users_ = 0;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Pipeline>> idle_;
};

}  // namespace

std::string generate(const kernel::Program& program, const Unit& unit, const Machine& machine, const Options& options,
                     Output output) {
  const PipelinePool::User user;
  // LLVM is not exception-safe: after a failure the pipeline cannot even be destroyed, so it is leaked.
  Pipeline* pipeline = PipelinePool::shared().take(machine, unit.effort, output).release();
  std::string result = pipeline->run(program, unit, machine, options);
  PipelinePool::shared().put_back(std::unique_ptr<Pipeline>(pipeline));
  return result;
}

}  // namespace rabbet::codegen
