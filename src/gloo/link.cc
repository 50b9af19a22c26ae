// librabbet_gloo.so, which implements the transport of runtime/collectives/wire.h on Gloo, for collectives between
// processes. It is a separate library so that nothing else depends on Gloo.

#include <gloo/allgather.h>
#include <gloo/alltoall.h>
#include <gloo/broadcast.h>
#include <gloo/rendezvous/context.h>
#include <gloo/transport/tcp/device.h>
#include <gloo/types.h>
#include <netdb.h>

#include <deque>
#include <map>
#include <stdexcept>
#include <string>

#include "base/export.h"
#include "runtime/collectives/wire.h"

namespace rabbet::runtime::wire {
namespace {

// Gloo's own algorithms number their slots from 1.
constexpr uint8_t kSlotPrefix = 0x40;

template <typename Work>
Failure attempt(const Work& work) {
  thread_local std::string message;
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    return (message = error.what()).c_str();
  }
}

class Store final : public gloo::rendezvous::Store {
 public:
  explicit Store(Directory& directory) : directory_(directory) {}

  void set(const std::string& key, const std::vector<char>& data) override {
    check(directory_.put(key.c_str(), data.data(), data.size()));
  }

  std::vector<char> get(const std::string& key) override {
    const char* bytes = nullptr;
    size_t size = 0;
    check(directory_.get(key.c_str(), &bytes, &size));
    return {bytes, bytes + size};
  }

  // There is nothing to do, as get() itself blocks until its key is set.
  void wait(const std::vector<std::string>& /*keys*/) override {}

 private:
  static void check(Failure failure) {
    if (failure != nullptr) throw std::runtime_error(failure);
  }

  Directory& directory_;
};

bool is_address(const std::string& name) {
  const addrinfo hints = {.ai_flags = AI_NUMERICHOST};
  addrinfo* found = nullptr;
  if (getaddrinfo(name.c_str(), nullptr, &hints, &found) != 0) return false;
  freeaddrinfo(found);
  return true;
}

// Falls back on localhost, so that a machine whose host name does not resolve can still run several processes.
std::shared_ptr<gloo::transport::Device> open_device(const std::string& interface) {
  gloo::transport::tcp::attr address;
  (is_address(interface) ? address.hostname : address.iface) = interface;
  try {
    return gloo::transport::tcp::CreateDevice(address);
  } catch (const std::exception&) {
    if (!interface.empty()) throw;
    return gloo::transport::tcp::CreateDevice("localhost");
  }
}

class GlooLink final : public Link {
 public:
  GlooLink(Directory& directory, int place, int size, const char* interface, std::chrono::milliseconds timeout)
      : context_(std::make_shared<gloo::rendezvous::Context>(place, size)) {
    // All links share one device and its thread. It is never destroyed, as links may outlive main().
    static auto* const device = new std::shared_ptr(open_device(interface));
    Store store(directory);
    context_->setTimeout(timeout);
    context_->connectFullMesh(store, *device);
  }

  Failure gather(std::byte* all, size_t bytes) override {
    return attempt([&] {
      gloo::AllgatherOptions options(context_);
      options.setOutput(all, bytes * context_->size);
      gloo::allgather(options);
    });
  }

  Failure exchange(const std::byte* from, std::byte* to, size_t bytes) override {
    return attempt([&] {
      gloo::AlltoallOptions options(context_);
      options.setInput(const_cast<std::byte*>(from), bytes * context_->size);
      options.setOutput(to, bytes * context_->size);
      gloo::alltoall(options);
    });
  }

  Failure broadcast(std::byte* data, size_t bytes) override {
    return attempt([&] {
      gloo::BroadcastOptions options(context_);
      options.setOutput(data, bytes);
      options.setRoot(0);
      gloo::broadcast(options);
    });
  }

  Failure send(int place, uint32_t tag, const std::byte* from, size_t bytes) override {
    return attempt([&] {
      if (place == context_->rank) return void(to_self_[tag].emplace_back(from, from + bytes));
      Letter& letter = letters_.emplace_back(Letter{{from, from + bytes}});
      letter.buffer = context_->createUnboundBuffer(letter.bytes.data(), bytes);
      letter.buffer->send(place, gloo::Slot::build(kSlotPrefix, tag));
    });
  }

  Failure receive(int place, uint32_t tag, std::byte* to, size_t bytes) override {
    return attempt([&] {
      if (place == context_->rank) return receive_from_self(to_self_[tag], to, bytes);
      const auto buffer = context_->createUnboundBuffer(to, bytes);
      buffer->recv(place, gloo::Slot::build(kSlotPrefix, tag));
      buffer->waitRecv();
    });
  }

  Failure flush() override {
    return attempt([&] {
      for (; !letters_.empty(); letters_.pop_front()) letters_.front().buffer->waitSend();
    });
  }

 private:
  using Bytes = std::vector<std::byte>;
  struct Letter {
    Bytes bytes;
    std::unique_ptr<gloo::transport::UnboundBuffer> buffer;
  };

  // Gloo has no connection from a member to itself.
  static void receive_from_self(std::deque<Bytes>& box, std::byte* to, size_t bytes) {
    if (box.empty() || box.front().size() != bytes) throw std::runtime_error("a device has sent itself no such array");
    std::copy_n(box.front().begin(), bytes, to);
    box.pop_front();
  }

  std::shared_ptr<gloo::rendezvous::Context> context_;
  std::deque<Letter> letters_;
  std::map<uint32_t, std::deque<Bytes>> to_self_;
};

}  // namespace

RABBET_EXPORT Failure rabbet_wire_connect(Directory* directory, int place, int size, const char* interface,
                                          int64_t timeout_ms, Link** link) {
  return attempt(
      [&] { *link = new GlooLink(*directory, place, size, interface, std::chrono::milliseconds(timeout_ms)); });
}

}  // namespace rabbet::runtime::wire
