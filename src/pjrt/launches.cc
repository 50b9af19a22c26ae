#include "pjrt/launches.h"

#include <algorithm>

namespace rabbet::pjrt {

std::shared_ptr<runtime::Launch> OpenLaunches::join(const runtime::Participants& participants, int64_t rank) {
  const std::lock_guard lock(mutex_);
  auto place = std::ranges::find_if(open_, [&](const auto& open) {
    return open->missing.contains(rank) && open->participants.ids == participants.ids;
  });
  if (place == open_.end()) {
    place = open_.insert(place, std::make_shared<Open>(participants));
    for (int64_t other = 0; other < std::ssize(participants.ids); ++other) {
      if (participants.is_local[other]) (*place)->missing.insert(other);
    }
  }
  const std::shared_ptr<Open> open = *place;
  open->missing.erase(rank);
  if (open->missing.empty()) open_.erase(place);
  return {open, &open->launch};
}

void OpenLaunches::abandon() {
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Open>& open : open_) {
    for (const int64_t rank : open->missing) {
      const int64_t id = open->participants.ids[rank];
      open->launch.leave(rank, Error(ErrorCode::Cancelled, text("the program was never started on device {}", id)));
    }
  }
  open_.clear();
}

}  // namespace rabbet::pjrt
