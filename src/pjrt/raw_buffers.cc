// Arrays as plain bytes. A caller that streams weights from a file makes its arrays first, and fills them in pieces.

#include "pjrt/buffer.h"
#include "runtime/transfer.h"

namespace rabbet::pjrt {
namespace {

struct CreateUninitialized {
  Header header;
  Client* client;
  List<int64_t> dims;
  int32_t element;
  const Layout* layout;
  Device* device;
  Memory* memory;
  Buffer* buffer;
};

struct CopyRawToHost {
  Header header;
  Buffer* buffer;
  std::byte* destination;
  int64_t offset, size;
  Event* done;
};

struct CreateUploads {
  struct Shape {
    Header header;
    List<int64_t> dims;
    int32_t element;
  };
  Header header;
  Client* client;
  List<Shape> shapes;
  List<const Layout*> layouts;  // None, or one for each.
  Memory* memory;
  Uploads* uploads;
};

struct TransferData {
  Header header;
  Uploads* uploads;
  int32_t index;
  const std::byte* data;
  int64_t offset, size;
  bool is_last;
  Event* done;
};

struct FailUpload {
  Header header;
  Uploads* uploads;
  int32_t index, code;
  Text message;
};

// Rejects sub-byte element types. XLA packs them and Rabbet does not, so the caller's raw bytes would be misread.
void require_whole_bytes(const Type& type) {
  if (type.element != ElementType::Pred && bit_width(type.element) % 8 != 0)
    throw unimplemented({}, "{} cannot be copied as plain bytes, as its elements are smaller than one", type);
}

void check_range(const Type& type, int64_t offset, int64_t size) {
  require_whole_bytes(type);
  if (offset < 0 || size < 0 || size > type.bytes() - offset)
    throw invalid({}, "{} bytes from byte {} do not lie within {}, which has {}", size, offset, type, type.bytes());
}

runtime::BufferPtr allocate(const Type& type, const Layout* layout, const Memory* memory,
                            runtime::EventPtr written = nullptr) {
  const std::span<const int64_t> order = minor_to_major(layout, type);
  if (!order.empty() && !std::ranges::equal(order, row_major(type.rank()).minor_to_major))
    throw unimplemented({}, "Rabbet's arrays are row-major, so {} cannot have the layout {{{}}}", type, join(order));
  return std::make_shared<const runtime::Buffer>(runtime::Buffer{
      std::make_shared<const Type>(type), std::make_shared<const runtime::Storage>(allocator_of(memory), type.bytes()),
      std::move(written)});
}

void copy_raw_to_host(CopyRawToHost& call) {
  const runtime::BufferPtr source = call.buffer->contents();
  check_range(*source->type, call.offset, call.size);
  call.done = handle_of(after(source->written, [source, to = call.destination, offset = call.offset, size = call.size] {
    runtime::copy_bytes({to, nullptr}, {source->data() + offset, source->storage->memory()}, size);
  }));
}

}  // namespace

// PJRT's AsyncHostToDeviceTransferManager. Its arrays can be passed to programs at once, which then wait for them.
struct Uploads {
 public:
  explicit Uploads(const CreateUploads& call) : memory(destination(call.memory, nullptr)) {
    if (call.layouts.count != 0 && call.layouts.count != call.shapes.count)
      throw invalid({}, "there are {} layouts for {} arrays", call.layouts.count, call.shapes.count);
    for (const CreateUploads::Shape& shape : call.shapes) {
      const Type type = type_of(shape.element, shape.dims);
      require_whole_bytes(type);
      const Layout* layout = call.layouts.count != 0 ? call.layouts.items[uploads_.size()] : nullptr;
      const runtime::BufferPtr contents = allocate(type, layout, memory, std::make_shared<runtime::Event>());
      uploads_.push_back({type, contents, contents});
    }
  }

  ~Uploads() {
    for (const Upload& upload : uploads_) {
      if (upload.unfinished)
        upload.unfinished->written->finish(Error(ErrorCode::Aborted, "the array's last transfer never came"));
    }
  }
  Uploads(const Uploads&) = delete;
  Uploads& operator=(const Uploads&) = delete;

