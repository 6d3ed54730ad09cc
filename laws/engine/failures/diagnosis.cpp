#include "laws/engine/failures/diagnosis.hpp"

#include <fmt/format.h>

#include "core/limits.hpp"
#include "core/room.hpp"
#include "core/text.hpp"
#include "laws/engine/failures/cast_advice.hpp"
#include "laws/engine/pass_rule.hpp"
#include "oracle/accuracy/formula_kernel.hpp"

namespace kernlaw {
namespace {

bool holds_one_of(Freedoms set, const std::vector<Freedoms>& subsets) {
  return std::ranges::any_of(subsets, [set](Freedoms subset) { return (subset & ~set) == 0; });
}

/// A coarse freedom admits much of what several harmless ones do together. The coarsest come first.
constexpr std::array coarse_freedoms{freedom::half_overflow, freedom::half_sums,   freedom::fp8_sums,
                                     freedom::half_steps,    freedom::approx_tanh, freedom::half_flush,
                                     freedom::truncate,      freedom::tf32};

constexpr Freedoms half_roundings = freedom::half_steps | freedom::half_sums | freedom::half_overflow;

bool is_preferred(Freedoms a, Freedoms b) {
  for (const Freedoms coarse : coarse_freedoms) {
    if ((a & coarse) != (b & coarse)) return (b & coarse) != 0;
  }
  if (std::popcount(a) != std::popcount(b)) return std::popcount(a) < std::popcount(b);
  return std::countr_zero(a & ~b) < std::countr_zero(b & ~a);
}

/// Whether the answer is a refusal that `refuse-unusual` permits, which leaves every tensor as it was.
bool refuses_unusual_call(const Call& call, const oracle::Model& model, const Outcome& answer) {
  if (!answer.refusal || !model.unusual) return false;
  std::size_t count = 0;
  bool is_unchanged = true;
  for_each_tensor(call, [&](const Tensor& before, bool written) {
    if (!written) return;
    is_unchanged = is_unchanged && count < answer.tensors.size() &&
                   answer.tensors[count].shape == before.shape && answer.tensors[count].cells == before.cells;
    ++count;
  });
  return is_unchanged && count == answer.tensors.size();
}

/// `tf32` acts on any sum of products, but is the cause only where a matrix unit could be at work.
Freedoms widest_given(Freedoms relevant, Freedoms allowed) {
  return (all_freedoms & ~freedom::tf32) | relevant | allowed;
}

/// Most lossy freedoms permit so much that many faults pass under them, so only they have their fit tested.
template <class Judge>
Fit fit_under(const Judge& judge, Freedoms allowed, Freedoms further) {
  if ((further & fault_hiding_freedoms) == 0) return Fit::good;
  return judge.fit(allowed | (further & ~fault_hiding_freedoms), allowed | further);
}

/// For a given answer that lies within its intervals, of which `cells` has each result's counts.
void weigh_both_laws(const Call& call, const Outcome& answer, const std::vector<oracle::Accuracy>& cells,
                     Freedoms allowed, AcceptedSumError accepted, AnswerVerdict& verdict) {
  std::vector<oracle::Accuracy> by_model;
  const bool may_matter = accepted == AcceptedSumError::usual
                              ? !cells.empty()
                              : std::ranges::any_of(cells, &oracle::Accuracy::is_mostly_blunt);
  // A kernel may spread a NaN of its input to any cell.
  if (may_matter && oracle::accuracy::applies_to(*call.operation) && !has_stray_nan(call)) {
    const oracle::Model model = oracle::model_of(call, oracle::Criterion::accuracy);
    Comparison comparison(call, model, answer);
    std::vector<Failure> failures = comparison.failures(allowed, true);
    if (failures.empty()) by_model = comparison.accuracy();
    if (accepted == AcceptedSumError::worst_case) failures.clear();
    for (Failure& failure : failures) verdict.inaccurate_results.push_back(std::move(failure.message));
  }
  std::vector<Grounds> grounds;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const bool by_accuracy = !by_model.empty() && !by_model[i].is_mostly_blunt();
    grounds.push_back({output_name(call, i), !cells[i].is_mostly_blunt(), by_accuracy});
    verdict.accuracy += cells[i];
    verdict.unjudged_cells +=
        std::min(cells[i].not_judged, by_accuracy ? by_model[i].not_judged : UINT64_MAX);
    if (cells[i].is_mostly_blunt() && !by_accuracy)
      verdict.blunt_results.push_back(output_name(call, i) + ": " + accuracy_in_words(cells[i]));
  }
  if (!by_model.empty()) verdict.grounds = grounds_in_words(grounds);
}

}  // namespace

