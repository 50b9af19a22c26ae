#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "client/client.h"
#include "pjrt/abi.h"
#include "pjrt/flags.h"

// The objects behind PJRT's handles, and the functions that serve them.

namespace rabbet::pjrt {

struct Failure {
  const void* methods = nullptr;  // A table that callers leave alone when it is null.
  Error error;
};

struct Event {
  runtime::EventPtr event;
};

// The caller destroys it. Work that is over needs no allocation.
Event* handle_of(runtime::EventPtr event);

// All kinds are the host's memory, and differ only in name.
struct Memory {
  const void* methods = nullptr;
  Device* device;
  int32_t id, kind_id;
  std::string_view kind;
  std::string description;
};

// It is its own description.
struct Device {
  int32_t id;
  runtime::Device* device;  // Null if it is another process's.
  std::string kind, name, description;
  std::vector<Memory*> memories;  // The default first.

  Memory& memory_of_kind(std::string_view name) const;
};

struct Client {
  Client(Settings given, const client::Job& job);

  Device& device_with_id(int64_t id) const;

  const Settings settings;
  client::Client client;
  std::string version;
  std::deque<Device> device_objects;
  std::deque<Memory> memory_objects;
  std::vector<Device*> devices, local_devices;  // By id.
  std::vector<Memory*> local_memories;
};

// Cancels the work of every client, and waits until none runs.
void stop_clients();

struct Buffer {
  Buffer(runtime::BufferPtr contents, Memory* memory)
      : type(contents->type),
        memory(memory),
        is_on_host(contents->storage->memory() == nullptr),
        contents_(std::move(contents)) {}

  // Null once deleted or donated.
  runtime::BufferPtr share() const;
  // Throws where share() gives null.
  runtime::BufferPtr contents() const;
  void erase();
  // Erases a buffer whose contents the caller holds, unless NumPy or DLPack has a view of it.
  void donate();

  // These keep the memory alive and unchanged for a foreign view.
  void pin();
  void unpin();
  void* address() const;

  const std::shared_ptr<const Type> type;
  Memory* const memory;
  const bool is_on_host;  // Or else a GPU made it, and still has it.

 private:
  mutable std::mutex mutex_;
  runtime::BufferPtr contents_, pinned_;
  int64_t pins_ = 0;
};

struct ExecuteContext {
  runtime::UserData user_data;
};

// Makes a PJRT function of a lambda without captures that takes the call's struct. What it throws is the failure.
template <typename Lambda>
Function serve(Lambda /*lambda*/) {
  return []<typename Result, typename Arguments>(Result (Lambda::*)(Arguments&) const) -> Function {
    return [](void* arguments) -> Failure* {
      try {
        if constexpr (std::is_void_v<Result>) {
          Lambda()(*static_cast<Arguments*>(arguments));
          return nullptr;
        } else {
          return Lambda()(*static_cast<Arguments*>(arguments));
        }
      } catch (...) {
        return new Failure{.error = current_error()};
      }
    };
  }(&Lambda::operator());
}

// For the functions that Rabbet lacks.
Failure* refuse(void* arguments);

// Each fills its slots.
void add_event_functions(Api& api);
void add_client_functions(Api& api);
void add_buffer_functions(Api& api);
void add_executable_functions(Api& api);

// Without these two, JAX would ask for the optimised program, and parse it, several times after every compilation.
Extension<7> layouts_extension();
Extension<2> shardings_extension();
Extension<3> ffi_extension();

}  // namespace rabbet::pjrt
