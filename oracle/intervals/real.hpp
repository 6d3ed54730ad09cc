// An MPFR number with inline storage, so that it needs no allocation. Every operation names its rounding.
#pragma once

#include <mpfr.h>

#include <array>
#include <bit>
#include <cmath>
#include <compare>
#include <cstdint>

namespace kernlaw::oracle::intervals {

inline constexpr mpfr_rnd_t down = MPFR_RNDD;
inline constexpr mpfr_rnd_t up = MPFR_RNDU;

class Real {
 public:
  Real() { mpfr_custom_init_set(value_, MPFR_ZERO_KIND, 0, precision, limbs_.data()); }
  Real(double number) : Real() {
    if (GMP_NUMB_BITS != 64 || !std::isnormal(number)) {
      if (number != 0 || std::signbit(number)) mpfr_set_d(value_, number, MPFR_RNDN);
      return;
    }
    // The bits are set directly, since this is a hot path and mpfr_set_d is as slow as a multiplication.
    const auto bits = std::bit_cast<std::uint64_t>(number);
    limbs_[1] = bits << 11 | std::uint64_t{1} << 63;
    const auto exponent = static_cast<mpfr_exp_t>(bits >> 52 & 0x7ff) - 1022;
    mpfr_custom_init_set(value_, number < 0 ? -MPFR_REGULAR_KIND : MPFR_REGULAR_KIND, exponent, precision,
                         limbs_.data());
  }
  Real(const Real& other) { *this = other; }
  Real& operator=(const Real& other) {
    limbs_ = other.limbs_;
    value_[0] = other.value_[0];
    mpfr_custom_move(value_, limbs_.data());
    return *this;
  }

  using Unary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
  using Binary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);
  static Real of(Unary function, const Real& x, mpfr_rnd_t direction) {
    Real result;
    function(result.value_, x.value_, direction);
    return result;
  }
  static Real of(Binary function, const Real& a, const Real& b, mpfr_rnd_t direction) {
    Real result;
    function(result.value_, a.value_, b.value_, direction);
    return result;
  }

  /// -1, 0 or 1. Both zeros give 0.
  int sign() const { return mpfr_sgn(value_); }
  bool is_nan() const { return mpfr_nan_p(value_) != 0; }
  bool is_infinite() const { return mpfr_inf_p(value_) != 0; }
  bool is_whole() const { return mpfr_integer_p(value_) != 0; }
  /// For a finite nonzero number: how many significant bits it has, and the exponent of the lowest set one.
  long bits() const { return mpfr_min_prec(value_); }
  long last_bit() const { return mpfr_get_exp(value_) - bits(); }
  double nearest() const { return mpfr_get_d(value_, MPFR_RNDN); }
  double toward(mpfr_rnd_t direction) const { return mpfr_get_d(value_, direction); }

  Real operator-() const {
    Real negated = *this;
    mpfr_neg(negated.value_, negated.value_, up);
    return negated;
  }
  friend Real abs(const Real& x) { return x.sign() < 0 ? -x : x; }
  friend bool operator==(const Real& a, const Real& b) { return mpfr_equal_p(a.value_, b.value_) != 0; }
  friend std::strong_ordering operator<=>(const Real& a, const Real& b) {
    return mpfr_cmp(a.value_, b.value_) <=> 0;
  }

 private:
  /// One bit short of two limbs, a precision for which MPFR has fast paths.
  static constexpr mpfr_prec_t precision = 2 * GMP_NUMB_BITS - 1;

  mpfr_t value_;
  std::array<mp_limb_t, 2> limbs_{};
};

inline Real plus(const Real& a, const Real& b, mpfr_rnd_t direction) {
  return Real::of(mpfr_add, a, b, direction);
}
inline Real minus(const Real& a, const Real& b, mpfr_rnd_t direction) {
  return Real::of(mpfr_sub, a, b, direction);
}
inline Real times(const Real& a, const Real& b, mpfr_rnd_t direction) {
  return Real::of(mpfr_mul, a, b, direction);
}

}  // namespace kernlaw::oracle::intervals
