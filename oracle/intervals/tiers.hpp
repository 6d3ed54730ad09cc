// The exact and fast tiers of one call, which its outputs share. Each tier keeps its cached cells until it is
// asked for with another error model.
#pragma once

#include "core/layout.hpp"
#include "core/limits.hpp"
#include "oracle/intervals/exact_tier.hpp"
#include "oracle/intervals/fast/fast_tier.hpp"

namespace kernlaw::oracle::intervals {

class Tiers {
 public:
  Tiers(const Call& call, formulas::Sizes sizes, Element element, double accepting_scale,
        std::optional<KeepingPlan> plan = {})
      : call(call),
        program(formulas::program_of(*call.operation)),
        sizes(std::move(sizes)),
        element(element),
        work(formulas::work_of(program, this->sizes)),
        accepting_scale_(accepting_scale),
        plan_(std::move(plan)) {}

  ExactTier& exact(Freedoms allowed) { return cached(exact_, {element, allowed}); }
  ExactTier& exact_values() { return cached(exact_values_, {.element = element, .scale = 0}); }

  FastTier& inner(Freedoms allowed, SumBound bound) {
    if (whole_ && whole_->bound() != bound) whole_.reset();
    return fast(whole_, {element, allowed, accepting_scale_}, bound);
  }
  FastTier& outer(Freedoms allowed) {
    return fast(whole_, {element, allowed, outer_scale}, SumBound::worst_case);
  }
  /// Neither inner nor outer: it has each error as it is, and knows which steps are exact.
  FastTier& unscaled(Freedoms allowed) { return fast(whole_, {element, allowed}, SumBound::worst_case); }
  FastTier& fast_values() { return fast(whole_, {.element = element, .scale = 0}, SumBound::worst_case); }

  /// One cell's interval in doubles, with each error times `scale`. Both ends are NaN if doubles cannot tell.
  std::pair<double, double> probe(std::size_t definition, Index position, Freedoms allowed, double scale) {
    try {
      return fast(probes_[scale == 0 ? 0 : 1], {element, allowed, scale}, SumBound::worst_case,
                  FastTier::Use::single_cells)
          .cell(definition, position);
    } catch (const InputError&) {
      // A wider interval may leave a condition undecided, and so read where the formula does not.
      return {NAN, NAN};
    }
  }

  /// One cell's inner interval under SumBound::usual_or_in_order.
  std::pair<double, double> usual_or_in_order(std::size_t definition, Index position, Freedoms allowed) {
    const ErrorModel errors{element, allowed, accepting_scale_};
    if (whole_ && plan_ && plan_->is_large()) whole_->make_room();
    return FastTier(call, sizes, errors, SumBound::usual_or_in_order, FastTier::Use::single_cells,
                    plan_ ? &*plan_ : nullptr)
        .cell(definition, position);
  }

  bool has_stray_nan() {
    if (!has_stray_nan_) has_stray_nan_ = kernlaw::has_stray_nan(call);
    return *has_stray_nan_;
  }

  const Call& call;
  const formulas::Program& program;
  const formulas::Sizes sizes;
  const Element element;
  const double work;

 private:
  template <class Tier, class... Rest>
  Tier& cached(std::optional<Tier>& tier, const ErrorModel& errors, Rest... rest) {
    if (!tier || tier->errors() != errors) tier.emplace(call, sizes, errors, rest...);
    return *tier;
  }

  FastTier& fast(std::optional<FastTier>& tier, const ErrorModel& errors, SumBound bound,
                 FastTier::Use use = FastTier::Use::whole_results) {
    if (std::optional<FastTier>& other = &tier == &whole_ ? probes_[1] : whole_;
        other && plan_ && plan_->is_large())
      other->make_room();
    return cached(tier, errors, bound, use, plan_ ? &*plan_ : nullptr);
  }

  const double accepting_scale_;
  /// Only a recording has one.
  const std::optional<KeepingPlan> plan_;
  std::optional<ExactTier> exact_;
  std::optional<ExactTier> exact_values_;
  std::optional<FastTier> whole_;
  std::array<std::optional<FastTier>, 2> probes_;
  std::optional<bool> has_stray_nan_;
};

}  // namespace kernlaw::oracle::intervals
