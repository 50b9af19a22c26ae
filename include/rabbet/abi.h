// The C functions behind rabbet.h and the Python package. Use those instead, unless you are writing a binding.
//
// No C++ type or exception crosses this boundary, so the library serves any compiler and any C++ library. A struct that
// starts with `size` may gain fields at its end; the others never change.

#ifndef RABBET_ABI_H
#define RABBET_ABI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

// An error, a module, a builder, a client or an executable. Whoever receives one as a return value or an output
// parameter must release it; any other is borrowed.
typedef struct RabbetObject RabbetObject;
// An error, or null for success.
typedef RabbetObject* RabbetStatus;

typedef struct {
  const char* bytes;
  size_t count;
} RabbetText;

typedef struct {
  const int64_t* items;
  size_t count;
} RabbetInts;

typedef struct {
  const char* element;
  RabbetInts dims;
  RabbetInts layout;  // From minor to major; empty for row-major.
} RabbetShape;

// A signature is valid for as long as the object that it describes.
typedef struct {
  const char* name;
  const char* backend;        // Empty until a back end has optimised or compiled it.
  const RabbetShape* shapes;  // Of the parameters, then the results.
  size_t parameter_count, result_count;
  const int64_t* donors;  // For each result, the parameter whose memory it takes, or -1.
  int64_t num_replicas, num_partitions;
} RabbetSignature;

// If the functions are null, Rabbet's own allocator is used.
typedef struct {
  void* self;
  void* (*allocate)(void* self, size_t bytes);
  void (*deallocate)(void* self, void* memory, size_t bytes);
  int32_t is_remote;  // Whether its memory is the GPU's.
} RabbetAllocator;

// Null, empty or -1 leaves the default.
typedef struct {
  size_t size;
  const char* backend;
  int32_t device_ordinal, fast_floats, autotune, profile;
  const RabbetInts* argument_layouts;
  size_t argument_layout_count;
  const RabbetInts* result_layouts;
  size_t result_layout_count;
  RabbetInts donated;
  RabbetAllocator allocator;
  const void* self;
  RabbetStatus (*on_llvm_ir)(const void* self, int32_t is_optimized, RabbetText text);
  int64_t num_replicas, num_partitions;  // 0 for the module's own.
  const RabbetInts* device_assignment;   // For each replica, the device of each partition.
  size_t device_assignment_count;
} RabbetCompileOptions;

typedef struct {
  size_t size;
  RabbetAllocator allocator;
  int32_t threads;
  void* self;
  RabbetStatus (*on_kernel)(void* self, const char* name, const char* source, int64_t calls, double seconds);
  const int32_t* cancelled;  // An atomic store of 1 ends the run. It must then stay 1.
} RabbetRunOptions;

typedef struct {
  size_t size;
  const char *path, *target, *cpu;
  int32_t shared;
  // 64 bits wide, so that it lies beyond the tail padding of the earlier struct that ended with `shared`.
  int64_t weights_file;
} RabbetExportOptions;

// One function of a library: the program in `contents`, or else in `file`. Symbolic sizes stand for the batch size.
typedef struct {
  const char *name, *file;
  const RabbetText* contents;
  RabbetInts donated;
  const char* const* parameter_names;  // Override the names of the first parameters.
  size_t parameter_name_count;
} RabbetExportedFunction;

// The library takes ownership of `self` as soon as it is passed a RabbetFunction or a RabbetBackend.
typedef struct {
  void* self;
  void (*destroy)(void* self);
  RabbetStatus (*call)(void* self, const RabbetSignature* signature, void* const* buffers, RabbetText config);
} RabbetFunction;

typedef struct {
  size_t size;
  void* self;
  void (*destroy)(void* self);
  RabbetStatus (*optimize)(void* self, RabbetObject* module, const RabbetCompileOptions*, RabbetObject** optimized);
  RabbetStatus (*generate)(void* self, RabbetObject* module, const RabbetCompileOptions*, RabbetFunction* function);
  RabbetStatus (*export_library)(void* self, RabbetObject* module, const RabbetCompileOptions*,
                                 const RabbetExportOptions*);
} RabbetBackend;

