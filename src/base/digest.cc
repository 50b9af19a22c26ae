#include "base/digest.h"

#include <link.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <span>

#include "base/arithmetic.h"
#include "base/error.h"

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

Digest digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

std::string to_string(const Digest& digest) { return text("{:016x}{:016x}", digest.high, digest.low); }

Digest build_digest() {
  static const Digest kDigest = [] {
    std::string_view id;
    dl_iterate_phdr(visit_object, &id);
    if (id.empty()) throw bug("it was linked without --build-id");
    return digest_of(id);
  }();
  return kDigest;
}

}  // namespace rabbet
