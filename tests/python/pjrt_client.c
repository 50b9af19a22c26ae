// A PJRT client with no Python and nothing of Rabbet's, which makes the calls that PyTorch/XLA, GoMLX, EXLA, ZML and
// R's pjrt make. test_pjrt.py builds it, and runs each scene:
//
//   pjrt_client PLUGIN new|old SCENE [FORMAT FILE]
//
// With `old`, the structs that have grown are as short as they once were. Each struct ends where unmapped memory
// starts.

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "xla/ffi/api/c_api.h"

// clang-format off
enum Slot {
  ERROR_DESTROY = 0, ERROR_MESSAGE = 1, EVENT_DESTROY = 5, EVENT_IS_READY = 6, EVENT_AWAIT = 8, CLIENT_CREATE = 10,
  CLIENT_DESTROY = 11, CLIENT_DEVICES = 16, COMPILE = 20, FROM_HOST = 22, DEFAULT_MEMORY = 33, OPTIMIZED_PROGRAM = 48,
  SERIALIZE = 49, EXECUTABLE_DESTROY = 50, EXECUTABLE_DEVICES = 52, EXECUTABLE_DELETE = 53, EXECUTABLE_IS_DELETED = 54,
  EXECUTE = 55, DESERIALIZE = 56, BUFFER_LAYOUT = 63, BUFFER_DEVICE = 65, COPY_TO_DEVICE = 69, TO_HOST = 70,
  BUFFER_ADDRESS = 76, OUTPUT_TYPES = 90, OUTPUT_DIMENSIONS = 91, CREATE_VIEW = 93, MEMORY_STATS = 96, RAW_TO_HOST = 100,
  TRANSFERS_DESTROY = 101, TRANSFER_DATA = 102, CREATE_TRANSFERS = 103, RETRIEVE_BUFFER = 104, TRANSFERS_DEVICE = 105,
  TRANSFERS_COUNT = 106, TRANSFER_SIZE = 107, TRANSFER_ERROR = 108, DMA_MAP = 110, CREATE_UNINITIALIZED = 112
};
enum { S32 = 4, F32 = 11, S4 = 21, FFI_EXTENSION = 5, DEVICES = 3 };

typedef void* Function(void* arguments);
typedef struct { size_t size; void* extensions; } Header;
typedef struct { const void* items; size_t count; } List;
typedef struct Extension { size_t size; int kind; struct Extension* next; Function* functions[]; } Extension;
typedef struct { size_t size; Extension* extensions; Header version_header; int version[2]; Function* functions[]; } Api;
typedef struct { Header h; List code, format; } Program;
typedef struct { Header h, tiled; List minor_to_major; void* tiles[2]; size_t tile_count; int is_strided; } Layout;
typedef struct { void *buffer, *done; } Result;
// clang-format on

#define CHECK(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
// Declares the arguments of a call.
#define STRUCT(...) \
  struct {          \
    Header h;       \
    __VA_ARGS__;    \
  }
#define ATTEMPT(slot, arguments) attempt(api->functions[slot], &(arguments), sizeof(arguments))
#define CALL(slot, arguments) succeed(__LINE__, ATTEMPT(slot, arguments))
// The size of a struct, which in old versions ended before `field`.
#define SIZE(arguments, field) (is_old ? offsetof(__typeof__(arguments), field) : sizeof(arguments))

static const Api* api;
static bool is_old;
static void* client;
static void* const* devices;
static const int64_t kDims[] = {2, 3};
static const float kOneToSix[] = {1, 2, 3, 4, 5, 6};
static const List kNoOptions;

#define MATRIX "tensor<2x3xf32>"
#define MAIN(body) "func.func @main(%x: " MATRIX ") -> " MATRIX " {\n %y = " body "\n return %y : " MATRIX "\n}"
static const char kDouble[] = MAIN("stablehlo.add %x, %x : " MATRIX);
static const char kSumOfReplicas[] = MAIN(
    "\"stablehlo.all_reduce\"(%x) ({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):"
    "  %c = stablehlo.add %a, %b : tensor<f32>  stablehlo.return %c : tensor<f32>"
    "}) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (" MATRIX ") -> " MATRIX);

