#include "pjrt/shortcut.h"

#include "base/export.h"
#include "client/options.h"

namespace rabbet::pjrt {
namespace {

// jaxlib writes the version of StableHLO that this build asks for.
Digest key_of(std::string_view name) { return digest_of(text("bytecode {} {}", build_digest(), name)); }

}  // namespace

bool Shortcut::take_option(std::string_view option, std::string_view value) {
  std::string* name = option == "rabbet_outline_of" ? &outline_of_ : option == "rabbet_keep_as" ? &keep_as_ : nullptr;
  if (name != nullptr) *name = value;
  return name != nullptr;
}

std::string Shortcut::recall(const runtime::Store* store) const {
  std::optional<std::string> bytecode = store != nullptr ? store->find(key_of(outline_of_)) : std::nullopt;
  if (!bytecode) throw Error(ErrorCode::NotFound, "the program of this outline is not in the cache");
  return *std::move(bytecode);
}

void Shortcut::keep(const runtime::Store* store, std::string_view bytecode) const {
  if (store != nullptr && !keep_as_.empty()) store->keep(key_of(keep_as_), bytecode);
}

RABBET_EXPORT bool rabbet_has_cache() {
  try {
    return client::cache_from_environment() != nullptr;
  } catch (...) {
    return false;  // Making a client reports a bad setting.
  }
}

}  // namespace rabbet::pjrt
