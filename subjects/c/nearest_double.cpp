#include "subjects/c/nearest_double.hpp"

#include <mpfr.h>

namespace kernlaw {

double nearest_double(const Rational& number) {
  MPFR_DECL_INIT(wide, 64);
  // Rounding to odd with bits to spare lets the second rounding be right, for subnormal results too.
  const bool is_inexact = mpfr_set_q(wide, number.get_mpq_t(), MPFR_RNDZ) != 0;
  if (is_inexact && mpfr_min_prec(wide) < 64) {
    const auto step_from_zero = number < 0 ? mpfr_nextbelow : mpfr_nextabove;
    step_from_zero(wide);
  }
  return mpfr_get_d(wide, MPFR_RNDN);
}

}  // namespace kernlaw
