// The instructions of the multiply units, which multiply narrow numbers and add the products to 32-bit sums, and the
// lookup that dequantises weights for them.

#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>

#include "codegen/emitter.h"
#include "plan/multiply_units.h"

namespace rabbet::codegen {
namespace {

using enum plan::DotInstruction;
using kernel::Opcode;
namespace intrinsic = llvm::Intrinsic;

struct Form {
  plan::DotInstruction instruction;
  int lanes;
  const char* feature;
  intrinsic::ID id;
};

constexpr Form kForms[] = {
    {PairsOfS16, 4, "sse2", intrinsic::x86_sse2_pmadd_wd},
    {PairsOfS16, 8, "avx2", intrinsic::x86_avx2_pmadd_wd},
    {PairsOfS16, 16, "avx512bw", intrinsic::x86_avx512_pmaddw_d_512},
    {QuadsOfS8ByU8, 8, "avxvnni", intrinsic::x86_avx512_vpdpbusd_256},
    {QuadsOfS8ByU8, 8, "avx512vnni", intrinsic::x86_avx512_vpdpbusd_256},
    {QuadsOfS8ByU8, 16, "avx512vnni", intrinsic::x86_avx512_vpdpbusd_512},
    {PairsOfBf16, 16, "avx512bf16", intrinsic::x86_avx512bf16_dpbf16ps_512},
    {QuadsOfS8, 4, "dotprod", intrinsic::aarch64_neon_sdot},
    {MatricesOfS8, 4, "i8mm", intrinsic::aarch64_neon_smmla},
    {MatricesOfBf16, 4, "bf16", intrinsic::aarch64_neon_bfmmla},
};

}  // namespace

llvm::Value* Emitter::dot_accumulate(plan::DotInstruction instruction, Value* sum, Value* a, Value* b) {
  llvm::Type* type = sum->getType();
  const auto* form = std::ranges::find_if(kForms, [&](const Form& known) {
    return known.instruction == instruction && known.lanes == lanes_of(type) && machine_.has(known.feature);
  });
  if (form == std::end(kForms)) return spell_out_dot(instruction, sum, a, b);
  // The unsigned operand is first.
  if (instruction == QuadsOfS8ByU8) return CreateIntrinsic(type, form->id, {sum, b, a});

  llvm::Type* element = type->isFPOrFPVectorTy()    ? getBFloatTy()
                        : instruction == PairsOfS16 ? getInt16Ty()
                                                    : getInt8Ty();
  llvm::Type* narrow = llvm::FixedVectorType::get(element, form->lanes * 32 / element->getScalarSizeInBits());
  a = CreateBitCast(a, narrow);
  b = CreateBitCast(b, narrow);
  return instruction == PairsOfS16 ? CreateAdd(sum, CreateIntrinsic(type, form->id, {a, b}))
                                   : CreateIntrinsic(type, form->id, {sum, a, b});
}

// Emulates a dot instruction with ordinary arithmetic, so that tests can run one machine's plans on another.
llvm::Value* Emitter::spell_out_dot(plan::DotInstruction instruction, Value* sum, Value* a, Value* b) {
  const plan::MultiplyUnit unit = plan::unit_of(instruction, {});
  const int bits = bit_width(unit.lhs);
  const auto widened = [&](Value* words, int low, ElementType element) {
    Value* high = CreateShl(words, 32 - bits - low);
    if (is(element, kFloat)) return CreateBitCast(CreateAnd(high, 0xFFFF0000), sum->getType());
    return is(element, kSigned) ? CreateAShr(high, 32 - bits) : CreateLShr(high, 32 - bits);
  };
  // For a matrix instruction with 2 by 2 sums, each row and each column takes two lanes of its operand.
  for (int lane = 0; lane < unit.rows; ++lane) {
    Value* rows = unit.rows == 1 ? a : CreateShuffleVector(a, {lane, lane, lane + 2, lane + 2});
    Value* columns = unit.rows == 1 ? b : CreateShuffleVector(b, {lane, lane + 2, lane, lane + 2});
    for (int low = 0; low < 32; low += bits) {
      Value *left = widened(rows, low, unit.lhs), *right = widened(columns, low, unit.rhs);
      sum = is(unit.lhs, kFloat) ? CreateFAdd(sum, CreateFMul(left, right)) : CreateAdd(sum, CreateMul(left, right));
    }
  }
  return sum;
}

llvm::Value* Emitter::look_up(Value* table, Value* indices) {
  if (machine_.has("avx512f"))
    return CreateIntrinsic(table->getType(), intrinsic::x86_avx512_permvar_sf_512, {table, indices});
  Value* entries = table;
  for (int lane = 0; lane < lanes_of(table->getType()); ++lane)
    entries = CreateInsertElement(
        entries, CreateExtractElement(table, CreateAnd(CreateExtractElement(indices, lane), 15)), lane);
  return entries;
}

// These intrinsics name their registers, so none of LLVM's passes for AMX has to run.
llvm::Value* Emitter::on_tiles(const kernel::Instruction& instruction, llvm::ArrayRef<Value*> operands) {
  llvm::SmallVector<Value*> arguments;
  for (const int tile : instruction.pattern) arguments.push_back(getInt8(tile));
  arguments.append(operands.begin(), operands.end());
  const auto id = [&] {
    switch (instruction.opcode) {
      case Opcode::TileConfigure: return intrinsic::x86_ldtilecfg;
      case Opcode::TileRelease: return intrinsic::x86_tilerelease;
      case Opcode::TileZero: return intrinsic::x86_tilezero;
      case Opcode::TileLoad:
        return instruction.immediate == 0 ? intrinsic::x86_tileloadd64 : intrinsic::x86_tileloaddt164;
      case Opcode::TileStore: return intrinsic::x86_tilestored64;
      default:
        return instruction.immediate == static_cast<int>(TilesOfS8) ? intrinsic::x86_tdpbssd : intrinsic::x86_tdpbf16ps;
    }
  };
  return CreateIntrinsic(getVoidTy(), id(), arguments);
}

}  // namespace rabbet::codegen
