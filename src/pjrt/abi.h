#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// This folder is the PJRT plugin, through which JAX and other frameworks use Rabbet. It implements PJRT's C API on top
// of src/client.
//
// This header declares the part of that ABI that Rabbet implements. Every function takes one argument struct, and most
// of those have one of the few shapes below. A struct that only one file needs is in that file. Trailing fields that
// Rabbet ignores are omitted, and a caller built with an earlier version omits others: see `serve` in objects.h.

namespace rabbet {
class Error;
}

namespace rabbet::pjrt {

// The objects behind the caller's handles: see objects.h.
struct Buffer;
struct Client;
struct Device;
struct Event;
struct Executable;
struct ExecuteContext;
struct Failure;
struct Memory;
struct Uploads;

inline constexpr int32_t kMajorVersion = 0, kMinorVersion = 112;
inline constexpr int kSlotCount = 138;

// Indices into PJRT's table of functions.
enum class Slot : uint8_t {
  ErrorDestroy = 0,
  ErrorMessage,
  ErrorGetCode,
  PluginInitialize,
  PluginAttributes,
  EventDestroy,
  EventIsReady,
  EventError,
  EventAwait,
  EventOnReady,
  ClientCreate,
  ClientDestroy,
  ClientPlatformName,
  ClientProcessIndex,
  ClientPlatformVersion,
  ClientDevices,
  ClientAddressableDevices,
  ClientLookupDevice,
  ClientLookupAddressableDevice,
  ClientAddressableMemories,
  ClientCompile,
  ClientDefaultDeviceAssignment,
  ClientBufferFromHostBuffer,
  DescriptionId,
  DescriptionProcessIndex,
  DescriptionAttributes,
  DescriptionKind,
  DescriptionDebugString,
  DescriptionToString,
  DeviceGetDescription,
  DeviceIsAddressable,
  DeviceLocalHardwareId,
  DeviceAddressableMemories,
  DeviceDefaultMemory,
  DeviceMemoryStats,
  MemoryId,
  MemoryKind,
  MemoryDebugString,
  MemoryToString,
  MemoryAddressableByDevices,
  ExecutableDestroy,
  ExecutableName,
  ExecutableNumReplicas,
  ExecutableNumPartitions,
  ExecutableNumOutputs,
  ExecutableSizeOfGeneratedCode,
  ExecutableGetCostAnalysis,
  ExecutableOutputMemoryKinds,
  ExecutableOptimizedProgram,
  ExecutableSerialize,
  LoadedExecutableDestroy,
  LoadedExecutableGetExecutable,
  LoadedExecutableAddressableDevices,
  LoadedExecutableDelete,
  LoadedExecutableIsDeleted,
  LoadedExecutableExecute,
  ExecutableDeserializeAndLoad,
  BufferDestroy = 58,
  BufferElementType,
  BufferDimensions,
  BufferUnpaddedDimensions,
  BufferDynamicDimensionIndices,
  BufferGetMemoryLayout,
  BufferOnDeviceSizeInBytes,
  BufferDevice,
  BufferMemory,
  BufferDelete,
  BufferIsDeleted,
  BufferCopyToDevice,
  BufferToHostBuffer,
  BufferIsOnCpu,
  BufferReadyEvent,
  BufferUnsafePointer,
  BufferIncreaseExternalReferenceCount,
  BufferDecreaseExternalReferenceCount,
  BufferOpaqueDeviceMemoryDataPointer,
  ExecutableOutputElementTypes = 90,
  ExecutableOutputDimensions,
  BufferCopyToMemory,
  ClientCreateViewOfDeviceBuffer,
  ExecutableGetCompiledMemoryStats = 96,
  MemoryKindId,
  ExecuteContextCreate,
  ExecuteContextDestroy,
  BufferCopyRawToHost,
  UploadsDestroy,
  UploadsTransferData,
  ClientCreateUploads,
  UploadsRetrieveBuffer,
  UploadsDevice,
  UploadsBufferCount,
  UploadsBufferSize,
  UploadsSetBufferError,
  UploadsAddMetadata,
  ClientDmaMap,
  ClientDmaUnmap,
  ClientCreateUninitializedBuffer,
  ClientUpdateGlobalProcessInfo,
  LoadedExecutableGetDeviceAssignment = 117,
  DeviceGetAttributes = 128,
  LoadedExecutableAddressableDeviceLogicalIds = 130,
  ErrorForEachPayload = 132,
  ExecutableParameterMemoryKinds = 134,
};

enum class ExtensionKind : int32_t { Profiler = 1, Layouts = 4, Ffi = 5, Shardings = 19 };

struct Header {
  size_t size;
  const void* extensions;
};

template <typename T>
struct List {
  const T* items;
  size_t count;

  List() = default;
  // Borrows the elements of a vector, string or array.
  template <typename Range>
  List(const Range& range) : items(std::data(range)), count(std::size(range)) {}

