#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

// Kernel IR: structured SSA on scalars and explicit vectors. builder.h optimises it as it is built, and there are no
// later passes, so it reaches a code generator in its final form.

namespace rabbet::kernel {

// F16 exists only to be converted to and from F32.
enum class Scalar : uint8_t { Void, I1, I8, I16, I32, I64, F16, F32, F64, Ptr };

int bit_width(Scalar scalar);
inline bool is_float(Scalar scalar) { return scalar >= Scalar::F16 && scalar <= Scalar::F64; }
Scalar integer_scalar(int bits);

// A scalar, or a vector of any number of lanes.
struct Kind {
  Scalar scalar = Scalar::Void;
  int lanes = 1;
  bool operator==(const Kind&) const = default;
};

// Integers wrap and floats round as IEEE 754 says. Unless a comment says otherwise, operands have the result's kind.
// clang-format off
enum class Opcode : uint8_t {
  Constant,   // `immediate` holds the bits of every lane, zero-extended.
  Parameter,  // Number `immediate` of its block.

  // On integers and floats. On integers Div, Rem, Min, Max, Abs, Lt and Le are signed, and a division that would
  // overflow or divide by zero is undefined. On floats Min is a < b ? a : b, Max is a > b ? a : b, and there is no Rem.
  Add, Sub, Mul, Div, Rem, Neg, Abs, Min, Max,
  Eq, Ne, Lt, Le,  // These give I1. Only Ne holds for a NaN.

  // On integers. A shift by the width or more is undefined.
  UDiv, URem, UMin, UMax, ULt, ULe, And, Or, Xor, Shl, LShr, AShr, Clz, Popcnt,

  // On floats. Fma rounds once, but see kInProduct.
  Fma, Sqrt, Floor, Ceil, Trunc, RoundEven,

  Select,  // (I1 condition, a, b). The builder splats a scalar condition.

  // Conversions keep the lanes. From a float out of range the result is unspecified.
  Bitcast, Truncate, SignExtend, ZeroExtend, FloatResize, SignedToFloat, UnsignedToFloat, FloatToSigned, FloatToUnsigned,

  Splat,    // (scalar)
  Pack,     // (one scalar for each lane)
  Extract,  // (vector): its lane `immediate`.
  Shuffle,  // (a, b), vectors of one kind: the lanes `pattern` of the two end to end, where -1 means any value.
  LookUp,   // (table of 16 F32, 16 I32 indices): for each index, the entry that its low four bits select.
  Any,      // (I1 vector): whether some lane is set.
  Opaque,   // (x): x, but nothing may be deduced about it.
  // (sum, a, b). The lanes of a and b are I32, and hold narrow numbers whose products are added to the sum. `immediate`
  // is the plan::DotInstruction that says how they are packed.
  DotAccumulate,

  Offset,           // (Ptr, I64 bytes)
  Stack,            // `immediate` bytes that belong to this call, aligned to 64.
  Data,             // The address of the read-only Program::data[immediate], aligned to 64.
  FunctionAddress,  // The address of Program::functions[immediate].

  // Memory holds no I1, and is aligned to the scalar only. `immediate` is a displacement in bytes. The mask is an
  // optional I1 vector: lanes where it is clear touch no memory, and load as zero.
  Epoch,     // A point in the function. A load that names it sees the same memory wherever it is placed from there on.
  Load,      // (Ptr, epoch, [mask])
  Gather,    // (Ptr, epoch, I32 or I64 vector of signed element numbers, [mask])
  Store,     // (Ptr, value, [mask])
  Scatter,   // (Ptr, value, element numbers, [mask]), in lane order.
  Poll,      // (Ptr): a volatile load of an I32.
  Prefetch,  // (Ptr), which may point anywhere.

  // AMX. `pattern` names the tile registers, which hold their contents from TileConfigure until TileRelease.
  TileConfigure,  // (Ptr to the 64 bytes that give each tile's rows and their length)
  TileRelease,
  TileZero,
  TileLoad,      // (Ptr, I64 bytes from row to row). `immediate` is 1 if the memory will not be read again soon.
  TileStore,     // The same operands as TileLoad.
  TileMultiply,  // Adds the product of the second and third tiles to the first, by the plan::DotInstruction `immediate`.

  // On a GPU. Every thread of a block must reach a Barrier, and every thread of a warp an Exchange.
  ThreadNumber, BlockNumber,  // These give I32.
  Shared,    // The address of the block's Function::shared_bytes, aligned to 16.
  Barrier,   // Waits for the block's other threads, and sees what they have stored.
  Exchange,  // (I32, I32 lane): the first operand, as that lane of the warp has it.
  Atomic,    // (Ptr, I32 or I64): combines the value into memory, by the opcode `immediate`.

