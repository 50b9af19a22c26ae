#pragma once

#include <algorithm>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

namespace rabbet::formats::hlo {

// An open-addressing hash table whose keys are views of text that outlives it. A parser looks up several words on every
// line, and std::unordered_map would allocate for each name.
template <typename T>
class WordTable {
 public:
  // Returns null if `word` is absent. The pointer is valid until the next `add`.
  const T* find(std::string_view word) const {
    const Slot& slot = slots_[place_of(word, hash_of(word))];
    return slot.hash != kFree ? &slot.value : nullptr;
  }

  // Returns false, and changes nothing, if the word is there already.
  bool add(std::string_view word, T value) {
    if (4 * used_ >= 3 * slots_.size()) grow();
    const size_t hash = hash_of(word);
    Slot& slot = slots_[place_of(word, hash)];
    if (slot.hash != kFree) return false;
    slot = {hash, word, std::move(value)};
    ++used_;
    return true;
  }

 private:
  static constexpr size_t kFree = 0;
  static constexpr size_t kFirstSlotCount = 8;

  struct Slot {
    size_t hash = kFree;
    std::string_view word;
    T value;
  };

  static size_t hash_of(std::string_view word) { return std::max(std::hash<std::string_view>()(word), kFree + 1); }

  // The slot that holds `word`, or else the free slot where it would go.
  size_t place_of(std::string_view word, size_t hash) const {
    const size_t mask = slots_.size() - 1;
    size_t place = hash & mask;
    while (slots_[place].hash != kFree && (slots_[place].hash != hash || slots_[place].word != word)) {
      place = (place + 1) & mask;
    }
    return place;
  }

  void grow() {
    for (Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.hash != kFree) slots_[place_of(slot.word, slot.hash)] = std::move(slot);
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(kFirstSlotCount);
  size_t used_ = 0;
};

}  // namespace rabbet::formats::hlo