static void fail(int line, const char* message) {
  fprintf(stderr, "pjrt_client.c:%d: %s\n", line, message);
  _exit(1);
}

static List text(const char* string) { return (List){string, strlen(string)}; }

// A copy of a struct that says it has `size` bytes, and after which any access faults.
static void* fenced(const void* original, size_t size) {
  const size_t page = sysconf(_SC_PAGESIZE);
  char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
  return memcpy(memcpy(pages + page - size, original, size), &size, sizeof size);
}

// Gives the error's message, or null.
static const char* attempt(Function* function, void* arguments, size_t size) {
  void* copy = fenced(arguments, size);
  void* error = function(copy);
  memcpy(arguments, copy, size);
  if (error == NULL) return NULL;
  STRUCT(void* error; List message) reading = {.error = error};
  ATTEMPT(ERROR_MESSAGE, reading);
  const char* message = strndup(reading.message.items, reading.message.count);
  ATTEMPT(ERROR_DESTROY, reading);
  return message;
}

static void succeed(int line, const char* error) {
  if (error != NULL) fail(line, error);
}

static bool says(const char* error, const char* words) { return error != NULL && strstr(error, words) != NULL; }

static const char* tell(enum Slot slot, void* object) {
  STRUCT(void* object) call = {.object = object};
  return ATTEMPT(slot, call);
}

// For an answer of up to one word.
static void* ask(enum Slot slot, void* object) {
  STRUCT(void* object; void* answer) call = {.object = object};
  CALL(slot, call);
  return call.answer;
}

static List ask_for_list(enum Slot slot, void* object) {
  STRUCT(void* object; List answer) call = {.object = object};
  CALL(slot, call);
  return call.answer;
}

static const char* await(void* event) {
  const char* error = tell(EVENT_AWAIT, event);
  tell(EVENT_DESTROY, event);
  return error;
}

static void create_client(void) {
  STRUCT(List name; int kind; int64_t value; size_t count) option = {.name = text("cpu_device_count"), 1, DEVICES, 1};
  STRUCT(List options; void* store[4]; void* client; void* try_get[2]) call = {.options = {&option, 1}};
  succeed(__LINE__, attempt(api->functions[CLIENT_CREATE], &call, SIZE(call, try_get)));
  client = call.client;
  devices = ask_for_list(CLIENT_DEVICES, client).items;
}

static const char* try_compile(List format, List code, List options, void** executable) {
  const Program program = {.code = code, .format = format};
  STRUCT(void* client; void* program; List options; void* executable)
  call = {.client = client, fenced(&program, sizeof program), options};
  const char* error = ATTEMPT(COMPILE, call);
  *executable = call.executable;
  return error;
}

static void* compile(List format, List code, List options) {
  void* executable;
  succeed(__LINE__, try_compile(format, code, options, &executable));
  return executable;
}

static void* upload(void* device) {
  STRUCT(void* client; const void* data; int type; List dims, strides; int semantics;
         void* device, *memory, *layout, *done, *buffer)
  call = {.client = client, kOneToSix, F32, {kDims, 2}, .device = device};
  CALL(FROM_HOST, call);
  succeed(__LINE__, await(call.done));
  return call.buffer;
}

static const char* download(void* buffer, const Layout* layout, float elements[6]) {
  STRUCT(void* buffer; const Layout* layout; void* to; size_t size; void* done)
  call = {.buffer = buffer, layout, elements, sizeof kOneToSix};
  const char* error = ATTEMPT(TO_HOST, call);
  return error != NULL ? error : await(call.done);
}

