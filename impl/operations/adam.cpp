// Adam's scalars: an MPFR enclosure, and a decision wherever it straddles a midpoint.

#include <mpfr.h>

#include <mutex>

#include "core/word.hpp"
#include "impl/subject/offers.hpp"

namespace kernlaw::impl {
namespace {

/// Widens MPFR's exponent range, which (2^-4096)^(10^9) is far below, and gives the caller's state back.
class WideExponents {
 public:
  WideExponents() {
    mpfr_set_emin(mpfr_get_emin_min());
    mpfr_set_emax(mpfr_get_emax_max());
  }
  WideExponents(const WideExponents&) = delete;
  WideExponents& operator=(const WideExponents&) = delete;
  ~WideExponents() {
    mpfr_set_emin(emin_);
    mpfr_set_emax(emax_);
    mpfr_flags_restore(flags_, MPFR_FLAGS_ALL);
  }

 private:
  /// Some builds of MPFR keep one state for all threads.
  static std::unique_lock<std::mutex> lock_if_shared() {
    static std::mutex shared;
    return mpfr_buildopt_tls_p() != 0 ? std::unique_lock<std::mutex>() : std::unique_lock(shared);
  }

  std::unique_lock<std::mutex> lock_ = lock_if_shared();
  mpfr_exp_t emin_ = mpfr_get_emin();
  mpfr_exp_t emax_ = mpfr_get_emax();
  mpfr_flags_t flags_ = mpfr_flags_save();
};

class Real {
 public:
  explicit Real(mpfr_prec_t precision) { mpfr_init2(value_, precision); }
  Real(const Real&) = delete;
  Real& operator=(const Real&) = delete;
  ~Real() { mpfr_clear(value_); }
  mpfr_ptr get() { return value_; }
  mpfr_srcptr get() const { return value_; }

 private:
  mpfr_t value_;
};

/// The two ends of an enclosure are indexed like this.
constexpr std::array<mpfr_rnd_t, 2> outward{MPFR_RNDD, MPFR_RNDU};

/// Encloses beta^t.
class Power {
 public:
  Power(const Rational& beta, Index t, mpfr_prec_t precision) : ends_{Real(precision), Real(precision)} {
    for (std::size_t end = 0; end < 2; ++end) {
      mpfr_set_q(ends_[end].get(), beta.get_mpq_t(), outward[end]);
      mpfr_pow_ui(ends_[end].get(), ends_[end].get(), t, outward[end]);
    }
  }
  mpfr_srcptr operator[](std::size_t end) const { return ends_[end].get(); }

