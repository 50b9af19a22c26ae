#pragma once

#include "ir/builder.h"

namespace rabbet {

// A value that knows its builder, so that graphs can be written as formulas. A number stands for a splat.
class Term {
 public:
  Term() = default;
  Term(Builder& builder, Value value) : builder_(&builder), value_(value) {}

  operator Value() const { return value_; }
  const Type& type() const { return value_.type(); }
  const Dims& dims() const { return value_.dims(); }
  ElementType element() const { return value_.element(); }
  Builder& builder() const { return *builder_; }

  // `number` in every element of this term's type.
  Term filled(double number) const { return with(builder_->splat(type(), number)); }
  Term to(ElementType element) const { return with(builder_->convert(value_, element)); }
  Term reshaped(Dims dims) const { return with(builder_->reshape(value_, std::move(dims))); }
  Term broadcast(Dims dims, Dims axes = {}) const {
    return with(builder_->broadcast(value_, std::move(dims), std::move(axes)));
  }
  Term apply(Op op) const { return with(builder_->unary(op, value_)); }
  Term apply(Op op, Term y) const { return with(builder_->binary(op, value_, y)); }
  Term is(Comparison direction, Term y) const { return with(builder_->compare(direction, value_, y)); }
  Term is(Comparison direction, double y) const { return is(direction, filled(y)); }
  Term select(Term on_true, Term on_false) const { return with(builder_->select(value_, on_true, on_false)); }
  Term conjugate() const {
    if (!rabbet::is(element(), kComplex)) return *this;
    return apply(Op::Real).apply(Op::Complex, apply(Op::Imag).apply(Op::Negate));
  }

  Term operator+(Term y) const { return apply(Op::Add, y); }
  Term operator-(Term y) const { return apply(Op::Subtract, y); }
  Term operator*(Term y) const { return apply(Op::Multiply, y); }
  Term operator/(Term y) const { return apply(Op::Divide, y); }
  Term operator&(Term y) const { return apply(Op::And, y); }
  Term operator|(Term y) const { return apply(Op::Or, y); }
  Term operator^(Term y) const { return apply(Op::Xor, y); }
  Term operator-() const { return apply(Op::Negate); }
  Term operator+(double y) const { return *this + filled(y); }
  Term operator-(double y) const { return *this - filled(y); }
  Term operator*(double y) const { return *this * filled(y); }
  Term operator/(double y) const { return *this / filled(y); }
  friend Term operator-(double x, Term y) { return y.filled(x) - y; }
  friend Term operator/(double x, Term y) { return y.filled(x) / y; }
  Term operator<(double y) const { return is(Comparison::Lt, y); }
  Term operator>(double y) const { return is(Comparison::Gt, y); }
  Term operator<<(int bits) const { return apply(Op::ShiftLeft, filled(bits)); }
  Term operator>>(int bits) const { return apply(Op::ShiftRightLogical, filled(bits)); }

  // Another value of the same builder.
  Term with(Value value) const { return {*builder_, value}; }

 private:
  Builder* builder_ = nullptr;
  Value value_;
};

}  // namespace rabbet
