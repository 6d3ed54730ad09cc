// Adam's step size and epsilon.
#include "generators/families/adam.hpp"

#include <cmath>

#include "laws/spec/families.hpp"
#include "oracle/arithmetic/adam.hpp"

namespace kernlaw::laws {
namespace {

using oracle::adam::Corrected;
using oracle::adam::scalar_of;
using Words = std::array<Word, 2>;

constexpr std::size_t step_size = 0;
constexpr std::size_t epsilon = 1;

void expect_of(Probe& subject, std::size_t output, bool holds, const char* otherwise) {
  if (!holds)
    subject.expect(false, std::string(output == step_size ? "the step size " : "epsilon ") + otherwise);
}

Words words_of(Probe& subject, Call call) {
  const Outcome& outcome = subject.accepted(std::move(call));
  return {outcome.tensors.at(step_size).cells.at(0), outcome.tensors.at(epsilon).cells.at(0)};
}

Call at_step(Call call, Index t) {
  call.get<Index>("t") = t;
  return call;
}

/// The exact square of a scalar, not in lowest terms.
class Square {
 public:
  explicit Square(const Corrected& x) {
    const auto power = [&](const Natural& base) {
      Natural result;
      mpz_pow_ui(result.get_mpz_t(), base.get_mpz_t(), x.t);
      return result;
    };
    const Natural first = power(x.beta1.get_den());
    const Natural second = power(x.beta2.get_den());
    const Natural top = x.scale.get_num() * first;
    const Natural bottom = x.scale.get_den() * (first - power(x.beta1.get_num()));
    top_ = top * top * (second - power(x.beta2.get_num()));
    bottom_ = bottom * bottom * second;
  }
  /// The sign of the scalar minus the midpoint after the word.
  int against_midpoint_after(Word word) const {
    const Rational m = gen::midpoint_after(word);
    return cmp(Natural(m.get_den() * m.get_den() * top_), Natural(m.get_num() * m.get_num() * bottom_));
  }

