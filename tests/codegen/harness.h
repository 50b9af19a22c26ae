#pragma once

#include <bit>
#include <cmath>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "base/text.h"
#include "codegen/codegen.h"
#include "kernel/bytecode/bytecode.h"
#include "kernel/code/fold.h"
#include "kernel/code/operators.h"

// Runs kernel IR in tests.

namespace rabbet::codegen {

inline const Machine kAvx2 = {"x86_64-unknown-linux-gnu", "x86-64-v3", "+avx", {32, 16, false}};
inline const Machine kAvx512 = {"x86_64-unknown-linux-gnu", "x86-64-v4", "+avx,+avx512f", {64, 32, true}};
inline const Machine kNeon = {"aarch64-unknown-linux-gnu", "generic", "+neon", {16, 32, false}};

// One way to compile for this processor.
struct Mode {
  const Machine* machine = &host_machine();
  bool cold = false;
  bool is_bytecode = false, is_provisional = false;
};

inline std::string to_string(Mode mode) {
  return mode.is_bytecode      ? "bytecode"
         : mode.is_provisional ? text("provisional, {} bytes", mode.machine->target.vector_bytes)
                               : mode.machine->cpu + (mode.cold ? ", cold" : "");
}

inline std::vector<Mode> runnable_modes() {
  std::vector<Mode> modes = {
      {&host_machine(), false}, {&host_machine(), true}, {.is_bytecode = true}, {.is_provisional = true}};
  static const Machine narrow_host = planning_for(host_machine(), kAvx2.target);
  if (host_machine().target.vector_bytes == 64)
    modes.insert(modes.end(), {{&kAvx2, false}, {&kAvx2, true}, {.machine = &narrow_host, .is_provisional = true}});
  return modes;
}

// A function `int32_t f(in, out)` on two pointers: build it with `b`, then run it.
class TestFunction {
 public:
  void finish(bool cold = false) {
    if (program.find_function("f") >= 0) return;
    std::unique_ptr<kernel::Function> function = b.finish(b.integer(kernel::Scalar::I32, 0));
    function->cold = cold;
    program.add_function(std::move(function));
  }

  int32_t run(const void* input, void* output, Mode mode = {}) {
    finish(mode.cold);
    for (const auto& function : program.functions) function->is_provisional = mode.is_provisional;
    if (mode.is_bytecode && kernel::Bytecode::can_run(program)) {
      const kernel::Bytecode bytecode(program, [](const char*) { return nullptr; });
      return static_cast<int32_t>(
          bytecode.call(program.find_function("f"), {{std::bit_cast<int64_t>(input), std::bit_cast<int64_t>(output)}}));
    }
    if (!code_)
      code_ = std::make_unique<LoadedCode>(compile(program, *mode.machine), [](const char*) { return nullptr; });
    return reinterpret_cast<int32_t (*)(const void*, void*)>(code_->address_of("f"))(input, output);
  }

  kernel::Program program;
  kernel::Builder b{program, "f"};
  kernel::Val in = b.parameter({kernel::Scalar::Ptr});
  kernel::Val out = b.parameter({kernel::Scalar::Ptr});

 private:
  std::unique_ptr<LoadedCode> code_;
};

// The bits of each lane of a value.
using Lanes = std::vector<uint64_t>;

// Often a value at which something special happens.
inline uint64_t random_bits(kernel::Scalar scalar, std::mt19937_64& random) {
  const uint64_t ones = all_ones(scalar);
  if (random() % 4 == 0) return random() & ones;
  if (!is_float(scalar)) {
    const uint64_t edges[] = {0, 1, 2, 3, 4, 7, 100, ones, ones - 1, ones >> 1, sign_bit(scalar)};
    return edges[random() % std::size(edges)] & ones;
  }
  const double edges[] = {0,     0,      1,       1,        2,     0.5,  2.5,      3,  0.1,
                          1e-40, 1e-310, 0x1p127, 0x1p1023, 65519, 3e-8, HUGE_VAL, NAN};
  return encode_float(scalar, edges[random() % std::size(edges)]) ^ (random() % 2 ? sign_bit(scalar) : 0);
}

// Feeds values to a function through memory, and holds its results to what is expected of them.
class CheckedFunction : public TestFunction {
 public:
  kernel::Val input(kernel::Scalar scalar, const Lanes& lanes) {
    if (scalar == kernel::Scalar::I1) return ne(input(kernel::Scalar::I8, lanes), 0);
    const auto offset = static_cast<int64_t>(input_.size());
    for (const uint64_t& lane : lanes) input_.append(reinterpret_cast<const char*>(&lane), bit_width(scalar) / 8);
    return b.load({scalar, static_cast<int>(lanes.size())}, in, offset, {});
  }

  void expect(kernel::Val value, Lanes lanes, std::string what) {
    if (value.scalar() == kernel::Scalar::I1) value = b.resize(value, kernel::Scalar::I8, false);
    b.store(b.splat(value, static_cast<int>(lanes.size())), out, output_bytes_);
    output_bytes_ += static_cast<int64_t>(lanes.size()) * bit_width(value.scalar()) / 8;
    expectations_.push_back({value.scalar(), std::move(lanes), std::move(what)});
  }

  // A line for each result that is wrong. All NaNs are alike.
  std::string mismatches(Mode mode = {}) {
    std::string output(output_bytes_, '?');
    run(input_.data(), output.data(), mode);
    std::string report;
    const char* next = output.data();
    for (const auto& [scalar, lanes, what] : expectations_) {
      Lanes got(lanes.size());
      bool agrees = true;
      for (size_t i = 0; i < lanes.size(); ++i, next += bit_width(scalar) / 8) {
        std::memcpy(&got[i], next, bit_width(scalar) / 8);
        agrees &= got[i] == lanes[i] || (is_nan(scalar, got[i]) && is_nan(scalar, lanes[i]));
      }
      if (!agrees) report += text("{} ({}): got {}, not {}\n", what, mode, join(got), join(lanes));
    }
    return report;
  }

  static bool is_nan(kernel::Scalar scalar, uint64_t bits) {
    return is_float(scalar) && std::isnan(decode_float(scalar, bits));
  }

 private:
  struct Expectation {
    kernel::Scalar scalar;
    Lanes lanes;
    std::string what;
  };

  std::string input_;
  int64_t output_bytes_ = 0;
  std::vector<Expectation> expectations_;
};

}  // namespace rabbet::codegen
