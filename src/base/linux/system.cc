#include "base/system.h"

#include <link.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "base/arithmetic.h"

namespace rabbet {
namespace {

std::string_view find_build_id(const char* notes, const ElfW(Phdr) & segment) {
  const auto padded = [&](size_t size) { return round_up(static_cast<int64_t>(size), segment.p_align == 8 ? 8 : 4); };
  for (const char* next = notes; next < notes + segment.p_memsz;) {
    const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(next);
    const char* contents = next + padded(sizeof(note) + note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID) return {contents, note.n_descsz};
    next = contents + padded(note.n_descsz);
  }
  return {};
}

int visit_object(dl_phdr_info* object, size_t /*size*/, void* found) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const auto here = reinterpret_cast<uintptr_t>(&visit_object) - object->dlpi_addr;
  if (std::ranges::none_of(segments, [&](const auto& segment) { return here - segment.p_vaddr < segment.p_memsz; })) {
    return 0;
  }
  std::string_view& id = *static_cast<std::string_view*>(found);
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE || !id.empty()) continue;
    id = find_build_id(reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr), segment);
  }
  return 1;
}

}  // namespace

// glibc has gettid() only from 2.30 on.
int64_t thread_id() { return syscall(SYS_gettid); }

StackExtent stack_of_this_thread() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<uintptr_t>(lowest), size};
}

std::string_view build_id() {
  std::string_view id;
  dl_iterate_phdr(visit_object, &id);
  return id;
}

bool holds_descriptors(const std::string& folder) {
  struct statfs system = {};
  return statfs(folder.c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

int64_t nanoseconds_of_last_change(const struct stat& file) {
  return file.st_mtim.tv_sec * 1'000'000'000 + file.st_mtim.tv_nsec;
}

HardwareCapabilities hardware_capabilities() { return {getauxval(AT_HWCAP), getauxval(AT_HWCAP2)}; }

}  // namespace rabbet
