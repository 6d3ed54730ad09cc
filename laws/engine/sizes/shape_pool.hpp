// The few shapes and layouts that a subject gets under --max-shapes, since it compiles for each.
#pragma once

#include <set>

#include "laws/engine/sizes/sized_cases.hpp"

namespace kernlaw {

/// The shapes of one operation. All its laws share them, and each fills them with its own values.
struct ShapePool {
  std::vector<Call> small;
  std::vector<gen::PlannedCase> large;
  std::set<std::string> keys;
};

class ShapePools {
 public:
  /// Chooses at most `most` for each operation that the subject offers, to cover the most classes.
  ShapePools(const SubjectInfo& subject, Index most, std::uint64_t seed, Index most_cells,
             const UsersShapes& shapes, Element element);

  /// Null for an operation with no tensors, which has no shapes to count.
  const ShapePool* of(const Operation* operation) const;
  /// Whether the call may be sent. Its integers count as part of its shape, as they do for a compiler.
  bool hold(const Call& call) const;

 private:
  std::map<const Operation*, ShapePool> pools_;
};

}  // namespace kernlaw
