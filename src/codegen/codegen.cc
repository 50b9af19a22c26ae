#include "codegen/codegen.h"

#include <atomic>
#include <exception>

#include "base/thread_pool.h"
#include "codegen/pipeline.h"
#include "codegen/unit.h"

namespace rabbet::codegen {
namespace {

std::string print(const kernel::Program& program, const Machine& machine, const Options& options, Output output) {
  std::string listing;
  for (const Unit& unit : divide(program, 1)) listing += generate(program, unit, machine, options, output);
  return listing;
}

}  // namespace

std::vector<std::string> compile(const kernel::Program& program, const Machine& machine, const Options& options) {
  ThreadPool& pool = ThreadPool::shared();
  const std::vector<Unit> units = divide(program, pool.threads());
  std::vector<std::string> objects(units.size());
  std::vector<std::exception_ptr> failures(units.size());
  // Units are taken in their order, whatever range a thread is given.
  std::atomic<size_t> next = 0;
  pool.parallel_for(static_cast<int64_t>(units.size()), [&](int64_t, int64_t) {
    for (size_t i = next++; i < units.size(); i = next++) {
      try {
        objects[i] = generate(program, units[i], machine, options, Output::Object);
      } catch (...) {
        failures[i] = std::current_exception();
      }
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
  return objects;
}

std::string print_llvm_ir(const kernel::Program& program, const Machine& machine, const Options& options) {
  return print(program, machine, options, Output::LlvmIr);
}

std::string print_assembly(const kernel::Program& program, const Machine& machine, const Options& options) {
  return print(program, machine, options, Output::Assembly);
}

}  // namespace rabbet::codegen
