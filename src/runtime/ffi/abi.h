#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/error.h"

// The binary interface of XLA's FFI, version 0.6. Handlers see errors, futures and contexts only as pointers.

namespace rabbet::runtime::ffi {

struct Context;
struct Future;
struct Api;

// Starts most structs. Handlers check `size`, which leaves out the padding after the last field.
struct Header {
  size_t size = 0;
  void* extensions = nullptr;
};

enum class Stage : int32_t { Instantiate, Prepare, Initialize, Execute };
inline constexpr int kStageCount = 4;

// Elements are numbered as in XLA's PrimitiveType.
struct Array {
  Header header = {sizeof(Array)};
  int32_t element = 0;
  void* data = nullptr;
  int64_t rank = 0;
  const int64_t* dims = nullptr;
};

// The only kind of operand or result.
inline constexpr int32_t kArrayKind = 1;

struct Arrays {
  Header header = {sizeof(Arrays)};
  int64_t count = 0;
  const int32_t* kinds = nullptr;
  Array* const* items = nullptr;
};

enum class AttributeKind : int32_t { Vector = 1, Dictionary, Scalar, String };

struct String {
  const char* data;
  size_t size;
};

struct Scalar {
  int32_t element;
  const void* value;
};

struct Vector {
  int32_t element;
  size_t size;
  const void* data;
};

// Sorted by name.
struct Dictionary {
  Header header = {sizeof(Dictionary)};
  int64_t count = 0;
  const AttributeKind* kinds = nullptr;
  const String* const* names = nullptr;
  const void* const* values = nullptr;
};

struct CallFrame {
  Header header = {offsetof(CallFrame, future)};
  const Api* api = nullptr;
  Context* context = nullptr;
  Stage stage = Stage::Execute;
  Arrays operands, results;
  Dictionary attributes;
  Future* future = nullptr;  // Set by a handler that finishes later.
};
static_assert(offsetof(CallFrame, future) == 168);

// The error object of the FFI. Whoever receives one must delete it.
struct Failure {
  explicit Failure(Error cause) : status(4 * static_cast<uintptr_t>(cause.code()) + 1), error(std::move(cause)) {}

  // jaxlib's own handlers read a failure as an absl::Status. This field is such a status, with a code and no message.
  uintptr_t status;
  Error error;
};

using Handler = Failure* (*)(CallFrame*);

// The arguments of the functions in Api.

struct CreateError {
  Header header;
  const char* message;
  int32_t code;
};

struct UseError {
  Header header;
  Failure* failure;
  const char* message;  // Only in error_details.
  int32_t code;         // Only in error_details, from version 0.4 on.
};

struct GetUserData {
  Header header;
  Context* context;
  const int64_t* type_id;
  void* datum;
};

struct UseState {
  Header header;
  Context* context;
  Stage stage;
  const int64_t* type_id;
  void* state;
};

struct Allocate {
  Header header;
  Context* context;
  size_t size, alignment;
  void* data;
};

struct Free {
  Header header;
  Context* context;
  size_t size;
  void* data;
};

struct Schedule {
  Header header;
  Context* context;
  void (*task)(void* data);
  void* data;
};

struct UseFuture {
  Header header;
  Future* future;
  Failure* failure;  // Only in fail_future.
};

template <typename T>
struct Query {
  Header header;
  Context* context;
  T answer;
};

struct FindExtension {
  Header header;
  Context* context;
  int64_t type;
  const void* extension;
};

struct LogicalDevice {
  int32_t replica, partition, replicas, partitions;
};

struct Api {
  Header header = {offsetof(Api, later)};
  struct Version {
    Header header = {sizeof(Version)};
    int32_t major_number = 0, minor_number = 6;
  } version;
  const void* internal_api = nullptr;

  Failure* (*create_error)(CreateError*);
  void (*error_details)(UseError*);
  void (*destroy_error)(UseError*);
  Failure* (*register_handler)(Header*);
  Failure* (*stream)(Header*);
  Failure* (*register_type)(Header*);
  Failure* (*user_data)(GetUserData*);
  Failure* (*set_state)(UseState*);
  Failure* (*state)(UseState*);
  Failure* (*allocate)(Allocate*);
  Failure* (*free)(Free*);
  Failure* (*schedule)(Schedule*);
  Failure* (*thread_count)(Query<int64_t*>*);
  Failure* (*create_future)(UseFuture*);
  Failure* (*fulfil_future)(UseFuture*);
  Failure* (*fail_future)(UseFuture*);
  Failure* (*run_id)(Query<int64_t>*);
  Failure* (*device_ordinal)(Query<int32_t>*);
  Failure* (*find_extension)(FindExtension*);
  Failure* (*custom_options)(Query<const Dictionary*>*);
  Failure* (*logical_device)(Query<LogicalDevice>*);

  // Each new version adds functions here, and XLA's headers call some of them without looking at the table's size.
  std::array<Failure* (*)(Header*), 64> later = {};
};

}  // namespace rabbet::runtime::ffi
