// Memory and copies. A card's addresses are of pages that fault, and its bytes are kept elsewhere.

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "cuda/stand_in/driver/state.h"

using namespace stand_in;

namespace {

constexpr size_t kCardBytes = size_t{4} << 30;
// Between allocations, so that an access that strays from one seldom lands in another.
constexpr size_t kGap = size_t{1} << 20;
constexpr size_t kPage = size_t{1} << 16;
// NaN in every float type.
constexpr std::byte kJunk{0xFF};

struct Allocation {
  CUcontext context = nullptr;
  size_t bytes = 0;
  // A page gets its junk when it is first touched, so that a large allocation costs only what is used of it.
  std::unique_ptr<std::byte[]> contents = std::make_unique_for_overwrite<std::byte[]>(bytes);
  std::vector<bool> is_touched = std::vector<bool>(bytes / kPage + 1);
};

auto& allocations = *new std::map<uint64_t, Allocation>;
auto& pinned = *new std::map<uint64_t, Allocation>;

// The one that holds all of these bytes.
std::pair<const uint64_t, Allocation>* find(std::map<uint64_t, Allocation>& among, uint64_t address, size_t bytes) {
  const auto after = among.upper_bound(address);
  if (after == among.begin()) return nullptr;
  auto& found = *std::prev(after);
  const uint64_t offset = address - found.first;
  return offset <= found.second.bytes && bytes <= found.second.bytes - offset ? &found : nullptr;
}

std::byte* locate(CUcontext context, uint64_t address, size_t bytes) {
  auto* found = find(allocations, address, bytes);
  if (found == nullptr || found->second.context != context) {
    std::ostringstream message;
    message << bytes << " bytes at 0x" << std::hex << address << " are not within an allocation of this card";
    throw std::runtime_error(message.str());
  }
  auto& [start, allocation] = *found;
  const size_t offset = address - start;
  for (size_t page = offset / kPage; page * kPage < offset + bytes; ++page) {
    if (allocation.is_touched[page]) continue;
    allocation.is_touched[page] = true;
    std::fill_n(&allocation.contents[page * kPage], std::min(kPage, allocation.bytes - page * kPage), kJunk);
  }
  return allocation.contents.get() + offset;
}

void require_on_card(CUdeviceptr address, size_t bytes) {
  const auto* found = find(allocations, address, bytes);
  require(found != nullptr && found->second.context == current_context(), "the bytes must be within one allocation");
}

bool is_pinned(const void* address, size_t bytes) {
  return find(pinned, reinterpret_cast<uintptr_t>(address), bytes) != nullptr;
}

void require_still_pinned(const void* address, size_t bytes) {
  if (!is_pinned(address, bytes)) throw std::runtime_error("pinned memory was freed before its copy was done");
}

}  // namespace

Locate stand_in::locator(CUcontext context) {
  return [context](uint64_t address, size_t bytes) { return locate(context, address, bytes); };
}

Work stand_in::copy_work(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  require_on_card(to, bytes);
  require_on_card(from, bytes);
  require(to + bytes <= from || from + bytes <= to, "the two ends of a copy must not overlap");
  return [=, context = current_context()](const auto&) {
    std::memcpy(locate(context, to, bytes), locate(context, from, bytes), bytes);
  };
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*device*/) {
  return serve(__func__, [&] { *bytes = kCardBytes; });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return serve(__func__, [&] {
    CUcontext context = current_context();
    require_no_capture();
    require(bytes > 0, "the size must not be 0");
    if (bytes > kCardBytes - context->bytes_taken) throw Failure{CUDA_ERROR_OUT_OF_MEMORY};
    void* pages = mmap(nullptr, bytes + kGap, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) throw Failure{CUDA_ERROR_OUT_OF_MEMORY};
    *address = reinterpret_cast<uintptr_t>(pages);
    allocations[*address] = {context, bytes};
    context->bytes_taken += bytes;
    count_of("bytes") += bytes;
  });
}

// The manual does not promise that it waits, so work that still needs the memory faults.
CUresult cuMemFree(CUdeviceptr address) {
  return serve(__func__, [&] {
    require_no_capture();
    const auto allocation = allocations.extract(address);
    require(!allocation.empty(), "the address is not that of an allocation");
    const size_t bytes = allocation.mapped().bytes;
    munmap(reinterpret_cast<void*>(address), bytes + kGap);
    allocation.mapped().context->bytes_taken -= bytes;
    count_of("bytes") -= bytes;
  });
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned /*flags*/) {
  return serve(__func__, [&] {
    require_no_capture();
    *address = new std::byte[bytes];
    pinned[reinterpret_cast<uintptr_t>(*address)] = {current_context(), bytes};
  });
}

CUresult cuMemFreeHost(void* address) {
  return serve(__func__, [&] {
    require_no_capture();
    require(pinned.erase(reinterpret_cast<uintptr_t>(address)) == 1, "the address is not that of pinned memory");
    delete[] static_cast<std::byte*>(address);
  });
}

// Pinned memory is read when the copy runs, and any other at once.
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return serve(__func__, [&] {
    require_on_card(to, bytes);
    std::optional<std::string> staged;
    if (!is_pinned(from, bytes)) {
      note("pageable copies");
      staged.emplace(static_cast<const char*>(from), bytes);
    }
    enqueue(stream, CU_GRAPH_NODE_TYPE_MEMCPY, [=, context = current_context()](const auto&) {
      if (!staged) require_still_pinned(from, bytes);
      std::memcpy(locate(context, to, bytes), staged ? staged->data() : from, bytes);
    });
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return serve(__func__, [&] {
    require_on_card(from, bytes);
    const bool is_pageable = !is_pinned(to, bytes);
    enqueue(stream, CU_GRAPH_NODE_TYPE_MEMCPY, [=, context = current_context()](const auto&) {
      if (!is_pageable) require_still_pinned(to, bytes);
      std::memcpy(to, locate(context, from, bytes), bytes);
    });
    if (!is_pageable) return;
    note("pageable copies");
    finish(stream);
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return serve(__func__, [&] { enqueue(stream, CU_GRAPH_NODE_TYPE_MEMCPY, copy_work(to, from, bytes)); });
}
