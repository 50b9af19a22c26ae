#include "runtime/lapack/screen.h"

#include <algorithm>

#include "runtime/buffer.h"
#include "runtime/lapack/routines.h"
#include "runtime/transfer.h"

namespace rabbet::runtime::lapack {
namespace {

class Screened final : public CustomCall {
 public:
  Screened(const support::LapackCall& call, std::unique_ptr<CustomCall> handler)
      : call_(call), handler_(std::move(handler)) {}

  void run(void* const* buffers, const UserData* user_data) const override {
    const int64_t bytes = call_.strides[0];
    auto* const matrices = static_cast<std::byte*>(buffers[0]);
    Dims refused;
    for (int64_t i = 0; i < call_.matrices; ++i) {
      if (!support::is_finite(call_, matrices + i * bytes)) refused.push_back(i);
    }
    if (refused.empty()) return handler_->run(buffers, user_data);

    // Something else may yet read the operand, so the zeros go in a copy.
    const Storage copy(PoolAllocator::shared(), call_.matrices * bytes);
    copy_bytes(copy.data(), matrices, call_.matrices * bytes);
    for (const int64_t i : refused) std::fill_n(copy.data() + i * bytes, bytes, std::byte{0});
    std::vector<void*> arrays(buffers, buffers + call_.arrays);
    arrays.front() = copy.data();
    handler_->run(arrays.data(), user_data);
    for (const int64_t i : refused) static_cast<int32_t*>(arrays.back())[i] = -1;
  }

 private:
  support::LapackCall call_;
  std::unique_ptr<CustomCall> handler_;
};

}  // namespace

std::unique_ptr<CustomCall> screen(const Node& node, std::unique_ptr<CustomCall> handler) {
  const std::optional<support::LapackCall> call = iterative_call_of(node);
  if (!call) return handler;
  return std::make_unique<Screened>(*call, std::move(handler));
}

}  // namespace rabbet::runtime::lapack