static bool holds_multiple(void* buffer, float factor) {
  float elements[6];
  succeed(__LINE__, download(buffer, NULL, elements));
  for (int i = 0; i < 6; ++i) {
    if (elements[i] != factor * kOneToSix[i]) return false;
  }
  return true;
}

static const char* try_run(void* executable, void* argument, void* device, Result* result) {
  STRUCT(void* callbacks[4]; int launch; List undonatable; void* context) options = {0};
  void **arguments = &argument, **results = &result->buffer;
  STRUCT(void* executable, *options, *arguments; size_t device_count, argument_count; void* results, *done, *device)
  call = {.executable = executable,
          fenced(&options, SIZE(options, context)),
          &arguments,
          1,
          1,
          &results,
          &result->done,
          device};
  return ATTEMPT(EXECUTE, call);
}

static Result run(void* executable, void* argument, void* device) {
  Result result;
  succeed(__LINE__, try_run(executable, argument, device, &result));
  return result;
}

static bool doubles(void* executable) { return holds_multiple(run(executable, upload(devices[0]), NULL).buffer, 2); }

static void file(const char* format, const char* path) {
  static char code[1 << 16];
  const List contents = {code, fread(code, 1, sizeof code, fopen(path, "rb"))};
  CHECK(doubles(compile(text(format), contents, kNoOptions)));
}

static void programs(void) {
  void* executable = compile(text("mlir"), text(kDouble), kNoOptions);
  CHECK(doubles(executable));

  Program program = {{sizeof program}};
  STRUCT(void* executable; Program * program) optimized = {.executable = executable, &program};
  CALL(OPTIMIZED_PROGRAM, optimized);
  program.code.items = malloc(program.code.count);
  CALL(OPTIMIZED_PROGRAM, optimized);
  CHECK(doubles(compile(program.format, program.code, kNoOptions)));

  STRUCT(void* executable; List bytes; void* owner; void (*release)(void*)) saved = {.executable = executable};
  CALL(SERIALIZE, saved);
  STRUCT(void* client; List bytes; void* executable; List options) loaded = {.client = client, saved.bytes};
  succeed(__LINE__, attempt(api->functions[DESERIALIZE], &loaded, SIZE(loaded, options)));
  saved.release(saved.owner);
  CHECK(doubles(loaded.executable));

  CHECK(says(try_compile(text("onnx"), text(kDouble), kNoOptions, &executable), "not \"onnx\""));
  CHECK(says(try_compile(text("mlir"), text(MAIN("stablehlo.ad %x : " MATRIX)), kNoOptions, &executable),
             "<program>:2:"));
  CHECK(try_compile(text("mlir"), text(""), kNoOptions, &executable) != NULL);
  CHECK(try_compile(text("hlo"), text(""), kNoOptions, &executable) != NULL);
  CHECK(try_compile(text("hlo_with_config"), text(kDouble), kNoOptions, &executable) != NULL);
}

static void descriptions(void) {
  void* executable = compile(text("mlir"),
                             text("func.func @main(%x: " MATRIX ", %n: tensor<i32>) -> (tensor<i32>, " MATRIX ") {"
                                  "  return %n, %x : tensor<i32>, " MATRIX " }"),
                             kNoOptions);
  const List types = ask_for_list(OUTPUT_TYPES, executable);
  CHECK(types.count == 2 && memcmp(types.items, (int[]){S32, F32}, 2 * sizeof(int)) == 0);
  STRUCT(void* executable; size_t count; int64_t* dims; size_t* ranks) shapes = {.executable = executable};
  CALL(OUTPUT_DIMENSIONS, shapes);
  CHECK(shapes.count == 2 && shapes.ranks[0] == 0 && shapes.ranks[1] == 2 &&
        memcmp(shapes.dims, kDims, sizeof kDims) == 0);
  STRUCT(void* executable; int64_t code, arguments, others[9], later[4]) memory = {.executable = executable};
  succeed(__LINE__, attempt(api->functions[MEMORY_STATS], &memory, SIZE(memory, later)));
  CHECK(memory.arguments == 28);

  CHECK(!ask(EXECUTABLE_IS_DELETED, executable));
  succeed(__LINE__, tell(EXECUTABLE_DELETE, executable));
  CHECK(ask(EXECUTABLE_IS_DELETED, executable));
  CHECK(says(try_run(executable, upload(devices[0]), NULL, &(Result){0}), "has been deleted"));
  succeed(__LINE__, tell(EXECUTABLE_DESTROY, executable));
}

