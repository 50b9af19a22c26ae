#pragma once

#include <cstddef>
#include <cstdint>

// The part of the interface of NVIDIA's driver that Rabbet uses, so that building needs no toolkit.
// tests/cuda/abi_test.cc checks each line against cuda.h.

namespace rabbet::cuda::abi {

struct Context;
struct Module;
struct Function;
struct Stream;
struct Event;
struct Graph;
struct Node;
struct GraphExec;
struct EdgeData;

using Address = unsigned long long;
using Condition = uint64_t;

enum class Result : int { Success = 0, OutOfMemory = 2, Deinitialized = 4, UnsupportedPtxVersion = 222 };
enum class Attribute : int { Multiprocessors = 16, MajorCapability = 75, MinorCapability = 76 };
enum class JitOption : int { ErrorLog = 5, ErrorLogBytes = 6 };
enum class CaptureMode : int { ThreadLocal = 1 };
enum class MemoryType : int { Device = 2 };
enum class NodeType : int { Conditional = 13 };
enum class ConditionalType : int { While = 1, Switch = 2 };

inline constexpr unsigned kNonBlockingStream = 1, kUntimedEvent = 2;

struct KernelParams {
  Function* function;
  unsigned grid[3], block[3];
  unsigned shared_bytes;
  void** arguments;
  void* unused[3];
};

struct CopyParams {
  struct Side {
    size_t origin[4];
    MemoryType memory;
    void* host;
    Address address;
    void* unused[2];
    size_t pitch, height;
  };
  Side from, to;
  size_t bytes, height, depth;
};

// The driver's struct has a union, of which only this member is needed. All other bytes must be zero.
struct NodeParams {
  NodeType type;
  int reserved[3];
  Condition condition;
  ConditionalType conditional_type;
  unsigned body_count;
  Graph** bodies;  // The driver fills it in.
  Context* context;
  int64_t padding[26];
};

}  // namespace rabbet::cuda::abi

// Rabbet's name, the symbol, and the parameters. Drivers for CUDA 12.0 have all but the last two.
#define RABBET_DRIVER_CALLS(X)                                                                                         \
  X(initialize, cuInit, unsigned)                                                                                      \
  X(get_version, cuDriverGetVersion, int*)                                                                             \
  X(get_error_string, cuGetErrorString, abi::Result, const char**)                                                     \
  X(count_devices, cuDeviceGetCount, int*)                                                                             \
  X(get_device, cuDeviceGet, int*, int)                                                                                \
  X(get_name, cuDeviceGetName, char*, int, int)                                                                        \
  X(get_attribute, cuDeviceGetAttribute, int*, abi::Attribute, int)                                                    \
  X(get_total_memory, cuDeviceTotalMem_v2, size_t*, int)                                                               \
  X(retain_context, cuDevicePrimaryCtxRetain, abi::Context**, int)                                                     \
  X(push_context, cuCtxPushCurrent_v2, abi::Context*)                                                                  \
  X(pop_context, cuCtxPopCurrent_v2, abi::Context**)                                                                   \
  X(allocate, cuMemAlloc_v2, abi::Address*, size_t)                                                                    \
  X(free, cuMemFree_v2, abi::Address)                                                                                  \
  X(allocate_pinned, cuMemHostAlloc, void**, size_t, unsigned)                                                         \
  X(free_pinned, cuMemFreeHost, void*)                                                                                 \
  X(upload, cuMemcpyHtoDAsync_v2, abi::Address, const void*, size_t, abi::Stream*)                                     \
  X(download, cuMemcpyDtoHAsync_v2, void*, abi::Address, size_t, abi::Stream*)                                         \
  X(copy, cuMemcpyDtoDAsync_v2, abi::Address, abi::Address, size_t, abi::Stream*)                                      \
  X(create_stream, cuStreamCreate, abi::Stream**, unsigned)                                                            \
  X(destroy_stream, cuStreamDestroy_v2, abi::Stream*)                                                                  \
  X(wait_for_stream, cuStreamSynchronize, abi::Stream*)                                                                \
  X(queue_behind_event, cuStreamWaitEvent, abi::Stream*, abi::Event*, unsigned)                                        \
  X(create_event, cuEventCreate, abi::Event**, unsigned)                                                               \
  X(destroy_event, cuEventDestroy_v2, abi::Event*)                                                                     \
  X(record_event, cuEventRecord, abi::Event*, abi::Stream*)                                                            \
  X(wait_for_event, cuEventSynchronize, abi::Event*)                                                                   \
  X(get_milliseconds, cuEventElapsedTime, float*, abi::Event*, abi::Event*)                                            \
  X(load_module, cuModuleLoadDataEx, abi::Module**, const void*, unsigned, abi::JitOption*, void**)                    \
  X(unload_module, cuModuleUnload, abi::Module*)                                                                       \
  X(get_function, cuModuleGetFunction, abi::Function**, abi::Module*, const char*)                                     \
  X(launch_kernel, cuLaunchKernel, abi::Function*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,         \
    unsigned, abi::Stream*, void**, void**)                                                                            \
  X(begin_capture, cuStreamBeginCapture_v2, abi::Stream*, abi::CaptureMode)                                            \
  X(end_capture, cuStreamEndCapture, abi::Stream*, abi::Graph**)                                                       \
  X(create_graph, cuGraphCreate, abi::Graph**, unsigned)                                                               \
  X(destroy_graph, cuGraphDestroy, abi::Graph*)                                                                        \
  X(add_kernel, cuGraphAddKernelNode_v2, abi::Node**, abi::Graph*, abi::Node* const*, size_t,                          \
    const abi::KernelParams*)                                                                                          \
  X(add_copy, cuGraphAddMemcpyNode, abi::Node**, abi::Graph*, abi::Node* const*, size_t, const abi::CopyParams*,       \
    abi::Context*)                                                                                                     \
  X(add_child, cuGraphAddChildGraphNode, abi::Node**, abi::Graph*, abi::Node* const*, size_t, abi::Graph*)             \
  X(instantiate, cuGraphInstantiateWithFlags, abi::GraphExec**, abi::Graph*, unsigned long long)                       \
  X(destroy_exec, cuGraphExecDestroy, abi::GraphExec*)                                                                 \
  X(launch_graph, cuGraphLaunch, abi::GraphExec*, abi::Stream*)                                                        \
  X(update_kernel, cuGraphExecKernelNodeSetParams_v2, abi::GraphExec*, abi::Node*, const abi::KernelParams*)           \
  X(update_copy, cuGraphExecMemcpyNodeSetParams, abi::GraphExec*, abi::Node*, const abi::CopyParams*, abi::Context*)   \
  X(update_child, cuGraphExecChildGraphNodeSetParams, abi::GraphExec*, abi::Node*, abi::Graph*)                        \
  X(create_condition, cuGraphConditionalHandleCreate, abi::Condition*, abi::Graph*, abi::Context*, unsigned, unsigned) \
  X(add_node, cuGraphAddNode_v2, abi::Node**, abi::Graph*, abi::Node* const*, const abi::EdgeData*, size_t,            \
    abi::NodeParams*)
