#include "pjrt/buffer.h"

#include <algorithm>
#include <utility>

#include "base/export.h"
#include "pjrt/interrupts.h"
#include "runtime/transfer.h"

namespace rabbet::pjrt {
namespace {

using enum ElementType;

// The element types by PJRT's number, starting at 1. The second S8 and U8 hold int1 and uint1.
constexpr ElementType kElements[] = {
    Pred,  S8,   S16, S32,    S64,    U8,        U16,           U32,        U64,        F16,      F32,
    F64,   BF16, C64, C128,   F8E5M2, F8E4M3FN,  F8E4M3B11FNUZ, F8E5M2FNUZ, F8E4M3FNUZ, S4,       U4,
    Token, S2,   U2,  F8E4M3, F8E3M4, F8E8M0FNU, F4E2M1FN,      S8,         U8,         F6E2M3FN, F6E3M2FN};
constexpr int32_t kInt1 = 30, kUint1 = 31;

// A host array of fewer bytes is copied, which is quicker than borrowing it and signalling its release.
constexpr int64_t kSmallestBorrowed = 4096;

constexpr int32_t find_number(ElementType element) {
  return static_cast<int32_t>(std::ranges::find(kElements, element) - kElements) + 1;
}

// jaxlib aborts on an array whose type has no number.
constexpr bool numbers_every_element() {
  for (int i = 0; i < kElementTypeCount; ++i) {
    if (find_number(static_cast<ElementType>(i)) > std::ssize(kElements)) return false;
  }
  return true;
}
static_assert(numbers_every_element());

Buffer* new_buffer(runtime::BufferPtr contents, Memory* memory, int32_t element, runtime::Claim claim = nullptr) {
  auto* buffer = new Buffer(std::move(contents), memory, std::move(claim));
  if (element == kInt1 || element == kUint1) buffer->one_bit_element = element;
  return buffer;
}

bool is_aligned(const void* data, int64_t alignment) { return reinterpret_cast<uintptr_t>(data) % alignment == 0; }

// The new array that `make` builds with the allocator of `memory`.
runtime::BufferPtr made_in(const Memory* memory, FunctionRef<runtime::BufferPtr(runtime::Allocator&)> make) {
  if (memory->card == nullptr) return make(allocator_of(memory));
  try {
    return make(*memory->card);
  } catch (const Error& error) {
    // Queued runs may hold the last references to some arrays, so let them finish and retry.
    if (error.code() != ErrorCode::ResourceExhausted || runtime::Device::is_any_current()) throw;
    memory->device->device->wait_until_idle();
    return make(*memory->card);
  }
}

void from_host(FromHost& call) {
  Memory* memory = destination(call.memory, call.device);
  const runtime::HostArray array = {type_of(call.element, call.dims), call.data,
                                    Dims(call.byte_strides.begin(), call.byte_strides.end())};
  // XLA borrows only arrays with this alignment, which NumPy's seldom have, and programs rely on getting a copy.
  const bool borrow = call.semantics >= HostSemantics::ImmutableZeroCopy && array.type.bytes() >= kSmallestBorrowed &&
                      is_aligned(call.data, runtime::kAlignment) && array.is_dense() && memory->card == nullptr;
  const runtime::EventPtr given_back = borrow ? std::make_shared<runtime::Event>() : nullptr;
  call.buffer = new_buffer(borrow ? borrow_from_host(array, [given_back] { given_back->finish(); })
                                  : made_in(memory, [&](auto& allocator) { return copy_from_host(array, allocator); }),
                           memory, call.element);
  call.done_with_host = handle_of(given_back);
}

// False while this thread is in `from_dlpack(copy=False)`: see python/rabbet/_patches.py.
thread_local bool views_may_copy = true;

// True while this thread imports an array that is on a GPU: see python/rabbet/_cards.py.
thread_local bool views_are_of_cards = false;

// Kernels rely on the alignment of their arrays, so one that lacks it is copied.
runtime::BufferPtr view_of_card(const runtime::HostArray& array, runtime::RemoteMemory& card,
                                std::function<void()> give_back) {
  if (!array.is_dense())
    throw unimplemented({}, "an array on a GPU can be imported only if it is contiguous and row-major");
  const bool is_usable = is_aligned(array.data, runtime::kAlignment);
  if (!is_usable && !views_may_copy)
    throw Error(ErrorCode::FailedPrecondition,
                text("this {} cannot be shared without a copy, as it is not aligned", array.type));
  card.synchronize();
  const auto type = std::make_shared<const Type>(array.type);
  const auto view = [&](std::function<void()> when_unused) {
    return std::make_shared<const runtime::Buffer>(
        runtime::Buffer{type, std::make_shared<const runtime::Storage>(array.data, std::move(when_unused), &card)});
  };
  if (is_usable) return view(std::move(give_back));
  runtime::BufferPtr copy = duplicate(view(nullptr), card);
  card.synchronize();
  give_back();
  return copy;
}

// Wraps foreign memory without a copy if possible. Otherwise it copies here, as JAX's own fallback to a copy does not
// apply to plugins.
void create_view(CreateView& call) {
  Memory* memory = destination(call.memory, call.device);
  runtime::HostArray array = {type_of(call.element, call.dims), call.data};
  if (const auto order = minor_to_major(call.layout, array.type); !order.empty()) {
    array.byte_strides = runtime::byte_strides_of(array.type, order);
  }
  const auto give_back = [on_delete = call.on_delete, data = call.data, closure = call.closure] {
    if (on_delete != nullptr) on_delete(data, closure);
  };
  if (views_are_of_cards && memory->card != nullptr) {
    call.buffer = new_buffer(view_of_card(array, *memory->card, give_back), memory, call.element);
    return;
  }
  if (array.type.bytes() > 0 && array.is_dense() && is_aligned(call.data, byte_width(array.type.element))) {
    call.buffer = new_buffer(borrow_from_host(array, give_back), memory, call.element);
    return;
  }
  if (!views_may_copy && array.type.bytes() > 0) {
    throw Error(ErrorCode::FailedPrecondition,
                text("this {} cannot be shared without a copy, as it is not {}", array.type,
                     array.is_dense() ? "aligned to its elements" : "contiguous and row-major"));
  }
  call.buffer = new_buffer(copy_from_host(array, allocator_of(memory)), memory, call.element);
  give_back();
}

void to_host(ToHost& call) {
  const int64_t bytes = call.buffer->type->bytes();
  if (call.destination == nullptr) {
    call.size = bytes;
    call.done = nullptr;
    return;
  }
  if (call.size < bytes) throw invalid({}, "{} does not fit in {} bytes", *call.buffer->type, call.size);
  const auto order = minor_to_major(call.layout, *call.buffer->type);
  call.done = handle_of(copy_to_host(call.buffer->contents(), call.destination, order));
}

Buffer* copy_to(const Buffer& buffer, Memory* memory) {
  const auto copy = [&](runtime::Allocator& allocator) { return duplicate(buffer.contents(), allocator); };
  return new_buffer(made_in(memory, copy), memory, buffer.one_bit_element, buffer.claim());
}

Event* ready_event(const Buffer& buffer) {
  // The caller aborts if this call fails, so any error is reported through the event.
  try {
    return handle_of(buffer.contents()->written);
  } catch (const Error& error) {
    auto failed = std::make_shared<runtime::Event>();
    failed->finish(error);
    return handle_of(std::move(failed));
  }
}

// Ctrl-C during the wait makes the buffer protocol fail. NumPy then falls back on a method that runs Python code, which
// raises KeyboardInterrupt.
void add_external_reference(Buffer& buffer) {
  const runtime::EventPtr written = buffer.contents()->written;
  if (!is_finished(written) && is_exporting_buffer() && !Interruptible().wait_for(written)) {
    throw Error(ErrorCode::Cancelled, "the wait for the array was interrupted");
  }
  buffer.pin();
}

Error deleted() { return invalid({}, "the array has been deleted or donated"); }

}  // namespace

Type type_of(int32_t element, List<int64_t> dims) {
  if (element < 1 || element > std::ssize(kElements)) {
    throw unimplemented({}, "Rabbet has no arrays of PJRT's element type {}", element);
  }
  Type type = {kElements[element - 1], Dims(dims.begin(), dims.end())};
  if (!is_valid(type)) throw invalid({}, "no array can be a {}", type);
  return type;
}

int32_t number_of(ElementType element) { return find_number(element); }

const RowMajor& row_major(int64_t rank) {
  static std::mutex mutex;
  static auto* const by_rank = new std::deque<RowMajor>;
  const std::lock_guard lock(mutex);
  while (std::ssize(*by_rank) <= rank) {
    Dims axes = all_axes(std::ssize(*by_rank));
    std::reverse(axes.begin(), axes.end());
    by_rank->push_back({axes, "{" + join(axes) + "}"});
  }
  return (*by_rank)[rank];
}

std::span<const int64_t> minor_to_major(const Layout* layout, const Type& type) {
  if (layout == nullptr) return {};
  if (layout->is_strided != 0 || layout->tile_count != 0) {
    throw unimplemented({}, "Rabbet takes only layouts that are an order of the axes");
  }
  const std::span order(layout->minor_to_major.items, layout->minor_to_major.count);
  if (!order.empty() && !std::ranges::is_permutation(order, all_axes(type.rank())))
    throw invalid({}, "the layout {{{}}} is not an order of the axes of {}", join(order), type);
  return order;
}

Memory* destination(Memory* memory, const Device* device) {
  if (memory == nullptr && device == nullptr) throw invalid({}, "an array needs a device or a memory");
  return memory != nullptr ? memory : device->memories[0];
}

runtime::Allocator& allocator_of(const Memory* memory) {
  const Device& device = *memory->device;
  if (device.device == nullptr)
    throw invalid({}, "device {} is another process's, so arrays cannot be put on it", device.id);
  return device.device->allocator();
}

runtime::BufferPtr Buffer::share() const {
  const std::lock_guard lock(mutex_);
  return contents_;
}

runtime::BufferPtr Buffer::contents() const {
  if (runtime::BufferPtr shared = share()) return shared;
  throw deleted();
}

runtime::Claim Buffer::claim() const {
  const std::lock_guard lock(mutex_);
  return claim_;
}

void Buffer::donate() {
  const std::lock_guard lock(mutex_);
  if (pins_ > 0) return;
  contents_.reset();
  claim_.reset();
}

void Buffer::erase() {
  runtime::BufferPtr last;  // Destroyed after the lock is released, as freeing borrowed memory calls its owner.
  const std::lock_guard lock(mutex_);
  last.swap(contents_);
  claim_.reset();
}

void Buffer::pin() {
  const std::lock_guard lock(mutex_);
  if (!contents_) throw deleted();
  pinned_ = contents_;
  pinned_->storage->expose();
  ++pins_;
}

void Buffer::unpin() {
  runtime::BufferPtr last;
  const std::lock_guard lock(mutex_);
  if (pins_ == 0) throw invalid({}, "the array has no external reference to drop");
  pinned_->storage->conceal();
  if (--pins_ == 0) last.swap(pinned_);
}

void* Buffer::address() const {
  const std::lock_guard lock(mutex_);
  if (!contents_ && !pinned_) throw deleted();
  if (!is_on_host) {
    const runtime::Buffer& array = *(contents_ ? contents_ : pinned_);
    runtime::RemoteMemory* const card = memory->card != nullptr ? memory->card : array.storage->memory();
    await(array.written);
    void* const data = array.storage->data_in(card, type->bytes());
    card->synchronize();
    return data;
  }
  // With no external reference, nothing signals when the caller is done with the address, so it stays exposed.
  if (pins_ == 0) contents_->storage->expose();
  return (contents_ ? contents_ : pinned_)->data();
}

RABBET_EXPORT void rabbet_let_views_copy(bool may_copy) { views_may_copy = may_copy; }

RABBET_EXPORT void rabbet_expect_views_of_cards(bool are_of_cards) { views_are_of_cards = are_of_cards; }

void add_buffer_functions(Api& api) {
  api[Slot::ClientBufferFromHostBuffer] = serve([](FromHost& call) { from_host(call); });
  api[Slot::ClientCreateViewOfDeviceBuffer] = serve([](CreateView& call) { create_view(call); });
  api[Slot::BufferToHostBuffer] = serve([](ToHost& call) { to_host(call); });
  api[Slot::BufferCopyToMemory] =
      serve([](Lookup<Buffer, Memory*, Buffer*>& call) { call.answer = copy_to(*call.self, call.argument); });
  api[Slot::BufferCopyToDevice] = serve([](Lookup<Buffer, Device*, Buffer*>& call) {
    call.answer = copy_to(*call.self, destination(nullptr, call.argument));
  });

  api[Slot::BufferElementType] = serve([](Query<Buffer, int32_t>& call) {
    call.answer = call.self->one_bit_element != 0 ? call.self->one_bit_element : number_of(call.self->type->element);
  });
  api[Slot::BufferDimensions] = api[Slot::BufferUnpaddedDimensions] =
      serve([](Query<Buffer, List<int64_t>>& call) { call.answer = call.self->type->dims; });
  api[Slot::BufferDynamicDimensionIndices] = serve([](Query<Buffer, List<size_t>>& call) { call.answer = {}; });
  api[Slot::BufferGetMemoryLayout] = serve([](Query<Buffer, Layout>& call) {
    call.answer = {.header = {sizeof(Layout)},
                   .tiled_header = {offsetof(Layout, is_strided) - offsetof(Layout, tiled_header)},
                   .minor_to_major = row_major(call.self->type->rank()).minor_to_major};
  });
  api[Slot::BufferOnDeviceSizeInBytes] =
      serve([](Query<Buffer, size_t>& call) { call.answer = call.self->type->bytes(); });
  api[Slot::BufferDevice] = serve([](Query<Buffer, Device*>& call) { call.answer = call.self->memory->device; });
  api[Slot::BufferMemory] = serve([](Query<Buffer, Memory*>& call) { call.answer = call.self->memory; });
  api[Slot::BufferIsOnCpu] = serve([](Query<Buffer, bool>& call) { call.answer = call.self->is_on_host; });
  api[Slot::BufferReadyEvent] = serve([](Query<Buffer, Event*>& call) { call.answer = ready_event(*call.self); });

  api[Slot::BufferDestroy] = serve([](Call<Buffer>& call) { delete call.self; });
  api[Slot::BufferDelete] = serve([](Call<Buffer>& call) { call.self->erase(); });
  api[Slot::BufferIsDeleted] = serve([](Query<Buffer, bool>& call) { call.answer = !call.self->share(); });
  api[Slot::BufferIncreaseExternalReferenceCount] =
      serve([](Call<Buffer>& call) { add_external_reference(*call.self); });
  api[Slot::BufferDecreaseExternalReferenceCount] = serve([](Call<Buffer>& call) { call.self->unpin(); });
  api[Slot::BufferUnsafePointer] = api[Slot::BufferOpaqueDeviceMemoryDataPointer] =
      serve([](Query<Buffer, void*>& call) { call.answer = call.self->address(); });
}

}  // namespace rabbet::pjrt