static void portable(void) {
  void* executable = compile(text("mlir"), text(kDouble), text("\x20\x01"));
  for (int i = DEVICES - 1; i >= 0; --i) {
    void* result = run(executable, upload(devices[i]), devices[i]).buffer;
    CHECK(ask(BUFFER_DEVICE, result) == devices[i] && holds_multiple(result, 2));
  }
  // These options have a device_ordinal of 2.
  const List chosen = ask_for_list(EXECUTABLE_DEVICES, compile(text("mlir"), text(kDouble), text("\x1a\x02\x08\x02")));
  CHECK(chosen.count == 1 && *(void* const*)chosen.items == devices[2]);
}

static void replicas(void) {
  const List two_replicas = text("\x1a\x02\x20\x02");
  void* apart = compile(text("mlir"), text(kDouble), two_replicas);
  void* twice = run(apart, upload(devices[1]), devices[1]).buffer;
  CHECK(holds_multiple(twice, 2));
  CHECK(says(try_run(apart, upload(devices[2]), devices[2], &(Result){0}), "compiled for devices 0, 1, and not for 2"));

  // One device is started twice before the other is, and the runs pair up in order.
  void* sum = compile(text("mlir"), text(kSumOfReplicas), two_replicas);
  const Result first = run(sum, upload(devices[0]), devices[0]), second = run(sum, first.buffer, devices[0]);
  CHECK(!ask(EVENT_IS_READY, first.done));
  CHECK(holds_multiple(run(sum, twice, devices[1]).buffer, 3) && holds_multiple(first.buffer, 3));
  CHECK(holds_multiple(run(sum, twice, devices[1]).buffer, 5) && holds_multiple(second.buffer, 5));

  // A device that fails, or is never started, does not leave the other waiting for ever.
  const Result left = run(sum, upload(devices[0]), devices[0]);
  STRUCT(void* client; List dims; int type; void* layout, *device, *memory, *buffer)
  wrong = {.client = client, {kDims, 1}, F32, .device = devices[1]};
  CALL(CREATE_UNINITIALIZED, wrong);
  CHECK(says(try_run(sum, wrong.buffer, devices[1], &(Result){0}), "but is f32[2]") &&
        says(await(left.done), "but is f32[2]"));
  run(sum, upload(devices[0]), devices[0]);
}

