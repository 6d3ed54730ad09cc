// A law is a value: its source, its statement in words, its cases, and its checks.
#pragma once

#include <deque>

#include "generators/draw/cases.hpp"
#include "generators/draw/traits.hpp"
#include "generators/sizes/covering.hpp"
#include "generators/sizes/size_classes.hpp"
#include "laws/engine/probe.hpp"

namespace kernlaw {

namespace document {
inline constexpr std::string_view sgd = "sgd_LAWS.bend";
inline constexpr std::string_view slice = "slice_LAWS.bend";
inline constexpr std::string_view tensor = "tensor.bend";
inline constexpr std::string_view adam = "MomentCorrection.txt";
inline constexpr std::string_view bias = "parameter_gradient_certificate.bend";
inline constexpr std::string_view formulas = "formulas";
}  // namespace document

struct Source {
  std::string_view document;
  /// The definitions in that document that the law is about.
  std::string definition;
  /// The document states the law. Otherwise we derived it.
  bool stated = false;
};

inline Source stated(std::string_view document, std::string definition) {
  return {document, std::move(definition), true};
}
inline Source derived(std::string_view document, std::string definition) {
  return {document, std::move(definition), false};
}

using Check = std::function<void(Probe& subject, const Call& input)>;

/// One way to check a law. Every route that a subject offers is taken.
struct Route {
  /// The operations that the check calls. With none it checks the model, and counts for oracle and impl only.
  std::vector<const Operation*> uses;
  Check check;
  /// The cases on which the route tests the law. If this is empty, all of them.
  gen::Predicate applies;
};

struct InputClass {
  std::string name;
  gen::Predicate holds;
};

struct Law {
  std::string name;
  Source source;
  std::string says;
  /// Where the cases fall short of the domain that the source quantifies over.
  std::string restriction;
  gen::Family cases;
  /// Holds by construction for drawn cases, and is kept by shrinking. Always true if absent.
  gen::Predicate premise;
  /// The classes of input that a full run must reach: general ones, and up to 32 of the law's own.
  gen::Traits traits = 0;
  std::vector<InputClass> needs;
  std::vector<Route> routes;
  /// How many of the real sizes follow its drawn cases.
  gen::SizeDepth sizes = gen::SizeDepth::none;
  /// In place of `cases`: a user's own generator, with its own shrinks.
  std::optional<rc::Gen<gen::Case>> supplied_cases;
  /// The law relies on results that only float32 holds exactly, so it does not apply to a 16-bit type.
  bool needs_float32 = false;
  /// The law is of a user's formula, whose own rules may put some classes of input out of reach.
  bool may_miss_classes = false;
  /// What the answers to its calls are held to.
  oracle::Criterion criterion = oracle::Criterion::cells;
  /// The law draws only one case for this many of a run's, and so need reach no class of input. It keeps its
  /// real sizes.
  Index one_case_in = 1;
  /// For a law whose cases may be costly: how many a run draws if the user does not say, and the most that
  /// a round of its real sizes may cost, as gen::Geometry counts that.
  std::function<Index(const gen::Scope&)> affordable_cases{};
  Index most_sized_cost = UINT64_MAX;
  /// For a law that gets all the real sizes.
  gen::CoveringBudget covering{};
  /// The user's own example, which is case 0 whatever its size. One more case has its shapes.
  gen::Case first_case{};
};

/// Whether the law is OP_cells, the one that compares every answer of an operation with the oracle's.
bool is_cells_law(const Law& law);
/// Whether the law is OP_accuracy, which compares every answer's error with a model kernel's.
bool is_accuracy_law(const Law& law);
/// Whether it is either. A result of a formula can earn its pass by these laws alone.
inline bool judges_values(const Law& law) { return is_cells_law(law) || is_accuracy_law(law); }

/// Inner definitions, and operations that take no tensor, are of float32 alone.
bool applies_to(const Operation& operation, Element element);
bool applies_to(const Law& law, const Route& route, Element element);
bool applies_to(const Law& law, Element element);

/// "add_cells", or "add_cells[bfloat16]".
std::string label_of(const Law& law, Element element);

/// A law keeps its address when others are added.
const std::deque<Law>& all_laws();
/// Throws InputError, with the nearest name, if there is no such law.
const Law& law_named(std::string_view name);

}  // namespace kernlaw