  size_t count() const { return uploads_.size(); }
  const Type& type(int32_t index) { return at(index).type; }

  Buffer* retrieve(int32_t index) {
    const std::lock_guard lock(mutex_);
    if (!at(index).unretrieved) throw invalid({}, "array {} has been retrieved already", index);
    return new Buffer(std::move(at(index).unretrieved), memory);
  }

  void transfer(const TransferData& call) {
    check_range(type(call.index), call.offset, call.size);
    const runtime::BufferPtr contents = begin_transfer(call.index, call.is_last);
    runtime::copy_bytes(contents->data() + call.offset, call.data, call.size);
    end_transfer(call.index, std::nullopt);
  }

  void fail(int32_t index, Error error) {
    begin_transfer(index, /*is_last=*/true);
    end_transfer(index, std::move(error));
  }

  Memory* const memory;

 private:
  struct Upload {
    Type type;
    runtime::BufferPtr unretrieved, unfinished;
    int transfers_under_way = 0;  // Other threads may still be copying when the last is asked for.
    bool is_closed = false;
    std::optional<Error> failure;
  };

  Upload& at(int32_t index) {
    if (index < 0 || index >= std::ssize(uploads_))
      throw invalid({}, "there is no array {} among the {} that are being transferred", index, uploads_.size());
    return uploads_[index];
  }

  runtime::BufferPtr begin_transfer(int32_t index, bool is_last) {
    const std::lock_guard lock(mutex_);
    Upload& upload = at(index);
    if (upload.is_closed) throw invalid({}, "array {} has had its last transfer", index);
    upload.is_closed = is_last;
    ++upload.transfers_under_way;
    return upload.unfinished;
  }

  void end_transfer(int32_t index, std::optional<Error> failure) {
    std::unique_lock lock(mutex_);
    Upload& upload = at(index);
    if (failure) upload.failure = std::move(failure);
    if (--upload.transfers_under_way > 0 || !upload.is_closed) return;
    const runtime::BufferPtr contents = std::move(upload.unfinished);
    failure = std::move(upload.failure);
    lock.unlock();  // The event's listeners may destroy this object.
    contents->written->finish(std::move(failure));
  }

  std::mutex mutex_;
  std::vector<Upload> uploads_;
};

void add_raw_buffer_functions(Api& api) {
  api[Slot::ClientCreateUninitializedBuffer] = serve([](CreateUninitialized& call) {
    Memory* const memory = destination(call.memory, call.device);
    call.buffer = new Buffer(allocate(type_of(call.element, call.dims), call.layout, memory), memory);
  });
  api[Slot::BufferCopyRawToHost] = serve([](CopyRawToHost& call) { copy_raw_to_host(call); });
  // Rabbet can copy from any of the host's memory.
  api[Slot::ClientDmaMap] = api[Slot::ClientDmaUnmap] = serve([](Header&) {});

  api[Slot::ClientCreateUploads] = serve([](CreateUploads& call) { call.uploads = new Uploads(call); });
  api[Slot::UploadsDestroy] = serve([](Call<Uploads>& call) { delete call.self; });
  api[Slot::UploadsDevice] = serve([](Query<Uploads, Device*>& call) { call.answer = call.self->memory->device; });
  api[Slot::UploadsBufferCount] = serve([](Query<Uploads, size_t>& call) { call.answer = call.self->count(); });
  api[Slot::UploadsBufferSize] =
      serve([](Lookup<Uploads, int32_t, size_t>& call) { call.answer = call.self->type(call.argument).bytes(); });
  api[Slot::UploadsRetrieveBuffer] =
      serve([](Lookup<Uploads, int32_t, Buffer*>& call) { call.answer = call.self->retrieve(call.argument); });
  api[Slot::UploadsTransferData] = serve([](TransferData& call) {
    call.uploads->transfer(call);
    call.done = handle_of(nullptr);
  });
  api[Slot::UploadsSetBufferError] = serve([](FailUpload& call) {
    call.uploads->fail(call.index, {static_cast<ErrorCode>(call.code), std::string(view(call.message))});
  });
  // The metadata are labels for a profiler.
  api[Slot::UploadsAddMetadata] = serve([](Header&) {});
}

}  // namespace rabbet::pjrt