static void buffers(void) {
  void* buffer = upload(devices[0]);
  STRUCT(void* buffer; Layout layout) asked = {.buffer = buffer, .layout.is_strided = 1};
  CALL(BUFFER_LAYOUT, asked);
  CHECK(!asked.layout.is_strided && asked.layout.tile_count == 0 && asked.layout.minor_to_major.count == 2);
  CHECK(memcmp(asked.layout.minor_to_major.items, (int64_t[]){1, 0}, 2 * sizeof(int64_t)) == 0);

  float elements[6];
  const Layout by_columns = {.minor_to_major = {(int64_t[]){0, 1}, 2}}, senseless = {.minor_to_major = {kDims, 2}};
  succeed(__LINE__, download(buffer, &by_columns, elements));
  CHECK(elements[1] == 4 && elements[2] == 2);
  CHECK(says(download(buffer, &senseless, elements), "{2,3} is not an order of the axes of f32[2,3]"));

  STRUCT(void* buffer, *device, *copy) copying = {.buffer = buffer, devices[2]};
  CALL(COPY_TO_DEVICE, copying);
  CHECK(ask(BUFFER_DEVICE, copying.copy) == devices[2] && holds_multiple(copying.copy, 1));

  STRUCT(void* buffer, *to; int64_t offset, size; void* done) raw = {.buffer = buffer, elements, 16, 8};
  CALL(RAW_TO_HOST, raw);
  CHECK(await(raw.done) == NULL && elements[0] == 5 && elements[1] == 6);
  raw.size = 9;
  CHECK(says(ATTEMPT(RAW_TO_HOST, raw), "9 bytes from byte 16 do not lie within f32[2,3]"));

  STRUCT(void* client; const void* data; List dims; int type;
         void* layout, *device, *on_delete[2], *stream, *buffer, *memory)
  view = {.client = client, kOneToSix, {kDims, 2}, F32, .device = devices[0]};
  succeed(__LINE__, attempt(api->functions[CREATE_VIEW], &view, SIZE(view, memory)));
  CHECK(ask(BUFFER_ADDRESS, view.buffer) == kOneToSix);

  STRUCT(void* client; List dims; int type; const void* layout, *device, *memory; void* buffer)
  blank = {.client = client, {kDims, 2}, F32, &asked.layout, .memory = ask(DEFAULT_MEMORY, devices[1])};
  CALL(CREATE_UNINITIALIZED, blank);
  memcpy(ask(BUFFER_ADDRESS, blank.buffer), kOneToSix, sizeof kOneToSix);
  CHECK(ask(BUFFER_DEVICE, blank.buffer) == devices[1] && holds_multiple(blank.buffer, 1));
  blank.layout = &by_columns;
  CHECK(says(ATTEMPT(CREATE_UNINITIALIZED, blank), "row-major"));
  blank.dims.items = (int64_t[]){2, -3};
  CHECK(says(ATTEMPT(CREATE_UNINITIALIZED, blank), "no array can be a f32[2,-3]"));
}

static void* look_up(enum Slot slot, void* transfers, int index) {
  STRUCT(void* transfers; int index; void* answer) call = {.transfers = transfers, index};
  CALL(slot, call);
  return call.answer;
}

static const char* transfer(void* transfers, int index, int first, int count, bool is_last) {
  STRUCT(void* transfers; int index; const void* data; int64_t offset, size; bool is_last; void* done)
  call = {.transfers = transfers, index, kOneToSix + first, 4 * first, 4 * count, is_last};
  const char* error = ATTEMPT(TRANSFER_DATA, call);
  return error != NULL ? error : await(call.done);
}

static void transfers(void) {
  STRUCT(void* client; const void* data; size_t size) mapping = {.client = client, kOneToSix, sizeof kOneToSix};
  CALL(DMA_MAP, mapping);
  STRUCT(List dims; int type)
  shapes[3] = {{.dims = {kDims, 2}, F32}, {.dims = {kDims, 2}, F32}, {.dims = {kDims, 2}, F32}};
  STRUCT(void* client; List shapes, layouts; void* memory, *transfers)
  made = {.client = client, {shapes, 3}, .memory = ask(DEFAULT_MEMORY, devices[0])};
  CALL(CREATE_TRANSFERS, made);
  CHECK(ask(TRANSFERS_DEVICE, made.transfers) == devices[0] && (size_t)ask(TRANSFERS_COUNT, made.transfers) == 3);
  CHECK((size_t)look_up(TRANSFER_SIZE, made.transfers, 1) == sizeof kOneToSix);

  const Result early =
      run(compile(text("mlir"), text(kDouble), kNoOptions), look_up(RETRIEVE_BUFFER, made.transfers, 0), NULL);
  succeed(__LINE__, transfer(made.transfers, 0, 4, 2, false));
  CHECK(!ask(EVENT_IS_READY, early.done));
  CHECK(says(transfer(made.transfers, 0, 4, 3, true), "do not lie within"));
  succeed(__LINE__, transfer(made.transfers, 0, 0, 4, true));
  CHECK(holds_multiple(early.buffer, 2));
  CHECK(says(transfer(made.transfers, 0, 0, 4, true), "has had its last transfer"));
  CHECK(says(transfer(made.transfers, 3, 0, 4, true), "there is no array 3"));

  float elements[6];
  STRUCT(void* transfers; int index, code; List message)
  failure = {.transfers = made.transfers, 1, 15, text("a bad disk")};
  CALL(TRANSFER_ERROR, failure);
  CHECK(says(download(look_up(RETRIEVE_BUFFER, made.transfers, 1), NULL, elements), "a bad disk"));
  void* forgotten = look_up(RETRIEVE_BUFFER, made.transfers, 2);
  succeed(__LINE__, tell(TRANSFERS_DESTROY, made.transfers));
  CHECK(says(download(forgotten, NULL, elements), "last transfer never came"));

  shapes[2].type = S4;
  CHECK(says(ATTEMPT(CREATE_TRANSFERS, made), "smaller than one"));
}

