#include "runtime/device.h"

#include "runtime/flight.h"

namespace rabbet::runtime {

void Device::cancel() {
  is_stopped_ = true;
  Flight::for_each([this](Flight& flight) {
    if (flight.manifest.device == this) flight.cancel();
  });
}

void Device::stop() {
  cancel();
  backlog().wait_until_empty();
}

}  // namespace rabbet::runtime
