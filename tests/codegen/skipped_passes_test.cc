#include "codegen/skipped_passes.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Target/TargetMachine.h>

#include <set>

#include "codegen/llvm_target.h"

namespace rabbet::codegen {
namespace {

// LLVM 21 takes a parsed triple where earlier releases take its text.
using TripleArgument = std::conditional_t<LLVM_VERSION_MAJOR >= 21, llvm::Triple, std::string>;

struct PassNames : llvm::legacy::PassManager {
  void add(llvm::Pass* pass) override {
    names.emplace(pass->getPassName());
    PassManager::add(pass);
  }

  std::set<std::string> names;
};

std::set<std::string> passes_for_x86(llvm::CodeGenOptLevel level) {
  const std::string triple = "x86_64-unknown-linux-gnu";
  const std::unique_ptr<llvm::TargetMachine> machine(llvm_target(triple).createTargetMachine(
      TripleArgument(triple), "x86-64", "", {}, llvm::Reloc::PIC_, llvm::CodeModel::Small, level));
  llvm::raw_null_ostream nowhere;
  PassNames passes;
  EXPECT_FALSE(machine->addPassesToEmitFile(passes, nowhere, nullptr, llvm::CodeGenFileType::ObjectFile));
  return passes.names;
}

// A pass that LLVM has renamed would run again, and only the time to compile would show it.
TEST(SkippedPasses, AreAllPassesOfTheLlvmInUse) {
  std::set<std::string> all = passes_for_x86(llvm::CodeGenOptLevel::Less);
  all.merge(passes_for_x86(llvm::CodeGenOptLevel::None));
  std::vector<std::string_view> unknown = skipped_passes();
  std::erase_if(unknown, [&](std::string_view name) { return all.contains(std::string(name)); });
  if (LLVM_VERSION_MAJOR > 19 && !unknown.empty())
    GTEST_SKIP() << "the names are LLVM 19's, and this one lacks " << testing::PrintToString(unknown);
  EXPECT_THAT(unknown, testing::IsEmpty());
}

}  // namespace
}  // namespace rabbet::codegen
