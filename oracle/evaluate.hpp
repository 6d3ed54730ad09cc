#pragma once

#include "oracle/arithmetic.hpp"
#include "oracle/formula.hpp"

namespace kernlaw::oracle {

inline Word evaluate(const Formula& formula, const Arithmetic& f32) {
  Word value = formula.a;
  if (formula.form == Formula::Form::copy) return value;
  for (Index i = 0; i < formula.times; ++i) value = f32.sub(value, f32.mul(formula.b, formula.c));
  return value;
}

}  // namespace kernlaw::oracle