static XLA_FFI_Error* triple(XLA_FFI_CallFrame* frame) {
  const float* from = ((XLA_FFI_Buffer*)frame->args.args[0])->data;
  float* to = ((XLA_FFI_Buffer*)frame->rets.rets[0])->data;
  for (int i = 0; i < 6; ++i) to[i] = 3 * from[i];
  return NULL;
}

static void handlers(void) {
  const Extension* ffi = api->extensions;
  while (ffi->kind != FFI_EXTENSION) ffi = ffi->next;
  struct {
    size_t size;
    List target;
    XLA_FFI_Handler* handler;
    List platform;
    int traits;
  } handler = {0, text("triple"), triple, text("host")};
  succeed(__LINE__, attempt(ffi->functions[2], &handler, sizeof handler));
  const char* code =
      MAIN("stablehlo.custom_call @triple(%x) {api_version = 4 : i32, backend_config = {}} : (" MATRIX ") -> " MATRIX);
  CHECK(holds_multiple(run(compile(text("mlir"), text(code), kNoOptions), upload(devices[0]), NULL).buffer, 3));
  handler.platform = text("cuda");
  CHECK(says(attempt(ffi->functions[2], &handler, sizeof handler), "is for \"cuda\""));

  void (*functions[3])(void*) = {free};
  STRUCT(List name; int64_t id; void* functions)
  one = {.name = text("one"), 0, functions}, other = {.name = text("other"), 0, functions};
  succeed(__LINE__, attempt(ffi->functions[0], &one, SIZE(one, functions)));
  succeed(__LINE__, attempt(ffi->functions[0], &other, SIZE(other, functions)));
  CHECK(one.id > 0 && other.id > 0 && one.id != other.id);
}

int main(int count, char** words) {
  void* plugin = dlopen(words[1], RTLD_NOW);
  CHECK(plugin != NULL);
  api = ((const Api* (*)(void))dlsym(plugin, "GetPjrtApi"))();
  is_old = strcmp(words[2], "old") == 0;
  create_client();
  const struct {
    const char* name;
    void (*play)(void);
  } scenes[] = {{"programs", programs}, {"descriptions", descriptions}, {"portable", portable}, {"replicas", replicas},
                {"buffers", buffers},   {"transfers", transfers},       {"handlers", handlers}, {NULL}};
  if (count == 6) {
    file(words[4], words[5]);
  } else {
    int i = 0;
    while (scenes[i].name != NULL && strcmp(scenes[i].name, words[3]) != 0) ++i;
    CHECK(scenes[i].name != NULL);
    scenes[i].play();
  }
  succeed(__LINE__, tell(CLIENT_DESTROY, client));
  puts("done");
}