  const T* begin() const { return items; }
  const T* end() const { return items + count; }
};
using Text = List<char>;
inline std::string_view view(Text text) { return {text.items, text.count}; }

// Like List, with the count first.
template <typename T>
struct CountedList {
  size_t count;
  const T* items;
};

// The arguments of a call that takes only an object, or that creates one.
template <typename Self>
struct Call {
  Header header;
  Self* self;
};

template <typename Self, typename Answer>
struct Query {
  Header header;
  Self* self;
  Answer answer;
};

template <typename Self, typename Argument, typename Answer>
struct Lookup {
  Header header;
  Self* self;
  Argument argument;
  Answer answer;
};

// An answer with a deleter. The caller always calls `release(owner)` when it has finished with the list.
template <typename T>
struct Lent {
  List<T> list;
  void* owner = nullptr;
  void (*release)(void* owner) = [](void*) {};
};

struct Strings {
  size_t count;
  const char* const* items;
  const size_t* sizes;
};

struct NamedValue {
  enum class Kind : int32_t { String, Integer, Integers, Float, Bool };
  Header header = {sizeof(NamedValue), nullptr};
  Text name;
  Kind kind;
  union {
    int64_t integer;
    const char* string;
    const int64_t* integers;
    float real;
  };
  size_t count = 1;
};

struct GetPluginAttributes {
  Header header;
  List<NamedValue> answer;
};

struct WhenReady {
  Header header;
  Event* event;
  void (*callback)(Failure* failure, void* closure);
  void* closure;
};

using MakeFailure = Failure* (*)(int32_t code, const char* message, size_t size);

struct GetValue {
  Header header;
  Text key;
  int32_t timeout_ms;
  const MakeFailure* make_failure;
  void* closure;
  char* value;
  size_t size;
  void (*release)(char* value);
};

struct PutValue {
  Header header;
  Text key, value;
  const MakeFailure* make_failure;
  void* closure;
};

struct StoreFunctions {
  Failure* (*get)(GetValue* call);
  void* get_closure;
  Failure* (*put)(PutValue* call);
  void* put_closure;
};

struct CreateClient {
  Header header;
  List<NamedValue> options;
  StoreFunctions store;  // Garbage unless there are several processes.
  Client* client;
};

struct AssignDevices {
  Header header;
  Client* client;
  int32_t replicas, partitions;
  size_t count;
  int32_t* ids;
};

struct Statistic {
  int64_t value = 0;
  bool is_set = false;
};

struct DeviceMemoryStatistics {
  int64_t in_use;
  Statistic peak_in_use, allocations, largest_allocation, limit, reserved, peak_reserved, reservable, largest_free,
      pool, peak_pool;
};

// PJRT's memory layout, in its minor-to-major form only. Rabbet's own arrays are always row-major.
struct Layout {
  Header header;
  Header tiled_header;
  List<int64_t> minor_to_major;
  const void* tiles[2];
  size_t tile_count;
  int32_t is_strided;
};

enum class HostSemantics : int32_t { ValidDuringCall, ValidUntilCopied, ImmutableZeroCopy, MutableZeroCopy };

struct FromHost {
  Header header;
  Client* client;
  const void* data;
  int32_t element;
  List<int64_t> dims, byte_strides;
  HostSemantics semantics;
  Device* device;
  Memory* memory;
  const Layout* device_layout;
  Event* done_with_host;
  Buffer* buffer;
};

struct CreateView {
  Header header;
  Client* client;
  void* data;
  List<int64_t> dims;
  int32_t element;
  const Layout* layout;
  Device* device;
  void (*on_delete)(void* data, void* closure);
  void* closure;
  intptr_t stream;
  Buffer* buffer;
  Memory* memory;
};

struct ToHost {
  Header header;
  Buffer* buffer;
  const Layout* layout;
  void* destination;  // Null to ask for the size.
  size_t size;
  Event* done;
};

struct Program {
  Header header;
  char* code;
  size_t size;
  Text format;
};

struct Compile {
  Header header;
  Client* client;
  const Program* program;
  Text options;
  Executable* executable;
};

struct Deserialize {
  Header header;
  Client* client;
  Text bytes;
  Executable* executable;
  Text options;  // May be empty.
};

struct ResultDimensions {
  size_t count;
  const int64_t* dims;  // All the results' dimensions, concatenated.
  const size_t* ranks;
};

struct CompiledMemoryStatistics {
  struct Sizes {
    int64_t code, arguments, results, aliased, temporaries;
  } device, host;
  int64_t peak, total, total_allocated, indefinite_allocations, peak_unpadded_heap;
};

struct LogicalId {
  int32_t replica, partition;
};

struct ExecuteOptions {
  Header header;
  void* send_and_receive[4];
  int32_t launch_id;
  List<int64_t> undonatable;
  ExecuteContext* context;
};

// Each list has an entry for each device.
struct Execute {
  Header header;
  Executable* executable;
  const ExecuteOptions* options;
  Buffer* const* const* arguments;
  size_t device_count, argument_count;
  Buffer** const* results;
  Event** done;    // May be null.
  Device* device;  // If not null, the one device to run on.
};

struct UserDatum {
  int64_t type_id;
  void* datum;
};

// What JAX attaches to every run under kHostCallbacksTypeId: the program's Python callables.
struct HostCallbacks {
  void* const* callables;
  uint32_t count;
};
inline constexpr int64_t kHostCallbacksTypeId = 7357244197867843242;

// JAX's InspectSharding custom call has the raw bytes of this struct as its configuration.
struct Inspector {
  struct Call {
    Text sharding;  // An OpSharding.
    const char* failure = nullptr;
    void* scratch = nullptr;
    void (*release_failure)(Call* call) = nullptr;
  };
  void (*call)(void* closure, Call* call);
  void* closure;
};

using Function = Failure* (*)(void* arguments);

template <int kFunctions>
struct Extension {
  size_t size = sizeof(Extension);
  ExtensionKind kind;
  const void* next = nullptr;
  Function functions[kFunctions];
};

struct Api {
  Header header = {sizeof(Api), nullptr};
  struct Version {
    Header header = {sizeof(Version), nullptr};
    int32_t major_number = kMajorVersion, minor_number = kMinorVersion;
  } version;
  Function functions[kSlotCount];

  Function& operator[](Slot slot) { return functions[static_cast<int>(slot)]; }
};
static_assert(sizeof(Api) == 1144);

}  // namespace rabbet::pjrt
