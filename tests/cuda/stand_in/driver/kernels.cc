// Modules and launches.

#include <cstdio>
#include <cstring>

#include "cuda/stand_in/driver/state.h"

using namespace stand_in;

struct CUfunc_st : Object {
  std::string name;
  std::weak_ptr<const ptx::Module> code;
  const ptx::Kernel* kernel = nullptr;
};

struct CUmod_st : Object {
  std::shared_ptr<const ptx::Module> code;
  std::map<std::string, CUfunc_st> functions;
};

namespace {

void require_launchable(const ptx::Extent& grid, const ptx::Extent& block) {
  const uint64_t threads = uint64_t{block[0]} * block[1] * block[2];
  require(threads > 0 && threads <= 1024 && block[2] <= 64,
          "a block has from 1 to 1024 threads, and is at most 64 deep");
  require(grid[0] > 0 && grid[1] > 0 && grid[2] > 0, "a grid must not be empty");
  require(grid[0] < 1U << 31 && grid[1] < 1U << 16 && grid[2] < 1U << 16, "the grid is too large");
}

std::shared_ptr<const ptx::Module> compile(std::string_view text) {
  std::shared_ptr<const ptx::Module> code = ptx::parse(text);
  if (code->capability() > setting("STAND_IN_CAPABILITY", 80)) throw std::runtime_error("the target is a later card");
  if (driver_version() < 12010 && text.find(".version 8.1") != std::string_view::npos)
    throw std::runtime_error("the version is a later driver's");
  if (driver_version() < 12030 && text.find("cudaGraphSetConditional") != std::string_view::npos) {
    throw std::runtime_error("cudaGraphSetConditional is unresolved");
  }
  return code;
}

}  // namespace

// The arguments are copied now.
Work stand_in::kernel_work(const CUDA_KERNEL_NODE_PARAMS& params) {
  const CUfunc_st& function = checked(params.func);
  const ptx::Extent grid = {params.gridDimX, params.gridDimY, params.gridDimZ};
  const ptx::Extent block = {params.blockDimX, params.blockDimY, params.blockDimZ};
  require_launchable(grid, block);
  require(params.sharedMemBytes == 0 && params.extra == nullptr, "the stand-in has no dynamic shared memory or extras");
  std::vector<std::string> arguments;
  size_t bytes = 0;
  for (const size_t size : function.kernel->parameter_sizes()) {
    require(params.kernelParams != nullptr, "the kernel has parameters");
    arguments.emplace_back(static_cast<const char*>(params.kernelParams[arguments.size()]), size);
    bytes += size;
  }
  require(bytes <= (driver_version() >= 12010 ? 32764 : 4096), "a kernel has too many bytes of parameters");

  return [=, name = function.name, code = function.code, kernel = function.kernel,
          context = function.context](const auto& set_conditional) mutable {
    if (code.expired()) throw std::runtime_error(name + " was unloaded before it ran");
    std::vector<void*> pointers;
    for (std::string& argument : arguments) pointers.push_back(argument.data());
    note("kernels");
    context->microseconds += 1;
    try {
      kernel->run(grid, block, pointers.data(), {locator(context), set_conditional, random_number()});
    } catch (const std::runtime_error& fault) {
      throw std::runtime_error(name + ": " + fault.what());
    }
  };
}

bool stand_in::launch_routine(void* stream, double microseconds, std::function<void(const Locate&)> routine) {
  return CUDA_SUCCESS == serve(__func__, [&] {
           enqueue(static_cast<CUstream>(stream), CU_GRAPH_NODE_TYPE_KERNEL,
                   [=, context = current_context()](const auto&) {
                     context->microseconds += microseconds;
                     routine(locator(context));
                   });
         });
}

CUresult cuModuleLoadDataEx(CUmodule* loaded, const void* image, unsigned count, CUjit_option* options, void** values) {
  return serve(__func__, [&] {
    std::map<CUjit_option, void*> given;
    for (unsigned i = 0; i < count; ++i) given[options[i]] = values[i];
    auto module = std::make_unique<CUmod_st>();
    try {
      module->code = compile(static_cast<const char*>(image));
    } catch (const std::runtime_error& error) {
      const auto room = reinterpret_cast<size_t>(given[CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]);
      std::snprintf(static_cast<char*>(given[CU_JIT_ERROR_LOG_BUFFER]), room, "%s", error.what());
      throw Failure{CUDA_ERROR_INVALID_PTX};
    }
    *loaded = module.release();
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return serve(__func__, [&] { delete &checked(module); });
}

CUresult cuModuleGetFunction(CUfunction* found, CUmodule module, const char* name) {
  return serve(__func__, [&] {
    const ptx::Kernel* kernel = checked(module).code->find(name);
    require(kernel != nullptr, "the module has no such entry", CUDA_ERROR_NOT_FOUND);
    CUfunc_st& function = module->functions[name];
    function.name = name;
    function.code = module->code;
    function.kernel = kernel;
    *found = &function;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned i, unsigned j, unsigned k,
                        unsigned shared_bytes, CUstream stream, void** arguments, void** extra) {
  return serve(__func__, [&] {
    const CUDA_KERNEL_NODE_PARAMS params = {function, x, y, z, i, j, k, shared_bytes, arguments, extra};
    enqueue(stream, CU_GRAPH_NODE_TYPE_KERNEL, kernel_work(params));
  });
}
