// A step of AdamW.
#include "audit/catalogue/formulas/entries.hpp"

namespace kernlaw::formula_kernels {
namespace {

enum class AdamFlaw : std::uint8_t { none, decay_in_gradient, old_moments, eps_uncorrected, step_off_by_one };

struct AdamScalars {
  explicit AdamScalars(const Arrays& arrays)
      : lr(arrays.scalar("lr")),
        beta1(arrays.scalar("beta1")),
        beta2(arrays.scalar("beta2")),
        eps(arrays.scalar("eps")),
        decay(arrays.scalar("weight_decay")),
        t(static_cast<double>(arrays.integer("t"))) {}

  float lr, beta1, beta2, eps, decay;
  double t;
};

/// step(p, g, m, v).
template <class Step>
void for_each_weight(const Arrays& arrays, Step step) {
  const Row p = arrays["p"].cells(), g = arrays["g"].cells(), m = arrays["m"].cells(),
            v = arrays["v"].cells();
  for (Index i = 0; i < p.size(); ++i) step(p[i], g[i], m[i], v[i]);
}

void adamw(const Arrays& arrays, AdamFlaw flaw) {
  const AdamScalars s(arrays);
  const auto t = static_cast<float>(flaw == AdamFlaw::step_off_by_one ? s.t + 1 : s.t);
  const float root = std::sqrt(1 - std::pow(s.beta2, t));
  const float step_size = s.lr * root / (1 - std::pow(s.beta1, t));
  const float eps = flaw == AdamFlaw::eps_uncorrected ? s.eps : s.eps * root;
  for_each_weight(arrays, [&](float& p, float g, float& m, float& v) {
    if (flaw == AdamFlaw::decay_in_gradient) {
      g += s.decay * p;
    } else {
      p *= 1 - s.lr * s.decay;
    }
    const float old_m = std::exchange(m, m + (1 - s.beta1) * (g - m));
    const float old_v = std::exchange(v, s.beta2 * v + (1 - s.beta2) * g * g);
    p -= flaw == AdamFlaw::old_moments ? step_size * old_m / (std::sqrt(old_v) + eps)
                                       : step_size * m / (std::sqrt(v) + eps);
  });
}

/// As torch.lerp has it: from the nearer end.
float lerp_from_nearer_end(float from, float to, float weight) {
  return weight < 0.5F ? std::fma(weight, to - from, from) : std::fma(weight - 1, to - from, to);
}

/// Its scalars are worked out in doubles, and the root of v is corrected before it meets eps.
void adamw_as_pytorch(const Arrays& arrays) {
  const AdamScalars s(arrays);
  const auto kept = static_cast<float>(1 - double{s.lr} * s.decay);
  const auto root = static_cast<float>(std::sqrt(1 - std::pow(double{s.beta2}, s.t)));
  const auto step_size = static_cast<float>(s.lr / (1 - std::pow(double{s.beta1}, s.t)));
  for_each_weight(arrays, [&](float& p, float g, float& m, float& v) {
    m = lerp_from_nearer_end(m, g, 1 - s.beta1);
    v = v * s.beta2 + (1 - s.beta2) * g * g;
    p = p * kept - step_size * m / (std::sqrt(v) / root + s.eps);
  });
}

/// The moments are weighted sums, and the decay is taken off, as in fused kernels for GPUs.
void adamw_fused(const Arrays& arrays) {
  const AdamScalars s(arrays);
  const float first_correction = 1 - std::pow(s.beta1, static_cast<float>(s.t));
  const float root = std::sqrt(1 - std::pow(s.beta2, static_cast<float>(s.t)));
  for_each_weight(arrays, [&](float& p, float g, float& m, float& v) {
    m = s.beta1 * m + (1 - s.beta1) * g;
    v = s.beta2 * v + (1 - s.beta2) * g * g;
    p -= s.lr * s.decay * p;
    p -= s.lr / first_correction * m / (std::sqrt(v) / root + s.eps);
  });
}

}  // namespace

void add_adamw(Section& section) {
  using enum AdamFlaw;
  section.plain("adamw_step", with(adamw, none));
  section.right("pytorch", "It has PyTorch's lerp, scalars in doubles, and a corrected root of v.",
                adamw_as_pytorch);
  section.right("fused", "The first moment is a weighted sum, and the decay is subtracted.", adamw_fused);
  const auto add = [&](const char* kind, const char* says, AdamFlaw flaw, float p, float g) {
    const faults::Pattern zero = tensor({1, 1}, {0});
    section.fault(kind, says, with(adamw, flaw),
                  {tensor({1, 1}, {p}), tensor({1, 1}, {g}), zero, zero, 0.5F, 0.9F, 0.999F, 1e-4F, 0.1F, 1});
  };
  add("decay-in-gradient", "The decay is added to the gradient.", decay_in_gradient, 1, 0);
  add("old-moments", "The step uses the old moments.", old_moments, 0, 1);
  add("eps-uncorrected", "eps is added to the root of v before that is corrected.", eps_uncorrected, 0,
      0x1p-10F);
  add("step-off-by-one", "The corrections are those of the next step.", step_off_by_one, 0, 1);
}

}  // namespace kernlaw::formula_kernels
