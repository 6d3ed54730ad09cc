// An operation that a user's PyTorch reference specifies. Its formula is only a heading, which says what the
// calls are. What each call must give comes from a recording of the reference on that call.
#pragma once

#include "formulas/sizes.hpp"

namespace kernlaw::formulas {

/// How the cells of one parameter are drawn.
struct CellHints {
  /// Of normal cells.
  float scale = 1;
  /// The example's cells at even steps of their order, if ordinary cells may be drawn like them.
  std::vector<float> quantiles{};
  /// No cell is nearer to 0 than this, unless it is 0.
  float least = 0;
};

/// A part of the work of a call: `steps` times the extents of `axes`, in which an axis may come twice.
struct WorkTerm {
  double steps = 0;
  std::vector<std::size_t> axes;
};

/// What the generators would otherwise read from a formula's statements.
struct Outline {
  std::vector<WorkTerm> work;
  /// The work that does not grow with any axis, such as that of calling each op from Python.
  double overhead = 0;
  /// As `matrix_products` gives them.
  std::vector<std::vector<std::size_t>> products;
  /// The numbers that the reference computes with.
  std::vector<float> numbers;
  std::size_t sums_in_a_row = 0;
  /// Whether it rounds to a quantised type.
  bool quantises = false;
};

struct Reference {
  /// The definition as stored files carry it, in JSON.
  std::string document;
  /// How the Python host calls a kernel, in JSON.
  std::string convention;
  /// For each parameter.
  std::vector<CellHints> cells;
  /// For each axis that the user did not ask to vary, its extent in the examples. Otherwise 0.
  std::vector<Index> example_extents;
  /// The arguments of the first case, unless some are described.
  std::optional<std::vector<Value>> examples;
  Outline outline;
  /// What a report should say of how the reference was taken.
  std::vector<std::string> notes;
};

/// Null unless a reference specifies the operation.
inline const Reference* reference_of(const Operation& operation) {
  return is_formula(operation) ? program_of(operation).reference.get() : nullptr;
}

}  // namespace kernlaw::formulas