 private:
  Natural top_;
  Natural bottom_;
};

bool has_small_powers(const Corrected& x) {
  return x.t * gen::bits_per_step(x.beta1, x.beta2) <= gen::most_exact_bits;
}

/// The scalar to about 50 bits, or NaN. It only sorts cases into classes, and is far cheaper than the model.
double estimate(const Corrected& x) {
  const auto gap = [&](const Rational& beta) {
    const double rest = Rational(1 - beta).get_d();
    return rest < 1e-300 ? NAN : -std::expm1(static_cast<double>(x.t) * std::log1p(-rest));
  };
  return x.scale.get_d() * std::sqrt(gap(x.beta2)) / gap(x.beta1);
}

/// The word before a midpoint that the scalar is within about 2^-44 of.
std::optional<Word> close_midpoint(const Corrected& x) {
  const double value = estimate(x);
  if (!(value > 0x1p-151 && value < 0x1p128)) return std::nullopt;
  const int place = std::max(std::ilogb(value) - 23, -149);
  double whole = 0;
  if (std::abs(std::modf(std::ldexp(value, -place), &whole) - 0.5) > std::ldexp(value, -place - 44))
    return std::nullopt;
  return static_cast<Word>(place + 149) * smallest_normal + static_cast<Word>(whole);
}

enum class Closeness : std::uint8_t { far, near_tie, tie };

Closeness closeness(const Corrected& x) {
  const std::optional<Word> word = close_midpoint(x);
  if (!word) return Closeness::far;
  return has_small_powers(x) && Square(x).against_midpoint_after(*word) == 0 ? Closeness::tie
                                                                             : Closeness::near_tie;
}

InputClass closeness_class(std::string name, std::size_t output, Closeness wanted) {
  return {std::move(name), [=](const Call& call) { return closeness(scalar_of(call, output)) == wanted; }};
}

InputClass size_class(std::string name, std::size_t output, double low, double high) {
  return {std::move(name), [=](const Call& call) {
            const double value = estimate(scalar_of(call, output));
            return value > low && value < high;
          }};
}

/// Whether the square's root rounds to the word.
void expect_nearest(Probe& subject, std::size_t output, Word word, const Square& square) {
  expect_of(subject, output, word <= infinity, "is negative or NaN");
  if (word > infinity) return;
  const int least = word % 2 == 0 ? 0 : 1;
  expect_of(subject, output, word == 0 || square.against_midpoint_after(word - 1) >= least,
            "is too large: the true value rounds to a lower float32");
  expect_of(subject, output, word == infinity || square.against_midpoint_after(word) <= -least,
            "is too small: the true value rounds to a higher float32");
}

void check_nearest(Probe& subject, const Call& call) {
  const Words words = words_of(subject, call);
  for (const std::size_t output : {step_size, epsilon}) {
    expect_nearest(subject, output, words[output], Square(scalar_of(call, output)));
  }
}

void check_interval(Probe& subject, const Call& call) {
  const Words words = words_of(subject, call);
  for (const std::size_t output : {step_size, epsilon}) {
    const auto [low, high] = oracle::adam::document_interval(scalar_of(call, output), 64);
    expect_of(subject, output, low <= words[output], "is below the document's interval");
    expect_of(subject, output, words[output] <= high, "is above the document's interval, negative or NaN");
  }
}

void check_doubling(Probe& subject, const Call& call) {
  Call doubled = call;
  doubled.get<Rational>("lr") *= 2;
  const Words before = words_of(subject, call);
  const Words after = words_of(subject, std::move(doubled));
  expect_of(subject, step_size, after[step_size] == std::min(before[step_size] + smallest_normal, infinity),
            "did not double with the rate");
  expect_of(subject, epsilon, after[epsilon] == before[epsilon], "changed with the rate");
}

void check_epsilon_grows(Probe& subject, const Call& call) {
  const Index t = call.index("t");
  Word earlier = words_of(subject, call)[epsilon];
  for (const Index later : {t + 1, 2 * t + 1}) {
    const Word word = words_of(subject, at_step(call, std::min(later, max_adam_step)))[epsilon];
    expect_of(subject, epsilon, word <= infinity, "is negative or NaN");
    expect_of(subject, epsilon, earlier <= word, "fell as t grew");
    earlier = word;
  }
}

Corrected uncorrected(const Rational& scale) {
  static const Rational zero;
  return {scale, zero, zero, 1};
}

bool is_settled(const Call& call) {
  const auto vanishes = [&](const Rational& beta) {
    return call.index("t") * (1 - beta) >= gen::settled_after;
  };
  const auto is_clear = [](const Rational& scale) {
    const std::optional<Word> word = close_midpoint(uncorrected(scale));
    return !word || abs(scale - gen::midpoint_after(*word)) > (scale >> 60);
  };
  return is_valid(call) && vanishes(call.rational("beta1")) && vanishes(call.rational("beta2")) &&
         is_clear(call.rational("lr")) && is_clear(call.rational("eps"));
}

void check_limit(Probe& subject, const Call& call) {
  const Words words = words_of(subject, call);
  for (const std::size_t output : {step_size, epsilon}) {
    expect_nearest(subject, output, words[output], Square(uncorrected(scalar_of(call, output).scale)));
  }
}

void check_steps_in_order(Probe& subject, const Call& call) {
  const Index first = call.index("t");
  const Index from_the_start = call == gen::adam_defaults() ? 1000 : 6;
  const Index last = first == 1 ? from_the_start : std::min(first + 2, max_adam_step);
  for (Index t = first; t <= last; ++t) subject.conforms(at_step(call, t));
}

std::vector<Route> route(Check check, gen::Predicate applies = {}) {
  return {{{&op::adam_scalars}, std::move(check), std::move(applies)}};
}

InputClass argument_class(const char* name, const char* relation, bool (*holds)(const Rational&)) {
  return {std::string(name) + relation, [=](const Call& call) { return holds(call.rational(name)); }};
}

}  // namespace

Laws adam_scalars() {
  const Source both = derived(document::adam, "momentCorrectedStepSizeWord, momentScaledEpsilonWord");
  const InputClass first_step{"t == 1", [](const Call& call) { return call.index("t") == 1; }};
  const InputClass late_step{"t >= 10^6", [](const Call& call) { return call.index("t") >= 1'000'000; }};
  const std::vector<InputClass> roundings{
      closeness_class("the step size is a tie", step_size, Closeness::tie),
      closeness_class("the step size is near a tie", step_size, Closeness::near_tie),
      closeness_class("epsilon is a tie", epsilon, Closeness::tie),
      size_class("the step size is subnormal", step_size, 0x1p-149, 0x1.fp-127),
      size_class("the step size overflows", step_size, 0x1.01p128, HUGE_VAL),
      first_step};
  const auto is_zero_number = [](const Rational& x) { return x == 0; };
  const std::vector<InputClass> extremes{late_step,
                                         {"lr is a midpoint and t >= 10^6",
                                          [](const Call& call) {
                                            const Rational& lr = call.rational("lr");
                                            return call.index("t") >= 1'000'000 &&
                                                   mpz_popcount(lr.get_den_mpz_t()) == 1 &&
                                                   closeness(uncorrected(lr)) == Closeness::tie;
                                          }},
                                         argument_class("lr", " == 0", is_zero_number),
                                         argument_class("beta1", " == 0", is_zero_number),
                                         argument_class("beta2", " == 0", is_zero_number),
                                         argument_class("eps", " == 0", is_zero_number)};

  Laws laws;
  add_operation_laws(
      laws, {.source = both,
             .cells = "The step size is lr * sqrt(1 - beta2^t) / (1 - beta1^t) and epsilon is eps * sqrt(1 - "
                      "beta2^t), each the true real value rounded once.",
             .valid = gen::adam_calls(),
             .needs = joined(roundings, extremes),
             .refusals = "t = 0, a beta outside [0, 1), and a negative lr or eps are invalid-argument.",
             .invalid = gen::invalid_adam_calls(),
             .kinds = {Refusal::invalid_argument}});
  // All of them have one kind of refusal, so the kind alone would not show that each was tried.
  std::vector<InputClass>& faults = laws.back().needs;
  faults.push_back({"t == 0", [](const Call& call) { return call.index("t") == 0; }});
  for (const char* name : {"lr", "beta1", "beta2", "eps"}) {
    faults.push_back(argument_class(name, " < 0", [](const Rational& x) { return x < 0; }));
  }
  for (const char* name : {"beta1", "beta2"}) {
    faults.push_back(argument_class(name, " == 1", [](const Rational& x) { return x == 1; }));
    faults.push_back(argument_class(name, " > 1", [](const Rational& x) { return x > 1; }));
  }

  const auto is_exact = [](const Call& call) {
    return is_valid(call) && has_small_powers(scalar_of(call, step_size));
  };
  const std::string small_powers = "The exact powers of the betas have up to about 8,192 bits.";
  const InputClass normal = size_class("the step size is normal", step_size, 0x1.01p-126, 0x1.ffp127);
  laws.insert(
      laws.end(),
      {{.name = "adam_nearest",
        .source = both,
        .says = "Each scalar's true square lies between the squares of the midpoints on either side of its "
                "value, "
                "and on one of them only if its last bit is 0.",
        .restriction = small_powers,
        .cases = gen::adam_calls_with_small_powers(),
        .premise = is_exact,
        .needs = roundings,
        .routes = route(check_nearest)},
       {.name = "adam_interval_encloses",
        .source = derived(document::adam, "momentScaledRootWord"),
        .says = "Each scalar lies between the values that the ends of the document's interval round to, and "
                "so is "
                "that value where they agree.",
        .restriction = small_powers + " The root's scale, which the document imports, is taken as 2^64.",
        .cases = gen::adam_calls_with_small_powers(),
        .premise = is_exact,
        .needs = roundings,
        .routes = route(check_interval)},
       {.name = "adam_rate_doubles",
        .source = derived(document::adam, "momentCorrectedStepSizeWord"),
        .says = "Doubling the rate doubles a step size above the smallest normal, and leaves epsilon alone.",
        .restriction = "Step sizes at the very ends of the normal range, and betas within 1e-300 of 1, are "
                       "left to adam_nearest.",
        .cases = gen::adam_calls(),
        .premise =
            [](const Call& call) {
              return is_valid(call) && mpz_sizeinbase(call.rational("lr").get_num_mpz_t(), 2) < 4096;
            },
        .needs = {normal, first_step, late_step},
        .routes = route(check_doubling, normal.holds)},
       {.name = "adam_epsilon_never_falls",
        .source = derived(document::adam, "momentScaledEpsilonWord"),
        .says = "Epsilon never falls as t grows.",
        .restriction = "Each case compares t, t + 1 and 2t + 1.",
        .cases = gen::adam_calls(),
        .premise = is_valid,
        .needs = {first_step, late_step},
        .routes = route(check_epsilon_grows)},
       {.name = "adam_limit",
        .source = both,
        .says =
            "Once t * (1 - beta) reaches 45 for both betas, the scalars are lr and eps rounded, if each is "
            "more than 2^-60 of itself from any midpoint.",
        .cases = gen::settled_adam_calls(),
        .premise = is_settled,
        .needs = {late_step,
                  {"t == 10^9", [](const Call& call) { return call.index("t") == max_adam_step; }}},
        .routes = route(check_limit)},
       {.name = "adam_steps_in_order",
        .source = both,
        .says = "The scalars are right at each of t, t + 1, t + 2 and so on, asked in that order.",
        .restriction = "A run has 3 steps, or 6 from t = 1, or 1,000 from t = 1 with Adam's defaults.",
        .cases = gen::adam_starts(),
        .premise = is_valid,
        .needs = {first_step, late_step},
        .routes = route(check_steps_in_order)}});
  return laws;
}

}  // namespace kernlaw::laws
