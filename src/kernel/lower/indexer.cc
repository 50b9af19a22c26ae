#include "kernel/lower/indexer.h"

#include <algorithm>

#include "kernel/code/operators.h"

namespace rabbet::kernel {
namespace {

using plan::Atom;

bool fits_32_bits(int64_t number) { return number > INT32_MIN && number < INT32_MAX; }

}  // namespace

Index Indexer::index_of(Val value, plan::Range range) {
  if (value.is_constant()) return value.as_integer().value_or(0);
  if (value->opcode == Opcode::Splat) value = builder_.extract(value, 0);
  if (value->opcode == Opcode::Pack &&
      std::ranges::all_of(value->operands, [](const Instruction* lane) { return lane->opcode == Opcode::Constant; })) {
    Dims pattern(value.lanes());
    for (int lane = 0; lane < value.lanes(); ++lane)
      pattern[lane] = builder_.extract(value, lane).as_integer().value_or(0);
    return space_.lanes(std::move(pattern));
  }
  unknowns_.emplace(value->id, value);
  return space_.unknown(value->id, range, value.lanes());
}

Index Indexer::start_of(Val value, ElementType type, int64_t high) {
  if (high == 0) return 0;
  const bool is_signed = is(type, kSigned);
  const bool is_narrow = (value.lanes() > 1 || narrows_scalars_) && value.scalar() != Scalar::I64 && fits_32_bits(high);
  const Val wide = builder_.resize(value, is_narrow ? Scalar::I32 : Scalar::I64, is_signed);
  return index_of(is_signed ? min(max(wide, 0), high) : umin(wide, high), {0, high});
}

Val Indexer::value_of(const Index& index) {
  const bool is_narrow =
      (index.lanes() > 1 || narrows_scalars_) && fits_32_bits(index.range().low) && fits_32_bits(index.range().high);
  return value_of(index, is_narrow ? Scalar::I32 : Scalar::I64);
}

Val Indexer::holds(const plan::Bound& bound) {
  return ult(fits_32_bits(bound.size) ? value_of(bound.index) : value_of(bound.index, Scalar::I64), bound.size);
}

// Sums wrap, so only the total has to fit. Constants come last, so that the copies of an unrolled body share the rest.
Val Indexer::value_of(const Index& index, Scalar scalar) {
  const auto sum_of_terms = [&](const Index& part) {
    Val sum = builder_.integer(scalar, 0);
    for (const auto& [atom, coefficient] : part.terms()) {
      sum = sum + builder_.resize(value_of(*atom), scalar, true) * coefficient;
    }
    return sum;
  };
  if (index.lanes() == 1) return sum_of_terms(index) + index.constant();
  const plan::LaneSplit split = plan::split_by_lanes(index);
  const Val sum = sum_of_terms(split.uniform) + sum_of_terms(split.varying);
  if (split.pattern.empty()) return sum + index.constant();
  Vals lanes;
  for (const int64_t lane : split.pattern) lanes.push_back(builder_.integer(scalar, lane + index.constant()));
  return sum + builder_.pack(lanes);
}

Val Indexer::value_of(const Atom& atom) {
  if (atom.kind == Atom::Kind::Unknown) return unknowns_.at(atom.number);
  Val x = fits_32_bits(atom.number) ? value_of(atom.of) : value_of(atom.of, Scalar::I64);
  if (atom.kind == Atom::Kind::Quotient) return apply(Opcode::UDiv, x, atom.number);
  if (atom.of.range().low < 0) x = max(x, 0);
  return atom.of.range().high > atom.number ? min(x, atom.number) : x;
}

}  // namespace rabbet::kernel
