#pragma once

#include "kernlaw/oracle.hpp"

namespace kernlaw {

enum class FailureKind : std::uint8_t {
  wrong_value,
  wrong_shape,
  wrong_refusal,
  changed_input,
  stray_write,
  error,
  changed_mode,
  crash,
  hang,
};

inline constexpr std::array<std::string_view, 9> failure_kind_names{
    "wrong-value", "wrong-shape",  "wrong-refusal", "changed-input", "stray-write",
    "error",       "changed-mode", "crash",         "hang"};

inline std::string_view name_of(FailureKind kind) {
  return failure_kind_names[static_cast<std::size_t>(kind)];
}

/// A tensor with wrong cells, beside the right one.
struct Mismatch {
  std::string tensor;
  Tensor expected;
  Tensor actual;
  /// Row-major positions, in order. Never empty.
  std::vector<Index> wrong;
  /// What else the freedoms would have permitted in the cell that is shown.
  std::string permitted;
  /// For a formula, the cell that is furthest beyond its permitted error.
  std::optional<Index> worst{};

  Index shown() const { return worst.value_or(wrong.front()); }
};

/// How well some freedoms account for wrong cells that they permit, from best to worst.
enum class Fit : std::uint8_t {
  good,
  /// The cells are near the right ones, but the freedoms would permit far more, or seldom cost so much.
  blunt,
  /// Some cell is nothing like the right one, so the freedoms permit it only by ruling nothing out.
  gross,
};
inline constexpr std::array<std::string_view, 3> fit_names{"good", "blunt", "gross"};

/// The freedoms beyond those allowed under which a failure goes away.
struct Cause {
  /// Empty if the case fails under every freedom.
  Freedoms permitted_by = freedom::none;
  Fit fit = Fit::good;

  bool is_permitted() const { return permitted_by != freedom::none; }
  Freedoms explained_by() const { return fit == Fit::good ? permitted_by : freedom::none; }
};

/// How a case broke its law. A check throws it.
struct Failure {
  FailureKind kind = FailureKind::wrong_value;
  std::string message;
  /// The call to the subject that showed the failure, if one did.
  std::optional<Call> call;
  std::optional<Mismatch> mismatch;
  /// The case's own calls that must come just before `call`, for it to go wrong.
  std::vector<Call> before{};
  /// The later tensors of the same answer that are wrong too. They are neither shown nor stored.
  std::vector<Mismatch> other_mismatches{};
  /// A formula's cell is off by only a few times the permitted error, which shows a fault less plainly.
  bool is_near_miss = false;
  /// For an inaccurate result, its error as a multiple of the model kernel's. Otherwise 0.
  double excess = 0;
};

}  // namespace kernlaw
