#include "laws/engine/failures/footprint.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "core/word.hpp"
#include "laws/engine/failures/range_advice.hpp"

namespace kernlaw {
namespace {

/// The facts about one failure that a mark may test.
struct FailureFacts {
  Index input_cells = 0;
  float input_magnitude = 0;
  std::vector<const Mismatch*> mismatches{};
  /// The value in the stored case's shown wrong cell.
  Word stored_value = 0;
  /// A mark's threshold is this many times as strict.
  double margin = 1;
};

struct Mark {
  std::string name;
  MarkKind kind;
  std::function<bool(const FailureFacts&)> holds;
  /// Whether a wrong cell in a tensor of this shape could lack the mark. If this is empty, it always could.
  std::function<bool(const Shape&)> could_lack{};
  /// The mark has a threshold, which FailureFacts::margin makes stricter.
  bool has_margin = false;
};

/// holds(sighting, mismatch) gives the test of one wrong position.
template <class Holds>
std::function<bool(const FailureFacts&)> in_every_wrong_cell(Holds holds) {
  return [holds](const FailureFacts& seen) {
    return !seen.mismatches.empty() && std::ranges::all_of(seen.mismatches, [&](const Mismatch* mismatch) {
      return std::ranges::all_of(mismatch->wrong, holds(seen, *mismatch));
    });
  };
}

/// holds(actual, expected, sighting) tests one wrong cell.
template <class Holds>
std::function<bool(const FailureFacts&)> of_every_wrong_value(Holds holds) {
  return in_every_wrong_cell([holds](const FailureFacts& seen, const Mismatch& mismatch) {
    return [&](Index at) { return holds(mismatch.actual.cells[at], mismatch.expected.cells[at], seen); };
  });
}

/// A way to count along a tensor: position / stride % extent.
struct Direction {
  const char* noun;
  Index (*stride)(const Shape&);
  Index (*extent)(const Shape&);
};

Index unit_stride(const Shape& /*shape*/) { return 1; }
Index all_cells(const Shape& shape) { return cell_count(shape); }
Index column_count(const Shape& shape) { return shape.empty() ? 1 : shape.back(); }
Index row_count(const Shape& shape) { return shape.size() < 2 ? 1 : shape[shape.size() - 2]; }

void add_places(std::vector<Mark>& marks, const Direction& along) {
  for (const bool is_last : {false, true}) {
    for (const Index depth : {1, 8, 64}) {
      const auto holds = [=](const FailureFacts&, const Mismatch& mismatch) {
        return [=, extent = along.extent(mismatch.actual.shape),
                stride = along.stride(mismatch.actual.shape)](Index position) {
          const Index place = position / stride % extent;
          return (is_last ? extent - 1 - place : place) < depth;
        };
      };
      marks.push_back({fmt::format("in the {} {}", is_last ? "last" : "first",
                                   depth == 1 ? along.noun : fmt::format("{} {}s", depth, along.noun)),
                       MarkKind::decisive, in_every_wrong_cell(holds),
                       [=](const Shape& shape) { return along.extent(shape) >= 2 * depth; }});
    }
  }
}

bool is_within_share(Word actual, Word expected, double share) {
  return std::abs(double{float_of(actual)} - float_of(expected)) <= std::abs(float_of(expected)) * share;
}

double ulps_between(Word a, Word b, Element dtype) {
  const auto place_of = [dtype](Word word) {
    const double size = bits_from_word(magnitude(word), dtype);
    return has_sign(word) ? -size : size;
  };
  return is_nan(a) || is_nan(b) ? HUGE_VAL : std::abs(place_of(a) - place_of(b));
}

bool is_same_wrong_value(Word a, Word b) { return same_number(a, b) || (is_zero(a) && is_zero(b)); }

void add_values(std::vector<Mark>& marks) {
  using enum MarkKind;
  const auto add = [&](const char* name, MarkKind kind, auto holds) -> Mark& {
    return marks.emplace_back(Mark{name, kind, of_every_wrong_value(holds)});
  };
  add("gives zero", symptom, [](Word actual, Word, auto&) { return is_zero(actual); });
  add("gives NaN", symptom, [](Word actual, Word, auto&) { return is_nan(actual); });
  add("never written", symptom, [](Word actual, Word, auto&) { return actual == poison_word; });
  add("off by under 1%", symptom,
      [](Word actual, Word expected, auto&) { return is_within_share(actual, expected, 0.01); });
  add("should be NaN", decisive, [](Word, Word expected, auto&) { return is_nan(expected); });
  add("should be infinite", decisive, [](Word, Word expected, auto&) { return is_infinite(expected); });
  add("should be zero", decisive, [](Word, Word expected, auto&) { return is_zero(expected); });
  add("should be zero or subnormal", decisive,
      [](Word, Word expected, auto&) { return magnitude(expected) < smallest_normal; });
  add("gives the stored value", symptom, [](Word actual, Word, const FailureFacts& seen) {
    return is_same_wrong_value(actual, seen.stored_value);
  });
  add("off by under half", symptom, [](Word actual, Word expected, const FailureFacts& seen) {
    return is_within_share(actual, expected, 0.5 / seen.margin);
  }).has_margin = true;

  const auto is_a_rounding_off = [](const FailureFacts& seen, const Mismatch& mismatch) {
    return [&mismatch, most = 4 / seen.margin](Index at) {
      return ulps_between(mismatch.actual.cells[at], mismatch.expected.cells[at], mismatch.actual.element) <=
             most;
    };
  };
  marks.push_back({.name = "off by at most 4 steps of its type",
                   .kind = decisive,
                   .holds = in_every_wrong_cell(is_a_rounding_off),
                   .has_margin = true});

  const auto is_not_far_too_large = [](const FailureFacts& seen, const Mismatch& mismatch) {
    double total = 0;
    for (const Word cell : mismatch.expected.cells) total += is_finite(cell) ? std::abs(float_of(cell)) : 0;
    return [&cells = mismatch.actual.cells, most = 4 * total / seen.margin](Index at) {
      return !is_finite(cells[at]) || std::abs(float_of(cells[at])) <= most;
    };
  };
  marks.push_back({.name = "gives no number far too large",
                   .kind = rough_symptom,
                   .holds = in_every_wrong_cell(is_not_far_too_large),
                   .has_margin = true});
}

void add_inputs(std::vector<Mark>& marks) {
  for (const int power : {5, 12, 24, 48}) {
    const auto holds = [power](const FailureFacts& seen) {
      return seen.input_magnitude >= std::ldexp(seen.margin, power);
    };
    marks.push_back({.name = fmt::format("a cell of 2^{} or more", power),
                     .kind = MarkKind::input_values,
                     .holds = holds,
                     .has_margin = true});
  }
  for (const int power : {2, 4, 7, 9, 12}) {
    const auto holds = [power](const FailureFacts& seen) {
      return static_cast<double>(seen.input_cells) >= std::ldexp(seen.margin, power);
    };
    marks.push_back({.name = fmt::format("{} cells or more", 1 << power),
                     .kind = MarkKind::input_size,
                     .holds = holds,
                     .has_margin = true});
  }
}

/// A shard's report stores marks by their bit numbers, so a new mark must go last.
const std::vector<Mark>& all_marks() {
  static const std::vector<Mark> all = [] {
    std::vector<Mark> marks{{"in one tensor", MarkKind::rough_symptom,
                             [](const FailureFacts& seen) { return seen.mismatches.size() == 1; }}};
    add_places(marks, {"cell", unit_stride, all_cells});
    add_places(marks, {"column", unit_stride, column_count});
    add_places(marks, {"row", column_count, row_count});
    add_values(marks);
    add_inputs(marks);
    return marks;
  }();
  return all;
}

template <class Predicate>
Footprint marks_where(Predicate is_set) {
  Footprint footprint = 0;
  for (std::size_t bit = 0; bit < all_marks().size(); ++bit)
    footprint |= Footprint{is_set(all_marks()[bit])} << bit;
  return footprint;
}

Word shown_value(const Failure& failure) {
  return failure.mismatch ? failure.mismatch->actual.cells[failure.mismatch->shown()] : 0;
}

Footprint marks_seen(const Call& input, const Failure& failure, Word stored_value, double margin) {
  FailureFacts seen{largest_argument(input), largest_magnitude(input), {}, stored_value, margin};
  if (failure.kind == FailureKind::wrong_value && failure.mismatch) {
    seen.mismatches.push_back(&*failure.mismatch);
    for (const Mismatch& other : failure.other_mismatches) seen.mismatches.push_back(&other);
  }
  return marks_where([&](const Mark& mark) { return mark.holds(seen); });
}

Footprint marks_that_it_could_lack(const Failure& failure) {
  return marks_where([&](const Mark& mark) {
    return !mark.could_lack || (failure.mismatch && mark.could_lack(failure.mismatch->actual.shape));
  });
}

}  // namespace

Footprint marks_of_kind(MarkKind kind) {
  return marks_where([kind](const Mark& mark) { return mark.kind == kind; });
}

Footprint marks_of_input(const Call& input) { return marks_seen(input, {}, 0, 1); }

Footprint footprint_of(const Call& input, const Failure& failure, const Failure& stored) {
  return marks_seen(input, failure, shown_value(stored), 1);
}

Footprint clear_marks_of(const Call& input, const Failure& failure) {
  return marks_seen(input, failure, shown_value(failure), 2);
}

Footprint with_marks_of_case(std::optional<Footprint> own, const Call& input, const Failure& failure) {
  const Footprint clear = clear_marks_of(input, failure) & marks_that_it_could_lack(failure);
  const Footprint rough = clear & (input_marks() | footprint_named({"gives no number far too large"}));
  if (own) return *own | rough;
  // A shrunk case is small and full of zeros, so it is no evidence for marks of an exact place or of zeros.
  Footprint marks =
      rough |
      (clear & footprint_named({"gives NaN", "never written", "should be NaN", "should be infinite"}));
  if (failure.mismatch && failure.mismatch->wrong.size() > 1 && !is_zero(shown_value(failure)))
    marks |= clear & footprint_named({"gives the stored value"});
  for (const char* end : {"first", "last"}) {
    for (const char* noun : {"column", "row"}) {
      const Footprint eight = footprint_named({fmt::format("in the {} 8 {}s", end, noun)});
      if ((clear & (eight | footprint_named({fmt::format("in the {} {}", end, noun)}))) != 0) marks |= eight;
      marks |= clear & footprint_named({fmt::format("in the {} 64 {}s", end, noun)});
    }
  }
  return marks;
}

std::vector<std::string> mark_names(Footprint footprint) {
  std::vector<std::string> names;
  for (std::size_t bit = 0; bit < all_marks().size(); ++bit) {
    if ((footprint >> bit & 1U) != 0) names.push_back(all_marks()[bit].name);
  }
  return names;
}

Footprint footprint_named(const std::vector<std::string>& names) {
  const std::vector<std::string> known = mark_names(~Footprint{0});
  Footprint footprint = 0;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(known, name);
    if (found == known.end()) throw InputError(unknown_name("mark of a failure", name, known));
    footprint |= Footprint{1} << (found - known.begin());
  }
  return footprint;
}

