#pragma once

#include <algorithm>
#include <cstring>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "client/client.h"
#include "pjrt/abi.h"
#include "pjrt/flags.h"
#include "pjrt/launches.h"

// The objects behind PJRT's handles, and the functions that serve them.

namespace rabbet::pjrt {

struct Failure {
  const void* methods = nullptr;  // A table that callers leave alone when it is null.
  Error error;
};

struct Event {
  runtime::EventPtr event;
};

// Returns a handle for the caller to destroy. A null event, meaning finished work, gets a shared static handle.
Event* handle_of(runtime::EventPtr event);

// One kind of memory of one device. The default kind is GPU memory if the first back end has a GPU. All others are host
// memory.
struct Memory {
  const void* methods = nullptr;
  Device* device;
  int32_t id, kind_id;
  std::string_view kind;
  std::string description;
  runtime::RemoteMemory* card = nullptr;
};

// Serves as both PJRT_Device and PJRT_DeviceDescription.
struct Device {
  int32_t id;
  runtime::Device* device;  // Null if the device belongs to another process.
  std::string kind, name, description;
  std::vector<Memory*> memories;  // The default first.
  std::vector<NamedValue> attributes;

  Memory& memory_of_kind(std::string_view name) const;
};

struct Client {
  Client(Settings given, const client::Job& job);

  Device& device_with_id(int64_t id) const;

  const Settings settings;
  client::Client client;
  mutable OpenLaunches launches;  // Destroyed before `client`, which waits for the runs that open launches block.
  std::string version;
  std::deque<Device> device_objects;
  std::deque<Memory> memory_objects;
  std::vector<Device*> devices, local_devices;  // By id.
  std::vector<Memory*> local_memories;
};

// Cancels the work of every client, and waits until none runs.
void stop_clients();

struct Buffer {
  Buffer(runtime::BufferPtr contents, Memory* memory, runtime::Claim claim = nullptr)
      : type(contents->type),
        memory(memory),
        is_on_host(contents->storage->memory() == nullptr && memory->card == nullptr),
        contents_(std::move(contents)),
        claim_(std::move(claim)) {}

  // Null once deleted or donated.
  runtime::BufferPtr share() const;
  // Throws where share() gives null.
  runtime::BufferPtr contents() const;
  // The claim on the run that writes this buffer, which keeps Ctrl-C from cancelling it. Null if no run was queued, and
  // once the buffer is deleted or donated.
  runtime::Claim claim() const;
  void erase();
  // Erases a buffer whose contents the caller holds, unless NumPy or DLPack has a view of it.
  void donate();

  // These keep the memory alive and unchanged for a foreign view.
  void pin();
  void unpin();
  void* address() const;

  const std::shared_ptr<const Type> type;
  Memory* const memory;
  const bool is_on_host;  // If false, the array is on a GPU, or is copied there when its address is asked for.
  // PJRT's number for int1 or uint1, or else 0. StableHLO has neither, so these are bytes that no program takes.
  int32_t one_bit_element = 0;

 private:
  mutable std::mutex mutex_;
  runtime::BufferPtr contents_, pinned_;
  runtime::Claim claim_;
  int64_t pins_ = 0;
};

struct ExecuteContext {
  runtime::UserData user_data;
};

inline size_t size_of(const void* given) { return static_cast<const Header*>(given)->size; }

// A caller's struct is as long as it was in the version of PJRT that the caller was built with. This is a copy in
// which the fields that the caller does not know are zero.
template <typename Struct>
Struct whole(const Struct* given) {
  Struct copy;
  std::memset(static_cast<void*>(&copy), 0, sizeof copy);
  if (given != nullptr) std::memcpy(static_cast<void*>(&copy), given, std::min(size_of(given), sizeof copy));
  return copy;
}

// Answers the fields of a later version of PJRT with zeros, which for statistics means that they are not known.
template <typename Struct>
void clear_later_fields(Struct& call) {
  if (size_of(&call) > sizeof call) std::memset(static_cast<void*>(&call + 1), 0, size_of(&call) - sizeof call);
}

// Calls `serve` on the caller's struct. If that is from an older, shorter version, `serve` gets a zero-extended copy,
// and only the caller's fields are copied back.
template <typename Struct, typename Serve>
Failure* serve_whole(Struct* given, const Serve& serve) {
  const size_t size = size_of(given);
  if (size >= sizeof(Struct) || std::is_same_v<Struct, Header>) return serve(*given);
  if (size <= sizeof(Header))
    throw invalid({}, "the struct_size of a PJRT call is {}, which leaves out every argument", size);
  Struct copy = whole(given);
  Failure* const failure = serve(copy);
  std::memcpy(static_cast<void*>(given), &copy, size);
  return failure;
}

// Turns a captureless lambda that takes the argument struct into a PJRT function. An exception becomes a Failure.
template <typename Lambda>
Function serve(Lambda /*lambda*/) {
  return []<typename Result, typename Arguments>(Result (Lambda::*)(Arguments&) const) -> Function {
    return [](void* arguments) -> Failure* {
      try {
        return serve_whole(static_cast<Arguments*>(arguments), [](Arguments& call) -> Failure* {
          if constexpr (std::is_void_v<Result>) {
            return Lambda()(call), nullptr;
          } else {
            return Lambda()(call);
          }
        });
      } catch (...) {
        return new Failure{.error = current_error()};
      }
    };
  }(&Lambda::operator());
}

// Returns an Unimplemented error. It fills every slot that Rabbet does not implement.
Failure* refuse(void* arguments);

// Each of these fills in its part of the function table.
void add_event_functions(Api& api);
void add_client_functions(Api& api);
void add_buffer_functions(Api& api);
void add_raw_buffer_functions(Api& api);
void add_executable_functions(Api& api);

// Without these two, JAX would ask for the optimised program, and parse it, several times after every compilation.
Extension<7> layouts_extension();
Extension<2> shardings_extension();
Extension<3> ffi_extension();

}  // namespace rabbet::pjrt
