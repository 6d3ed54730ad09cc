#include "laws/engine/result.hpp"

#include "core/text.hpp"

namespace kernlaw {

void Tally::count(const Verdict& verdict, Classes classes, const Probe& probe) {
  if (verdict.status == Verdict::Status::left_out) {
    ++left_out;
    return;
  }
  probe.note_answers(answers);
  if (verdict.status == Verdict::Status::passed) incidents += probe.incidents();
  if (verdict.status == Verdict::Status::declined) {
    ++declined;
    declined_classes |= classes;
    return;
  }
  ++cases;
  for (; classes != 0; classes &= classes - 1) ++reached[std::countr_zero(classes)];
}

void Tally::count_apart_as_sized() {
  sizes.cases = std::exchange(cases, 0);
  sizes.failures = std::exchange(failures, 0);
  declined = 0;
  left_out = 0;
  reached = {};
  declined_classes = 0;
}

bool Tally::has_only_blunt_calls() const {
  return std::ranges::any_of(answers.sharp_calls, [](const auto& of_operation) {
    return std::ranges::any_of(of_operation.second, [](const SharpCalls& calls) { return calls.sharp == 0; });
  });
}

void Tally::note_largest(const gen::Extents& shape) {
  const Index cells = gen::volume(shape);
  const Index most = gen::volume(largest);
  // A tie must not go to whichever came first, or the number of jobs would decide.
  if (cells > most || (cells == most && std::ranges::lexicographical_compare(largest, shape)))
    largest = shape;
}

Tally& Tally::operator+=(const Tally& other) {
  cases += other.cases;
  failures += other.failures;
  declined += other.declined;
  left_out += other.left_out;
  for (std::size_t bit = 0; bit < reached.size(); ++bit) reached[bit] += other.reached[bit];
  declined_classes |= other.declined_classes;
  explanations.add(other.explanations);
  footprint += other.footprint;
  for (std::size_t fit = 0; fit < fits.size(); ++fit) fits[fit] += other.fits[fit];
  layouts_judged |= other.layouts_judged;
  answers += other.answers;
  incidents += other.incidents;
  sizes += other.sizes;
  extents += other.extents;
  note_largest(other.largest);
  for (std::size_t kind = 0; kind < failure_kind_names.size(); ++kind) {
    not_shared[0][kind] |= other.not_shared[0][kind];
    not_shared[1][kind] |= other.not_shared[1][kind];
  }
  return *this;
}

Classes LawResult::uncovered() const {
  Classes missed = 0;
  for (unsigned bit = 0; bit < tally.reached.size(); ++bit) {
    if (tally.reached[bit] == 0) missed |= Classes{1} << bit;
  }
  return missed & required;
}

void conclude(LawResult& result) {
  Counterexample& example = *result.counterexample;
  Tally& tally = result.tally;
  example.cause.permitted_by = tally.explanations.smallest();
  if (tally.is_misfit()) example.cause.fit = std::max(example.cause.fit, Fit::blunt);
  const Classes lacked = tally.lacked_by_some(example.cause.is_permitted(), example.failure.kind);
  const Classes shared = classes_of(*result.law, example.input) & ~lacked;
  example.classes = class_names(*result.law, shared & ~Classes{gen::trait::plain});
  if (example.explained_by() != freedom::none) {
    example.footprint = 0;
  } else if (example.failure.kind == FailureKind::wrong_value) {
    const bool is_whole_run = tally.sizes.classes_that_are(SizeState::not_tried).empty();
    example.footprint =
        tally.footprint.marks(is_whole_run) & footprint_of(example.input, example.failure, example.failure);
  } else {
    example.footprint = clear_marks_of(example.input, example.failure);
  }
}

std::vector<std::string> class_names(const Law& law, Classes classes) {
  std::vector<std::string> names;
  for (; classes != 0; classes &= classes - 1) {
    const unsigned bit = std::countr_zero(classes);
    if (bit < first_own_class ? bit < gen::trait_names.size() : bit - first_own_class < law.needs.size())
      names.push_back(class_name(law, bit));
  }
  return names;
}

Classes classes_named(const Law& law, const std::vector<std::string>& names) {
  const std::vector<std::string> known = class_names(law, ~Classes{0});
  Classes classes = 0;
  for (const std::string& name : names) {
    const std::size_t place = std::ranges::find(known, name) - known.begin();
    if (place == known.size()) throw InputError(unknown_name("class of input", name, known));
    classes |=
        Classes{1} << (place < gen::trait_names.size() ? place
                                                       : place - gen::trait_names.size() + first_own_class);
  }
  return classes;
}

}  // namespace kernlaw
