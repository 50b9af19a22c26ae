#include "base/digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/error.h"
#include "base/system.h"

namespace rabbet {

Digest digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

std::string to_string(const Digest& digest) { return text("{:016x}{:016x}", digest.high, digest.low); }

Digest build_digest() {
  static const Digest kDigest = [] {
    const std::string_view id = build_id();
    if (id.empty()) throw bug("it was linked without --build-id");
    return digest_of(id);
  }();
  return kDigest;
}

}  // namespace rabbet