Freedoms widest_freedoms(const Probe& probe, Freedoms allowed) {
  return widest_given(probe.relevant_freedoms(), allowed);
}

Fit fit_of(const Probe& probe, Freedoms allowed, Freedoms further) {
  return fit_under(probe, allowed, further);
}

std::string cause_in_words(const Cause& cause) {
  const std::string names = join(names_of(cause.permitted_by), " and ");
  if (cause.explained_by() != freedom::none) return "explained by " + names;
  std::string unexplained = "no freedom explains it";
  if ((cause.permitted_by & freedom::half_overflow) != 0)
    return unexplained + "\nIf a step overflowed float16, only " + names +
           " would permit that, and it would hide other faults there.";
  if (!cause.is_permitted() || cause.fit == Fit::gross) return unexplained;
  return unexplained + "\nUnder " + names +
         " it would be inconclusive: that permits these cells, but a fault could give them as well.";
}

std::string with_lines(std::string advice, const oracle::Model& model, Freedoms freedoms) {
  constexpr std::size_t most_lines = 3;
  std::vector<std::string> lines;
  Freedoms acting = freedom::none;
  // The lossy freedoms have the higher bits, and their lines matter more.
  for (Freedoms rest = freedoms; rest != freedom::none; rest ^= std::bit_floor(rest)) {
    for (const auto& output : model.outputs) {
      for (std::string& line : output->lines_using(std::bit_floor(rest))) {
        acting |= std::bit_floor(rest);
        if (lines.size() <= most_lines && std::ranges::count(lines, line) == 0)
          lines.push_back(std::move(line));
      }
    }
  }
  if (lines.empty()) return advice;
  if (lines.size() > most_lines) lines.back() = "and elsewhere";
  return fmt::format("{}{}In the reference, {} would act at {}", advice, advice.empty() ? "" : "\n",
                     join(names_of(acting), " and "), join(lines, ", "));
}

std::vector<Freedoms> Explanations::least_of(std::vector<Freedoms> sets) {
  // In numeric order, every subset of a set comes before it.
  std::ranges::sort(sets);
  std::vector<Freedoms> least;
  for (const Freedoms set : sets) {
    if (set <= all_freedoms && !holds_one_of(set, least)) least.push_back(set);
  }
  return least;
}

void Explanations::add(const Explanations& other) {
  std::vector<Freedoms> unions;
  for (const Freedoms own : least_) {
    for (const Freedoms others : other.least_) unions.push_back(own | others);
  }
  least_ = least_of(std::move(unions));
}

bool Explanations::add(const std::function<bool(Freedoms)>& passes, Freedoms relevant, Freedoms allowed) {
  if (!passes(widest_given(relevant, allowed))) {
    least_.clear();
    return false;
  }
  // A set of freedoms passes if any subset of it does.
  const Freedoms useful = relevant & ~allowed;
  std::vector<Freedoms> passing;
  std::set<Freedoms> failing{freedom::none};
  const auto explains = [&](Freedoms set) {
    const Freedoms used = set & useful;
    if (holds_one_of(used, passing)) return true;
    if (failing.contains(used) || !passes(allowed | used)) {
      failing.insert(used);
      return false;
    }
    passing.push_back(used);
    return true;
  };
  std::vector<Freedoms> viable;
  for (const Freedoms base : least_) {
    // Goes through every subset of the freedoms that could be added, in numeric order.
    const Freedoms spare = useful & ~base;
    Freedoms added = freedom::none;
    do {
      if (!holds_one_of(base | added, viable) && explains(base | added)) viable.push_back(base | added);
      if (added == freedom::none && holds_one_of(base, viable)) break;
      added = (added - spare) & spare;
    } while (added != freedom::none);
  }
  least_ = least_of(std::move(viable));
  return true;
}