// With `regions`, the opcode is call, while or conditional, and tuples are flattened.
typedef struct {
  size_t size;
  const char *opcode, *attributes;
  const char* shape;  // As HLO text; empty to infer it.
  RabbetInts operands;
  RabbetObject* const* regions;
  size_t region_count;
} RabbetOp;

const char* rabbet_version(void);
void rabbet_retain(RabbetObject* object);
void rabbet_release(RabbetObject* object);

RabbetStatus rabbet_error_new(int32_t code, const char* message);
int32_t rabbet_error_code(RabbetObject* error);
const char* rabbet_error_message(RabbetObject* error);

RabbetStatus rabbet_shape_bytes(const RabbetShape* shape, size_t* bytes);
RabbetStatus rabbet_allocate(const RabbetAllocator* allocator, size_t bytes, void** memory);
void rabbet_deallocate(const RabbetAllocator* allocator, void* memory, size_t bytes);

// Reads the file if `contents` is null. The caller must free() the array `*modules`.
RabbetStatus rabbet_read(const char* file, const RabbetText* contents, const RabbetShape* arguments,
                         size_t argument_count, RabbetObject*** modules, size_t* count);
// If the program has symbolic sizes, `parameters` gets an object whose signature has its parameters, with -1 for each
// such size. Otherwise it gets null, and `modules` is as for rabbet_read.
RabbetStatus rabbet_read_open(const char* file, const RabbetText* contents, RabbetObject** parameters,
                              RabbetObject*** modules, size_t* count);
// `text` lasts as long as the module.
RabbetStatus rabbet_module_text(RabbetObject* module, RabbetText* text);
// `object` is a module or an executable.
RabbetStatus rabbet_signature(RabbetObject* object, const RabbetSignature** signature);

// Values are numbered as they are added. An op's results are `*count` values from `*first`.
RabbetStatus rabbet_builder_new(const char* name, RabbetObject** builder);
// A parameter if `elements` is null, and otherwise a constant.
RabbetStatus rabbet_builder_input(RabbetObject* builder, const RabbetShape* shape, const RabbetText* elements,
                                  const char* name, int64_t* value);
RabbetStatus rabbet_builder_op(RabbetObject* builder, const RabbetOp* op, int64_t* first, size_t* count);
RabbetStatus rabbet_builder_shape(RabbetObject* builder, int64_t value, RabbetShape* shape);
RabbetStatus rabbet_builder_finish(RabbetObject* builder, RabbetInts results, RabbetObject** module);

RabbetStatus rabbet_client_new(int32_t devices, RabbetObject** client);
RabbetStatus rabbet_compile(RabbetObject* client, RabbetObject* const* modules, size_t count,
                            const RabbetCompileOptions* options, RabbetObject** executables);
RabbetStatus rabbet_optimize(RabbetObject* client, RabbetObject* module, const RabbetCompileOptions* options,
                             RabbetObject** optimized);
RabbetStatus rabbet_generate(RabbetObject* client, RabbetObject* optimized, const RabbetCompileOptions* options,
                             RabbetObject** executable);
RabbetStatus rabbet_export(RabbetObject* client, RabbetObject* module, const RabbetCompileOptions* options,
                           const RabbetExportOptions* library);
RabbetStatus rabbet_export_functions(RabbetObject* client, const RabbetExportedFunction* functions, size_t count,
                                     const RabbetCompileOptions* options, const RabbetExportOptions* library);
// Writes to `origin` where the shard that `partition` holds starts in the whole array, along each axis. `shape` is an
// index into the signature's shapes.
RabbetStatus rabbet_piece_origin(RabbetObject* executable, size_t shape, int64_t partition, int64_t* origin);
// `buffers` lists, for each partition of each replica, the arguments and then the results. A result may have the
// address of its donor.
RabbetStatus rabbet_run(RabbetObject* executable, void* const* buffers, const RabbetRunOptions* options);

RabbetStatus rabbet_register_backend(const char* name, const RabbetBackend* backend);
RabbetStatus rabbet_register_custom_call(const char* target, RabbetFunction function);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
