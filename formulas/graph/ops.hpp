// The table of ops: everything that a node of the graph can do.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace kernlaw::formulas {

/// The type of a node.
enum class Sort : std::uint8_t { value, position, condition };

enum class OpClass : std::uint8_t {
  /// It has no operands.
  leaf,
  /// Gathers a cell of the parameter or definition `Node::which`. Its operands are the positions.
  read,
  /// An operator of the language, or a node that only the front end or a pass makes.
  plain,
  /// The language calls these by name. Kernels may approximate the last two classes, and the fast tier takes
  /// the last from the C library.
  function,
  vector_math,
  library_math,
  /// Reductions. The second operand of a sum, if it has one, is added to it, and a kernel may start from
  /// that.
  extremum,
  sum,
};

// The name, the class, the sort, and the operands' sorts: value, position, condition, or ? for any.
#define KERNLAW_OPS(OP)                                                                                  \
  OP(literal, leaf, value, "")                                                                           \
  OP(scalar, leaf, value, "")                                                                            \
  OP(roundoff, leaf, value, "")                                                                          \
  OP(argument, read, value, "")                                                                          \
  OP(defined, read, value, "")                                                                           \
  /* After the position, a `pick` has a `defined` read of the first cell of each of its sources. */      \
  OP(pick, plain, value, "pv")                                                                           \
  OP(converted, plain, value, "p")                                                                       \
  /* One half of a byte of float4_e2m1fn_x2: its operands are the byte, and 0 or 1. */                   \
  OP(unpacked, plain, value, "pp")                                                                       \
  /* `cast` to a quantised type, which every kernel must do. */                                          \
  OP(quantise, plain, value, "v")                                                                        \
  /* `let` evaluates its first operand once, and each `bound` in its second stands for that. */          \
  OP(let, plain, value, "vv")                                                                            \
  OP(bound, leaf, value, "")                                                                             \
  OP(negate, plain, value, "v")                                                                          \
  OP(add, plain, value, "vv")                                                                            \
  OP(subtract, plain, value, "vv")                                                                       \
  OP(multiply, plain, value, "vv")                                                                       \
  OP(divide, plain, value, "vv")                                                                         \
  OP(square, function, value, "v")                                                                       \
  OP(abs, function, value, "v")                                                                          \
  OP(floor, function, value, "v")                                                                        \
  OP(round, function, value, "v")                                                                        \
  OP(maximum, function, value, "vv")                                                                     \
  OP(minimum, function, value, "vv")                                                                     \
  OP(cast, function, value, "v")                                                                         \
  OP(within, function, value, "vvv")                                                                     \
  OP(by_tanh, function, value, "vv")                                                                     \
  /* With conditions as its branches, `where` is one too. That is how `and`, `or` and `not` are held. */ \
  OP(where, function, value, "c??")                                                                      \
  OP(sqrt, vector_math, value, "v")                                                                      \
  OP(rsqrt, vector_math, value, "v")                                                                     \
  OP(exp, vector_math, value, "v")                                                                       \
  OP(log, library_math, value, "v")                                                                      \
  OP(log2, library_math, value, "v")                                                                     \
  OP(exp2, library_math, value, "v")                                                                     \
  OP(pow, library_math, value, "vv")                                                                     \
  OP(tanh, library_math, value, "v")                                                                     \
  OP(erf, library_math, value, "v")                                                                      \
  OP(sin, library_math, value, "v")                                                                      \
  OP(cos, library_math, value, "v")                                                                      \
  OP(max, extremum, value, "v")                                                                          \
  OP(min, extremum, value, "v")                                                                          \
  OP(sum, sum, value, "vv")                                                                              \
  OP(mean, sum, value, "vv")                                                                             \
  /* These three mean the same as `sum`, and are quicker to evaluate. See passes/sum_forms.cpp. */       \
  OP(contraction, sum, value, "vv")                                                                      \
  OP(running_sum, sum, value, "vv")                                                                      \
  OP(scatter_add, sum, value, "vv")                                                                      \
  OP(whole, leaf, position, "")                                                                          \
  OP(index, leaf, position, "")                                                                          \
  OP(extent, leaf, position, "")                                                                         \
  OP(integer, leaf, position, "")                                                                        \
  OP(stored_position, read, position, "")                                                                \
  /* The sequence that holds a position, by the offsets in the parameter `Node::which`. */               \
  OP(segment, plain, position, "p")                                                                      \
  OP(plus, plain, position, "pp")                                                                        \
  OP(minus, plain, position, "pp")                                                                       \
  OP(times, plain, position, "pp")                                                                       \
  OP(quotient, plain, position, "pp")                                                                    \
  OP(remainder, plain, position, "pp")                                                                   \
  OP(truth, leaf, condition, "")                                                                         \
  OP(flag, leaf, condition, "")                                                                          \
  OP(less, plain, condition, "??")                                                                       \
  OP(less_or_equal, plain, condition, "??")                                                              \
  OP(equal, plain, condition, "??")                                                                      \
  /* The `equal` of a scatter_add, between a term's destination and the index of the result's cell. */   \
  OP(lands_at, plain, condition, "pp")

enum class Op : std::uint8_t {
#define KERNLAW_ENUMERATOR(name, op_class, sort, operands) name,
  KERNLAW_OPS(KERNLAW_ENUMERATOR)
#undef KERNLAW_ENUMERATOR
};

struct OpInfo {
  Op op;
  std::string_view name;
  OpClass op_class;
  Sort sort;
  std::string_view operands;

  constexpr bool is_math() const {
    return op_class == OpClass::vector_math || op_class == OpClass::library_math;
  }
  constexpr bool is_function() const { return op_class == OpClass::function || is_math(); }
};

inline constexpr std::array all_ops{
#define KERNLAW_ROW(name, op_class, sort, operands) \
  OpInfo{Op::name, #name, OpClass::op_class, Sort::sort, operands},
    KERNLAW_OPS(KERNLAW_ROW)
#undef KERNLAW_ROW
};

constexpr const OpInfo& info_of(Op op) { return all_ops[static_cast<std::size_t>(op)]; }

}  // namespace kernlaw::formulas
