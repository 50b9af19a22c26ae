#include "backends/cuda/graphs/conditions.h"

namespace rabbet::cuda {
namespace {

// cudaGraphSetConditional is in no library: the driver resolves it as it loads the module. An older driver could not,
// which is why these kernels are kept apart from a program's own.
constexpr std::string_view kHeading = R"(.version 7.0
.target sm_80
.address_size 64

.extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);
)";

constexpr std::string_view kSetter = R"(
.visible .entry set_from_u{0}(.param .u64 condition{0}, .param .u64 address{0}) {{
  .reg .b64 %rd<2>;
  .reg .b32 %r<1>;
  ld.param.u64 %rd0, [condition{0}];
  ld.param.u64 %rd1, [address{0}];
  ld.global.u{0} %r0, [%rd1];
  {{
    .param .b64 param0;
    st.param.b64 [param0], %rd0;
    .param .b32 param1;
    st.param.b32 [param1], %r0;
    call.uni cudaGraphSetConditional, (param0, param1);
  }}
  ret;
}}
)";

struct Setters : Kernels {
  Setters() : Kernels(text("{}{}{}", kHeading, text(kSetter, 8), text(kSetter, 32))) {}
};

}  // namespace

KernelCall set_condition(Gpu& gpu, abi::Condition condition, abi::Address address, int64_t bytes) {
  static auto* const loaded = new PerCard<Setters>;
  return {loaded->of(gpu.device()).find(bytes == 1 ? "set_from_u8" : "set_from_u32"), Launch(), {condition, address}};
}

}  // namespace rabbet::cuda
