#include "backends/cpu/race.h"

namespace rabbet::cpu {
namespace {

// The leader runs for this many times as long as a trial of the other variant takes, so trials cost under 2%.
constexpr double kTrialSpacing = 64;

}  // namespace

Variant Race::choose() const {
  if (!is_on_) return Variant::Plain;
  if (leader() == Variant::AssistFree) {
    return seconds_in_lead_ < kTrialSpacing * plain_.best() ? Variant::AssistFree : Variant::Plain;
  }
  const double wait = assist_free_.best() == kNever ? seconds_to_compile_ : kTrialSpacing * assist_free_.best();
  return seconds_in_lead_ < wait ? Variant::Plain : Variant::AssistFree;
}

void Race::record(Variant variant, double seconds, bool met_subnormals) {
  if (variant == Variant::Plain) {
    if (is_on_ != met_subnormals) is_on_ = met_subnormals;
    if (!met_subnormals || seconds == 0) return;
  }
  const bool was_leading = variant == leader();
  Times& times = variant == Variant::Plain ? plain_ : assist_free_;
  times.previous = times.latest.exchange(seconds);
  seconds_in_lead_ = was_leading && variant == leader() ? seconds_in_lead_ + seconds : 0;
}

}  // namespace rabbet::cpu