void SharedFootprint::add(const Call& input, const Failure& failure) {
  SharedFootprint own{~clear_marks_of(input, failure), {}, shown_value(failure)};
  const Footprint could_lack = marks_that_it_could_lack(failure);
  for (std::size_t bit = 0; bit < own.evidence.size(); ++bit) own.evidence[bit] = could_lack >> bit & 1U;
  *this += own;
}

SharedFootprint& SharedFootprint::operator+=(const SharedFootprint& other) {
  lacked_by_some |= other.lacked_by_some;
  for (std::size_t bit = 0; bit < evidence.size(); ++bit) evidence[bit] += other.evidence[bit];
  if (!a_wrong_value) a_wrong_value = other.a_wrong_value;
  if (other.a_wrong_value && !is_same_wrong_value(*a_wrong_value, *other.a_wrong_value)) {
    static const Footprint same_value = footprint_named({"gives the stored value"});
    lacked_by_some |= same_value;
  }
  return *this;
}

Footprint SharedFootprint::marks(bool is_whole_run) const {
  Footprint proven = 0;
  for (std::size_t bit = 0; bit < all_marks().size(); ++bit) {
    const Index needed = is_whole_run || all_marks()[bit].has_margin ? 1 : least_evidence;
    if (evidence[bit] >= needed) proven |= Footprint{1} << bit;
  }
  return proven & ~lacked_by_some;
}

}  // namespace kernlaw