Cause Explanations::add(const Property& property, Probe& probe, const Call& input, Freedoms allowed,
                        Failure& failure) {
  const auto passes = [&](Freedoms freedoms) { return !property.fails_under(probe, input, freedoms); };
  if (add(passes, probe.relevant_freedoms(), allowed)) {
    // Once an earlier case is permitted by no freedom, which ones permit this case is of no interest.
    if (least_.empty()) return {widest_freedoms(probe, allowed) & ~allowed};
    return {smallest(), fit_of(probe, allowed, smallest())};
  }
  failure = property.check_again(probe, input, widest_freedoms(probe, allowed)).failure.value_or(failure);
  return {};
}

Freedoms Explanations::smallest() const {
  std::vector<Freedoms> sets = least_;
  // Drops the sets that have all of `doubtful`, if some set has all of `wanted` and none of `unwanted`.
  const auto drop = [&](Freedoms doubtful, Freedoms wanted, Freedoms unwanted) {
    if (std::ranges::any_of(sets, [&](Freedoms set) { return (set & (wanted | unwanted)) == wanted; }))
      std::erase_if(sets, [&](Freedoms set) { return (set & doubtful) == doubtful; });
  };
  // An eager sigmoid whose exp overflows float16 gives 0 far below 0, as one that is made of a tanh may.
  drop(freedom::approx_tanh | freedom::half_steps, freedom::none, freedom::approx_tanh);
  // The model kernel's noise under `tf32` covers a hardware tanh too, so the narrower account goes first.
  drop(freedom::tf32, freedom::approx_tanh, freedom::tf32 | half_roundings);
  return sets.empty() ? freedom::none : std::ranges::min(sets, is_preferred);
}

AnswerVerdict judge_answer(const Call& call, const Outcome& answer, Freedoms allowed,
                           AcceptedSumError accepted) {
  const oracle::Model model = oracle::model_of(call);
  for (const auto& output : model.outputs) output->is_given = true;
  for (const Shape& shape : model.output_shapes()) require_room(cell_count(shape), "the result");
  const bool may_refuse = refuses_unusual_call(call, model, answer);
  if (may_refuse && (allowed & freedom::refuse_unusual) != 0) return {};
  if (answer.refusal.has_value() == model.refused() && answer.tensors.size() != model.outputs.size()) {
    const std::string message =
        fmt::format("the answer holds {} tensors, and should hold {}{}", answer.tensors.size(),
                    model.outputs.size(), answer.refusal ? ": those that the call would update" : "");
    return {{Failure{FailureKind::wrong_shape, message}}};
  }
  Comparison comparison(call, model, answer);
  AnswerVerdict verdict{comparison.failures(allowed, true)};
  if (verdict.failures.empty()) {
    if (accepted == AcceptedSumError::usual) verdict.unusual_sums = comparison.unusual_sums();
    // An unusual sum is inconclusive already, and the model kernel would need all its runs to say so again.
    if (verdict.unusual_sums.empty())
      weigh_both_laws(call, answer, comparison.accuracy(), allowed, accepted, verdict);
    return verdict;
  }
  const Freedoms relevant = oracle::relevant_freedoms(model);
  if (comparison.is_beyond_explaining(allowed, widest_given(relevant, allowed))) return verdict;
  const auto passes = [&](Freedoms freedoms) {
    return (may_refuse && (freedoms & freedom::refuse_unusual) != 0) || !comparison.first_kind(freedoms);
  };
  Explanations explanations;
  // A large answer is slow to judge under `half-sums`, which is not named if a milder freedom will do.
  const Freedoms milder = relevant & ~half_roundings;
  const bool milder_will_do = (milder & freedom::half_flush) != 0 && passes(allowed | milder);
  explanations.add(passes, milder_will_do ? milder : relevant, allowed);
  const Freedoms further = explanations.smallest();
  verdict.cause = {further, fit_under(comparison, allowed, further)};
  if (verdict.cause.explained_by() != freedom::none) {
    const AnswerVerdict wider = judge_answer(call, answer, allowed | further, accepted);
    if (wider.is_inconclusive()) verdict.cause.fit = Fit::blunt;
  }
  CastAdvice casts(call, allowed, verdict.cause);
  casts.keep_those_that_pass(call, answer);
  verdict.advice = with_lines(casts.text(), model, verdict.cause.explained_by());
  return verdict;
}

}  // namespace kernlaw