  Call,          // Program::functions[immediate] on the operands.
  CallExternal,  // The C function named Program::externals[immediate].
  Bail,          // (I32 status): returns the status from the function unless it is zero.

  // (initial values). blocks[0], the head, has a parameter for each and runs at least once. If its first result, an
  // I1, is set, then blocks[1], which sees the head's values, gives the next values. Otherwise the loop ends, and
  // yields the head's other results.
  Loop,
  // (I1): yields the results of blocks[0] if it is set, and otherwise those of blocks[1]. `immediate` is 1 if it is
  // seldom set.
  If,
  // Yields the results of blocks[0], whose arithmetic takes subnormal operands and results as zero. Only on x86.
  Flushed,
  Result,  // (Loop, If or Flushed): the value number `immediate` that it yields.
};
// clang-format on

// The `immediate` of an Fma that adds a term of a product. Where the processor has no such instruction, it may round
// twice.
inline constexpr int64_t kInProduct = 1;

inline bool is_comparison(Opcode opcode) {
  return (opcode >= Opcode::Eq && opcode <= Opcode::Le) || opcode == Opcode::ULt || opcode == Opcode::ULe;
}

struct Block;

struct Instruction {
  Opcode opcode = Opcode::Constant;
  bool has_effects = false;  // It stays even if nothing uses its value.
  Kind kind;
  int id = 0;  // Its place in Function::instructions.
  std::vector<Instruction*> operands;
  int64_t immediate = 0;
  std::vector<int> pattern;
  Block* blocks[2] = {};
  Block* parent = nullptr;
};

struct Block {
  std::vector<Instruction*> parameters;
  std::vector<Instruction*> body;  // In the order that they run.
  std::vector<Instruction*> results;
  Block* parent = nullptr;
  Instruction* owner = nullptr;  // The Loop, If or Flushed that it is part of.
  int depth = 0;
  double runs = 1;  // An estimate of how often it runs in one call of its function.
};

// A function's parameters and its result, if it has one, are those of its first block.
struct Function {
  std::string name;
  // Runs so little that compiling it quickly matters more than running it quickly.
  bool cold = false;
  // Its code is for the first runs only, and is to be made as quickly as may be.
  bool is_provisional = false;
  // An estimate of the cycles spent in all its calls in one run of the program, including the math functions that it
  // calls. Math functions have no estimate of their own.
  std::optional<double> cycles;
  bool is_microkernel = false;
  bool is_open_ended = false;  // Whether one call of it may run for any length of time.
  // It runs a few trips of a long loop in each call, so better code can take over from it at any time.
  bool is_resumable = false;
  // If not 0, the function is a GPU's kernel, and this many threads make a block.
  int64_t threads = 0;
  int64_t shared_bytes = 0;
  std::deque<Block> blocks;
  // This only owns the instructions. One that no block lists is dead.
  std::deque<Instruction> instructions;

  Kind result_kind() const { return blocks[0].results.empty() ? Kind{} : blocks[0].results[0]->kind; }
};

// The numbers of the functions that `function` calls, once for each call.
std::vector<int> callees_of(const Function& function);

class Program {
 public:
  Program();
  ~Program();

  // These return the number by which instructions refer to the entry. A duplicate gets the number of the earlier entry.
  // Functions are compared by structure, and a merged function has the cycles of all its copies and is cold only if
  // they all are. A new function whose name is taken is renamed.
  int add_function(std::unique_ptr<Function> function);
  int add_data(std::string bytes);
  int add_external(std::string name);
  // The number of the function called `name`, or -1.
  int find_function(const std::string& name) const;

  std::vector<std::unique_ptr<Function>> functions;
  std::vector<std::string> data;
  std::vector<std::string> externals;
  // These are set before any function is built.
  bool avoids_assists = false;      // As in plan::Target.
  bool keeps_nan_payloads = false;  // Whether arithmetic passes a NaN's bits on, as a CPU's does and a GPU's does not.

 private:
  struct Indexes;
  std::unique_ptr<Indexes> indexes_;
};

std::string to_string(Scalar scalar);
std::string to_string(Kind kind);
std::string to_string(Opcode opcode);
std::string to_string(const Function& function);
std::string to_string(const Program& program);

}  // namespace rabbet::kernel
