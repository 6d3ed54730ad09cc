// What a law draws its cases from.
#pragma once

#include "generators/draw/draw.hpp"

namespace kernlaw::gen {

using Predicate = std::function<bool(const Call&)>;
using Drawer = std::function<Call(Draw&)>;

/// Every call up to a small size. `at` gives nothing for the numbers that stand for no call.
struct Enumeration {
  Index count = 0;
  std::function<std::optional<Call>(Index number)> at;
  /// The size, in words.
  std::string bound;
};

/// An exhaustive run enumerates to a larger size.
enum class RunKind : std::uint8_t { ordinary, exhaustive };

struct Family {
  const Operation* operation = nullptr;
  /// Absent if the enumeration is the whole domain.
  Drawer draw;
  Size largest = Size::small;
  std::function<Enumeration(RunKind)> enumerate;
};

/// Takes the digits of an enumeration's number, one radix at a time.
class Digits {
 public:
  explicit Digits(Index number) : rest_(number) {}
  Index next(Index radix) {
    const Index digit = rest_ % radix;
    rest_ /= radix;
    return digit;
  }
  /// One of the shape_count(rank, extent) shapes.
  Shape shape(std::size_t most_rank, Index most_extent);
  static std::string shapes_in_words(std::size_t most_rank, Index most_extent);
  static Index shape_count(std::size_t most_rank, Index most_extent);

 private:
  Index rest_;
};

/// The contiguous tensor whose cells are first, first + 1, and so on. All are below 2^24.
Tensor counting(const Shape& shape, Index first = 0);

}  // namespace kernlaw::gen
