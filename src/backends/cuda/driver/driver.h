#pragma once

#include <span>
#include <string>
#include <vector>

#include "backends/cuda/driver/abi.h"
#include "backends/cuda/driver/library.h"

// NVIDIA's driver and its objects. Making, using or destroying one of those needs an Access (context.h).

namespace rabbet::cuda {

namespace abi {
Error error_of(const char* symbol, Result result);
}  // namespace abi

struct Driver {
  Library library{"libcuda.so.1", "NVIDIA's driver"};
#define RABBET_CALL(name, symbol, ...) Call<abi::Result, __VA_ARGS__> name{library, #symbol};
  RABBET_DRIVER_CALLS(RABBET_CALL)
#undef RABBET_CALL
};

// Throws Unimplemented if it is not installed.
const Driver& driver();

// The cards that Rabbet uses: the first that is recent enough, and all others of its model.
struct Hardware {
  int driver_version = 0;  // 12080 for CUDA 12.8.
  std::string model;
  int capability = 0;
  int multiprocessors = 0;
  std::vector<int> devices;
};

// Throws Unimplemented, with the reason, if there is none to use.
const Hardware& hardware();

// One of NVIDIA's libraries, by its files in CUDA 13 and in CUDA 12. A driver runs those of its own major version, and
// of earlier ones. Throws Unimplemented if none is installed.
Library library_for_driver(const char* for_cuda_13, const char* for_cuda_12, std::string_view description);

template <typename Object, auto kDestroy>
using Owned = std::unique_ptr<Object, Destroyer<driver, kDestroy>>;

using Stream = Owned<abi::Stream, &Driver::destroy_stream>;
using Event = Owned<abi::Event, &Driver::destroy_event>;
using PinnedBytes = Owned<std::byte, &Driver::free_pinned>;
using OwnedGraph = Owned<abi::Graph, &Driver::destroy_graph>;

Stream make_stream();
Event make_event(unsigned flags = abi::kUntimedEvent);
// Page-locked memory, the only kind of host memory that an asynchronous copy can use.
PinnedBytes allocate_pinned(int64_t bytes);

// PTX, which the driver has compiled for the current card.
class Kernels {
 public:
  explicit Kernels(const std::string& ptx);
  abi::Function* find(const std::string& name) const;

 private:
  Owned<abi::Module, &Driver::unload_module> module_;
};

// Captures, as a graph, the work that `enqueue` puts on `stream`.
OwnedGraph capture(abi::Stream* stream, FunctionRef<void()> enqueue);

inline abi::Address address_of(const void* block) { return reinterpret_cast<uintptr_t>(block); }
inline std::byte* block_at(abi::Address address) { return reinterpret_cast<std::byte*>(address); }

}  // namespace rabbet::cuda
