// The few shapes and layouts that a subject gets if it compiles for each.
#pragma once

#include <set>

#include "laws/engine/sizes/sized_cases.hpp"

namespace kernlaw {

/// How many an operation gets, if the user has not said.
inline constexpr Index shapes_for_a_compiler = 32;

/// The shapes of one operation. All its laws share them, and each fills them with its own values.
struct ShapePool {
  std::vector<Call> small;
  std::vector<gen::PlannedCase> large;
  std::set<std::string> keys;
};

class ShapePools {
 public:
  /// The subject must outlive it.
  ShapePools(const SubjectInfo& subject, std::uint64_t seed, Index most_cells, UsersShapes shapes,
             Element element)
      : subject_(subject),
        seed_(seed),
        most_cells_(most_cells),
        shapes_(std::move(shapes)),
        element_(element) {}

  /// Chooses at most `most` shapes for an operation that the subject offers, to cover the most classes.
  void add(const Operation& operation, Index most);
  void add_every_operation(Index most);

  /// Null unless the operation was added, and has tensors whose shapes can be counted.
  const ShapePool* of(const Operation* operation) const;
  /// Whether the call may be sent. Its integers count as part of its shape, as they do for a compiler.
  bool hold(const Call& call) const;

 private:
  const SubjectInfo& subject_;
  const std::uint64_t seed_;
  const Index most_cells_;
  const UsersShapes shapes_;
  const Element element_;
  std::map<const Operation*, ShapePool> pools_;
};

}  // namespace kernlaw
