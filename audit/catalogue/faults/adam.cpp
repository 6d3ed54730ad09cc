#include <cmath>

#include "audit/catalogue/faults/parts.hpp"

namespace kernlaw::faults {
namespace {

/// beta1^t and beta2^t.
struct Powers {
  float first = 1;
  float second = 1;
};

Powers powers_in_float32(const Invocation& call, Index t) {
  const auto power = [&](std::string_view beta) {
    // The rounded power of the rounded beta, which does not depend on the quality of a library's powf.
    const double rounded_beta = static_cast<float>(call.rational(beta).get_d());
    return static_cast<float>(std::pow(rounded_beta, static_cast<double>(t)));
  };
  return {power("beta1"), power("beta2")};
}

void answer_from(const Invocation& call, Powers powers) {
  const double root = std::sqrt(1.0 - powers.second);
  *call.results[0].data = static_cast<float>(call.rational("lr").get_d() * root / (1.0 - powers.first));
  *call.results[1].data = static_cast<float>(call.rational("eps").get_d() * root);
}

void leave_epsilon_unscaled(const Invocation& call) {
  const float step_size = *call.results[0].data;
  right(with(call, "beta2", Rational(0)));
  *call.results[0].data = step_size;
}

class RunningPowers {
 public:
  void operator()(const Invocation& call) {
    const Index t = call.index("t");
    if (last_t_ == t - 1) {
      const Powers betas = powers_in_float32(call, 1);
      powers_ = {powers_.first * betas.first, powers_.second * betas.second};
      answer_from(call, powers_);
    } else {
      powers_ = powers_in_float32(call, t);
    }
    last_t_ = t;
  }

 private:
  std::optional<Index> last_t_;
  Powers powers_;
};

Witness defaults_at(Index t) {
  return witness(op::adam_scalars, Rational(1, 1000), Rational(9, 10), Rational(999, 1000),
                 Rational(1, 100'000'000), t);
}

void divide_epsilon(const Invocation& call) {
  const double eps = call.rational("eps").get_d();
  float& epsilon = *call.results[1].data;
  if (epsilon != 0) epsilon = static_cast<float>(eps * (eps / epsilon));
}

/// Takes a second call at one t for the next step, as an optimiser with a counter of its own would.
class OwnCounter {
 public:
  void operator()(const Invocation& call) {
    const Index t = call.index("t");
    repeats_ = last_t_ == t ? repeats_ + 1 : 0;
    last_t_ = t;
    if (repeats_ > 0) right(with(call, "t", std::min(t + repeats_, max_adam_step)));
  }

 private:
  Index last_t_ = 0;
  Index repeats_ = 0;
};

}  // namespace

Faults adam_faults() {
  return {
      {"adam-float32-powers", "The betas and their powers are rounded to float32.", &op::adam_scalars,
       spoiled([](const Invocation& call) { answer_from(call, powers_in_float32(call, call.index("t"))); }),
       defaults_at(1)},
      {"adam-step-off-by-one", "The powers are those of step t + 1.", &op::adam_scalars,
       spoiled([](const Invocation& call) {
         right(with(call, "t", std::min(call.index("t") + 1, max_adam_step)));
       }),
       defaults_at(1)},
      {"adam-epsilon-not-scaled", "Epsilon is given back without its bias correction.", &op::adam_scalars,
       spoiled(leave_epsilon_unscaled), defaults_at(1)},
      {"adam-cached-power", "A running power in float32 is used whenever t is one more than last time.",
       &op::adam_scalars, spoiled(RunningPowers{}), in_turn(defaults_at(1), defaults_at(2))},
      {"adam-results-swapped", "The step size and epsilon change places.", &op::adam_scalars,
       spoiled([](const Invocation& call) { std::swap(*call.results[0].data, *call.results[1].data); }),
       defaults_at(1)},
      {"adam-epsilon-divided", "Epsilon is divided by its bias correction.", &op::adam_scalars,
       spoiled(divide_epsilon), defaults_at(1)},
      {"adam-counts-own-steps", "A second call at one t is taken for the next step.", &op::adam_scalars,
       spoiled(OwnCounter{}), in_turn(defaults_at(1), defaults_at(1))},
  };
}

}  // namespace kernlaw::faults
