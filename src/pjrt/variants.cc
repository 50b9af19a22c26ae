#include "pjrt/variants.h"

namespace rabbet::pjrt {
namespace {

client::Placement narrowed(client::Placement placement, const client::Devices& devices, int64_t id) {
  runtime::Device* const device = devices.find(id);
  if (device == nullptr) throw invalid({}, "device {} is another process's, so this one cannot start it", id);
  if (placement.grid.size() == 1) return devices.place(placement.grid, {.assignment = {{id}}});
  std::erase_if(placement.local_devices,
                [&](const client::Placement::LocalDevice& local) { return local.device != device; });
  if (placement.local_devices.empty())
    throw invalid({}, "the program was compiled for devices {}, and not for {}", join(placement.participants.ids, ", "),
                  id);
  return placement;
}

}  // namespace

const client::Executable& Variants::profiled() {
  std::call_once(has_profiled_, [&] { profiled_ = client::profiled(*compiled_); });
  return *profiled_;
}

const client::Executable& Variants::on_one_device(int64_t id) {
  const client::Executable& whole = on_all_devices();
  const client::Placement& placement = whole.placement();
  if (placement.local_devices.size() == 1 && placement.local_devices.front().device == devices_.find(id)) return whole;
  const std::lock_guard lock(mutex_);
  client::ExecutablePtr& part = by_device_[{&whole, id}];
  if (!part) part = std::make_shared<const client::Executable>(whole.compiled(), narrowed(placement, devices_, id));
  return *part;
}

}  // namespace rabbet::pjrt
