#include "generators/families/adam.hpp"

#include "core/word.hpp"

// Draws stand in separate statements or in braces, where their order is the same for every compiler.
namespace kernlaw::gen {
namespace {

/// Leaves room to double a rate within the limit of 4,096 bits.
constexpr Index most_bits = max_number_bits - 6;
constexpr Index any_powers = UINT64_MAX;

struct Arguments {
  Rational lr;
  Rational beta1;
  Rational beta2;
  Rational eps;
  Index t = 1;
};

Call adam_call(Arguments a) {
  return make_call(op::adam_scalars, std::move(a.lr), std::move(a.beta1), std::move(a.beta2),
                   std::move(a.eps), a.t);
}

Rational fraction(const Natural& top, const Natural& bottom) {
  Rational value(top, bottom);
  value.canonicalize();
  return value;
}

Index ten_to(Index exponent) { return exponent == 0 ? 1 : 10 * ten_to(exponent - 1); }

/// A number of exactly that many bits.
Natural long_number(Draw& draw, Index bits) {
  Natural number = 1;
  for (Index have = 0; have < bits; have += 64) number = (number << 64) + draw.bits();
  return number >> (mpz_sizeinbase(number.get_mpz_t(), 2) - bits);
}

Rational decimal(Draw& draw, Index least_places, Index most_places) {
  const Index digits = draw.one_in(2) ? 1 : draw.between(1, 99);
  return fraction(digits, ten_to(draw.between(least_places, most_places)));
}

Rational everyday_beta(Draw& draw, Index usual_thousandths) {
  switch (draw.below(8)) {
    case 0:
      return fraction(draw.below(1000), 1000);
    case 1:
    case 2:
      return 1 - decimal(draw, 2, 6);
    case 3:
      return fraction(draw.pick<Index>({0, 5000, 8000, 9500, 9800, 9900, 9995, 9999}), 10000);
    case 4: {  // as a float32 or a float64 holds it
      const auto bits = draw.pick<Index>({24, 53});
      return Rational((Natural(usual_thousandths) << bits) / 1000) >> bits;
    }
    default:
      return fraction(usual_thousandths, 1000);
  }
}

Index any_step(Draw& draw) {
  if (draw.one_in(8)) return draw.between(1, 3);
  if (draw.one_in(32)) return max_adam_step - draw.below(3);
  return draw.between(1, ten_to(draw.pick<Index>({1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 9})));
}

Arguments everyday(Draw& draw) {
  return {decimal(draw, 2, 6), everyday_beta(draw, 900), everyday_beta(draw, 999), decimal(draw, 6, 12),
          any_step(draw)};
}

Word any_finite_word(Draw& draw) {
  switch (draw.below(8)) {
    case 0:
      return draw.pick<Word>({0, 1, smallest_normal - 1, smallest_normal, one - 1, largest_finite});
    case 1:
      return static_cast<Word>(draw.below(smallest_normal));
    default:
      return static_cast<Word>(draw.below(infinity));
  }
}

Rational any_midpoint(Draw& draw) { return midpoint_after(any_finite_word(draw)); }

void limit_step(Draw& draw, Arguments& a, Index power_bits) {
  const Index most = power_bits / std::max<Index>(bits_per_step(a.beta1, a.beta2), 1);
  if (a.t > most) a.t = draw.between(1, std::max<Index>(most, 1));
}

/// About (1 - beta^t) * 2^bits.
Natural fixed_gap(const Rational& beta, Index t, Index bits) {
  const Natural unit = Natural(1) << bits;
  Natural square = (beta.get_num() << bits) / beta.get_den();
  Natural power = unit;
  for (; t != 0 && power != 0; t /= 2) {
    if (t % 2 == 1) power = (power * square) >> bits;
    square = (square * square) >> bits;
  }
  return unit - power;
}

/// Sets lr and eps so that the scalars agree with the targets to about that many bits.
void aim(Arguments& a, const Rational& step_size, const Rational& epsilon, Index bits) {
  const Natural root = sqrt(fixed_gap(a.beta2, a.t, bits) << bits);
  a.lr = step_size * fraction(fixed_gap(a.beta1, a.t, bits), root);
  a.eps = epsilon * fraction(Natural(1) << bits, root);
}

/// The root must be rational: 1 - beta2 is a square, or beta2 is a leg of a right triangle, or 0.
void make_tie(Draw& draw, Arguments& a) {
  const Index m = draw.between(2, draw.pick<Index>({10, 1000}));
  const Index n = draw.between(1, m - 1);
  Rational root = 1;
  a.t = draw.between(1, 3);
  if (a.t == 1) {
    root = fraction(n, m);
    a.beta2 = 1 - root * root;
  } else if (a.t == 2) {
    root = fraction(2 * m * n, m * m + n * n);
    a.beta2 = fraction(m * m - n * n, m * m + n * n);
  } else {
    a.beta2 = 0;
    a.t = draw.between(1, 40);
  }
  Rational power;
  mpz_pow_ui(power.get_num_mpz_t(), a.beta1.get_num_mpz_t(), a.t);
  mpz_pow_ui(power.get_den_mpz_t(), a.beta1.get_den_mpz_t(), a.t);
  a.lr = any_midpoint(draw) * (1 - power) / root;
  a.eps = any_midpoint(draw) / root;
}

void nudge(Draw& draw, Rational& scale) {
  const Rational change = scale >> draw.between(30, draw.one_in(8) ? 1500 : 200);
  scale += draw.one_in(2) ? change : Rational(-change);
}

void make_midpoint_scales(Draw& draw, Arguments& a) {
  a.lr = any_midpoint(draw);
  a.eps = any_midpoint(draw);
  a.t = draw.between(1000, ten_to(draw.between(4, 9)));
  switch (draw.below(8)) {
    case 0:
      a.beta2 = a.beta1;
      break;
    case 1:
      std::swap(a.beta1, a.beta2);
      break;
    case 2:
      a.beta1 = 0;
      if (draw.one_in(2)) a.beta2 = 0;
      break;
    case 3:
    case 4: {  // beta2^t is close to 2 beta1^t, where the two corrections cancel
      const Rational log2_by_t = fraction(693'147'180'559'945'309 + draw.below(2), Natural(ten_to(18)) * a.t);
      a.beta1 = fraction(draw.between(1, 9), 10);
      a.beta2 = a.beta1 * (1 + log2_by_t + log2_by_t * log2_by_t / 2);
      break;
    }
    default:
      break;
  }
}

/// A subnormal, a value too small for one, or one on either side of overflow.
Rational extreme_value(Draw& draw) {
  const Rational significand(draw.between(Index{1} << 39, Index{1} << 40));
  if (draw.one_in(2)) return significand >> (40 + draw.between(125, 152));
  return significand << (draw.between(127, 132) - 40);
}

void make_long(Draw& draw, Arguments& a) {
  const Index bits = draw.one_in(4) ? most_bits : draw.between(64, 600);
  Rational& beta = draw.one_in(2) ? a.beta1 : a.beta2;
  switch (draw.below(4)) {
    case 0:
      for (Rational* scale : {&a.lr, &a.eps}) {
        const Natural top = long_number(draw, draw.one_in(4) ? draw.between(1, bits) : bits - draw.below(30));
        *scale = fraction(top, long_number(draw, draw.one_in(4) ? draw.between(1, bits) : bits));
      }
      break;
    case 1: {
      const Natural top = long_number(draw, bits - 1);
      beta = fraction(top, long_number(draw, bits));
      break;
    }
    case 2:
      beta = Rational(1) >> (bits - 1);
      if (draw.one_in(2)) a.lr = any_midpoint(draw);
      break;
    default: {
      // The scales make up for the tiny gaps, which would otherwise give only 0 and infinity.
      const Index ones = draw.one_in(2) ? draw.between(20, 64) : bits - 50;
      beta = 1 - (Rational(draw.between(1, 9)) >> ones);
      if (draw.one_in(2)) {
        a.beta1 = beta;
        a.beta2 = beta;
      }
      if (a.beta1 == beta) a.lr >>= ones;
      if (a.beta2 == beta) {
        a.lr <<= ones / 2;
        a.eps <<= ones / 2;
      }
    }
  }
}

Arguments valid(Draw& draw, Index power_bits) {
  Arguments a = everyday(draw);
  limit_step(draw, a, power_bits);
  switch (draw.below(24)) {
    case 0:
    case 1:
      make_tie(draw, a);
      break;
    case 2:
      make_tie(draw, a);
      nudge(draw, a.lr);
      nudge(draw, a.eps);
      break;
    case 3:
    case 4: {
      const std::array targets{any_midpoint(draw), any_midpoint(draw)};
      aim(a, targets[0], targets[1], draw.between(48, draw.one_in(16) ? 1000 : 160));
      break;
    }
    case 5:
      make_midpoint_scales(draw, a);
      break;
    case 6:
    case 7: {
      const std::array targets{extreme_value(draw), extreme_value(draw)};
      aim(a, targets[0], targets[1], 60);
      break;
    }
    case 8:
      for (Rational* argument : {&a.lr, &a.beta1, &a.beta2, &a.eps}) {
        if (draw.one_in(2)) *argument = 0;
      }
      break;
    case 9:
      make_long(draw, a);
      break;
    default:
      break;
  }
  limit_step(draw, a, power_bits);
  return a;
}

Rational scale_away_from_midpoints(Draw& draw) {
  const auto word = std::max<Word>(any_finite_word(draw), 1);
  const Rational low = midpoint_after(word - 1);
  const Index part =
      draw.one_in(2) ? draw.between(1, (1U << 30U) - 1) : draw.pick<Index>({1, (1U << 30U) - 1});
  return low + (((midpoint_after(word) - low) * part) >> 30);
}

Call settled(Draw& draw) {
  Arguments a = everyday(draw);
  if (draw.one_in(3)) {
    a.lr = scale_away_from_midpoints(draw);
    a.eps = scale_away_from_midpoints(draw);
  }
  const Index least = Natural(settled_after / (1 - std::max(a.beta1, a.beta2))).get_ui() + 1;
  a.t = draw.one_in(8) ? max_adam_step : draw.between(least, draw.one_in(2) ? 2 * least : max_adam_step);
  return adam_call(std::move(a));
}

Call invalid(Draw& draw) {
  Arguments a = everyday(draw);
  // The smallest vanish in float64, as a check that is made after converting would show.
  const auto excess = [&]() -> Rational {
    return draw.one_in(2) ? decimal(draw, 0, 9)
                          : Rational(1) >> draw.pick<Index>({0, 60, 200, 1100, most_bits});
  };
  Index fault = draw.turn % 7;
  for (bool more = true; more; more = draw.one_in(8)) {
    Rational& beta = fault % 2 == 0 ? a.beta1 : a.beta2;
    if (fault < 2) {
      beta = -excess();
    } else if (fault < 4) {
      beta = draw.one_in(2) ? Rational(1) : Rational(1 + excess());
    } else if (fault == 4) {
      a.lr = -excess();
    } else if (fault == 5) {
      a.eps = -excess();
    } else {
      a.t = 0;
    }
    fault = draw.below(7);
  }
  return adam_call(std::move(a));
}

}  // namespace

Rational midpoint_after(Word word) {
  const bool normal = word >= smallest_normal;
  const Rational significand(word % smallest_normal + (normal ? smallest_normal : 0));
  return ((significand + Rational(1, 2)) << (normal ? word / smallest_normal : 1)) >> 150;
}

Index bits_per_step(const Rational& beta1, const Rational& beta2) {
  return mpz_sizeinbase(beta1.get_den_mpz_t(), 2) + mpz_sizeinbase(beta2.get_den_mpz_t(), 2) - 2;
}

const Call& adam_defaults() {
  static const Call call = adam_call({{1, 1000}, {9, 10}, {999, 1000}, {1, 100'000'000}, 1});
  return call;
}

Family adam_calls() {
  return {&op::adam_scalars,
          [](Draw& draw) { return draw.turn == 0 ? adam_defaults() : adam_call(valid(draw, any_powers)); }};
}

Family adam_calls_with_small_powers() {
  return {&op::adam_scalars, [](Draw& draw) {
            return adam_call(valid(draw, draw.one_in(8) ? most_exact_bits : most_exact_bits / 2));
          }};
}

Family settled_adam_calls() { return {&op::adam_scalars, settled}; }

Family adam_starts() {
  return {&op::adam_scalars, [](Draw& draw) {
            if (draw.turn % 4096 == 8) return adam_defaults();
            Arguments a = everyday(draw);
            if (draw.one_in(4)) a.t = 1;
            return adam_call(std::move(a));
          }};
}

Family invalid_adam_calls() { return {&op::adam_scalars, invalid}; }

}  // namespace kernlaw::gen