 private:
  std::array<Real, 2> ends_;
};

struct Decay {
  const Rational& beta1;
  const Rational& beta2;
  Index t;
};

mpfr_prec_t size_in_bits(const Natural& number) {
  return static_cast<mpfr_prec_t>(mpz_sizeinbase(number.get_mpz_t(), 2));
}

/// Leaves 1 - beta^t at least 60 good bits, after the power has lost 30 and the subtraction has cancelled.
mpfr_prec_t first_precision(const Rational& beta) {
  const mpfr_prec_t whole = size_in_bits(beta.get_den());
  return whole <= 32 ? 127 : 96 + whole - size_in_bits(beta.get_den() - beta.get_num());
}

/// Spoils x, which is not negative. mpfr_get_flt would go through the hardware, which may flush subnormals.
Word take_word(mpfr_ptr x) {
  if (mpfr_zero_p(x) != 0) return 0;
  if (mpfr_get_exp(x) > 128) return infinity;
  const mpfr_exp_t last_place = std::max<mpfr_exp_t>(mpfr_get_exp(x) - 24, -149);
  mpfr_mul_2si(x, x, -last_place, MPFR_RNDN);
  return static_cast<Word>(((last_place + 149) << 23) + mpfr_get_ui(x, MPFR_RNDN));
}

/// The least real that may round to the word, which is positive.
Rational threshold_of(Word word) {
  const Word field = std::max<Word>((word - 1) >> 23, 1);
  const Word halves = 2 * (word - ((field - 1) << 23)) - 1;
  return (Rational(halves) << field) >> 151;
}

Rational one_minus_power(const Rational& beta, Index t) {
  Rational power;
  mpz_pow_ui(power.get_num_mpz_t(), beta.get_num_mpz_t(), t);
  mpz_pow_ui(power.get_den_mpz_t(), beta.get_den_mpz_t(), t);
  return 1 - power;
}

/// The sign of s^2 (1 - b) - m^2 (1 - a)^2, where a = beta1^t and b = beta2^t. It is summed as
/// (s^2 - m^2) + 2 m^2 a - m^2 a^2 - s^2 b, so that the powers count however small they are.
int compare(const Rational& s, const Decay& decay, const Rational& m) {
  const Rational s2 = s * s;
  const Rational m2 = m * m;
  const Rational constant = s2 - m2;
  const auto exact_size =
      static_cast<mpfr_prec_t>(decay.t) * (size_in_bits(decay.beta1.get_den() * decay.beta2.get_den()) - 1);
  for (mpfr_prec_t precision = 255; precision < exact_size; precision *= 3) {
    const Power a(decay.beta1, decay.t, precision);
    const Power b(decay.beta2, decay.t, precision);
    std::array<Real, 5> room{Real(precision), Real(precision), Real(precision), Real(precision), Real(2)};
    std::array<mpfr_ptr, 4> terms{room[0].get(), room[1].get(), room[2].get(), room[3].get()};
    for (std::size_t end = 0; end < 2; ++end) {
      const std::size_t far = 1 - end;
      mpfr_set_q(terms[0], constant.get_mpq_t(), outward[end]);
      mpfr_mul_q(terms[1], a[end], m2.get_mpq_t(), outward[end]);
      mpfr_mul_2ui(terms[1], terms[1], 1, outward[end]);
      mpfr_sqr(terms[2], a[far], outward[far]);
      mpfr_mul_q(terms[2], terms[2], m2.get_mpq_t(), outward[far]);
      mpfr_mul_q(terms[3], b[far], s2.get_mpq_t(), outward[far]);
      mpfr_neg(terms[2], terms[2], MPFR_RNDN);
      mpfr_neg(terms[3], terms[3], MPFR_RNDN);
      mpfr_sum(room[4].get(), terms.data(), terms.size(), outward[end]);
      const int sign = mpfr_sgn(room[4].get());
      if (end == 0 ? sign > 0 : sign < 0) return sign;
    }
  }
  const Rational divisor = one_minus_power(decay.beta1, decay.t);
  return cmp(Rational(s2 * one_minus_power(decay.beta2, decay.t)), Rational(m2 * divisor * divisor));
}

/// The word of scale * sqrt(1 - beta2^t) / (1 - beta1^t), given an enclosure of what multiplies the scale.
float scaled(const Rational& scale, const std::array<Real, 2>& factor, const Decay& decay) {
  Real product(127);
  std::array<Word, 2> words{};
  for (std::size_t end = 0; end < 2; ++end) {
    mpfr_set_q(product.get(), scale.get_mpq_t(), outward[end]);
    mpfr_mul(product.get(), product.get(), factor[end].get(), outward[end]);
    words[end] = take_word(product.get());
  }
  Word word = words[1];
  while (word > words[0]) {
    const int sign = compare(scale, decay, threshold_of(word));
    if (sign > 0 || (sign == 0 && (word & 1U) == 0)) break;
    --word;
  }
  return float_of(word);
}

}  // namespace

tl::expected<AdamScalars, Refusal> adam_scalars(const Rational& lr, const Rational& beta1,
                                                const Rational& beta2, const Rational& eps, Index t) {
  if (t > max_adam_step) throw InputError("t is past the limit of 10^9");
  if (t == 0 || std::min({sgn(lr), sgn(beta1), sgn(beta2), sgn(eps)}) < 0 ||
      beta1.get_num() >= beta1.get_den() || beta2.get_num() >= beta2.get_den()) {
    return tl::unexpected(Refusal::invalid_argument);
  }
  const WideExponents range;
  const Power first(beta1, t, first_precision(beta1));
  const Power second(beta2, t, first_precision(beta2));
  std::array<Real, 2> root{Real(127), Real(127)};
  std::array<Real, 2> correction{Real(127), Real(127)};
  for (std::size_t end = 0; end < 2; ++end) {
    const std::size_t far = 1 - end;
    mpfr_ui_sub(root[end].get(), 1, second[far], outward[end]);
    mpfr_sqrt(root[end].get(), root[end].get(), outward[end]);
    mpfr_ui_sub(correction[end].get(), 1, first[end], outward[far]);
    mpfr_div(correction[end].get(), root[end].get(), correction[end].get(), outward[end]);
  }
  static const Rational no_decay;
  return AdamScalars{scaled(lr, correction, {beta1, beta2, t}), scaled(eps, root, {no_decay, beta2, t})};
}

void offer_adam(KernelSubject& to) {
  to.offer(op::adam_scalars, [](const Invocation& call) {
    const auto scalars = adam_scalars(call.rational("lr"), call.rational("beta1"), call.rational("beta2"),
                                      call.rational("eps"), call.index("t"));
    if (!scalars) return Reply::refuse(scalars.error());
    const std::array values{scalars->step_size, scalars->epsilon};
    for (std::size_t i = 0; i < values.size() && i < call.results.size(); ++i) {
      if (call.results[i].shape.empty()) *call.results[i].data = values[i];
    }
    Reply reply;
    reply.shapes.assign(values.size(), Shape{});
    return reply;
  });
}

}  // namespace kernlaw::impl
