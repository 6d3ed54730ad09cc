#include "laws/engine/failures/footprint.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/text.hpp"
#include "core/word.hpp"

namespace kernlaw {
namespace {

constexpr Index least_evidence = 8;

struct Mark {
  std::string name;
  std::function<bool(const Mismatch&, Index position)> holds;
  /// Whether a tensor of this shape has room for a wrong cell without the mark. It always has, if absent.
  std::function<bool(const Shape&)> could_lack;
};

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
      const auto holds = [=](const Mismatch& mismatch, Index position) {
        const Index extent = along.extent(mismatch.actual.shape);
        const Index place = position / along.stride(mismatch.actual.shape) % extent;
        return (is_last ? extent - 1 - place : place) < depth;
      };
      marks.push_back({fmt::format("in the {} {}", is_last ? "last" : "first",
                                   depth == 1 ? along.noun : fmt::format("{} {}s", depth, along.noun)),
                       holds, [=](const Shape& shape) { return along.extent(shape) >= 2 * depth; }});
    }
  }
}

void add_values(std::vector<Mark>& marks) {
  const auto add = [&](const char* name, bool (*holds)(Word actual, Word expected)) {
    marks.push_back({name, [holds](const Mismatch& mismatch, Index position) {
                       return holds(mismatch.actual.cells[position], mismatch.expected.cells[position]);
                     }});
  };
  add("gives zero", [](Word actual, Word) { return is_zero(actual); });
  add("gives NaN", [](Word actual, Word) { return is_nan(actual); });
  add("never written", [](Word actual, Word) { return actual == poison_word; });
  add("off by under 1%", [](Word actual, Word expected) {
    return std::abs(float_of(actual) - float_of(expected)) <= std::abs(float_of(expected)) / 100;
  });
  add("should be NaN", [](Word, Word expected) { return is_nan(expected); });
  add("should be infinite", [](Word, Word expected) { return is_infinite(expected); });
  add("should be zero", [](Word, Word expected) { return is_zero(expected); });
  add("should be zero or subnormal",
      [](Word, Word expected) { return magnitude(expected) < smallest_normal; });
}

/// The first is about the tensors and not their cells.
constexpr Footprint in_one_tensor = 1;

const std::vector<Mark>& all_marks() {
  static const std::vector<Mark> all = [] {
    std::vector<Mark> marks{{"in one tensor", [](const Mismatch&, Index) { return true; }}};
    add_places(marks, {"cell", unit_stride, all_cells});
    add_places(marks, {"column", unit_stride, column_count});
    add_places(marks, {"row", column_count, row_count});
    add_values(marks);
    return marks;
  }();
  return all;
}

Footprint footprint_of(const Mismatch& mismatch) {
  Footprint footprint = 0;
  for (std::size_t bit = 0; bit < mark_count; ++bit) {
    const auto holds = [&](Index position) { return all_marks().at(bit).holds(mismatch, position); };
    if (std::ranges::all_of(mismatch.wrong, holds)) footprint |= Footprint{1} << bit;
  }
  return footprint;
}

}  // namespace

Footprint footprint_of(const Failure& failure) {
  if (!failure.mismatch) return 0;
  Footprint footprint = footprint_of(*failure.mismatch);
  for (const Mismatch& other : failure.other_mismatches) footprint &= footprint_of(other) & ~in_one_tensor;
  return footprint;
}

std::vector<std::string> mark_names(Footprint footprint) {
  std::vector<std::string> names;
  for (std::size_t bit = 0; bit < mark_count; ++bit) {
    if ((footprint >> bit & 1U) != 0) names.push_back(all_marks()[bit].name);
  }
  return names;
}

Footprint footprint_named(const std::vector<std::string>& names) {
  const std::vector<std::string> known = mark_names(~Footprint{0});
  Footprint footprint = 0;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(known, name);
    if (found == known.end()) throw InputError(unknown_name("mark of wrong cells", name, known));
    footprint |= Footprint{1} << (found - known.begin());
  }
  return footprint;
}

void SharedFootprint::add(const Failure& failure) {
  lacked_by_some |= ~footprint_of(failure);
  for (std::size_t bit = 0; failure.mismatch && bit < mark_count; ++bit) {
    const Mark& mark = all_marks()[bit];
    if (!mark.could_lack || mark.could_lack(failure.mismatch->actual.shape)) ++evidence[bit];
  }
}

SharedFootprint& SharedFootprint::operator+=(const SharedFootprint& other) {
  lacked_by_some |= other.lacked_by_some;
  for (std::size_t bit = 0; bit < mark_count; ++bit) evidence[bit] += other.evidence[bit];
  return *this;
}

Footprint SharedFootprint::marks() const {
  Footprint proven = 0;
  for (std::size_t bit = 0; bit < mark_count; ++bit) {
    if (evidence[bit] >= least_evidence) proven |= Footprint{1} << bit;
  }
  return proven & ~lacked_by_some;
}

}  // namespace kernlaw
